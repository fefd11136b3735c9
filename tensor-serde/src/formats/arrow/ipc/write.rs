//! Writing record batches.

use arrow_array::RecordBatch;
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::{Schema, SchemaRef};
use tensor_core::{Backend, Result};

use crate::data::{Array, Slab};
use crate::formats::arrow::export;
use crate::formats::arrow::guard::encode_fault;
use crate::formats::arrow::sink::{ColumnSink, Encoder};
use crate::formats::sink::{Output, Sink};
use crate::formats::source::CHUNK_BYTES;
use crate::io::Outlet;

pub fn create(output: Output, stream: bool) -> Box<dyn Sink + Send> {
    match stream {
        true => Box::new(ColumnSink::<(StreamWriter<Outlet>, SchemaRef)>::new(output)),
        false => Box::new(ColumnSink::<(FileWriter<Outlet>, SchemaRef)>::new(output)),
    }
}

macro_rules! encoders {
    ($($writer:ident),*) => {$(
        impl Encoder for ($writer<Outlet>, SchemaRef) {
            const GROUP_BYTES: usize = CHUNK_BYTES;

            fn start(file: Outlet, schema: Schema) -> Result<Self> {
                Ok(($writer::try_new(file, &schema).map_err(encode_fault)?, schema.into()))
            }

            fn push(&mut self, backend: &dyn Backend, columns: &[Slab<'_>]) -> Result<()> {
                let copies = columns.iter().map(|rows| Array::copy_of(backend, rows));
                self.push_owned(backend, copies.collect::<Result<_>>()?)
            }

            fn push_owned(&mut self, _: &dyn Backend, columns: Vec<Array>) -> Result<()> {
                let columns = columns.into_iter().map(export::column).collect::<Result<_>>()?;
                let batch = RecordBatch::try_new(self.1.clone(), columns);
                batch.and_then(|batch| self.0.write(&batch)).map_err(encode_fault)
            }

            fn complete(mut self) -> Result<()> {
                self.0.finish().and_then(|()| self.0.flush()).map_err(encode_fault)
            }
        }
    )*};
}

encoders!(FileWriter, StreamWriter);
