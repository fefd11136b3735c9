//! What a format provides in order to be written.

use std::collections::BTreeMap;
use std::path::PathBuf;

use tensor_core::kernel::ensure;
use tensor_core::{Backend, Error, ErrorKind, Result};

use super::source::CHUNK_BYTES;
use crate::data::{Array, Entry, Lent, Slab};
use crate::io::Outlet;

/// The new file, and what is known about it before its first tensor.
pub(crate) struct Output {
    pub file: Outlet,
    /// Where to spill.
    pub folder: PathBuf,
    pub metadata: BTreeMap<String, String>,
}

/// A tensor with all the rows that it has been given.
#[derive(Clone)]
pub(crate) struct Written {
    pub entry: Entry,
    /// The first dimension of its flat values.
    pub items: usize,
}

/// A file being written. After an `accept` comes either a `whole` tensor, or a `begin`, at least one
/// `append` and an `end` of one or more columns, which are open together and have the same rows.
pub(crate) trait Sink {
    /// Fails, and changes nothing, if the format cannot hold these after `earlier` tensors.
    fn accept(&self, columns: &[Entry], earlier: usize) -> Result<()>;

    fn begin(&mut self, columns: &[Entry]) -> Result<()>;

    /// Adds rows to each column, of the type and inner shape that `begin` was told of.
    fn append(&mut self, backend: &dyn Backend, columns: &[Slab<'_>]) -> Result<()>;

    fn end(&mut self, backend: &dyn Backend, columns: &[Written]) -> Result<()>;

    fn finish(self: Box<Self>) -> Result<()>;

    /// Writes a tensor that is all there.
    fn whole(&mut self, backend: &dyn Backend, tensor: &Lent<'_>) -> Result<()> {
        self.append_whole(backend, tensor)
    }

    /// Writes the file's only tensor, and finishes. A format that would have to put the tensor
    /// aside, in case more follow, can write it from where it is.
    fn sole(mut self: Box<Self>, backend: &dyn Backend, tensor: &Lent<'_>) -> Result<()> {
        self.whole(backend, tensor)?;
        self.finish()
    }

    /// [`whole`](Self::whole) as a stream of rows. A table's go in the order of their ids.
    fn append_whole(&mut self, backend: &dyn Backend, tensor: &Lent<'_>) -> Result<()> {
        let Lent { entry, shards } = tensor;
        self.begin(std::slice::from_ref(entry))?;
        if shards.len() == 1 || tensor.is_paged() {
            shards.chunks(1).try_for_each(|piece| self.append(backend, piece))?;
            let items = shards.iter().map(|piece| piece.shape[0]).sum();
            return self.end(backend, &[Written { entry: entry.clone(), items }]);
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
            self.append(backend, &[rows.slab()])?;
        }
        self.end(backend, &[Written { entry: entry.clone(), items: entry.rows }])
    }
}

/// [`Sink::accept`] for a format that holds one tensor, or one set of columns.
pub(super) fn only_one(earlier: usize) -> Result<()> {
    ensure(earlier == 0, ErrorKind::Unsupported, || {
        "this format is written with one tensor, or with columns that are appended together; \
         .tsr, .npz and safetensors take one after another"
            .into()
    })
}

pub(super) fn nothing_written() -> Error {
    Error::new(ErrorKind::InvalidArgument, "this format needs a tensor, and none was written")
}
