//! An open file.

use std::io::BufReader;
use std::ops::Range;
use std::sync::Arc;

use arrow_schema::DataType;
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type as Physical;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::SchemaDescriptor;
use tensor_core::{Backend, Result};

use super::direct::Pages;
use super::{legacy, page};
use crate::data::Decoded;
use crate::formats::arrow::columns::{Batches, Columnar, Columns, Target};
use crate::formats::arrow::guard::decode;
use crate::formats::arrow::types::contains;
use crate::formats::source::Cursor;
use crate::io::{Input, Stream, corrupt};

/// How many values the `parquet` crate decodes at a time, of all the columns that it is asked for.
const BATCH_VALUES: u64 = 1 << 16;
/// And at most how many rows, if they differ in length. The footer gives only their mean, and long
/// ones may be all in one place.
const UNEVEN_ROWS: u64 = 64;

#[derive(Clone)]
struct Parquet {
    input: Input<'static>,
    metadata: ArrowReaderMetadata,
}

pub fn open(input: Input<'static>) -> Result<Columns> {
    let metadata = decode(|| footer(&input))?;
    let rows = metadata.metadata().row_groups().iter().map(RowGroupMetaData::num_rows);
    Columns::new(Parquet { input, metadata: metadata.clone() }, metadata.schema().clone(), rows)
}

fn footer(input: &Input<'static>) -> Result<ArrowReaderMetadata, ParquetError> {
    let footer = Arc::new(ParquetMetaDataReader::new().parse_and_finish(input)?);
    let root = footer.file_metadata().schema_descr().root_schema_ptr();
    ArrowReaderMetadata::try_new(footer, ArrowReaderOptions::new()).or_else(|_| {
        // One column of a type that Arrow lacks, or in an old form, should not cost the others.
        let schema = Arc::new(SchemaDescriptor::new(legacy::modernized(&root)?));
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        ArrowReaderMetadata::load(input, options.with_parquet_schema(schema))
    })
}

impl Parquet {
    /// The `parquet` crate's reader of one group, after checking what that takes on trust.
    fn reader(&self, leaves: &[usize], group: usize) -> Result<ParquetRecordBatchReader> {
        let described = self.metadata.metadata().row_group(group);
        let (mut values, mut is_uneven) = (0u64, false);
        for &leaf in leaves {
            let chunk = described
                .columns()
                .get(leaf)
                .ok_or_else(|| corrupt("a row group lacks a column"))?;
            page::check_all(&self.input, chunk)?;
            values = values.saturating_add(chunk.num_values().unsigned_abs());
            is_uneven |= chunk.column_descr().max_rep_level() > 0
                || chunk.column_type() == Physical::BYTE_ARRAY;
        }
        let rows = BATCH_VALUES / (values / described.num_rows().unsigned_abs().max(1)).max(1);
        let rows = if is_uneven { rows.min(UNEVEN_ROWS) } else { rows };
        decode(|| {
            ParquetRecordBatchReaderBuilder::new_with_metadata(
                self.input.clone(),
                self.metadata.clone(),
            )
            .with_projection(ProjectionMask::leaves(
                self.metadata.parquet_schema(),
                leaves.iter().copied(),
            ))
            .with_row_groups(vec![group])
            .with_batch_size(rows.max(1) as usize)
            .build()
        })
    }

    fn pages(&self, target: Target, bytes: usize) -> Result<Pages> {
        Pages::new(self.input.clone(), self.metadata.metadata().clone(), target, bytes)
    }

    /// The leaves that the crate has to read for `wanted` ones. It takes a map only as a whole.
    fn with_their_maps(&self, columns: &[usize], wanted: &[usize]) -> Vec<usize> {
        let (schema, arrow) = (self.metadata.parquet_schema(), self.metadata.schema());
        let maps = Vec::from_iter(columns.iter().filter(|&&at| {
            contains(arrow.field(at).data_type(), |own| matches!(own, DataType::Map(..)))
        }));
        let in_maps = (0..schema.num_columns())
            .filter(|&leaf| !maps.is_empty() && maps.contains(&&schema.get_column_root_idx(leaf)));
        wanted.iter().copied().chain(in_maps).collect()
    }
}

impl Columnar for Parquet {
    fn batches(
        &self,
        columns: &[usize],
        leaves: &[usize],
        groups: Range<usize>,
    ) -> Result<Batches> {
        let (file, leaves) = (self.clone(), self.with_their_maps(columns, leaves));
        let groups = groups.filter({
            let metadata = self.metadata.metadata().clone();
            move |&group| metadata.row_group(group).num_rows() > 0
        });
        Ok(Box::new(groups.flat_map(move |group| -> Batches {
            match file.reader(&leaves, group) {
                Ok(mut reader) => Box::new(std::iter::from_fn(move || {
                    decode(|| reader.next().transpose()).transpose()
                })),
                Err(error) => Box::new(std::iter::once(Err(error))),
            }
        })))
    }

    fn direct(&self, backend: &dyn Backend, target: Target) -> Result<Decoded> {
        self.pages(target, usize::MAX)?.all(backend)
    }

    fn steps(&self, target: Target, bytes: usize) -> Result<Box<dyn Cursor>> {
        Ok(Box::new(self.pages(target, bytes)?))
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
