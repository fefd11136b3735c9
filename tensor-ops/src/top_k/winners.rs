//! Where the winners of a selection are written.

use tensor_core::kernel::work::{self, Split};
use tensor_core::kernel::{RowsMut, Shape};
use tensor_core::{Element, Result, TensorViewMut};

use crate::crew::Crew;

/// The values and indices of each line's winners. The values have width 0 if they are not wanted.
pub(super) struct Winners<'a, T> {
    pub(super) values: RowsMut<'a, T>,
    pub(super) indices: RowsMut<'a, i64>,
}

impl<T: Element> Split for Winners<'_, T> {
    fn split(self, lines: usize) -> (Self, Self) {
        let (head, tail) = (self.values, self.indices).split(lines);
        (Self { values: head.0, indices: head.1 }, Self { values: tail.0, indices: tail.1 })
    }
}

/// Fills `out`, unless it is empty, with the values of `line` at `positions`.
#[inline]
pub(super) fn take_values<T: Element>(
    crew: Crew<'_>,
    line: &[T],
    positions: &[i64],
    out: &mut [T],
) {
    crew.fill(out, work::SCALAR_STEP, &|start, out| {
        for (slot, &position) in out.iter_mut().zip(&positions[start..]) {
            *slot = line[position as usize];
        }
    });
}

/// The output for a result that is not wanted: `shape` with 0 on `axis`.
pub(super) fn unwanted<T: Element>(
    shape: &[usize],
    axis: usize,
) -> Result<TensorViewMut<'static, T>> {
    let mut shape = Shape::from_slice(shape);
    shape[axis] = 0;
    TensorViewMut::from_slice(&mut [], shape)
}
