//! An open file or stream.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_ipc::reader::read_record_batch;
use arrow_schema::SchemaRef;
use tensor_core::{Backend, Result};

use super::direct;
use super::messages::{self, Block};
use crate::data::{Array, Entry};
use crate::formats::arrow::columns::{Batches, Columnar, Columns, Piece};
use crate::formats::arrow::export::share;
use crate::formats::arrow::guard::decode;
use crate::io::Input;

#[derive(Clone)]
pub(super) struct Ipc {
    pub input: Input<'static>,
    pub schema: SchemaRef,
    pub blocks: Arc<Vec<Block>>,
}

pub fn open(input: Input<'static>, stream: bool) -> Result<Columns> {
    let (schema, blocks) =
        if stream { messages::of_stream(&input)? } else { messages::of_file(&input)? };
    let ipc = Ipc { input, schema: schema.into(), blocks: blocks.into() };
    Columns::new(ipc.clone(), &ipc.schema, ipc.blocks.iter().map(|block| block.rows))
}

impl Ipc {
    /// No column that is read has a dictionary.
    fn batch(&self, block: &Block, columns: &[usize]) -> Result<RecordBatch> {
        let body = share(self.input.bytes_at(block.body, block.body_len)?.into());
        block.with_header(&self.input, |header, version| {
            let (schema, dictionaries) = (self.schema.clone(), HashMap::new());
            decode(|| {
                read_record_batch(&body, header, schema, &dictionaries, Some(columns), &version)
            })
        })
    }
}

impl Columnar for Ipc {
    fn batches(&self, columns: &[usize], groups: Range<usize>) -> Result<Batches> {
        let (ipc, columns) = (self.clone(), columns.to_vec());
        Ok(Box::new(groups.map(move |group| ipc.batch(&ipc.blocks[group], &columns))))
    }

    fn direct(
        &self,
        backend: &dyn Backend,
        column: usize,
        entry: &Entry,
        pieces: &[Piece],
    ) -> Result<Array> {
        direct::read(self, backend, column, entry, pieces)
    }
}
