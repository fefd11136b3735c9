//! The loops that combine source rows with destination rows, a batch of updates at a time.

use tensor_core::kernel::simd::{prefetch, prefetch_row};
use tensor_core::{Element, vectorize};

use super::destination::Destination;
use super::source::Source;

/// How many updates ahead rows are prefetched: enough to cover a trip to memory.
const ROWS_AHEAD: usize = 16;
/// The same for single elements, which take far less time each.
const CELLS_AHEAD: usize = 64;

/// Some updates, in input order.
#[derive(Clone, Copy)]
pub(super) struct Batch<'a> {
    /// The row that each goes to, counted from the start of the piece.
    pub(super) rows: &'a [usize],
    pub(super) origins: Origins<'a>,
}

/// The source rows of a batch.
#[derive(Clone, Copy)]
pub(super) enum Origins<'a> {
    /// Consecutive ones, from this one on.
    From(usize),
    Listed(&'a [usize]),
}

impl Batch<'_> {
    pub(super) fn apply<T: Element>(
        self,
        dest: &mut impl Destination<T>,
        source: Source<'_, T>,
        combine: impl Fn(T, T) -> T + Copy,
    ) {
        if dest.width() == 1
            && let Some(cells) = dest.as_slice()
        {
            match (source, self.origins) {
                (Source::Scalar(value), _) => {
                    self.update_cells(cells, std::iter::repeat(value), combine);
                }
                (Source::Rows(values), Origins::From(first)) => {
                    let values = values.range(first..first + self.rows.len());
                    self.update_cells(cells, values.iter().map(|value| value[0]), combine);
                }
                (Source::Rows(values), Origins::Listed(origins)) => {
                    let values = origins.iter().map(|&origin| values.row(origin)[0]);
                    self.update_cells(cells, values, combine);
                }
            }
        } else {
            vectorize!(self.update_rows(dest, source, combine));
        }
    }

    #[inline(always)]
    fn update_cells<T: Element>(
        self,
        cells: &mut [T],
        values: impl Iterator<Item = T>,
        combine: impl Fn(T, T) -> T,
    ) {
        for (n, (&cell, value)) in self.rows.iter().zip(values).enumerate() {
            if let Some(&upcoming) = self.rows.get(n + CELLS_AHEAD) {
                prefetch(cells.as_ptr().wrapping_add(upcoming));
            }
            cells[cell] = combine(cells[cell], value);
        }
    }

    #[inline(always)]
    fn update_rows<T: Element>(
        self,
        dest: &mut impl Destination<T>,
        source: Source<'_, T>,
        combine: impl Fn(T, T) -> T + Copy,
    ) {
        let origin = |n: usize| match self.origins {
            Origins::From(first) => first + n,
            Origins::Listed(origins) => origins[n],
        };
        for n in 0..self.rows.len() + ROWS_AHEAD {
            if let Some(&upcoming) = self.rows.get(n) {
                prefetch_row(dest.row(upcoming));
                if let Source::Rows(values) = source {
                    prefetch_row(values.row(origin(n)));
                }
            }
            let Some(due) = n.checked_sub(ROWS_AHEAD) else { continue };
            let row = dest.row(self.rows[due]);
            match source {
                Source::Scalar(value) => {
                    row.iter_mut().for_each(|cell| *cell = combine(*cell, value))
                }
                Source::Rows(values) => {
                    let rest = update_chunks::<T, 16>((row, values.row(origin(due))), combine);
                    if !rest.0.is_empty() {
                        update_chunks::<T, 1>(update_chunks::<T, 4>(rest, combine), combine);
                    }
                }
            }
        }
    }
}

/// Combines whole chunks of `N` elements, which become vectors, and returns what is left over. A
/// plain loop spends longer on a short row's set-up than on the row.
#[inline(always)]
fn update_chunks<'a, 'b, T: Element, const N: usize>(
    (row, values): (&'a mut [T], &'b [T]),
    combine: impl Fn(T, T) -> T,
) -> (&'a mut [T], &'b [T]) {
    let ((chunks, row_rest), (values, values_rest)) = (row.as_chunks_mut(), values.as_chunks());
    for (chunk, values) in chunks.iter_mut().zip(values) {
        let (mut cells, values): ([T; N], [T; N]) = (*chunk, *values);
        for lane in 0..N {
            cells[lane] = combine(cells[lane], values[lane]);
        }
        *chunk = cells;
        // Keeps the compiler from vectorising across chunks, with a shuffle for every element.
        std::hint::black_box(());
    }
    (row_rest, values_rest)
}
