//! An open file.

use std::io::BufReader;
use std::ops::Range;

use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::{ChunkReader, Length};
use tensor_core::kernel::ensure;
use tensor_core::{Backend, ErrorKind, Result};

use super::direct;
use crate::data::{Array, Entry};
use crate::formats::arrow::columns::{Batches, Columnar, Columns, Piece};
use crate::formats::arrow::guard::decode;
use crate::formats::source::CHUNK_BYTES;
use crate::io::{Input, Stream};

/// What a value and its two levels take while they are decoded, at most.
const DECODED_BYTES: u64 = 16;

struct Parquet {
    input: Input<'static>,
    metadata: ArrowReaderMetadata,
}

pub fn open(input: Input<'static>) -> Result<Columns> {
    let metadata = decode(|| ArrowReaderMetadata::load(&input, Default::default()))?;
    let rows = metadata.metadata().row_groups().iter().map(RowGroupMetaData::num_rows);
    Columns::new(Parquet { input, metadata: metadata.clone() }, metadata.schema(), rows)
}

impl Columnar for Parquet {
    fn batches(&self, columns: &[usize], wanted: Range<usize>) -> Result<Batches> {
        let groups = self.metadata.metadata().row_groups();
        let mask = ProjectionMask::roots(self.metadata.parquet_schema(), columns.iter().copied());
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
            let values = leaves.map(|(_, chunk)| chunk.num_values().unsigned_abs());
            values.fold(0, u64::saturating_add) / group.num_rows().unsigned_abs().max(1)
        };
        let mut reader = decode(|| {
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
        Ok(Box::new(std::iter::from_fn(move || decode(|| reader.next().transpose()).transpose())))
    }

    fn direct(
        &self,
        backend: &dyn Backend,
        column: usize,
        entry: &Entry,
        pieces: &[Piece],
    ) -> Result<Array> {
        direct::read(backend, (&self.input, self.metadata.metadata()), column, entry, pieces)
    }
}

impl Length for Input<'static> {
    fn len(&self) -> u64 {
        Input::len(self)
    }
}

/// Unlike a `File`, it checks a claimed length before it allocates, and has no shared cursor.
impl ChunkReader for Input<'static> {
    type T = BufReader<Stream>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::new(Stream::new(self, start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let bytes = self.bytes_at(start, length as u64);
        bytes.map(Bytes::from_owner).map_err(|error| ParquetError::External(error.into()))
    }
}
