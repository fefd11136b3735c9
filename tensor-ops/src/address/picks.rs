//! An index whose every element picks a position on one axis and keeps its own on the others, as
//! `gather_elements` and `scatter` take it.

use std::ops::Range;

use tensor_core::kernel::{IndexBlock, Indices, Shape, ensure, unravel};
use tensor_core::{ErrorKind, Result, vectorize};

use super::coordinates::axis_name;
use super::slots::runs;

/// Fails unless `index` has the rank of `other` and is no larger on any axis but `free`.
pub(crate) fn check_fit(
    index: &[usize],
    name: &str,
    other: &[usize],
    free: Option<usize>,
) -> Result<()> {
    ensure(index.len() == other.len(), ErrorKind::Shape, || {
        format!("the index has rank {}, but the {name} has rank {}", index.len(), other.len())
    })?;
    (0..index.len()).filter(|&axis| Some(axis) != free).try_for_each(|axis| {
        ensure(index[axis] <= other[axis], ErrorKind::Shape, || {
            format!("the index is larger than the {name} on axis {axis}: {index:?} and {other:?}")
        })
    })
}

/// An index that is not empty, and has passed [`check_fit`] against the tensor it points into.
pub(crate) struct Picks<'a> {
    index: Indices<'a>,
    shape: &'a [usize],
    axis: usize,
    bound: usize,
    /// How many of the tensor's elements one step of a pick moves by.
    pick_step: usize,
    /// The index's dimensions without those of 1, but at least one.
    dims: Shape,
    /// How many of the tensor's elements a step along each of `dims` moves by.
    steps: Shape,
}

impl<'a> Picks<'a> {
    pub(crate) fn new(index: Indices<'a>, shape: &'a [usize], axis: usize, of: &[usize]) -> Self {
        let step = |axis: usize| of[axis + 1..].iter().product();
        let (mut dims, mut steps): (Shape, Shape) = (0..shape.len())
            .filter(|&own| shape[own] > 1)
            .map(|own| (shape[own], if own == axis { 0 } else { step(own) }))
            .unzip();
        if dims.is_empty() {
            dims.push(1);
            steps.push(0);
        }
        Self { index, shape, axis, bound: of[axis], pick_step: step(axis), dims, steps }
    }

    /// Checks a block of the index, and writes the row-major positions that it picks.
    pub(crate) fn number(&self, range: Range<usize>, slots: &mut [usize]) -> Result<()> {
        if self.index.range(range.clone()).any_outside(self.bound) {
            let position = range.into_iter().find(|&at| self.index.get(at) >= self.bound);
            let position = position.expect("the block holds a bad index");
            let target = axis_name(self.axis, self.bound);
            return Err(self.index.outside(position, self.shape, &target));
        }
        let mut room = IndexBlock::default();
        let picks = self.index.read(range.clone(), &mut room);
        let last = self.dims.len() - 1;
        let (width, step, pick_step) = (self.dims[last], self.steps[last], self.pick_step);
        let (dims, steps) = (&self.dims[..last], &self.steps[..last]);
        let row = &mut unravel(range.start / width, dims)[..];
        let mut row_start: usize = row.iter().zip(steps).map(|(at, step)| at * step).sum();
        vectorize!(for run in runs(range, width) {
            let mut own = row_start + run.column * step;
            for (slot, &pick) in slots[run.span.clone()].iter_mut().zip(&picks[run.span]) {
                *slot = own + pick * pick_step;
                own += step;
            }
            for axis in (0..last).rev() {
                row[axis] += 1;
                row_start += steps[axis];
                if row[axis] < dims[axis] {
                    break;
                }
                row_start -= std::mem::take(&mut row[axis]) * steps[axis];
            }
        });
        Ok(())
    }
}
