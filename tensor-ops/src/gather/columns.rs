//! Gathers of single elements along the last axis, which need no slots numbered.

use std::ops::Range;

use tensor_core::kernel::simd::LINE;
use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Grid, INDEX_BLOCK, IndexBlock, Indices, Rows, RowsMut, take_elements};
use tensor_core::{Backend, Element};

/// Rows that are read at once, with each shared index loaded and checked once for all of them.
const TOGETHER: usize = 4;
/// Rows of fewer indices of their own take longer to start on than to number.
pub(super) const LEAST_OWN: usize = 16;

/// Sets `out[row][n]` to `rows[row][columns[n]]` if there are as many `columns` as `out` has, and else
/// to `rows[row][columns[row][n]]`. It says whether all those exist.
pub(super) fn gather<T: Element>(
    backend: &dyn Backend,
    rows: Rows<'_, T>,
    columns: Indices<'_>,
    out: RowsMut<'_, T>,
) -> bool {
    let (count, width) = (out.count(), out.width());
    let row_cost = width.saturating_mul(work::SCALAR_STEP / 2 + 2 * size_of::<T>());
    let tasks = work::task_count(backend, row_cost.saturating_mul(count));
    let bands = Parts::equal(count, tasks);
    let grid =
        Grid::new(&mut bands.ranges().map(|rows| (rows, tasks / bands.count())), width, LINE);
    let stride = if columns.len() == width { 0 } else { width };
    let found = work::map(backend, grid.cut(out), |(cell, mut out)| {
        let own = |row: usize| {
            let first = (cell.rows.start + row) * stride;
            columns.range(first + cell.columns.start..first + cell.columns.end)
        };
        let rows = rows.range(cell.rows.clone());
        let rest =
            match stride == 0 && out.width() <= INDEX_BLOCK && !own(0).any_outside(rows.width()) {
                true => in_groups(rows, own(0), out.reborrow()),
                false => 0..rows.count(),
            };
        rest.into_iter().all(|row| take_elements(rows.row(row), own(row), out.row(row)))
    });
    found.into_iter().all(|found| found)
}

/// Takes the same `columns` of whole groups of rows, and returns the rows that are left.
fn in_groups<T: Element>(
    rows: Rows<'_, T>,
    columns: Indices<'_>,
    mut out: RowsMut<'_, T>,
) -> Range<usize> {
    let (mut room, whole) = (IndexBlock::default(), rows.count() / TOGETHER * TOGETHER);
    let (picks, mut outs) = (columns.read(0..columns.len(), &mut room), out.iter_mut());
    for first in (0..whole).step_by(TOGETHER) {
        let rows: [_; TOGETHER] = std::array::from_fn(|row| rows.row(first + row));
        let mut outs: [_; TOGETHER] =
            std::array::from_fn(|_| &mut outs.next().expect("the group is whole")[..picks.len()]);
        for (n, &column) in picks.iter().enumerate() {
            let values = rows.map(|row| row[column]);
            outs.iter_mut().zip(values).for_each(|(out, value)| out[n] = value);
        }
    }
    whole..rows.count()
}
