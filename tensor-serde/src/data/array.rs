//! Owned rows of any element type: what every format gives when it is read.

use std::ops::Range;

use tensor_core::kernel::{Buffer, element_count, ensure, join_shapes};
use tensor_core::{AnyTensor, DType, ErrorKind, Result, Tensor};
use tensor_ragged::kernel::Splits;

use super::slab::Slab;
use crate::io::corrupt;

/// The owned form of a [`Slab`], with its invariants. Each level starts at 0.
#[derive(Clone, Debug)]
pub(crate) struct Array {
    pub values: AnyTensor,
    pub levels: Vec<Tensor<i64>>,
}

impl Array {
    pub fn dense(values: AnyTensor) -> Self {
        Self { values, levels: Vec::new() }
    }

    /// Dense rows whose bytes `fill` must write in full.
    pub fn build(
        dtype: DType,
        shape: &[usize],
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Self> {
        let bytes = Tensor::build(&[element_count(shape)?.saturating_mul(dtype.size())], fill)?;
        AnyTensor::from_bytes(bytes, dtype, shape).map(Self::dense)
    }

    pub fn copy_of(rows: &Slab<'_>) -> Result<Self> {
        let levels = rows.levels.iter().map(|&level| Self::join_splits(&[level]));
        let values = Self::build(rows.dtype, &rows.shape, |out| {
            out.copy_from_slice(rows.bytes);
            Ok(())
        })?;
        Ok(Self { levels: levels.collect::<Result<_>>()?, ..values })
    }

    pub fn slab(&self) -> Slab<'_> {
        let levels = self.levels.iter().map(|level| Splits::trusted(level.as_slice())).collect();
        let values = &self.values;
        Slab { levels, ..Slab::dense(values.dtype(), values.shape(), values.as_bytes()) }
    }

    pub fn rows(&self) -> usize {
        self.levels.first().map_or(self.values.shape()[0], |level| level.len() - 1)
    }

    /// A range of the rows. It shares the values.
    pub fn slice(&self, rows: Range<usize>) -> Result<Self> {
        if rows.len() == self.rows() {
            return Ok(self.clone());
        }
        let (slab, items) = self.slab().slice(rows);
        let levels = slab.levels.iter().map(|&level| Self::join_splits(&[level]));
        Ok(Self { values: self.values.slice_rows(items)?, levels: levels.collect::<Result<_>>()? })
    }

    /// The rows of `parts`, of which there is at least one, and which differ only in their rows.
    pub fn concat(mut parts: Vec<Self>) -> Result<Self> {
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let slabs = Vec::from_iter(parts.iter().map(Self::slab));
        let levels = (0..slabs[0].levels.len()).map(|depth| {
            Self::join_splits(&Vec::from_iter(slabs.iter().map(|slab| slab.levels[depth])))
        });
        let items = slabs.iter().fold(0usize, |items, slab| items.saturating_add(slab.shape[0]));
        let shape = join_shapes(&[&[items], &slabs[0].shape[1..]]);
        let (dtype, levels) = (slabs[0].dtype, levels.collect::<Result<_>>()?);
        // Each part is freed once it is copied, so the peak stays near the size of the result.
        let joined = Self::build(dtype, &shape, |mut out| {
            for part in parts {
                let bytes = part.values.as_bytes();
                out.split_off_mut(..bytes.len()).expect("room for each").copy_from_slice(bytes);
            }
            Ok(())
        })?;
        Ok(Self { levels, ..joined })
    }

    /// The splits of the rows of `windows`, one after another and starting at 0.
    pub fn join_splits(windows: &[Splits<'_>]) -> Result<Tensor<i64>> {
        let rows: usize = windows.iter().map(|window| window.nrows()).sum();
        let mut joined = Buffer::<i64>::scratch(rows + 1)?;
        joined[0] = 0;
        let mut row = 0;
        for window in windows {
            let splits = window.as_slice();
            let shift = joined[row] - splits[0];
            for (slot, split) in joined[row..].iter_mut().zip(splits) {
                *slot = split.wrapping_add(shift);
            }
            row += window.nrows();
        }
        Tensor::from_buffer(joined, &[rows + 1])
    }

    /// Checks the splits that a file has for `rows`, of the `total` rows that divide `items` items.
    /// Gives them moved to start at 0, and the items that they hold.
    pub fn check_window(
        splits: Tensor<i64>,
        rows: Range<usize>,
        total: usize,
        items: usize,
    ) -> Result<(Tensor<i64>, Range<usize>)> {
        let window = Splits::window(splits.as_slice()).and_then(|window| window.within(items));
        let window = window.map_err(|error| match rows.start {
            0 => corrupt(format_args!("the row splits are not valid: {error}")),
            first => {
                corrupt(format_args!("the row splits from row {first} are not valid: {error}"))
            }
        })?;
        let first = splits.as_slice()[0] as usize;
        let held = first..first + window.items();
        let covers = (rows.start > 0 || first == 0) && (rows.end < total || held.end == items);
        ensure(covers, ErrorKind::Corrupt, || {
            format!("the row splits are not valid: rows {rows:?} hold {held:?} of {items} values")
        })?;
        Ok((if first == 0 { splits } else { Self::join_splits(&[window])? }, held))
    }

    /// The same rows without ragged dimensions, if the lists at each depth have one length. An
    /// error counts them from `first_row`.
    pub fn into_uniform(self, first_row: usize) -> Result<Self> {
        let slab = self.slab();
        let mut shape = vec![self.rows()];
        for (depth, level) in slab.levels.iter().enumerate() {
            let first = level.iter().next().map_or(0, |list| list.len());
            let odd = level.iter().position(|list| list.len() != first);
            ensure(odd.is_none(), ErrorKind::Type, || {
                let list = odd.unwrap_or_default();
                let row = slab.levels[..depth].iter().rev().fold(list, |at, up| up.row_of(at));
                let (row, own) = (first_row + row, level.row(list).len());
                format!("the tensor is not dense: row {row} has a list of {own}, not of {first}")
            })?;
            shape.push(first);
        }
        self.values.reshape(join_shapes(&[&shape, &slab.shape[1..]])).map(Self::dense)
    }
}
