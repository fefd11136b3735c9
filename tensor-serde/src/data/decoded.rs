//! Rows as a format decoded them, with their nulls still in place.
//!
//! So every column of a file has the file's rows, until one place decides for all columns what
//! becomes of the nulls.

use std::ops::Range;

use tensor_core::kernel::{element_count, join_shapes, lists};
use tensor_core::{Backend, DType, Result, Tensor};

use super::array::{Array, join_splits};
use super::entry::Entry;
use super::flat::Flat;

/// A *leaf* is a number or a string. A null list is empty here, and a null leaf is 0 or `""`.
#[derive(Clone)]
pub(crate) struct Decoded {
    pub array: Array,
    pub is_text: bool,
    /// The leaves that are null, ascending.
    pub nulls: Vec<usize>,
}

impl Decoded {
    /// Rows of `entry` without a null.
    pub fn whole(array: Array, entry: &Entry) -> Self {
        Self { array, is_text: entry.is_text(), nulls: Vec::new() }
    }

    pub fn rows(&self) -> usize {
        self.array.rows()
    }

    /// The levels that divide lists, and not bytes.
    fn lists(&self) -> &[Tensor<i64>] {
        &self.array.levels[..self.array.levels.len() - usize::from(self.is_text)]
    }

    /// How many leaves precede `row`.
    fn leaves_before(&self, row: usize) -> usize {
        let item = self.lists().iter().fold(row, |item, level| level.as_slice()[item] as usize);
        self.array.values.shape()[1..].iter().fold(item, |leaves, dim| leaves * dim)
    }

    /// A range of the rows. It shares the values.
    pub fn slice(&self, rows: Range<usize>) -> Result<Self> {
        let [first, end] = [rows.start, rows.end].map(|row| self.leaves_before(row));
        let [from, to] = [first, end].map(|leaf| self.nulls.partition_point(|&null| null < leaf));
        let nulls = lists::collect(self.nulls[from..to].iter().map(|null| null - first))?;
        Ok(Self { array: self.array.slice(rows)?, nulls, ..*self })
    }

    /// As [`Array::concat`].
    pub fn concat(backend: &dyn Backend, mut parts: Vec<Self>) -> Result<Self> {
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let room = parts.iter().map(|part| part.array.values.as_bytes().len()).sum();
        let mut joined = Joined::like(&parts[0], room)?;
        joined.extend(backend, parts)?;
        joined.finish(backend)
    }

    /// The rows with `fill`, which is one leaf of their type, in place of each null.
    pub fn filled(self, backend: &dyn Backend, fill: Array) -> Result<Array> {
        let (bytes, values) = (fill.values.as_bytes(), &self.array.values);
        if bytes.is_empty() || !self.is_text && bytes.iter().all(|&byte| byte == 0) {
            return Ok(self.array);
        }
        if !self.is_text {
            let filled = Array::build(values.dtype(), values.shape(), |out| {
                out.copy_from_slice(values.as_bytes());
                for null in &self.nulls {
                    out[null * bytes.len()..][..bytes.len()].copy_from_slice(bytes);
                }
                Ok(())
            })?;
            return Ok(Array { values: filled.values, ..self.array });
        }
        let strings = Array::concat(backend, vec![self.leaves(), fill])?;
        let mut positions = lists::collect(0..strings.rows() - 1)?;
        self.nulls.iter().for_each(|&null| positions[null] = strings.rows() - 1);
        let Array { values, levels } = strings.gather(backend, &positions)?;
        Ok(Array { values, levels: [self.lists(), &levels].concat() })
    }

    /// The rows without the nulls, which lie in ragged lists.
    pub fn without_nulls(self, backend: &dyn Backend) -> Result<Array> {
        let (leaves, mut lists) = (self.leaves(), self.lists().to_vec());
        if let Some(innermost) = lists.last_mut() {
            let (splits, mut dropped) = (innermost.as_slice(), 0);
            *innermost = Tensor::from_fn([splits.len()], |list| {
                let is_before = |null: &&usize| **null < splits[list] as usize;
                dropped += self.nulls[dropped..].iter().take_while(is_before).count();
                splits[list] - dropped as i64
            })?;
        }
        let kept = all_but(leaves.rows(), self.nulls.iter().copied())?;
        let Array { values, levels } = leaves.gather(backend, &kept)?;
        Ok(Array { values, levels: [lists, levels].concat() })
    }

    /// A row for each leaf, where no dimension is uniform.
    fn leaves(&self) -> Array {
        let levels = self.array.levels[self.lists().len()..].into();
        Array { values: self.array.values.clone(), levels }
    }
}

/// The positions below `count` that are not `dropped`.
pub(crate) fn all_but(count: usize, dropped: impl Iterator<Item = usize>) -> Result<Vec<usize>> {
    let mut is_kept = lists::filled(true, count)?;
    dropped.for_each(|position| is_kept[position] = false);
    lists::collect((0..count).filter(|&position| is_kept[position]))
}

/// Decoded rows that arrive in parts. Their values are copied, and freed, as they come.
pub(crate) struct Joined {
    flat: Flat,
    dtype: DType,
    shape: Vec<usize>,
    is_text: bool,
    levels: Vec<Vec<Tensor<i64>>>,
    nulls: Vec<usize>,
    leaves: usize,
}

impl Joined {
    /// For rows of the type of `model`, with up to `room` bytes of values.
    pub fn like(model: &Decoded, room: usize) -> Result<Self> {
        let Array { values, levels } = &model.array;
        Ok(Self {
            flat: Flat::with_room(room)?,
            dtype: values.dtype(),
            shape: join_shapes(&[&[0], &values.shape()[1..]]).to_vec(),
            is_text: model.is_text,
            levels: vec![Vec::new(); levels.len()],
            nulls: Vec::new(),
            leaves: 0,
        })
    }

    pub fn extend(&mut self, backend: &dyn Backend, parts: Vec<Decoded>) -> Result<()> {
        let mut values = lists::with_capacity(parts.len())?;
        for part in parts {
            lists::reserve(&mut self.nulls, part.nulls.len())?;
            self.nulls.extend(part.nulls.iter().map(|null| self.leaves + null));
            self.leaves += part.leaves_before(part.rows());
            self.shape[0] = self.shape[0].saturating_add(part.array.values.shape()[0]);
            for (all, level) in self.levels.iter_mut().zip(part.array.levels) {
                lists::push(all, level)?;
            }
            values.push(part.array.values);
        }
        self.flat.append(backend, values)
    }

    /// There has been at least one part.
    pub fn finish(self, backend: &dyn Backend) -> Result<Decoded> {
        element_count(&self.shape)?;
        let levels = self.levels.into_iter().map(|parts| join_splits(backend, parts.into_iter()));
        let levels = levels.collect::<Result<_>>()?;
        let array = Array { values: self.flat.finish(self.dtype, &self.shape)?, levels };
        Ok(Decoded { array, is_text: self.is_text, nulls: self.nulls })
    }
}
