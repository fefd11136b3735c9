//! Writing columns in groups of rows of a good size, however the rows arrive.

use std::collections::{BTreeMap, HashMap};

use arrow_schema::{Field, Schema};
use tensor_core::kernel::work::first_where;
use tensor_core::kernel::{ensure, lists};
use tensor_core::{Backend, ErrorKind, Result};

use super::types::data_type;
use crate::data::{Array, Entry, Lent, Slab};
use crate::formats::sink::{Sink, Written, nothing_written, only_one};

/// What a waiting append costs beyond its rows, so that many tiny ones are bounded too.
const OVERHEAD: usize = 512;

/// A writer of record batches or row groups.
pub trait Encoder: Send {
    /// About how many bytes of rows make a group.
    const GROUP_BYTES: usize;

    /// Refuses what only this format cannot hold.
    fn accept(_: &Entry) -> Result<()> {
        Ok(())
    }

    fn start(&mut self, schema: Schema) -> Result<()>;

    fn push(
        &mut self,
        backend: &dyn Backend,
        entries: &[Entry],
        columns: &[Slab<'_>],
    ) -> Result<()>;

    fn complete(self) -> Result<()>;
}

pub struct ColumnSink<E> {
    encoder: E,
    metadata: BTreeMap<String, String>,
    /// Empty until the columns begin.
    entries: Vec<Entry>,
    /// For each column, the rows that do not make a group yet.
    waiting: Vec<Vec<Array>>,
    waiting_bytes: usize,
}

impl<E: Encoder> ColumnSink<E> {
    pub fn new(encoder: E, metadata: BTreeMap<String, String>) -> Self {
        Self { encoder, metadata, entries: Vec::new(), waiting: Vec::new(), waiting_bytes: 0 }
    }

    /// Rows are copied only to wait for more, which the `last` need not.
    fn cut(&mut self, backend: &dyn Backend, columns: &[Slab<'_>], last: bool) -> Result<()> {
        let (mut start, rows) = (0, columns[0].rows());
        while start < rows {
            let size = |end| columns.iter().map(|column| column.size(start..end)).sum::<usize>();
            let end = first_where(start + 1..rows, |end| {
                self.waiting_bytes + size(end) >= E::GROUP_BYTES
            });
            let piece = Vec::from_iter(columns.iter().map(|column| column.slice(start..end).0));
            if self.waiting_bytes == 0 && (last || size(end) >= E::GROUP_BYTES) {
                self.encoder.push(backend, &self.entries, &piece)?;
            } else {
                for (waiting, rows) in self.waiting.iter_mut().zip(&piece) {
                    lists::push(waiting, Array::copy_of(backend, rows)?)?;
                }
                self.waiting_bytes += size(end) + OVERHEAD * columns.len();
            }
            if self.waiting_bytes >= E::GROUP_BYTES {
                self.flush(backend)?;
            }
            start = end;
        }
        Ok(())
    }

    fn flush(&mut self, backend: &dyn Backend) -> Result<()> {
        if std::mem::take(&mut self.waiting_bytes) == 0 {
            return Ok(());
        }
        let joined =
            self.waiting.iter_mut().map(|parts| Array::concat(backend, std::mem::take(parts)));
        let joined = joined.collect::<Result<Vec<_>>>()?;
        self.encoder.push(backend, &self.entries, &Vec::from_iter(joined.iter().map(Array::slab)))
    }
}

impl<E: Encoder> Sink for ColumnSink<E> {
    fn accept(&self, columns: &[Entry], earlier: usize) -> Result<()> {
        columns.iter().try_for_each(|entry| {
            ensure(!entry.scalar, ErrorKind::Unsupported, || "a scalar cannot be a column".into())?;
            only_one(earlier).and(data_type(entry)).and(E::accept(entry))
        })
    }

    fn begin(&mut self, columns: &[Entry]) -> Result<()> {
        let field = |entry: &Entry| Ok(Field::new(&entry.name, data_type(entry)?, true));
        let fields = columns.iter().map(field).collect::<Result<Vec<_>>>()?;
        let metadata = HashMap::<_, _>::from_iter(std::mem::take(&mut self.metadata));
        (self.entries, self.waiting) = (columns.into(), vec![Vec::new(); columns.len()]);
        self.encoder.start(Schema::new_with_metadata(fields, metadata))
    }

    fn append(&mut self, backend: &dyn Backend, columns: &[Slab<'_>]) -> Result<()> {
        self.cut(backend, columns, false)
    }

    fn end(&mut self, backend: &dyn Backend, _: &[Written]) -> Result<()> {
        self.flush(backend)
    }

    fn whole(&mut self, backend: &dyn Backend, tensor: &Lent<'_>) -> Result<()> {
        if tensor.shards.len() > 1 {
            return self.append_whole(backend, tensor);
        }
        self.begin(std::slice::from_ref(&tensor.entry))?;
        self.cut(backend, &tensor.shards, true)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        if self.entries.is_empty() { Err(nothing_written()) } else { self.encoder.complete() }
    }
}
