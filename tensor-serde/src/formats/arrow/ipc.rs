//! Arrow's IPC files and streams.

use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_ipc::reader::{FileReader, StreamReader, read_footer_length};
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::{ArrowError, SchemaRef};
use tensor_core::kernel::ensure;
use tensor_core::{ErrorKind, Result};

use super::columns::{BatchReader, Columns, Table};
use super::guard::{decode, encode_fault};
use super::sink::{ColumnSink, Encoder};
use crate::formats::sink::{Output, Sink};
use crate::formats::source::Source;
use crate::io::{Cursor, Input, corrupt};

struct Ipc {
    input: Input<'static>,
    stream: bool,
    /// The first row of each record batch.
    starts: Vec<usize>,
}

pub fn open(input: Input<'static>, stream: bool) -> Result<impl Source> {
    if stream {
        check_stream(&input)?
    } else {
        check_file(&input)?
    }
    let mut ipc = Ipc { input, stream, starts: Vec::new() };
    let schema = ipc.reader(None, 0)?.schema();
    // Only the batches say how many rows they have. With no column asked for, none is decoded.
    let (mut counter, mut rows) = (ipc.reader(Some(Vec::new()), 0)?, 0usize);
    while let Some(batch) = decode(|| counter.next().transpose())? {
        ipc.starts.push(rows);
        rows = rows.checked_add(batch.num_rows()).ok_or_else(|| corrupt("the rows overflow"))?;
    }
    Ok(Columns::new(ipc, &schema, rows))
}

/// `FileReader` allocates and zeroes whatever lengths the footer claims.
fn check_file(input: &Input<'_>) -> Result<()> {
    let tail: [u8; 10] = input.array_at(input.len().saturating_sub(10))?;
    let size = decode(|| read_footer_length(tail))? as u64;
    let footer = input.bytes_at((input.len() - tail.len() as u64).saturating_sub(size), size)?;
    let footer = decode(|| arrow_ipc::root_as_footer(footer.as_slice()))?;
    footer.recordBatches().into_iter().chain(footer.dictionaries()).flatten().try_for_each(
        |block| {
            let len = (block.bodyLength() as u64).saturating_add(block.metaDataLength() as u64);
            input.check_range(block.offset() as u64, len)
        },
    )
}

/// `StreamReader` would take big-endian numbers for little-endian ones.
fn check_stream(input: &Input<'_>) -> Result<()> {
    let message = input.bytes_at(8, u32::from_le_bytes(input.array_at(4)?).into())?;
    let schema = decode(|| arrow_ipc::root_as_message(message.as_slice()))?.header_as_schema();
    let native = schema.is_none_or(|schema| schema.endianness().equals_to_target_endianness());
    ensure(native, ErrorKind::Unsupported, || "the stream is big-endian".into())?;
    // It also takes a cut inside a message's marker for the stream's end.
    ensure(input.len().is_multiple_of(8), ErrorKind::Corrupt, || {
        "the stream ends inside a message: it is truncated".into()
    })
}

impl Ipc {
    /// Only a file can start at a `batch` other than 0.
    fn reader(&self, columns: Option<Vec<usize>>, batch: usize) -> Result<BatchReader> {
        let bytes = BufReader::new(Cursor::new(&self.input, 0));
        decode(|| -> Result<BatchReader, ArrowError> {
            if self.stream {
                return Ok(Box::new(StreamReader::try_new(bytes, columns)?));
            }
            let mut reader = FileReader::try_new(bytes, columns)?;
            if batch > 0 {
                reader.set_index(batch)?;
            }
            Ok(Box::new(reader))
        })
    }
}

impl Table for Ipc {
    fn batches(&self, column: usize, rows: Range<usize>) -> Result<(usize, BatchReader)> {
        let passed = self.starts.partition_point(|&start| start <= rows.start).saturating_sub(1);
        let batch = if self.stream { 0 } else { passed };
        let first_row = self.starts.get(batch).copied().unwrap_or(0);
        Ok((first_row, self.reader(Some(vec![column]), batch)?))
    }
}

pub fn create(output: Output, stream: bool) -> Box<dyn Sink + Send> {
    match stream {
        true => Box::new(ColumnSink::<StreamWriter<BufWriter<File>>>::new(output)),
        false => Box::new(ColumnSink::<FileWriter<BufWriter<File>>>::new(output)),
    }
}

macro_rules! encoders {
    ($($writer:ident),*) => {$(
        impl Encoder for $writer<BufWriter<File>> {
            fn start(file: File, schema: SchemaRef) -> Result<Self> {
                Self::try_new_buffered(file, &schema).map_err(encode_fault)
            }

            fn push(&mut self, batch: &RecordBatch) -> Result<()> {
                self.write(batch).map_err(encode_fault)
            }

            fn complete(mut self) -> Result<()> {
                self.finish().and_then(|()| self.flush()).map_err(encode_fault)
            }
        }
    )*};
}

encoders!(FileWriter, StreamWriter);
