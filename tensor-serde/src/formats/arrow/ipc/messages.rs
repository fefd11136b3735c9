//! Finding the schema and the record batches, without reading a batch's body.

use arrow_ipc::convert::try_fb_to_schema;
use arrow_ipc::reader::read_footer_length;
use arrow_ipc::{Message, MessageHeader, MetadataVersion, RecordBatch};
use arrow_schema::Schema;
use tensor_core::kernel::{ensure, lists};
use tensor_core::{ErrorKind, Result};

use crate::formats::arrow::guard::decode;
use crate::io::{Input, corrupt};

/// What precedes a message's length, since Arrow 0.15.
pub const MARKER: [u8; 4] = [0xff; 4];

/// Where a record batch or a dictionary is: its header, and then its body, which is known to be in the file.
#[derive(Clone, Copy)]
pub struct Block {
    offset: u64,
    pub body: u64,
    pub body_len: u64,
    pub rows: i64,
    /// How many of the dictionaries precede it.
    pub dictionaries: usize,
}

/// The messages of a file or a stream.
pub struct Messages {
    pub schema: Schema,
    pub batches: Vec<Block>,
    pub dictionaries: Vec<Dictionary>,
}

pub struct Dictionary {
    pub block: Block,
    pub id: i64,
    /// Whether it adds to the last one with its id, and does not replace that.
    pub is_delta: bool,
}

impl Dictionary {
    fn of(message: &Message<'_>, block: Block) -> Result<Self> {
        let header = message.header_as_dictionary_batch();
        let header =
            header.ok_or_else(|| corrupt("a message is no dictionary: the file is damaged"))?;
        Ok(Self { block, id: header.id(), is_delta: header.isDelta() })
    }
}

impl Block {
    pub fn with_message<T>(
        &self,
        input: &Input<'_>,
        then: impl FnOnce(Message<'_>) -> Result<T>,
    ) -> Result<T> {
        with_message(input, self.offset, |message, _| then(message))
    }

    /// Calls `then` with the batch's header.
    pub fn with_header<T>(
        &self,
        input: &Input<'_>,
        then: impl FnOnce(RecordBatch<'_>, MetadataVersion) -> Result<T>,
    ) -> Result<T> {
        self.with_message(input, |message| then(batch_of(&message)?, message.version()))
    }
}

pub fn of_file(input: &Input<'_>) -> Result<Messages> {
    let tail: [u8; 10] = input.array_at(input.len().saturating_sub(10))?;
    let size = decode(|| read_footer_length(tail))? as u64;
    let footer = input.bytes_at((input.len() - tail.len() as u64).saturating_sub(size), size)?;
    let footer = decode(|| arrow_ipc::root_as_footer(footer.as_slice()))?;
    let listed = footer.recordBatches().ok_or_else(|| corrupt("the footer lists no batches"))?;
    let count = footer.dictionaries().map_or(0, |all| all.len());
    let place = |block: &arrow_ipc::Block| {
        let (offset, body_len) = (block.offset() as u64, block.bodyLength() as u64);
        let body = offset.saturating_add(block.metaDataLength() as u64);
        input.check_range(body, body_len).map(|()| Block {
            offset,
            body,
            body_len,
            rows: 0,
            dictionaries: count,
        })
    };
    let batches = listed.iter().map(|block| {
        let block = place(block)?;
        Ok(Block { rows: block.with_header(input, |header, _| Ok(header.length()))?, ..block })
    });
    let dictionaries = footer.dictionaries().into_iter().flatten().map(|block| {
        let block = place(block)?;
        block.with_message(input, |message| Dictionary::of(&message, block))
    });
    let (batches, dictionaries) = (lists::try_collect(batches)?, lists::try_collect(dictionaries)?);
    Ok(Messages { schema: schema_of(footer.schema())?, batches, dictionaries })
}

/// A stream may end after any message.
pub fn of_stream(input: &Input<'_>) -> Result<Messages> {
    ensure(input.len().is_multiple_of(8), ErrorKind::Corrupt, || {
        "the stream ends inside a message: it is truncated".into()
    })?;
    let (mut schema, mut batches, mut dictionaries, mut next) = (None, Vec::new(), Vec::new(), 0);
    while next < input.len() && header_at(input, next)?.1 > 0 {
        let offset = next;
        next = with_message(input, offset, |message, body| {
            let body_len = message.bodyLength() as u64;
            input.check_range(body, body_len)?;
            let block = Block { offset, body, body_len, rows: 0, dictionaries: dictionaries.len() };
            if schema.is_none() {
                schema = Some(schema_of(message.header_as_schema())?);
            } else if message.header_type() == MessageHeader::DictionaryBatch {
                lists::push(&mut dictionaries, Dictionary::of(&message, block)?)?;
            } else {
                lists::push(&mut batches, Block { rows: batch_of(&message)?.length(), ..block })?;
            }
            Ok(body + body_len)
        })?;
    }
    Ok(Messages {
        schema: schema.ok_or_else(|| corrupt("the stream has no schema"))?,
        batches,
        dictionaries,
    })
}

/// Where the header of the message at `offset` starts, and its length, which is 0 at the end.
fn header_at(input: &Input<'_>, offset: u64) -> Result<(u64, u64)> {
    let length_at = if input.array_at(offset)? == MARKER { offset + 4 } else { offset };
    Ok((length_at + 4, u32::from_le_bytes(input.array_at(length_at)?).into()))
}

/// Calls `then` with the message at `offset`, and where its header ends.
fn with_message<T>(
    input: &Input<'_>,
    offset: u64,
    then: impl FnOnce(Message<'_>, u64) -> Result<T>,
) -> Result<T> {
    let (start, len) = header_at(input, offset)?;
    let header = input.bytes_at(start, len)?;
    then(decode(|| arrow_ipc::root_as_message(header.as_slice()))?, start + len)
}

fn batch_of<'a>(message: &Message<'a>) -> Result<RecordBatch<'a>> {
    let batch = message.header_as_record_batch();
    batch.ok_or_else(|| corrupt("a message is no record batch: the file is damaged"))
}

fn schema_of(schema: Option<arrow_ipc::Schema<'_>>) -> Result<Schema> {
    let schema = schema.ok_or_else(|| corrupt("the schema is missing: the file is damaged"))?;
    let native = schema.endianness().equals_to_target_endianness();
    ensure(native, ErrorKind::Unsupported, || "the data is big-endian".into())?;
    decode(|| try_fb_to_schema(schema))
}
