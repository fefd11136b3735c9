//! Writing row groups, and the footer.

use std::io::Write;
use std::ops::Range;

use arrow_schema::Schema;
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ArrowSchemaConverter, encode_arrow_schema};
use parquet::basic::{Compression, PageType};
use parquet::column::page::{CompressedPage, PageWriteSpec, PageWriter};
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataWriter,
    RowGroupMetaData,
};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, SchemaDescPtr};
use tensor_core::kernel::{ensure, lists, work};
use tensor_core::{Backend, ErrorKind, Result, Sequential};

use super::encode::Chunk;
use crate::data::{Entry, Slab, each_column, worth};
use crate::formats::arrow::guard::encode_fault;
use crate::formats::arrow::sink::{ColumnSink, Encoder};
use crate::formats::sink::{Output, Sink, nothing_written};
use crate::io::{IoResult, Outlet};

const MAGIC: &[u8] = b"PAR1";
/// How many pages each thread encodes while the ones before them are written.
const PAGES_PER_THREAD: usize = 2;

pub fn create(Output { file, metadata, .. }: Output) -> impl Sink {
    ColumnSink::new(
        Parquet { out: TrackedWrite::new(file), schemas: None, groups: Vec::new() },
        metadata,
    )
}

struct Parquet {
    out: TrackedWrite<Outlet>,
    /// Parquet's, and Arrow's, which keeps the metadata and the sizes of fixed-size lists.
    schemas: Option<(SchemaDescPtr, KeyValue)>,
    groups: Vec<RowGroupMetaData>,
}

enum Job<'a> {
    Write(SerializedPageWriter<'a, Outlet>, Vec<CompressedPage>, &'a mut Vec<PageWriteSpec>),
    Encode(&'a Planned<'a>),
}

/// A column's dictionary, or the page of some of its rows.
type Planned<'a> = (&'a Chunk<'a>, Option<Range<usize>>);

impl Parquet {
    /// Writes `pages`, each wave of them while the next is encoded.
    fn write_pages(
        &mut self,
        backend: &dyn Backend,
        pages: &[Planned<'_>],
    ) -> Result<Vec<PageWriteSpec>> {
        let (mut ready, mut written) = (Vec::new(), Vec::new());
        for wave in pages.chunks(PAGES_PER_THREAD * backend.threads().get()).chain([&[][..]]) {
            let write = Job::Write(SerializedPageWriter::new(&mut self.out), ready, &mut written);
            let jobs = Vec::from_iter([write].into_iter().chain(wave.iter().map(Job::Encode)));
            let done = work::map(backend, jobs.into_iter(), |job| match job {
                Job::Encode((chunk, Some(rows))) => chunk.data_page(rows.clone()).map(Some),
                Job::Encode((chunk, None)) => chunk.dictionary_page(),
                Job::Write(mut out, pages, written) => {
                    for page in pages {
                        written.push(out.write_page(page).map_err(encode_fault)?);
                    }
                    Ok(None)
                }
            });
            ready = done.into_iter().filter_map(Result::transpose).collect::<Result<_>>()?;
        }
        Ok(written)
    }
}

fn describe(
    column: ColumnDescPtr,
    chunk: &Chunk<'_>,
    pages: &[PageWriteSpec],
) -> Result<ColumnChunkMetaData> {
    let (dictionary, data) =
        pages.split_at((pages[0].page_type == PageType::DICTIONARY_PAGE).into());
    let mut described = ColumnChunkMetaData::builder(column)
        .set_compression(Compression::SNAPPY)
        .set_encodings(chunk.encodings())
        .set_num_values(data.iter().map(|page| i64::from(page.num_values)).sum())
        .set_total_compressed_size(pages.iter().map(|page| page.compressed_size as i64).sum())
        .set_total_uncompressed_size(pages.iter().map(|page| page.uncompressed_size as i64).sum())
        .set_dictionary_page_offset(dictionary.first().map(|page| page.offset as i64))
        .set_data_page_offset(data[0].offset as i64);
    if let Some(statistics) = chunk.statistics() {
        described = described.set_statistics(statistics);
    }
    described.build().map_err(encode_fault)
}

impl Encoder for Parquet {
    /// A writer may hold a row group in memory. Smaller ones would compress and scan less well.
    const GROUP_BYTES: usize = 32 << 20;

    fn accept(entry: &Entry) -> Result<()> {
        ensure(!entry.uniform_dims().contains(&0), ErrorKind::Unsupported, || {
            "Parquet cannot hold a uniform dimension of 0".into()
        })
    }

    fn start(&mut self, arrow: Schema) -> Result<()> {
        let schema = ArrowSchemaConverter::new().convert(&arrow).map_err(encode_fault)?.into();
        self.schemas = Some((
            schema,
            KeyValue::new(ARROW_SCHEMA_META_KEY.into(), encode_arrow_schema(&arrow)),
        ));
        self.out.write_all(MAGIC).cannot("write")
    }

    fn push(
        &mut self,
        backend: &dyn Backend,
        entries: &[Entry],
        columns: &[Slab<'_>],
    ) -> Result<()> {
        let (schema, offset) = (
            self.schemas.as_ref().ok_or_else(nothing_written)?.0.clone(),
            self.out.bytes_written(),
        );
        let size = columns.iter().map(|rows| rows.size(0..rows.rows())).sum();
        let chunks =
            each_column(backend, size, entries.iter().zip(columns), |backend, (entry, rows)| {
                Ok(Chunk::new(backend, rows, entry.is_text()))
            })?;
        let pages = Vec::from_iter(chunks.iter().map(Chunk::pages));
        let planned = chunks
            .iter()
            .zip(&pages)
            .flat_map(|(chunk, pages)| pages.iter().map(move |rows| (chunk, rows.clone())));
        let is_shared = pages.iter().flatten().flatten().count() > 1;
        let backend = if is_shared { worth(backend, size) } else { &Sequential };
        let written = self.write_pages(backend, &Vec::from_iter(planned))?;
        let mut rest = written.as_slice();
        let chunks =
            schema.columns().iter().zip(&chunks).zip(&pages).map(|((column, chunk), pages)| {
                describe(column.clone(), chunk, rest.split_off(..pages.len()).unwrap_or_default())
            });
        let chunks = chunks.collect::<Result<Vec<_>>>()?;
        let group = RowGroupMetaData::builder(schema)
            .set_num_rows(columns[0].rows() as i64)
            .set_file_offset(offset as i64)
            .set_total_byte_size(chunks.iter().map(ColumnChunkMetaData::uncompressed_size).sum())
            .set_column_metadata(chunks);
        lists::push(&mut self.groups, group.build().map_err(encode_fault)?)
    }

    fn complete(self) -> Result<()> {
        let Self { mut out, schemas, groups } = self;
        let (schema, arrow_schema) = schemas.ok_or_else(nothing_written)?;
        let (rows, columns) =
            (groups.iter().map(RowGroupMetaData::num_rows).sum(), schema.num_columns());
        let writer = concat!("tensor-serde version ", env!("CARGO_PKG_VERSION")).into();
        let file = FileMetaData::new(1, rows, Some(writer), Some(vec![arrow_schema]), schema, None);
        let mut footer = Vec::new();
        let metadata = ParquetMetaData::new(file, groups);
        ParquetMetaDataWriter::new(&mut footer, &metadata).finish().map_err(encode_fault)?;
        use_type_order(&mut footer, columns);
        out.write_all(&footer).and_then(|()| out.flush()).cannot("write")
    }
}

/// The `parquet` crate always declares floats to be in IEEE 754's total order, which older readers
/// refuse. No statistics of floats are written, so the order that every reader knows serves as well.
fn use_type_order(footer: &mut [u8], columns: usize) {
    const TOTAL_ORDER: [u8; 3] = [0x2c, 0, 0];
    const TYPE_ORDER: [u8; 3] = [0x1c, 0, 0];
    // The orders are the last field. After it come the struct's end, its length and the magic.
    let end = footer.len() - 1 - size_of::<u32>() - MAGIC.len();
    let orders = footer[end - columns * TYPE_ORDER.len()..end].as_chunks_mut().0.iter_mut();
    orders.filter(|order| **order == TOTAL_ORDER).for_each(|order| *order = TYPE_ORDER);
}
