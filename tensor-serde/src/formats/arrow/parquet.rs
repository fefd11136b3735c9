//! Parquet files.

use std::fs::File;
use std::io::BufReader;
use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{ChunkReader, Length};
use tensor_core::kernel::ensure;
use tensor_core::{ErrorKind, Result};

use super::columns::{BatchReader, Columns, Table};
use super::guard::{decode, encode_fault};
use super::sink::{ColumnSink, Encoder};
use crate::data::Entry;
use crate::formats::sink::{Output, Sink};
use crate::formats::source::{CHUNK_BYTES, Source};
use crate::io::{Cursor, Input, corrupt};

/// A writer holds a row group in memory. Smaller ones would compress and scan less well.
const ROW_GROUP_BYTES: usize = 32 << 20;
/// What a value and its two levels take while they are decoded, at most.
const DECODED_BYTES: u64 = 16;

struct Parquet {
    input: Input<'static>,
    metadata: ArrowReaderMetadata,
    /// The first row of each row group, and the number of rows.
    starts: Vec<usize>,
}

pub fn open(input: Input<'static>) -> Result<impl Source> {
    let metadata = decode(|| ArrowReaderMetadata::load(&input, Default::default()))?;
    let (mut starts, mut rows) = (vec![0], 0usize);
    for group in metadata.metadata().row_groups() {
        let total = usize::try_from(group.num_rows()).ok().and_then(|more| rows.checked_add(more));
        rows = total
            .ok_or_else(|| corrupt(format!("a row group claims {} rows", group.num_rows())))?;
        starts.push(rows);
    }
    let schema = metadata.schema().clone();
    Ok(Columns::new(Parquet { input, metadata, starts }, &schema, rows))
}

impl Table for Parquet {
    fn batches(&self, column: usize, rows: Range<usize>) -> Result<(usize, BatchReader)> {
        let groups = self.metadata.metadata().row_groups();
        let first = self.starts[1..].partition_point(|&end| end <= rows.start);
        let wanted = first
            ..self.starts[..groups.len()].partition_point(|&start| start < rows.end).max(first);
        let mask = ProjectionMask::roots(self.metadata.parquet_schema(), [column]);
        let codecs =
            groups[wanted.clone()].iter().flat_map(|group| group.columns().iter().enumerate());
        let mut codecs = codecs
            .filter(|(leaf, _)| mask.leaf_included(*leaf))
            .map(|(_, chunk)| chunk.compression());
        let known = codecs.all(|codec| !matches!(codec, Compression::BROTLI(_) | Compression::LZO));
        ensure(known, ErrorKind::Unsupported, || {
            "it is compressed with brotli or LZO; snappy, zstd, gzip and lz4 are read".into()
        })?;
        let values_per_row = |group: &RowGroupMetaData| {
            let leaves =
                group.columns().iter().enumerate().filter(|(leaf, _)| mask.leaf_included(*leaf));
            let values = leaves.map(|(_, chunk)| chunk.num_values().unsigned_abs()).max();
            values.unwrap_or(0) / group.num_rows().unsigned_abs().max(1)
        };
        let reader = decode(|| {
            let widest = groups[wanted.clone()].iter().map(values_per_row).max().unwrap_or(0);
            let batch = CHUNK_BYTES as u64 / DECODED_BYTES / (widest + 1);
            ParquetRecordBatchReaderBuilder::new_with_metadata(
                self.input.clone(),
                self.metadata.clone(),
            )
            .with_projection(mask.clone())
            .with_row_groups(wanted.collect())
            .with_batch_size(batch.max(1) as usize)
            .build()
        })?;
        Ok((self.starts[first], Box::new(reader)))
    }
}

impl Length for Input<'static> {
    fn len(&self) -> u64 {
        Input::len(self)
    }
}

/// Unlike a `File`, it checks a claimed length before it allocates, and has no shared cursor.
impl ChunkReader for Input<'static> {
    type T = BufReader<Cursor>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::new(Cursor::new(self, start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let bytes = self.bytes_at(start, length as u64);
        bytes.map(Bytes::from_owner).map_err(|error| ParquetError::External(error.into()))
    }
}

pub fn create(output: Output) -> impl Sink {
    ColumnSink::<ArrowWriter<File>>::new(output)
}

impl Encoder for ArrowWriter<File> {
    fn accept(entry: &Entry) -> Result<()> {
        ensure(!entry.inner.contains(&0), ErrorKind::Unsupported, || {
            "Parquet cannot hold a uniform dimension of 0".into()
        })
    }

    /// With snappy, which is every reader's default.
    fn start(file: File, schema: SchemaRef) -> Result<Self> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_max_row_group_bytes(Some(ROW_GROUP_BYTES));
        Self::try_new(file, schema, Some(properties.build())).map_err(encode_fault)
    }

    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        self.write(batch).map_err(encode_fault)
    }

    fn complete(self) -> Result<()> {
        self.close().map(drop).map_err(encode_fault)
    }
}
