//! The row-major positions of a shape, as long stretches that all look like the first.
//!
//! So one short table says where each position lies within its stretch, and a loop over positions
//! needs neither a division for each nor a branch for each short row.

use std::ops::Range;

use tensor_core::kernel::{Shape, unravel};

/// A stretch has at least this many positions, unless it ends an axis.
const LEAST: usize = 256;
/// And fewer than this many.
pub(crate) const MOST: usize = 2 * LEAST;

pub(crate) struct Stretches {
    /// The shape up to the axis that stretches cut. They cover the later ones whole.
    leading: Shape,
    /// The positions in one step on that axis.
    inner: usize,
    /// The steps in a stretch.
    steps: usize,
}

impl Stretches {
    /// For a shape that has an axis and is not empty.
    pub(crate) fn new(shape: &[usize]) -> Self {
        let (mut axis, mut inner) = (shape.len() - 1, 1);
        while axis > 0 && inner * shape[axis] < LEAST {
            (axis, inner) = (axis - 1, inner * shape[axis]);
        }
        let steps = LEAST.div_ceil(inner).min(shape[axis]);
        Self { leading: Shape::from_slice(&shape[..=axis]), inner, steps }
    }

    /// The positions in a whole stretch.
    pub(crate) fn len(&self) -> usize {
        self.steps * self.inner
    }

    /// Starts `out` with how far each position of a stretch is from its first, where each axis of the
    /// `shape` has the given stride.
    pub(crate) fn write_offsets(&self, shape: &[usize], strides: &[usize], out: &mut [usize]) {
        let mut filled = 1;
        out[0] = 0;
        for (&dim, &stride) in shape.iter().zip(strides).skip(self.leading.len() - 1).rev() {
            let end = self.len().min(filled * dim);
            (filled..end).for_each(|n| out[n] = out[n - filled] + stride);
            filled = end;
        }
    }

    /// Calls `visit` for each stretch that `positions` touch, with its first position, the leading
    /// coordinates of that, and the part of `positions` that it has. The other coordinates are zeros.
    #[inline(always)]
    pub(crate) fn for_each(
        &self,
        mut positions: Range<usize>,
        mut visit: impl FnMut(usize, &[usize], Range<usize>),
    ) {
        let (dims, last) = (&self.leading[..], self.leading.len() - 1);
        let at = &mut unravel(positions.start / self.inner, dims)[..];
        let mut first = (positions.start / self.inner - at[last] % self.steps) * self.inner;
        at[last] -= at[last] % self.steps;
        while !positions.is_empty() {
            let steps = self.steps.min(dims[last] - at[last]);
            let end = first + steps * self.inner;
            visit(first, at, positions.start..positions.end.min(end));
            (first, positions.start, at[last]) = (end, end, at[last] + steps);
            for axis in (1..=last).rev() {
                if at[axis] < dims[axis] {
                    break;
                }
                (at[axis], at[axis - 1]) = (0, at[axis - 1] + 1);
            }
        }
    }
}
