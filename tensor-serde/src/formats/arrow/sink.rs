//! Writing columns in groups of rows of a good size, however the rows arrive.

use std::collections::HashMap;

use arrow_schema::{Field, Schema};
use tensor_core::kernel::work::first_where;
use tensor_core::kernel::{ensure, lists};
use tensor_core::{Backend, ErrorKind, Result};

use super::export;
use crate::data::{Array, Entry, Lent, Slab};
use crate::formats::sink::{Output, Sink, Written, nothing_written, only_one};
use crate::io::Outlet;

/// What a waiting append costs beyond its rows, so that many tiny ones are bounded too.
const OVERHEAD: usize = 512;

/// A writer of record batches or row groups.
pub trait Encoder: Sized + Send {
    /// About how many bytes of rows make a group.
    const GROUP_BYTES: usize;

    /// Refuses what only this format cannot hold.
    fn accept(_: &Entry) -> Result<()> {
        Ok(())
    }

    fn start(file: Outlet, schema: Schema) -> Result<Self>;

    fn push(&mut self, backend: &dyn Backend, columns: &[Slab<'_>]) -> Result<()>;

    /// [`push`](Self::push) for an encoder that would copy what it is only lent.
    fn push_owned(&mut self, backend: &dyn Backend, columns: Vec<Array>) -> Result<()> {
        self.push(backend, &Vec::from_iter(columns.iter().map(Array::slab)))
    }

    fn complete(self) -> Result<()>;
}

pub struct ColumnSink<E> {
    /// The file until the columns begin, and then its encoder.
    output: Option<Output>,
    encoder: Option<E>,
    /// For each column, the rows that do not make a group yet.
    waiting: Vec<Vec<Array>>,
    waiting_bytes: usize,
}

impl<E: Encoder> ColumnSink<E> {
    pub fn new(output: Output) -> Self {
        Self { output: Some(output), encoder: None, waiting: Vec::new(), waiting_bytes: 0 }
    }

    fn encoder(&mut self) -> Result<&mut E> {
        self.encoder.as_mut().ok_or_else(nothing_written)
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
                self.encoder()?.push(backend, &piece)?;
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
        let joined = joined.collect::<Result<_>>()?;
        self.encoder()?.push_owned(backend, joined)
    }
}

fn field_of(entry: &Entry) -> Result<Field> {
    let no_rows = Array::build(entry.dtype, &entry.flat_shape(0), |_| Ok(()))?;
    let column =
        export::column(Array { levels: vec![vec![0].into(); entry.ragged_rank], ..no_rows })?;
    Ok(Field::new(&entry.name, column.data_type().clone(), true))
}

impl<E: Encoder> Sink for ColumnSink<E> {
    fn accept(&self, columns: &[Entry], earlier: usize) -> Result<()> {
        columns.iter().try_for_each(|entry| {
            ensure(!entry.scalar, ErrorKind::Unsupported, || "a scalar cannot be a column".into())?;
            only_one(earlier).and(field_of(entry)).and(E::accept(entry))
        })
    }

    fn begin(&mut self, columns: &[Entry]) -> Result<()> {
        let Some(Output { file, metadata, .. }) = self.output.take() else { return only_one(1) };
        let fields = columns.iter().map(field_of).collect::<Result<Vec<_>>>()?;
        let schema = Schema::new_with_metadata(fields, HashMap::<_, _>::from_iter(metadata));
        self.encoder = Some(E::start(file, schema)?);
        self.waiting = vec![Vec::new(); columns.len()];
        Ok(())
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
        self.encoder.ok_or_else(nothing_written)?.complete()
    }
}
