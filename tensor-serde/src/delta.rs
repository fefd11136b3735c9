//! Deltas as files: two dense tensors, and metadata that places them between two versions of a table.

use std::path::Path;

use tensor_core::kernel::operation;
use tensor_core::{Backend, Delta, Element, Error, ErrorKind, Parallel, Result, SparseRows};

use crate::read::{Load, Reader};
use crate::write::Save;

const IDS: &str = "ids";
const ROWS: &str = "rows";
const BASE: &str = "delta.base";
const VERSION: &str = "delta.version";
const NROWS: &str = "delta.nrows";

/// Writes the rows of a table that changed, as [`save`](crate::save) writes a tensor.
/// [`Save::run_delta`] takes options and a backend.
///
/// ```
/// use tensor_serde::{GrowingTable, Initializer, SparseRows, load, load_delta, save, save_delta, tensor};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let (base, delta) = (folder.path().join("0.tsr"), folder.path().join("1.tsr"));
/// let mut table = GrowingTable::from_rows(tensor![[1.0f32], [2.0]], Initializer::zeros())?;
/// save(&base, &table)?;
/// table.set_rows(&SparseRows::new(tensor![1], tensor![[9.0]])?)?;
/// let changes = table.changes()?;
/// table.clear_changes()?;
/// save_delta(&delta, &changes)?;
///
/// let mut copy = GrowingTable::<f32>::from_rows(load(&base)?, Initializer::zeros())?;
/// copy.apply(&load_delta(&delta)?)?;
/// assert_eq!(copy.to_tensor()?, [[1.0], [9.0]]);
/// # Ok::<(), tensor_serde::Error>(())
/// ```
///
/// # Errors
///
/// As for [`save`](crate::save), and if the extension is of a format other than `.tsr` and safetensors,
/// which hold no metadata.
#[expect(clippy::disallowed_methods)]
pub fn save_delta<T: Element>(path: impl AsRef<Path>, delta: &Delta<T>) -> Result<()> {
    Save::new().run_delta(&Parallel::new(), path, delta)
}

/// Reads what [`save_delta`] wrote, as its example shows. [`Reader::delta`] takes a backend, and bytes
/// from elsewhere.
///
/// # Errors
///
/// As for [`load`](crate::load), and if the file is not a delta.
#[expect(clippy::disallowed_methods)]
pub fn load_delta<T: Element>(path: impl AsRef<Path>) -> Result<Delta<T>> {
    Reader::open(path)?.delta(&Parallel::new())
}

impl Save {
    /// Writes `delta` as [`save_delta`] does.
    ///
    /// # Errors
    ///
    /// As for [`save_delta`], and if the file exists and may not be [replaced](Self::overwrite).
    pub fn run_delta<T: Element>(
        &self,
        backend: &dyn Backend,
        path: impl AsRef<Path>,
        delta: &Delta<T>,
    ) -> Result<()> {
        let options = (self.clone().metadata(BASE, format!("{:016x}", delta.base())))
            .metadata(VERSION, format!("{:016x}", delta.version()))
            .metadata(NROWS, delta.nrows().to_string());
        operation("save_delta", || {
            let mut writer = options.create(backend, path)?;
            writer.add(IDS, delta.rows().ids())?;
            writer.add(ROWS, delta.rows().rows())?;
            writer.finish()
        })
    }
}

impl Reader {
    /// The delta that [`save_delta`] wrote to this file.
    ///
    /// # Errors
    ///
    /// As for [`load_delta`].
    pub fn delta<T: Element>(&self, backend: &dyn Backend) -> Result<Delta<T>> {
        let number = |key: &str, radix| {
            let text = self.metadata().get(key).ok_or_else(|| {
                Error::new(
                    ErrorKind::Type,
                    format!("it is not a delta: its metadata lacks `{key}`"),
                )
            })?;
            u64::from_str_radix(text, radix).map_err(|_| {
                Error::new(
                    ErrorKind::Corrupt,
                    format!("`{key}` is {text:?}, which is not a number"),
                )
            })
        };
        let blame = |error| self.blame("load_delta", error);
        let numbers = || Ok([number(BASE, 16)?, number(VERSION, 16)?, number(NROWS, 10)?]);
        let [base, version, nrows] = numbers().map_err(blame)?;
        let ids = Load::new().name(IDS).read(backend, self)?;
        let rows = SparseRows::new(ids, Load::new().name(ROWS).read(backend, self)?);
        let nrows = usize::try_from(nrows).unwrap_or(usize::MAX);
        rows.and_then(|rows| Delta::new(rows, nrows, [base, version])).map_err(blame)
    }
}
