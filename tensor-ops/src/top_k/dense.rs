//! Selection along an axis of a dense tensor: sees it as lines, which are rows or columns.

use smallvec::SmallVec;
use tensor_core::kernel::work::{self, Parts, Split};
use tensor_core::kernel::{AroundAxis, Rows, cache_sizes};
use tensor_core::{Backend, Element, Result, TensorView, TensorViewMut};

use super::keys::Ranked;
use super::lanes::{LANES, MAX_K};
use super::line::Selector;
use super::matrix::{PANEL, row_cost, select_columns};
use super::select::TopK;
use super::winners::{Winners, take_values};
use crate::crew::Crew;

/// The permutation of `rank` axes that moves `axis` to the end.
pub(super) fn moved_last(axis: usize, rank: usize) -> SmallVec<[isize; 4]> {
    (0..rank).filter(|&other| other != axis).chain([axis]).map(|axis| axis as isize).collect()
}

/// Selects along `axis`, which has at least `k` positions. The outputs have `x`'s shape with `k` on that axis, or 0 for
/// values that are not wanted.
pub(super) fn select<T: Element>(
    backend: &dyn Backend,
    x: &TensorView<'_, T>,
    axis: usize,
    options: &TopK,
    values: TensorViewMut<'_, T>,
    indices: TensorViewMut<'_, i64>,
) -> Result<()> {
    let TopK { k, order, .. } = *options;
    if x.is_empty() || k == 0 {
        return Ok(());
    }
    let (last, axes) = (x.rank() - 1, moved_last(axis, x.rank()));
    let (lines, around) = (x.transpose(&axes)?, AroundAxis::new(x.shape(), axis));
    let (mut values, mut indices) =
        (values.into_transposed(&axes)?, indices.into_transposed(&axes)?);
    let by_columns = lines.as_rows(last).is_none() && suits_columns(backend, around, k);
    let matrix =
        if by_columns { x.packed(backend, axis + 1) } else { lines.packed(backend, last) }?;
    values.with_rows(backend, last, |values| {
        indices.with_rows(backend, last, |indices| {
            let (matrix, out) =
                (Ranked { rows: matrix.rows(), order }, Winners { values, indices });
            let (parts, crew) = match by_columns {
                true => (panel_parts(backend, around), Crew::Alone),
                false => row_parts(backend, around, k, size_of::<T>()),
            };
            work::try_run(backend, &parts, out, |lines, out| match by_columns {
                true => from_columns(&matrix, around, lines.start, out),
                false => from_rows(crew, matrix.rows.range(lines), options, out),
            })
        })
    })
}

/// Columns are read in place if lanes can take them, and they are enough to keep most threads busy.
/// Otherwise they are copied into rows.
fn suits_columns(backend: &dyn Backend, around: AroundAxis, k: usize) -> bool {
    let AroundAxis { outer, len, inner } = around;
    let threads =
        work::useful_threads(backend, (outer * inner * len).saturating_mul(work::SCALAR_STEP));
    let in_lanes = k <= MAX_K && inner >= LANES / 2 && i32::try_from(len).is_ok();
    in_lanes && threads <= 4 * (outer * inner).div_ceil(PANEL)
}

fn panel_parts(backend: &dyn Backend, AroundAxis { outer, len, inner }: AroundAxis) -> Parts {
    let tasks = work::task_count(backend, (outer * inner * len).saturating_mul(work::SCALAR_STEP));
    Parts::equal(outer * inner, tasks.min((outer * inner).div_ceil(PANEL)))
}

fn row_parts(
    backend: &dyn Backend,
    around: AroundAxis,
    k: usize,
    size: usize,
) -> (Parts, Crew<'_>) {
    let (count, cost) = (around.outer * around.inner, row_cost(around.len, k, size));
    let total = cost.saturating_mul(count);
    let divides_evenly = count.is_multiple_of(work::useful_threads(backend, total));
    let crew = if divides_evenly { Crew::Alone } else { Crew::for_line(backend, cost, total) };
    (Parts::even(backend, count, cost), crew)
}

fn from_rows<T: Element>(
    crew: Crew<'_>,
    rows: Rows<'_, T>,
    &TopK { order, sorted, .. }: &TopK,
    mut out: Winners<'_, T>,
) -> Result<()> {
    // Rows are taken in batches, so that they are still in the cache when their values are picked.
    let batch = match cache_sizes().own / 8 / (rows.width() * size_of::<T>()) {
        0 => 1,
        count => count.next_multiple_of(LANES),
    };
    let mut selector = Selector { unsorted: !sorted, ..Selector::default() };
    for batch in work::blocks(0..rows.count(), batch) {
        let ranked = Ranked { rows: rows.range(batch.clone()), order };
        selector.select_rows(crew, ranked.keys(), out.indices.range(batch.clone()))?;
        for row in batch {
            take_values(crew, rows.row(row), out.indices.row(row), out.values.row(row));
        }
    }
    Ok(())
}

/// `matrix` stacks blocks of `len` rows. `rest` is for the lines from `line` on.
fn from_columns<T: Element>(
    matrix: &Ranked<'_, T>,
    AroundAxis { len, inner, .. }: AroundAxis,
    mut line: usize,
    mut rest: Winners<'_, T>,
) -> Result<()> {
    while rest.indices.count() > 0 {
        let (block, first) = (line / inner, line % inner);
        let width = rest.indices.count().min(PANEL).min(inner - first);
        let rows = matrix.rows.range(block * len..(block + 1) * len).columns(first..first + width);
        let mut out;
        (out, rest) = rest.split(width);
        select_columns(Ranked { rows, ..*matrix }.keys(), out.indices.reborrow());
        for column in 0..width {
            for (value, &mut position) in
                out.values.row(column).iter_mut().zip(out.indices.row(column))
            {
                *value = rows.row(position as usize)[column];
            }
        }
        line += width;
    }
    Ok(())
}
