//! Writing a column as record batches of a good size, however the rows arrive.

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema, SchemaRef};
use tensor_core::kernel::ensure;
use tensor_core::kernel::work::first_where;
use tensor_core::{Backend, ErrorKind, Result};

use super::export;
use super::guard::encode_fault;
use crate::data::{Array, Entry, Slab};
use crate::formats::sink::{Output, Sink, nothing_written, only_one};
use crate::formats::source::CHUNK_BYTES;

/// What a waiting append costs beyond its rows, so that many tiny ones are bounded too.
const OVERHEAD: usize = 512;

/// One of Arrow's or Parquet's writers.
pub trait Encoder: Sized + Send {
    /// Refuses what only this format cannot hold.
    fn accept(_: &Entry) -> Result<()> {
        Ok(())
    }

    fn start(file: File, schema: SchemaRef) -> Result<Self>;
    fn push(&mut self, batch: &RecordBatch) -> Result<()>;
    fn complete(self) -> Result<()>;
}

pub struct ColumnSink<E> {
    /// The file until the tensor begins, and then its encoder.
    output: Option<Output>,
    encoder: Option<(E, SchemaRef)>,
    waiting: Vec<Array>,
    waiting_bytes: usize,
}

impl<E: Encoder> ColumnSink<E> {
    pub fn new(output: Output) -> Self {
        Self { output: Some(output), encoder: None, waiting: Vec::new(), waiting_bytes: 0 }
    }

    fn flush(&mut self) -> Result<()> {
        let Some((encoder, schema)) = self.encoder.as_mut().filter(|_| !self.waiting.is_empty())
        else {
            return Ok(());
        };
        self.waiting_bytes = 0;
        let column = export::column(Array::concat(std::mem::take(&mut self.waiting))?)?;
        encoder.push(&RecordBatch::try_new(schema.clone(), vec![column]).map_err(encode_fault)?)
    }
}

fn field_of(entry: &Entry) -> Result<Field> {
    let no_rows = Array::build(entry.dtype, &entry.flat_shape(0), |_| Ok(()))?;
    let column =
        export::column(Array { levels: vec![vec![0].into(); entry.ragged_rank], ..no_rows })?;
    Ok(Field::new(&entry.name, column.data_type().clone(), true))
}

fn size_of_rows(rows: &Slab<'_>) -> usize {
    rows.bytes.len() + rows.levels.iter().map(|level| size_of_val(level.as_slice())).sum::<usize>()
}

impl<E: Encoder> Sink for ColumnSink<E> {
    fn accept(&self, entry: &Entry, earlier: usize) -> Result<()> {
        ensure(!entry.scalar, ErrorKind::Unsupported, || "a scalar cannot be a column".into())?;
        only_one(earlier).and(field_of(entry)).and(E::accept(entry))
    }

    fn begin(&mut self, entry: &Entry) -> Result<()> {
        let Some(Output { file, metadata, .. }) = self.output.take() else { return only_one(1) };
        let metadata = HashMap::<_, _>::from_iter(metadata);
        let schema = Arc::new(Schema::new_with_metadata(vec![field_of(entry)?], metadata));
        self.encoder = Some((E::start(file, schema.clone())?, schema));
        Ok(())
    }

    fn append(&mut self, _: &dyn Backend, rows: &Slab<'_>) -> Result<()> {
        let mut start = 0;
        while start < rows.rows() {
            let fills =
                |end| self.waiting_bytes + size_of_rows(&rows.slice(start..end).0) >= CHUNK_BYTES;
            let end = first_where(start + 1..rows.rows(), fills);
            let (piece, _) = rows.slice(start..end);
            self.waiting.push(Array::copy_of(&piece)?);
            self.waiting_bytes += size_of_rows(&piece) + OVERHEAD;
            if self.waiting_bytes >= CHUNK_BYTES {
                self.flush()?;
            }
            start = end;
        }
        Ok(())
    }

    fn end(&mut self, _: &dyn Backend, _: &Entry, _: usize) -> Result<()> {
        self.flush()
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.encoder.ok_or_else(nothing_written)?.0.complete()
    }
}
