//! Where the winners of a selection are written.

use tensor_core::kernel::work::Split;
use tensor_core::kernel::{RowsMut, Shape};
use tensor_core::{Element, Result, TensorViewMut};

/// The values and indices of each line's winners. Either may have width 0, if it is not wanted.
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

impl<T: Element> Winners<'_, T> {
    #[inline(always)]
    pub(super) fn write(
        &mut self,
        line: usize,
        positions: impl Iterator<Item = usize>,
        value: impl Fn(usize) -> T,
    ) {
        write_winners(self.values.row(line), self.indices.row(line), positions, value);
    }
}

/// Writes one line's winners to those of `values` and `indices` that are not empty.
#[inline(always)]
pub(super) fn write_winners<T>(
    values: &mut [T],
    indices: &mut [i64],
    positions: impl Iterator<Item = usize>,
    value: impl Fn(usize) -> T,
) {
    for (rank, position) in positions.enumerate() {
        if let Some(slot) = values.get_mut(rank) {
            *slot = value(position);
        }
        if let Some(slot) = indices.get_mut(rank) {
            *slot = position as i64;
        }
    }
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
