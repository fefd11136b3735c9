//! The same columns of every row: a gather along the last axis, which needs no slots numbered.

use tensor_core::kernel::simd::{LINE, prefetch};
use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Grid, INDEX_BLOCK, IndexBlock, Indices, Rows, RowsMut, cache_sizes};
use tensor_core::{Backend, Element};

/// Rows that are read at once, with each index loaded and checked once for all of them.
const TOGETHER: usize = 4;

/// Sets `out[row][n]` to `rows[row][columns[n]]`. All columns exist.
pub(super) fn gather<T: Element>(
    backend: &dyn Backend,
    rows: Rows<'_, T>,
    columns: Indices<'_>,
    out: RowsMut<'_, T>,
) {
    let (count, width) = (out.count(), out.width());
    let cost = (count * width).saturating_mul(work::SCALAR_STEP + size_of::<T>());
    let (threads, bands) =
        (work::useful_threads(backend, cost), Parts::even(backend, count, cost / count));
    let grid = Grid::new(
        &mut bands.ranges().map(|rows| (rows, threads.div_ceil(bands.count()))),
        width,
        LINE,
    );
    work::for_each(backend, grid.cut(out), |(cell, out)| {
        gather_cell(rows.range(cell.rows.clone()), columns.range(cell.columns.clone()), out);
    });
}

fn gather_cell<T: Element>(rows: Rows<'_, T>, columns: Indices<'_>, mut out: RowsMut<'_, T>) {
    let (mut room, row_bytes) = (IndexBlock::default(), rows.width() * size_of::<T>());
    let short = (columns.len() <= INDEX_BLOCK).then(|| columns.read(0..columns.len(), &mut room));
    // Longer rows would push each other out of the cache.
    let together = if TOGETHER * row_bytes <= cache_sizes().own / 2 { TOGETHER } else { 1 };
    // The hardware cannot foresee rows that are read in random order.
    let lines = if columns.len() * LINE >= row_bytes { row_bytes.div_ceil(LINE) } else { 0 };
    let mut block_room = IndexBlock::default();
    for group in work::blocks(0..rows.count(), together) {
        let blocks = columns.len().div_ceil(INDEX_BLOCK);
        for (n, block) in work::blocks(0..columns.len(), INDEX_BLOCK).enumerate() {
            for line in lines * n / blocks..lines * (n + 1) / blocks {
                (group.end..group.end + together)
                    .for_each(|row| prefetch(rows.address(row).wrapping_byte_add(line * LINE)));
            }
            let picks = short.unwrap_or_else(|| columns.read(block.clone(), &mut block_room));
            let (rows, mut out) = (rows.range(group.clone()), out.range(group.clone()));
            let mut out = out.columns(block);
            match group.len() {
                TOGETHER => pick::<T, TOGETHER>(rows, picks, out),
                _ => (0..group.len()).for_each(|row| {
                    pick::<T, 1>(rows.range(row..row + 1), picks, out.range(row..row + 1))
                }),
            }
        }
    }
}

#[inline(always)]
fn pick<T: Element, const N: usize>(rows: Rows<'_, T>, picks: &[usize], mut out: RowsMut<'_, T>) {
    let (rows, mut outs): ([_; N], _) = (std::array::from_fn(|row| rows.row(row)), out.iter_mut());
    let mut outs: [_; N] =
        std::array::from_fn(|_| &mut outs.next().expect("there are N rows")[..picks.len()]);
    for (n, &column) in picks.iter().enumerate() {
        let values = rows.map(|row| row[column]);
        outs.iter_mut().zip(values).for_each(|(out, value)| out[n] = value);
    }
}
