//! From an Arrow array to rows.
//!
//! One walk goes from the array down to a leaf, and keeps the positions of the wanted items in each
//! array that it passes. While those are one run, nothing is copied.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array as ArrowArray, OffsetSizeTrait, downcast_dictionary_array};
use arrow_buffer::{ArrowNativeType, Buffer};
use arrow_schema::DataType;
use tensor_core::kernel::copy::copy_row;
use tensor_core::kernel::{join_shapes, lists};
use tensor_core::{AnyTensor, DType, Error, Result, Tensor};
use tensor_ragged::kernel::Splits;

use super::types::Leaf;
use crate::data::{Array, Decoded, Entry, uniform_splits};
use crate::formats::source::{OnNull, null_fault};
use crate::io::corrupt;

/// The position of what is null, or lies in something null.
const NULL: usize = usize::MAX;

enum Positions {
    Run(Range<usize>),
    Listed(Vec<usize>),
}

impl Positions {
    fn len(&self) -> usize {
        match self {
            Self::Run(run) => run.len(),
            Self::Listed(listed) => listed.len(),
        }
    }

    fn listed(&self) -> &[usize] {
        if let Self::Listed(listed) = self { listed } else { &[] }
    }

    fn iter(&self) -> impl Iterator<Item = usize> {
        let run = if let Self::Run(run) = self { run.clone() } else { 0..0 };
        run.chain(self.listed().iter().copied())
    }

    /// Each that is not null, moved.
    fn map(self, to: impl Fn(usize) -> usize) -> Result<Self> {
        let mut listed = match self {
            Self::Run(run) => lists::collect(run)?,
            Self::Listed(listed) => listed,
        };
        listed.iter_mut().filter(|at| **at != NULL).for_each(|at| *at = to(*at));
        Ok(Self::Listed(listed))
    }

    /// With those null that are null in `array`.
    fn masked(self, array: &dyn ArrowArray) -> Result<Self> {
        match array.nulls().filter(|nulls| nulls.null_count() > 0) {
            Some(nulls) => self.map(|at| if nulls.is_valid(at) { at } else { NULL }),
            None if array.data_type().is_null() => self.map(|_| NULL),
            None => Ok(self),
        }
    }

    /// The splits of these lists, and the positions of their items. A null list has none, even if it
    /// covers some.
    fn open(self, items: impl Fn(usize) -> Range<usize>) -> Result<(Tensor<i64>, Self)> {
        let (mut splits, mut below) = (lists::with_capacity(self.len() + 1)?, Vec::new());
        splits.push(0);
        for list in self.iter() {
            let items = if list == NULL { 0..0 } else { items(list) };
            lists::reserve(&mut below, items.len())?;
            below.extend(items);
            splits.push(below.len() as i64);
        }
        Ok((splits.into(), Self::Listed(below)))
    }

    /// [`open`](Self::open) for lists that follow each other.
    fn open_adjacent<O: OffsetSizeTrait>(self, offsets: &[O]) -> Result<(Tensor<i64>, Self)> {
        let at = |list: usize| offsets[list].as_usize();
        let Self::Run(run) = self else { return self.open(|list| at(list)..at(list + 1)) };
        let (first, own) = (at(run.start), &offsets[run.start..=run.end]);
        let splits = Tensor::from_fn([own.len()], |list| (own[list].as_usize() - first) as i64)?;
        Ok((splits, Self::Run(first..at(run.end))))
    }

    /// The positions of the items of lists of one `size`. Those of a null list are null.
    fn spread(self, size: usize) -> Result<Self> {
        let Self::Listed(outer) = self else {
            let first = self.iter().next().unwrap_or(0);
            return Ok(Self::Run(first * size..(first + self.len()) * size));
        };
        let mut items = lists::with_capacity(outer.len().saturating_mul(size))?;
        for list in outer {
            items
                .extend((0..size).map(|item| if list == NULL { NULL } else { list * size + item }));
        }
        Ok(Self::Listed(items))
    }
}

/// A dimension that the walk has passed.
enum Dimension {
    Ragged(Tensor<i64>),
    Uniform(usize),
}

struct Walk<'a> {
    entry: &'a Entry,
    on_null: OnNull,
    rows: usize,
    dims: Vec<Dimension>,
    /// The first row with a null, and the least depth of one in it.
    first_null: Option<(usize, usize)>,
}

/// The rows of the `leaf` of `array`, which `entry` describes. An error counts them from `first_row`.
pub fn rows(
    mut array: &dyn ArrowArray,
    leaf: &Leaf,
    entry: &Entry,
    on_null: OnNull,
    first_row: usize,
) -> Result<Decoded> {
    let mut walk = Walk { entry, on_null, rows: array.len(), dims: Vec::new(), first_null: None };
    let (mut at, mut path) = (Positions::Run(0..array.len()), leaf.path.iter());
    loop {
        at = at.masked(array)?;
        (array, at) = match array.data_type() {
            DataType::Struct(_) => {
                let field = path.next().and_then(|name| array.as_struct().column_by_name(name));
                (field.ok_or_else(misfit)?.as_ref(), at)
            }
            DataType::Dictionary(..) => downcast_dictionary_array!(
                array => (array.values().as_ref(), at.map(|at| array.keys().value(at).as_usize())?),
                _ => return Err(misfit()),
            ),
            DataType::List(_) => {
                let lists = array.as_list::<i32>();
                (
                    lists.values().as_ref(),
                    walk.ragged(at, |at| at.open_adjacent(lists.value_offsets()))?,
                )
            }
            DataType::LargeList(_) => {
                let lists = array.as_list::<i64>();
                (
                    lists.values().as_ref(),
                    walk.ragged(at, |at| at.open_adjacent(lists.value_offsets()))?,
                )
            }
            DataType::Map(..) => {
                let lists = array.as_map();
                (
                    lists.entries() as _,
                    walk.ragged(at, |at| at.open_adjacent(lists.value_offsets()))?,
                )
            }
            DataType::ListView(_) => walk.views::<i32>(array, at)?,
            DataType::LargeListView(_) => walk.views::<i64>(array, at)?,
            &DataType::FixedSizeList(ref item, size) => {
                let (size, items) = (size as usize, array.as_fixed_size_list().values().as_ref());
                let Some(tensor) = leaf.tensor.as_ref().filter(|_| !item.data_type().is_nested())
                else {
                    (array, at) = (items, walk.uniform(at, size)?);
                    continue;
                };
                let at = tensor.dims().into_iter().try_fold(at, |at, dim| walk.uniform(at, dim))?;
                let stored = |at: usize| at - at % size + tensor.stored_offset(at % size);
                (items, if tensor.permutation.is_some() { at.map(stored)? } else { at })
            }
            _ => return walk.finish(array, at, first_row),
        };
    }
}

fn misfit() -> Error {
    corrupt("a column is not of the schema's type: the file is damaged")
}

impl Walk<'_> {
    /// Notes the first null among the items at this depth, if it is to be refused.
    fn note_nulls(&mut self, at: &Positions) {
        let first = at
            .listed()
            .iter()
            .position(|&at| at == NULL)
            .filter(|_| self.on_null == OnNull::Refuse);
        let row = first.map(|item| {
            self.dims.iter().rev().fold(item, |item, dim| match dim {
                Dimension::Ragged(splits) => Splits::trusted(splits.as_slice()).row_of(item),
                Dimension::Uniform(size) => item / size,
            })
        });
        self.first_null =
            row.map(|row| (row, self.dims.len())).into_iter().chain(self.first_null).min();
    }

    fn ragged(
        &mut self,
        at: Positions,
        open: impl FnOnce(Positions) -> Result<(Tensor<i64>, Positions)>,
    ) -> Result<Positions> {
        self.note_nulls(&at);
        let (splits, items) = open(at)?;
        self.dims.push(Dimension::Ragged(splits));
        Ok(items)
    }

    fn views<'a, O: OffsetSizeTrait>(
        &mut self,
        array: &'a dyn ArrowArray,
        at: Positions,
    ) -> Result<(&'a dyn ArrowArray, Positions)> {
        let lists = array.as_list_view::<O>();
        let items = |list: usize| {
            let start = lists.value_offset(list).as_usize();
            start..start + lists.value_size(list).as_usize()
        };
        Ok((lists.values().as_ref(), self.ragged(at, |at| at.open(items))?))
    }

    fn uniform(&mut self, at: Positions, size: usize) -> Result<Positions> {
        if self.on_null == OnNull::Loosen || self.dims.len() < self.entry.ragged_dims() {
            return self.ragged(at, |at| match at {
                Positions::Run(_) => Ok((uniform_splits(at.len(), size)?, at.spread(size)?)),
                listed => listed.open(|list| list * size..(list + 1) * size),
            });
        }
        self.note_nulls(&at);
        self.dims.push(Dimension::Uniform(size));
        at.spread(size)
    }

    fn finish(mut self, leaf: &dyn ArrowArray, at: Positions, first_row: usize) -> Result<Decoded> {
        self.note_nulls(&at);
        if let Some((row, depth)) = self.first_null {
            return Err(null_fault(
                first_row + row,
                if depth == 0 { "is null" } else { "holds a null" },
            ));
        }
        let is_text = self.entry.is_text();
        if self.dims.len() != self.entry.depth() || is_text != leaf.data_type().is_string() {
            return Err(misfit());
        }
        let nulls = at.listed().iter().enumerate().filter(|(_, at)| **at == NULL);
        let nulls = lists::collect(nulls.map(|(leaf, _)| leaf))?;
        let (mut levels, mut shape) = (Vec::new(), join_shapes(&[&[self.rows]]));
        for dim in self.dims {
            match dim {
                Dimension::Uniform(size) if !is_text => shape.push(size),
                Dimension::Uniform(size) => levels.push(uniform_splits(shape[0], size)?),
                Dimension::Ragged(splits) => levels.push(splits),
            }
            shape[0] =
                levels.last().map_or(self.rows, |level| Splits::trusted(level.as_slice()).items());
        }
        let values = if is_text {
            let (ends, bytes) = strings(leaf, at)?;
            levels.push(ends);
            bytes.into()
        } else {
            numbers(leaf, at, self.entry.dtype, &shape)?
        };
        Ok(Decoded { array: Array { values, levels }, is_text, nulls })
    }
}

/// Lends a range of an Arrow buffer to a tensor.
fn shared(buffer: &Buffer, bytes: Range<usize>) -> Result<Tensor<u8>> {
    struct Shared(Buffer);

    impl AsRef<[u8]> for Shared {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }

    Tensor::from_owner(Shared(buffer.slice_with_length(bytes.start, bytes.len())), [bytes.len()])
}

fn numbers(
    leaf: &dyn ArrowArray,
    at: Positions,
    dtype: DType,
    shape: &[usize],
) -> Result<AnyTensor> {
    let size = dtype.size();
    match leaf.data_type() {
        DataType::Null => return Ok(Tensor::<i64>::zeros(shape)?.into()),
        DataType::Boolean => {
            let (bits, mut at) = (leaf.as_boolean().values(), at.iter());
            let bit = |_| at.next().is_some_and(|at| at != NULL && bits.value(at));
            return Ok(Tensor::from_fn(shape, bit)?.into());
        }
        other if other.primitive_width() != Some(size) => return Err(misfit()),
        _ => {}
    }
    let data = leaf.to_data();
    let (buffer, first) = (&data.buffers()[0], data.offset());
    if let Positions::Run(run) = at {
        let bytes = shared(buffer, (first + run.start) * size..(first + run.end) * size)?;
        return AnyTensor::from_bytes(bytes, dtype, shape);
    }
    let gathered = Array::build(dtype, shape, |out| {
        for (slot, &at) in out.chunks_exact_mut(size).zip(at.listed()) {
            copy_row(
                slot,
                if at == NULL { &[0; 8][..size] } else { &buffer[(first + at) * size..][..size] },
            );
        }
        Ok(())
    })?;
    Ok(gathered.values)
}

/// Where each string ends, and their bytes.
fn strings(leaf: &dyn ArrowArray, at: Positions) -> Result<(Tensor<i64>, Tensor<u8>)> {
    fn adjacent<O: OffsetSizeTrait>(
        leaf: &dyn ArrowArray,
        at: Positions,
    ) -> Result<(Tensor<i64>, Tensor<u8>)> {
        let strings = leaf.as_string::<O>();
        let Positions::Run(run) = &at else { return copied(&at, &|at| strings.value(at)) };
        let [start, end] =
            [run.start, run.end].map(|string| strings.value_offsets()[string].as_usize());
        Ok((at.open_adjacent(strings.value_offsets())?.0, shared(strings.values(), start..end)?))
    }

    fn copied<'a>(
        at: &Positions,
        string: &dyn Fn(usize) -> &'a str,
    ) -> Result<(Tensor<i64>, Tensor<u8>)> {
        let strings = || at.iter().map(|at| if at == NULL { "" } else { string(at) });
        let mut ends = lists::with_capacity(at.len() + 1)?;
        let mut bytes =
            lists::with_capacity(strings().map(str::len).fold(0, usize::saturating_add))?;
        ends.push(0);
        for string in strings() {
            bytes.extend_from_slice(string.as_bytes());
            ends.push(bytes.len() as i64);
        }
        Ok((ends.into(), bytes.into()))
    }

    match leaf.data_type() {
        DataType::Utf8 => adjacent::<i32>(leaf, at),
        DataType::LargeUtf8 => adjacent::<i64>(leaf, at),
        _ => {
            let views = leaf.as_string_view();
            copied(&at, &|at| views.value(at))
        }
    }
}
