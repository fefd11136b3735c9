//! From an Arrow array to rows.

use arrow_array::cast::AsArray;
use arrow_array::{Array as ArrowArray, ArrayRef, GenericListArray, OffsetSizeTrait};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_schema::DataType;
use tensor_core::kernel::{Shape, check_rank, element_count, join_shapes, lists};
use tensor_core::{AnyTensor, DType, Error, ErrorKind, Result, Tensor};

use super::export::DTYPES;
use crate::data::{Array, Entry, Slab};
use crate::formats::source::Nulls;
use crate::io::{corrupt, unsupported};

/// The tensor that a column of this type makes.
pub fn describe(name: &str, column: &DataType, rows: usize) -> Result<Entry> {
    let (mut uniform, mut ragged_rank, mut inside) = (Shape::from_slice(&[rows]), 0, column);
    loop {
        inside = match inside {
            DataType::List(item) | DataType::LargeList(item) => {
                ragged_rank += uniform.len();
                uniform.truncate(1);
                item.data_type()
            }
            DataType::FixedSizeList(item, size) => {
                uniform.push(usize::try_from(*size).map_err(corrupt)?);
                item.data_type()
            }
            _ => break,
        };
    }
    check_rank(ragged_rank + uniform.len())?;
    element_count(&uniform)?;
    let known = DTYPES.iter().find(|(_, theirs)| theirs == inside).map(|&(dtype, _)| dtype);
    // `Null` is what pyarrow infers for lists that are all empty.
    let dtype = known.or(inside.is_null().then_some(DType::I64));
    let dtype = dtype.ok_or_else(|| unsupported(format!("it holds {inside}, not numbers")))?;
    Ok(Entry::new(name, dtype, &uniform, ragged_rank))
}

/// The array and each one nested in it, cut to the part that its parent covers.
fn layers(array: &dyn ArrowArray) -> Vec<ArrayRef> {
    fn covered<O: OffsetSizeTrait>(list: &GenericListArray<O>) -> ArrayRef {
        let offsets = list.value_offsets();
        let (start, end) = (offsets[0].as_usize(), offsets[list.len()].as_usize());
        list.values().slice(start, end - start)
    }
    let inside = |outer: &ArrayRef| match outer.data_type() {
        DataType::List(_) => Some(covered(outer.as_list::<i32>())),
        DataType::LargeList(_) => Some(covered(outer.as_list::<i64>())),
        &DataType::FixedSizeList(_, size) => {
            Some(outer.as_fixed_size_list().values().slice(0, outer.len() * size as usize))
        }
        _ => None,
    };
    std::iter::successors(Some(array.slice(0, array.len())), inside).collect()
}

/// Whether skipping nulls would change the length of a uniform dimension.
pub fn has_fixed_nulls(array: &dyn ArrowArray, entry: &Entry) -> bool {
    let has_nulls = |layer: &ArrayRef| layer.logical_null_count() > 0;
    !entry.inner.is_empty() && layers(array)[entry.ragged_rank..].iter().any(has_nulls)
}

/// The rows of an array that `entry` describes. To `loosen` makes every dimension ragged. An error
/// counts rows from `first_row`.
pub fn rows(
    array: &dyn ArrowArray,
    entry: &Entry,
    loosen: bool,
    nulls: Nulls,
    first_row: usize,
) -> Result<Array> {
    let layers = layers(array);
    // A layer of the type `Null` claims any length with no bytes, and Arrow panics if its mask cannot be had.
    if let Some(leaf) = layers.last().filter(|leaf| leaf.data_type().is_null()) {
        values(leaf, entry.dtype, &[leaf.len()])?;
    }
    let valid = Vec::from_iter(
        layers.iter().map(|layer| layer.logical_nulls().filter(|valid| valid.null_count() > 0)),
    );
    let has_nulls = valid.iter().any(Option::is_some);
    // A null is traced to its row through splits, so then every dimension gets them.
    let all = loosen || (has_nulls && nulls == Nulls::Error);
    let (depth, inner) =
        if all { (layers.len() - 1, &[][..]) } else { (entry.ragged_rank, &entry.inner[..]) };
    let shape = join_shapes(&[&[layers[depth].len()], inner]);
    let rows = Array {
        values: values(&layers[layers.len() - 1], entry.dtype, &shape)?,
        levels: layers[..depth].iter().map(splits).collect::<Result<_>>()?,
    };
    match (has_nulls, nulls) {
        (false, _) => Ok(rows),
        (true, Nulls::Skip) => without_nulls(&rows.slab(), &valid),
        (true, _) => Err(first_null(&rows.slab(), &valid, first_row)),
    }
}

/// Lends an Arrow buffer to a tensor.
struct Shared(Buffer);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

fn values(leaf: &ArrayRef, dtype: DType, shape: &[usize]) -> Result<AnyTensor> {
    match leaf.data_type() {
        DataType::Null => Ok(Tensor::<i64>::zeros(shape)?.into()),
        DataType::Boolean => {
            let bits = leaf.as_boolean().values();
            Ok(Tensor::from_fn(shape, |n| bits.value(n))?.into())
        }
        _ => {
            let (data, len) = (leaf.to_data(), leaf.len() * dtype.size());
            let bytes = data.buffers()[0].slice_with_length(data.offset() * dtype.size(), len);
            AnyTensor::from_bytes(Tensor::from_owner(Shared(bytes), [len])?, dtype, shape)
        }
    }
}

fn splits(list: &ArrayRef) -> Result<Tensor<i64>> {
    fn rebased<O: Copy + Into<i64>>(offsets: &[O]) -> Result<Tensor<i64>> {
        Tensor::from_fn([offsets.len()], |row| offsets[row].into() - offsets[0].into())
    }
    match list.data_type() {
        &DataType::FixedSizeList(_, size) => {
            Tensor::from_fn([list.len() + 1], |row| row as i64 * i64::from(size))
        }
        DataType::List(_) => rebased(list.as_list::<i32>().value_offsets()),
        _ => rebased(list.as_list::<i64>().value_offsets()),
    }
}

fn first_null(rows: &Slab<'_>, valid: &[Option<NullBuffer>], first_row: usize) -> Error {
    let firsts = valid.iter().enumerate().filter_map(|(depth, valid)| {
        let position = valid.as_ref()?.iter().position(|valid| !valid)?;
        Some((
            rows.levels[..depth].iter().rev().fold(position, |at, level| level.row_of(at)),
            depth,
        ))
    });
    let (row, depth) = firsts.min().unwrap_or_default();
    let (row, what) = (first_row + row, if depth == 0 { "is null" } else { "holds a null" });
    Error::new(
        ErrorKind::InvalidArgument,
        format!("row {row} {what}, and nulls are not being skipped"),
    )
}

/// Empties null lists, which may cover values, and drops null items.
fn without_nulls(rows: &Slab<'_>, valid: &[Option<NullBuffer>]) -> Result<Array> {
    let is_valid =
        |depth: usize, at: usize| valid[depth].as_ref().is_none_or(|valid| valid.is_valid(at));
    let last = rows.levels.len();
    let stays = |depth: usize, at: usize| depth < last || is_valid(depth, at);
    let mut kept = lists::collect((0..rows.rows()).filter(|&row| stays(0, row)))?;
    let mut levels = Vec::new();
    for (depth, level) in rows.levels.iter().enumerate() {
        let (mut splits, mut below) = (vec![0], Vec::new());
        for list in kept {
            if is_valid(depth, list) {
                lists::reserve(&mut below, level.row(list).len())?;
                below.extend(level.row(list).filter(|&item| stays(depth + 1, item)));
            }
            lists::push(&mut splits, below.len() as i64)?;
        }
        levels.push(splits.into());
        kept = below;
    }
    let width = rows.item_bytes();
    let items =
        Array::build(rows.dtype, &join_shapes(&[&[kept.len()], &rows.shape[1..]]), |out| {
            for (item, out) in kept.iter().zip(out.chunks_exact_mut(width.max(1))) {
                out.copy_from_slice(&rows.bytes[item * width..][..width]);
            }
            Ok(())
        })?;
    Ok(Array { levels, ..items })
}
