//! A column without nulls or compression, read from the file straight into the result.

use std::ops::Range;

use arrow_ipc::{FieldNode, MetadataVersion};
use arrow_schema::DataType;
use tensor_core::kernel::work::blocks;
use tensor_core::kernel::{Buffer, as_bytes_mut, element_count, lists};
use tensor_core::{Backend, DType, Result, Tensor};
use tensor_ragged::kernel::Splits;

use super::messages::Block;
use super::read::Ipc;
use crate::data::{Array, Entry, Flat, fill_in_order};
use crate::formats::arrow::columns::{Piece, ordinary, some};
use crate::formats::arrow::types::children;
use crate::io::Input;

/// How many values or offsets a task reads: enough to make the system call's cost small, and few
/// enough for offsets to be still in the core's cache when they are moved.
const STEP: usize = 64 << 10;

/// Consecutive values or offsets of `width` bytes each.
#[derive(Clone, Copy)]
struct Run {
    offset: u64,
    len: usize,
    width: usize,
    /// What turns these offsets into the result's splits.
    shift: i64,
}

impl Run {
    fn steps(self) -> impl Iterator<Item = Self> {
        blocks(0..self.len, STEP).map(move |step| Self {
            offset: self.offset + (step.start * self.width) as u64,
            len: step.len(),
            ..self
        })
    }

    fn number(self, input: &Input<'_>, position: usize) -> Result<i64> {
        let offset = self.offset + (position * self.width) as u64;
        match self.width {
            4 => input.array_at(offset).map(|bytes| i32::from_le_bytes(bytes).into()),
            _ => input.array_at(offset).map(i64::from_le_bytes),
        }
    }
}

/// The runs of one level of splits, or of the values.
#[derive(Default)]
struct Layer {
    runs: Vec<Run>,
    len: usize,
    /// How many items a level's lists hold.
    items: i64,
}

impl Layer {
    fn push(&mut self, run: Run) -> Result<()> {
        self.len = self.len.saturating_add(run.len);
        lists::push(&mut self.runs, run)
    }
}

pub fn read(
    ipc: &Ipc,
    backend: &dyn Backend,
    column: usize,
    entry: &Entry,
    pieces: &[Piece],
) -> Result<Array> {
    ordinary(entry.dtype != DType::Bool)?;
    let mut layers = Vec::from_iter((0..=entry.ragged_rank).map(|_| Layer::default()));
    for piece in pieces {
        locate(ipc, &ipc.blocks[piece.group], column, piece.rows.clone(), &mut layers)?;
    }
    let values = &mut layers[entry.ragged_rank];
    let mut flat = Flat::with_room(values.len.saturating_mul(entry.dtype.size()))?;
    let steps = values.runs.iter().flat_map(|run| run.steps());
    let steps = steps.map(|step| (step.len * step.width, step.offset));
    flat.extend(backend, steps, |offset, out| ipc.input.read_at(offset, out))?;
    values.len /= element_count(&entry.inner)?;
    let values = flat.finish(entry.dtype, &entry.flat_shape(values.len))?;
    let levels = layers.windows(2).map(|pair| splits(backend, &ipc.input, &pair[0], pair[1].len));
    Ok(Array { values, levels: levels.collect::<Result<_>>()? })
}

fn splits(
    backend: &dyn Backend,
    input: &Input<'_>,
    ends: &Layer,
    items: usize,
) -> Result<Tensor<i64>> {
    Tensor::build(&[ends.len.saturating_add(1)], |splits| {
        splits[0] = 0;
        let steps = ends.runs.iter().flat_map(|run| run.steps()).map(|step| (step.len, step));
        fill_in_order(backend, &mut splits[1..], steps, |step, out: &mut [i64]| {
            if step.width == size_of::<i64>() {
                input.read_at(step.offset, bytemuck::cast_slice_mut(out))?;
                out.iter_mut().for_each(|end| *end = end.wrapping_add(step.shift));
            } else {
                let mut narrow = Buffer::<i32>::scratch(out.len())?;
                input.read_at(step.offset, some(as_bytes_mut(&mut narrow))?)?;
                let moved = narrow.iter().map(|&end| i64::from(end).wrapping_add(step.shift));
                out.iter_mut().zip(moved).for_each(|(slot, end)| *slot = end);
            }
            Ok(())
        })?;
        Splits::covering(splits, items).map(drop)
    })
}

/// Adds to `layers` where the ends of the lists, and the values, of one batch's `rows` are.
fn locate(
    ipc: &Ipc,
    block: &Block,
    column: usize,
    mut rows: Range<usize>,
    layers: &mut [Layer],
) -> Result<()> {
    block.with_header(&ipc.input, |header, version| {
        ordinary(header.compression().is_none() && version >= MetadataVersion::V5)?;
        let mut nodes = some(header.nodes())?.iter();
        let mut buffers = some(header.buffers())?.iter();
        let mut variadic = header.variadicBufferCounts().into_iter().flatten();
        let fields = ipc.schema.fields();
        let mut before =
            Vec::from_iter(fields[..column].iter().rev().map(|field| field.data_type()));
        while let Some(data_type) = before.pop() {
            let layout = arrow_data::layout(data_type);
            let extra = if layout.variadic { some(variadic.next())? as usize } else { 0 };
            let count = usize::from(layout.can_contain_null_mask) + layout.buffers.len();
            some(nodes.next())?;
            buffers.by_ref().take(count.saturating_add(extra)).for_each(drop);
            before.extend(children(data_type).into_iter().rev());
        }
        ordinary(nodes.clone().next().map(FieldNode::length) == Some(block.rows))?;

        let (mut data_type, mut depth, last) = (fields[column].data_type(), 0, layers.len() - 1);
        loop {
            let (node, _validity) = some(nodes.next().zip(buffers.next()))?;
            ordinary(node.null_count() == 0 && rows.end <= some(node.length().try_into().ok())?)?;
            let mut run = |items: Range<usize>, width: usize| {
                let buffer = some(buffers.next())?;
                let (offset, len) = (buffer.offset() as u64, buffer.length() as u64);
                let inside = offset.checked_add(len).is_some_and(|end| end <= block.body_len);
                ordinary(inside && items.end as u64 <= len / width as u64)?;
                let offset = block.body + offset + (items.start * width) as u64;
                Result::<Run>::Ok(Run { offset, len: items.len(), width, shift: 0 })
            };
            let (width, item) = match data_type {
                DataType::List(item) => (4, Some(item)),
                DataType::LargeList(item) => (8, Some(item)),
                DataType::Utf8 => (4, None),
                DataType::LargeUtf8 => (8, None),
                &DataType::FixedSizeList(ref item, size) => {
                    ordinary(depth == last)?;
                    let end = some(rows.end.checked_mul(size as usize))?;
                    (data_type, rows) = (item.data_type(), rows.start * size as usize..end);
                    continue;
                }
                leaf => return layers[last].push(run(rows, some(leaf.primitive_width())?)?),
            };
            let offsets = run(rows.start..rows.end + 1, width)?;
            let (first, end) =
                (offsets.number(&ipc.input, 0)?, offsets.number(&ipc.input, rows.len())?);
            ordinary((0..=end).contains(&first))?;
            let shift = layers[depth].items.wrapping_sub(first);
            layers[depth].items = some(layers[depth].items.checked_add(end - first))?;
            let offset = offsets.offset + width as u64;
            layers[depth].push(Run { offset, len: rows.len(), width, shift })?;
            (depth, rows) = (depth + 1, first as usize..end as usize);
            match item {
                Some(item) => data_type = item.data_type(),
                None => return layers[last].push(run(rows, 1)?),
            }
        }
    })
}
