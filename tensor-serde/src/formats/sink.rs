//! What a format provides in order to be written.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;

use tensor_core::kernel::ensure;
use tensor_core::{Backend, Error, ErrorKind, Result};

use super::source::CHUNK_BYTES;
use crate::data::{Array, Entry, Parts, Slab};

/// The new file, and what is known about it before its first tensor.
pub(crate) struct Output {
    pub file: File,
    /// Where to spill.
    pub folder: PathBuf,
    pub metadata: BTreeMap<String, String>,
}

/// A file being written. Each tensor is an `accept`, and then either a `whole`, or a `begin`, at
/// least one `append` and an `end`.
pub(crate) trait Sink {
    /// Fails, and changes nothing, if the format cannot hold this tensor after `earlier` others.
    fn accept(&self, entry: &Entry, earlier: usize) -> Result<()>;

    fn begin(&mut self, entry: &Entry) -> Result<()>;

    /// Adds rows of the type and inner shape that `begin` was told of.
    fn append(&mut self, backend: &dyn Backend, rows: &Slab<'_>) -> Result<()>;

    /// Ends the tensor, whose flat values came to `items` items.
    fn end(&mut self, backend: &dyn Backend, entry: &Entry, items: usize) -> Result<()>;

    fn finish(self: Box<Self>) -> Result<()>;

    /// Writes a tensor that is all there. A table's rows go in the order of their ids.
    fn whole(&mut self, backend: &dyn Backend, Parts { entry, shards }: &Parts<'_>) -> Result<()> {
        self.begin(entry)?;
        if let [only] = shards.as_slice() {
            self.append(backend, only)?;
            return self.end(backend, entry, only.shape[0]);
        }
        let (locator, width) = (entry.locator(), entry.item_bytes());
        let step = CHUNK_BYTES.checked_div(width).map_or(usize::MAX, |rows| rows.max(1));
        for start in (0..entry.rows.max(1)).step_by(step) {
            let ids = start..entry.rows.min(start.saturating_add(step));
            let rows = Array::build(entry.dtype, &entry.flat_shape(ids.len()), |out| {
                for (id, row) in ids.zip(out.chunks_exact_mut(width.max(1))) {
                    let at = locator.locate(id);
                    row.copy_from_slice(&shards[at.shard].bytes[at.row * width..][..width]);
                }
                Ok(())
            })?;
            self.append(backend, &rows.slab())?;
        }
        self.end(backend, entry, entry.rows)
    }
}

/// [`Sink::accept`] for a format that holds one tensor.
pub(super) fn only_one(earlier: usize) -> Result<()> {
    ensure(earlier == 0, ErrorKind::Unsupported, || {
        "this format is written with one tensor; .tsr, .npz and safetensors take several".into()
    })
}

pub(super) fn nothing_written() -> Error {
    Error::new(ErrorKind::InvalidArgument, "this format needs a tensor, and none was written")
}
