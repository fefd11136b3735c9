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
use crate::data::{Entry, Slab};
use crate::formats::arrow::guard::encode_fault;
use crate::formats::arrow::sink::{ColumnSink, Encoder};
use crate::formats::sink::{Output, Sink};
use crate::io::{IoResult, Outlet};

const MAGIC: &[u8] = b"PAR1";
/// How many pages each thread encodes while the ones before them are written.
const PAGES_PER_THREAD: usize = 2;

pub fn create(output: Output) -> impl Sink {
    ColumnSink::<Parquet>::new(output)
}

struct Parquet {
    out: TrackedWrite<Outlet>,
    schema: SchemaDescPtr,
    /// It keeps the metadata, and the sizes of fixed-size lists.
    arrow_schema: KeyValue,
    groups: Vec<RowGroupMetaData>,
}

enum Job<'a> {
    Write(SerializedPageWriter<'a, Outlet>, Vec<CompressedPage>, &'a mut Vec<PageWriteSpec>),
    Encode(Range<usize>),
}

impl Parquet {
    /// Writes the pages of `chunk`, each wave of them while the next is encoded.
    fn write_pages(
        &mut self,
        backend: &dyn Backend,
        chunk: &Chunk<'_>,
    ) -> Result<Vec<PageWriteSpec>> {
        let (mut ready, mut written) = (Vec::from_iter(chunk.dictionary_page()?), Vec::new());
        let pages = chunk.page_rows();
        let backend = if pages.len() > 1 { backend } else { &Sequential };
        for wave in pages.chunks(PAGES_PER_THREAD * backend.threads().get()).chain([&[][..]]) {
            let write = Job::Write(SerializedPageWriter::new(&mut self.out), ready, &mut written);
            let jobs =
                Vec::from_iter([write].into_iter().chain(wave.iter().cloned().map(Job::Encode)));
            let done = work::map(backend, jobs.into_iter(), |job| match job {
                Job::Encode(rows) => chunk.data_page(rows).map(Some),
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

    fn write_column(
        &mut self,
        backend: &dyn Backend,
        column: ColumnDescPtr,
        rows: &Slab<'_>,
    ) -> Result<ColumnChunkMetaData> {
        let chunk = Chunk::new(backend, rows);
        let pages = self.write_pages(backend, &chunk)?;
        let (dictionary, data) =
            pages.split_at((pages[0].page_type == PageType::DICTIONARY_PAGE).into());
        let mut described = ColumnChunkMetaData::builder(column)
            .set_compression(Compression::SNAPPY)
            .set_encodings(chunk.encodings())
            .set_num_values(data.iter().map(|page| i64::from(page.num_values)).sum())
            .set_total_compressed_size(pages.iter().map(|page| page.compressed_size as i64).sum())
            .set_total_uncompressed_size(
                pages.iter().map(|page| page.uncompressed_size as i64).sum(),
            )
            .set_dictionary_page_offset(dictionary.first().map(|page| page.offset as i64))
            .set_data_page_offset(data[0].offset as i64);
        if let Some(statistics) = chunk.statistics() {
            described = described.set_statistics(statistics);
        }
        described.build().map_err(encode_fault)
    }
}

impl Encoder for Parquet {
    /// A writer may hold a row group in memory. Smaller ones would compress and scan less well.
    const GROUP_BYTES: usize = 32 << 20;

    fn accept(entry: &Entry) -> Result<()> {
        ensure(!entry.inner.contains(&0), ErrorKind::Unsupported, || {
            "Parquet cannot hold a uniform dimension of 0".into()
        })
    }

    fn start(file: Outlet, arrow: Schema) -> Result<Self> {
        let schema = ArrowSchemaConverter::new().convert(&arrow).map_err(encode_fault)?.into();
        let arrow_schema = KeyValue::new(ARROW_SCHEMA_META_KEY.into(), encode_arrow_schema(&arrow));
        let mut out = TrackedWrite::new(file);
        out.write_all(MAGIC).cannot("write")?;
        Ok(Self { out, schema, arrow_schema, groups: Vec::new() })
    }

    fn push(&mut self, backend: &dyn Backend, columns: &[Slab<'_>]) -> Result<()> {
        let (schema, offset) = (self.schema.clone(), self.out.bytes_written());
        let chunks = schema.columns().iter().zip(columns);
        let chunks = chunks.map(|(column, rows)| self.write_column(backend, column.clone(), rows));
        let chunks = chunks.collect::<Result<Vec<_>>>()?;
        let group = RowGroupMetaData::builder(schema)
            .set_num_rows(columns[0].rows() as i64)
            .set_file_offset(offset as i64)
            .set_total_byte_size(chunks.iter().map(ColumnChunkMetaData::uncompressed_size).sum())
            .set_column_metadata(chunks);
        lists::push(&mut self.groups, group.build().map_err(encode_fault)?)
    }

    fn complete(self) -> Result<()> {
        let Self { mut out, schema, arrow_schema, groups } = self;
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
