//! Counting the updates of each cell, in memory of the order of the updates.

use tensor_core::kernel::simd::{prefetch_row, rows_ahead};
use tensor_core::kernel::{INDEX_BLOCK, Indices, TableMut, cache_sizes, work};
use tensor_core::{Element, vectorize};

use super::cells::{Ahead, update_cells};
use super::combine::{divide, over};

/// The words that a hashed tally has for each update: a cell and its count, in a half-empty table.
const WORDS_PER_UPDATE: usize = 4;
/// How many cells that were named are handed on at a time.
const LISTED: usize = 256;

/// How often each cell has been named.
pub(super) enum Tally<'a> {
    /// A count for every cell.
    Dense(&'a mut [i32]),
    /// `[cell, count]` under open addressing. A count of zero marks a free entry.
    Hashed(&'a mut [[u64; 2]]),
}

impl<'a> Tally<'a> {
    /// Whether a count for every cell takes no more room than a table, and cannot overflow.
    pub(super) fn is_dense(cells: usize, updates: usize) -> bool {
        updates < i32::MAX as usize && cells.div_ceil(2) <= updates.saturating_mul(WORDS_PER_UPDATE)
    }

    /// The words that it takes to count `updates` updates to `cells` cells, or fewer of either.
    pub(super) fn room(cells: usize, updates: usize) -> usize {
        match Self::is_dense(cells, updates) {
            true => cells.div_ceil(2),
            false => updates.min(cells).saturating_mul(WORDS_PER_UPDATE),
        }
    }

    /// A tally of zeros, in at least as many words as [`room`](Self::room) gives.
    pub(super) fn new(room: &'a mut [u64], cells: usize, updates: usize) -> Self {
        let room = &mut room[..Self::room(cells, updates)];
        room.fill(0);
        match Self::is_dense(cells, updates) {
            true => Self::Dense(&mut bytemuck::cast_slice_mut(room)[..cells]),
            false => Self::Hashed(room.as_chunks_mut().0),
        }
    }

    /// Counts `cell(n)` for each `n` below `count`.
    #[inline(always)]
    pub(super) fn add_all(&mut self, count: usize, cell: impl Fn(usize) -> usize) {
        let mut cells = [0; INDEX_BLOCK / 4];
        for block in work::blocks(0..count, cells.len()) {
            let cells = &mut cells[..block.len()];
            cells.iter_mut().zip(block).for_each(|(slot, n)| *slot = cell(n));
            self.add_rows((&*cells).into(), 0);
        }
    }

    /// Counts each of `rows`, of which `first` is cell 0.
    pub(super) fn add_rows(&mut self, rows: Indices<'_>, first: usize) {
        match self {
            Self::Dense(counts) => {
                static ONES: [i32; 8 * INDEX_BLOCK] = [1; _];
                let ahead = &mut Ahead::within(size_of_val(*counts));
                for block in work::blocks(0..rows.len(), ONES.len()) {
                    let (onward, ones) =
                        (rows.range(block.start..rows.len()), &ONES[..block.len()]);
                    update_cells((counts, ahead), (onward, first), ones, i32::wrapping_add);
                }
            }
            Self::Hashed(table) => {
                for cell in (0..rows.len()).map(|n| (rows.get(n) - first) as u64) {
                    // Mixed twice, since one multiplication leaves some strides in clusters.
                    let mixed = scramble(cell);
                    let mut at = scale(scramble(mixed ^ mixed >> 32), table.len());
                    while table[at][1] != 0 && table[at][0] != cell {
                        at = if at + 1 == table.len() { 0 } else { at + 1 };
                    }
                    table[at] = [cell, table[at][1] + 1];
                }
            }
        }
    }

    /// Turns the sums in the rows that were named into means of `extra` more values.
    pub(super) fn divide_rows<W: Element>(self, sums: &mut TableMut<'_, W>, extra: usize) {
        if let (Self::Dense(counts), 1, Some(sums)) = (&self, sums.width(), sums.as_mut_slice()) {
            return divide_cells(sums, counts, extra);
        }
        let row_bytes = sums.width() * size_of::<W>();
        let is_far = sums.count() * row_bytes > cache_sizes().own;
        let ahead = if is_far { rows_ahead(row_bytes) } else { 0 };
        self.for_each_block(&mut |named| {
            vectorize!(@256 _simd => for n in 0..named.len() + ahead {
                if is_far && let Some(&[row, _]) = named.get(n) {
                    prefetch_row(sums.row(row));
                }
                if let Some(&[row, count]) = named.get(n.wrapping_sub(ahead)) {
                    divide(sums.row(row), count + extra);
                }
            });
        });
    }

    /// Hands `visit` the cells that were named, as `[cell, count]`.
    pub(super) fn for_each_block(self, visit: &mut dyn FnMut(&[[usize; 2]])) {
        // Whether a cell was named cannot be predicted, so nothing branches on it.
        let (mut named, mut len) = ([[0; 2]; LISTED], 0);
        let mut list = |cell: usize, count: usize| {
            named[len] = [cell, count];
            len += usize::from(count > 0);
            if len == LISTED {
                visit(&named[..std::mem::take(&mut len)]);
            }
        };
        match self {
            Self::Dense(counts) => {
                counts.iter().enumerate().for_each(|(cell, &count)| list(cell, count as usize));
            }
            Self::Hashed(table) => {
                table.iter().for_each(|&[cell, count]| list(cell as usize, count as usize));
            }
        }
        visit(&named[..len]);
    }
}

/// Turns the `sums` that have any `counts` into means of `extra` more values.
pub(super) fn divide_cells<W: Element>(sums: &mut [W], counts: &[i32], extra: usize) {
    vectorize!(@256 _simd => for (sum, &count) in sums.iter_mut().zip(counts) {
        // Floats are divided in any case, so that this is done in vectors.
        if const { W::DTYPE.is_float() } || count > 0 {
            let mean = over(*sum, count.max(1) + extra as i32);
            *sum = if count > 0 { mean } else { *sum };
        }
    });
}

/// `n` times the golden ratio, as a fraction of 2^64. Consecutive numbers land evenly apart.
#[inline(always)]
pub(super) fn scramble(n: u64) -> u64 {
    n.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// The position in `0..len` at a `fraction` of 2^64.
#[inline(always)]
pub(super) fn scale(fraction: u64, len: usize) -> usize {
    ((u128::from(fraction) * len as u128) >> 64) as usize
}
