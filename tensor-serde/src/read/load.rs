//! Loading one tensor.

use std::path::Path;

use tensor_core::kernel::operation;
use tensor_core::{Backend, Parallel, Result};

use super::column::Wanted;
use super::open::Open;
use super::options::Load;
use super::plan::Plan;
use super::reader::Reader;
use crate::data::{Loadable, Stored};
use crate::formats::Format;
use crate::formats::tsr::TsrSource;
use crate::io::Input;

/// Reads the only tensor of a file in any [`Format`], which it knows by the content, or of a folder
/// of such files.
///
/// Everything is verified: checksums, lengths, row splits and bools. A length is compared with the
/// file's before it is allocated. The element type must be the stored one, except that JSON and
/// CSV, which declare none, are read as any type that their numbers fit. A column's lists of equal
/// lengths can be read as a dense tensor. [`Load`] has the options.
///
/// ```
/// use tensor_serde::{ErrorKind, Tensor, load, save, tensor};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("ids.tsr");
/// save(&path, &tensor![1i64, 2])?;
/// let ids: Tensor<i64> = load(&path)?;
/// assert_eq!(ids, tensor![1, 2]);
/// assert_eq!(load::<Tensor<f32>>(&path).unwrap_err().kind(), ErrorKind::Type);
/// # Ok::<(), tensor_serde::Error>(())
/// ```
///
/// # Errors
///
/// If the file cannot be read, is damaged, needs a later release or a feature that is off, holds
/// several tensors, or holds another kind or element type. The error gives the path and the cause.
#[doc(alias = "torch.load", alias = "read")]
#[expect(clippy::disallowed_methods)]
pub fn load<L: Loadable>(path: impl AsRef<Path>) -> Result<L> {
    Load::new().run(&Parallel::new(), path)
}

/// [`load`] without a copy: the tensor is read-only, and uses the file's pages in place, so it may
/// be larger than memory. [`Reader::map`] says what is checked and what is not.
///
/// ```
/// use tensor_serde::{Tensor, map, save, tensor};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("table.tsr");
/// save(&path, &tensor![[1.0f32, 2.0]])?;
/// // SAFETY: nothing writes to the file while `table` lives.
/// let table: Tensor<f32> = unsafe { map(&path)? };
/// assert_eq!(table[[0, 1]], 2.0);
/// # Ok::<(), tensor_serde::Error>(())
/// ```
///
/// # Safety
///
/// As for [`Reader::map`].
///
/// # Errors
///
/// As for [`load`].
#[doc(alias = "mmap")]
#[expect(unsafe_code, reason = "only the caller can promise that the file stays as it is")]
#[expect(clippy::disallowed_methods)]
pub unsafe fn map<L: Loadable>(path: impl AsRef<Path>) -> Result<L> {
    // SAFETY: the caller's promise is the same.
    operation("map", || Load::new().read(&Parallel::new(), &unsafe { Reader::map(path) }?))
}

/// Reads what [`to_bytes`](crate::to_bytes) gave, or the bytes of any `.tsr` file of one tensor, and
/// verifies it as [`load`] does. [`Reader::from_vec`] takes the other formats too.
///
/// ```
/// use tensor_serde::{Tensor, from_bytes, tensor, to_bytes};
///
/// let mut bytes = to_bytes(&tensor![1, 2, 3])?;
/// assert_eq!(from_bytes::<Tensor<i32>>(&bytes)?, tensor![1, 2, 3]);
/// bytes[64] ^= 1;
/// assert!(from_bytes::<Tensor<i32>>(&bytes).is_err());
/// # Ok::<(), tensor_serde::Error>(())
/// ```
///
/// # Errors
///
/// As for [`load`].
#[expect(clippy::disallowed_methods)]
pub fn from_bytes<L: Loadable>(bytes: &[u8]) -> Result<L> {
    operation("from_bytes", || L::from_stored(decode(&Parallel::new(), bytes, Wanted::of::<L>())?))
}

fn decode(backend: &dyn Backend, bytes: &[u8], wanted: Wanted) -> Result<Stored> {
    let source = TsrSource::open(Input::Borrowed(bytes))?;
    Plan::new(&Load::new(), Format::Tsr, &source, wanted)?.read(backend, &source)
}

impl Load {
    /// Reads from the file at `path`, as [`load`] does.
    ///
    /// # Errors
    ///
    /// As for [`load`], and if the name, shard or rows do not exist, or a value does not fit the
    /// [`dtype`](Self::dtype).
    pub fn run<L: Loadable>(&self, backend: &dyn Backend, path: impl AsRef<Path>) -> Result<L> {
        operation("load", || self.read(backend, &Open::new().run(backend, path)?))
    }
}
