//! An open file or stream.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_ipc::reader::{read_dictionary, read_record_batch};
use arrow_schema::{DataType, SchemaRef};
use tensor_core::kernel::lists;
use tensor_core::{Backend, Result};

use super::direct;
use super::messages::{self, Block, Dictionary, Messages};
use crate::data::Decoded;
use crate::formats::arrow::columns::{Batches, Columnar, Columns, Target};
use crate::formats::arrow::export::share;
use crate::formats::arrow::guard::decode;
use crate::formats::arrow::types::contains;
use crate::io::{Input, check_expansion, corrupt};

#[derive(Clone)]
pub(super) struct Ipc {
    pub input: Input<'static>,
    pub schema: SchemaRef,
    pub blocks: Arc<Vec<Block>>,
    dictionaries: Arc<Vec<Dictionary>>,
}

pub fn open(input: Input<'static>, stream: bool) -> Result<Columns> {
    let Messages { schema, batches, dictionaries } =
        if stream { messages::of_stream(&input)? } else { messages::of_file(&input)? };
    let ipc = Ipc {
        input,
        schema: schema.into(),
        blocks: batches.into(),
        dictionaries: dictionaries.into(),
    };
    Columns::new(ipc.clone(), ipc.schema.clone(), ipc.blocks.iter().map(|block| block.rows))
}

/// The dictionaries that are in force, and how many messages they come from.
#[derive(Default)]
struct InForce {
    by_id: HashMap<i64, ArrayRef>,
    messages: usize,
}

impl Ipc {
    /// The body of a message. Arrow's decoder allocates whatever its compressed buffers claim, and
    /// would abort if it could not, so that is checked first.
    fn body(&self, block: &Block, header: arrow_ipc::RecordBatch<'_>) -> Result<Buffer> {
        let body = self.input.bytes_at(block.body, block.body_len)?;
        let buffers = header.buffers().filter(|_| header.compression().is_some());
        let claim = |buffer: &arrow_ipc::Buffer| {
            let prefix = body.as_slice().get(buffer.offset() as usize..)?.first_chunk()?;
            u64::try_from(i64::from_le_bytes(*prefix)).ok().filter(|_| buffer.length() >= 8)
        };
        let claimed = buffers.into_iter().flatten().filter_map(claim).fold(0, u64::saturating_add);
        check_expansion(block.body_len, claimed)?;
        lists::check_room(1, claimed as usize)?;
        Ok(share(body.into()))
    }

    /// Reads the dictionaries that precede `block`, but for those that a later one replaces.
    fn catch_up(&self, block: &Block, in_force: &mut InForce) -> Result<()> {
        let (new, mut replaced) =
            (&self.dictionaries[in_force.messages..block.dictionaries], HashSet::new());
        let needed = Vec::from_iter(new.iter().rev().filter(|own| match own.is_delta {
            true => !replaced.contains(&own.id),
            false => replaced.insert(own.id),
        }));
        in_force.messages = block.dictionaries;
        needed.into_iter().rev().try_for_each(|Dictionary { block, .. }| {
            block.with_message(&self.input, |message| {
                let header = message.header_as_dictionary_batch();
                let (header, data) = header
                    .and_then(|own| Some((own, own.data()?)))
                    .ok_or_else(|| corrupt("a dictionary has no values"))?;
                let body = self.body(block, data)?;
                decode(|| {
                    read_dictionary(
                        &body,
                        header,
                        &self.schema,
                        &mut in_force.by_id,
                        &message.version(),
                    )
                })
            })
        })
    }

    fn batch(&self, block: &Block, columns: &[usize], in_force: &InForce) -> Result<RecordBatch> {
        block.with_header(&self.input, |header, version| {
            let (body, schema) = (self.body(block, header)?, self.schema.clone());
            decode(|| {
                read_record_batch(&body, header, schema, &in_force.by_id, Some(columns), &version)
            })
        })
    }
}

impl Columnar for Ipc {
    fn batches(&self, columns: &[usize], _: &[usize], groups: Range<usize>) -> Result<Batches> {
        let (ipc, columns, mut in_force) = (self.clone(), columns.to_vec(), InForce::default());
        let is_coded = columns.iter().any(|&column| {
            contains(self.schema.field(column).data_type(), |own| {
                matches!(own, DataType::Dictionary(..))
            })
        });
        Ok(Box::new(groups.map(move |group| {
            if is_coded {
                ipc.catch_up(&ipc.blocks[group], &mut in_force)?;
            }
            ipc.batch(&ipc.blocks[group], &columns, &in_force)
        })))
    }

    fn direct(&self, backend: &dyn Backend, target: Target) -> Result<Decoded> {
        let Target { leaf, entry, pieces, .. } = &target;
        direct::read(self, backend, leaf.column, entry, pieces)
            .map(|rows| Decoded::whole(rows, entry))
    }

    fn whole_bytes(&self, group: usize) -> Option<u64> {
        Some(self.blocks[group].body_len)
    }
}
