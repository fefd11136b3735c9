//! Saving one tensor.

use std::io::Cursor;
use std::path::Path;

use tensor_core::kernel::operation;
use tensor_core::{Backend, Parallel, Result};

use super::options::Save;
use crate::data::{DEFAULT_NAME, Saveable};
use crate::formats::Sink;
use crate::formats::tsr::TsrSink;

/// Writes a tensor to a file, atomically and durably.
///
/// The [`Format`](crate::Format) is that of the path's extension, and `.tsr` for any other. The
/// bytes go to a temporary file, which is synced and renamed, and then the folder is synced. So a
/// crash or a full disk leaves the old file whole. A new file has ordinary permissions, a replaced
/// one keeps its own and if possible its owner, and a symbolic link is followed. [`Save`] has the
/// options.
///
/// ```
/// use tensor_serde::{Tensor, load, save, tensor};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("table.tsr");
/// save(&path, &tensor![[1.0f32, 2.0], [3.0, 4.0]])?;
/// assert_eq!(load::<Tensor<f32>>(&path)?.shape(), [2, 2]);
/// # Ok::<(), tensor_serde::Error>(())
/// ```
///
/// # Errors
///
/// If the file cannot be written or is read-only, or its format cannot hold the tensor or is not built in.
#[doc(alias = "torch.save", alias = "write")]
#[expect(clippy::disallowed_methods)]
pub fn save(path: impl AsRef<Path>, tensor: impl Saveable) -> Result<()> {
    Save::new().run(&Parallel::new(), path, tensor)
}

/// The bytes that [`save`] would write to a `.tsr` file. [`from_bytes`](crate::from_bytes) reads them.
///
/// ```
/// use tensor_serde::{Tensor, from_bytes, tensor, to_bytes};
///
/// let bytes = to_bytes(&tensor![1, 2, 3])?;
/// assert_eq!(from_bytes::<Tensor<i32>>(&bytes)?, tensor![1, 2, 3]);
/// # Ok::<(), tensor_serde::Error>(())
/// ```
///
/// # Errors
///
/// If the bytes cannot be allocated.
#[expect(clippy::disallowed_methods)]
pub fn to_bytes(tensor: impl Saveable) -> Result<Vec<u8>> {
    operation("to_bytes", || encode(&Parallel::new(), &tensor))
}

fn encode(backend: &dyn Backend, tensor: &dyn Saveable) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let sink = Box::new(TsrSink::new(Cursor::new(&mut bytes), None, Default::default())?);
    sink.sole(backend, &tensor.lend(backend, &mut None)?.named(DEFAULT_NAME))?;
    Ok(bytes)
}

impl Save {
    /// Writes `tensor` as [`save`] does.
    ///
    /// # Errors
    ///
    /// As for [`save`], and if the file exists and may not be [replaced](Self::overwrite).
    pub fn run(
        &self,
        backend: &dyn Backend,
        path: impl AsRef<Path>,
        tensor: impl Saveable,
    ) -> Result<()> {
        operation("save", || self.create(backend, path)?.finish_with(&self.name, &tensor))
    }
}
