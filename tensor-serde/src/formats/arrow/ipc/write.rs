//! Writing record batches, straight from the rows.
//!
//! Arrow's own writer takes arrays that own their buffers, which would cost a copy of every value.

use std::io::Write;

use arrow_ipc::convert::IpcSchemaEncoder;
use arrow_ipc::{
    Block, FieldNode, Footer, FooterArgs, Message, MessageArgs, MessageHeader, MetadataVersion,
    RecordBatch, RecordBatchArgs,
};
use arrow_schema::Schema;
use tensor_core::kernel::lists;
use tensor_core::{Backend, DType, Result};
use tensor_ragged::kernel::Splits;

use super::messages::MARKER;
use crate::data::{Entry, Slab, with_splits_from_zero};
use crate::formats::arrow::export::pack_bits;
use crate::formats::arrow::sink::{ColumnSink, Encoder};
use crate::formats::sink::{Output, Sink};
use crate::formats::source::CHUNK_BYTES;
use crate::io::{IoResult, Outlet};

const MAGIC: &[u8] = b"ARROW1";
const VERSION: MetadataVersion = MetadataVersion::V5;
/// Every buffer starts at a multiple of this in the file, so that a mapping can use it in place.
const ALIGNMENT: usize = 64;

pub fn create(Output { file, metadata, .. }: Output, is_stream: bool) -> impl Sink {
    let ipc =
        Ipc { out: file, position: 0, is_stream, schema: Schema::empty(), blocks: Vec::new() };
    ColumnSink::new(ipc, metadata)
}

struct Ipc {
    out: Outlet,
    position: usize,
    is_stream: bool,
    schema: Schema,
    blocks: Vec<Block>,
}

/// A buffer of a record batch.
#[derive(Clone, Copy)]
enum Content<'a> {
    Bytes(&'a [u8]),
    Offsets(Splits<'a>),
    Bools(&'a [u8]),
}

impl Content<'_> {
    /// The validity of an array without nulls.
    const ALL_VALID: Self = Self::Bytes(&[]);

    fn len(self) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::Offsets(splits) => size_of_val(splits.as_slice()),
            Self::Bools(bools) => bools.len().div_ceil(8),
        }
    }
}

/// Adds the arrays of one column, outermost first, and their buffers.
fn lay_out<'a>(
    entry: &Entry,
    rows: &Slab<'a>,
    nodes: &mut Vec<FieldNode>,
    buffers: &mut Vec<Content<'a>>,
) {
    let (mut len, mut uniform) = (rows.rows(), entry.uniform_dims().iter());
    for depth in 0..=entry.depth() {
        nodes.push(FieldNode::new(len as i64, 0));
        buffers.push(Content::ALL_VALID);
        if depth < entry.ragged_dims() || depth == entry.depth() && entry.is_text() {
            buffers.push(Content::Offsets(rows.levels[depth]));
            len = rows.levels[depth].items();
        } else {
            len *= uniform.next().unwrap_or(&1);
        }
    }
    buffers
        .push(if rows.dtype == DType::Bool { Content::Bools } else { Content::Bytes }(rows.bytes));
}

impl Ipc {
    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.position += bytes.len();
        self.out.write_all(bytes).cannot("write")
    }

    fn pad(&mut self) -> Result<()> {
        self.put(&[0; ALIGNMENT][..self.position.next_multiple_of(ALIGNMENT) - self.position])
    }

    /// Writes a message's header, and gives how long that was.
    fn put_message(&mut self, message: &[u8]) -> Result<usize> {
        let (start, prefix) = (self.position, MARKER.len() + size_of::<u32>());
        let len = (start + prefix + message.len()).next_multiple_of(ALIGNMENT) - start;
        self.put(&[MARKER, ((len - prefix) as u32).to_le_bytes()].concat())?;
        self.put(message).and_then(|()| self.pad()).map(|()| len)
    }
}

/// An empty `FlatBufferBuilder`. Arrow's minor releases differ in the major release of `flatbuffers`
/// that they take, so no type of that crate is named here.
macro_rules! builder {
    () => {{
        let mut builder = IpcSchemaEncoder::new().schema_to_fb(&Schema::empty());
        builder.reset();
        builder
    }};
}

/// The bytes of a message with this `header`, for a body of `len` bytes.
macro_rules! message {
    ($builder:ident, $kind:ident($header:expr), $len:expr) => {{
        let (header_type, header) = (MessageHeader::$kind, Some($header.as_union_value()));
        let mut args = MessageArgs { version: VERSION, header_type, header, ..Default::default() };
        args.bodyLength = $len as i64;
        let message = Message::create(&mut $builder, &args);
        $builder.finish(message, None);
        $builder.finished_data()
    }};
}

impl Encoder for Ipc {
    const GROUP_BYTES: usize = CHUNK_BYTES;

    fn start(&mut self, schema: Schema) -> Result<()> {
        if !self.is_stream {
            self.put(&[MAGIC, &[0, 0]].concat())?;
        }
        let mut builder = builder!();
        let header = IpcSchemaEncoder::new().schema_to_fb_offset(&mut builder, &schema);
        self.schema = schema;
        self.put_message(message!(builder, Schema(header), 0)).map(drop)
    }

    fn push(&mut self, _: &dyn Backend, entries: &[Entry], columns: &[Slab<'_>]) -> Result<()> {
        let (mut nodes, mut contents, mut body) = (Vec::new(), Vec::new(), 0);
        entries
            .iter()
            .zip(columns)
            .for_each(|(entry, rows)| lay_out(entry, rows, &mut nodes, &mut contents));
        let places = Vec::from_iter(contents.iter().map(|content| {
            let place = arrow_ipc::Buffer::new(body as i64, content.len() as i64);
            body += content.len().next_multiple_of(ALIGNMENT);
            place
        }));
        let mut builder = builder!();
        let (nodes, buffers) =
            (Some(builder.create_vector(&nodes)), Some(builder.create_vector(&places)));
        let args = RecordBatchArgs {
            length: columns[0].rows() as i64,
            nodes,
            buffers,
            ..Default::default()
        };
        let (header, offset) = (RecordBatch::create(&mut builder, &args), self.position);
        let len = self.put_message(message!(builder, RecordBatch(header), body))?;
        for content in contents {
            match content {
                Content::Bytes(bytes) => self.put(bytes),
                Content::Offsets(splits) => with_splits_from_zero(splits, |bytes| self.put(bytes)),
                Content::Bools(bools) => self.put(pack_bits(bools)?.as_slice()),
            }?;
            self.pad()?;
        }
        lists::push(&mut self.blocks, Block::new(offset as i64, len as i32, body as i64))
    }

    fn complete(mut self) -> Result<()> {
        self.put(&[MARKER, [0; 4]].concat())?;
        if !self.is_stream {
            let mut builder = builder!();
            let args = FooterArgs {
                version: VERSION,
                schema: Some(
                    IpcSchemaEncoder::new().schema_to_fb_offset(&mut builder, &self.schema),
                ),
                dictionaries: Some(builder.create_vector::<Block>(&[])),
                recordBatches: Some(builder.create_vector(&self.blocks)),
                custom_metadata: None,
            };
            let footer = Footer::create(&mut builder, &args);
            builder.finish(footer, None);
            let footer = builder.finished_data();
            self.put(&[footer, &(footer.len() as u32).to_le_bytes(), MAGIC].concat())?;
        }
        self.out.flush().cannot("write")
    }
}
