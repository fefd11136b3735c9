//! Counting the updates of each cell, in memory of the order of the updates.

use tensor_core::kernel::{INDEX_BLOCK, Indices, TableMut, work};
use tensor_core::{Element, vectorize};

use super::cells::update_cells;
use super::reduce::divide;

/// The words that a hashed tally has for each update: a cell and its count, in a half-empty table.
const WORDS_PER_UPDATE: usize = 4;

/// How often each cell has been named.
pub(super) enum Tally<'a> {
    /// A count for every cell.
    Dense(&'a mut [usize]),
    /// `[cell, count]` under open addressing. A count of zero marks a free entry.
    Hashed(&'a mut [[usize; 2]]),
}

impl<'a> Tally<'a> {
    /// The words that it takes to count at most `updates` updates to `cells` cells.
    pub(super) fn room(cells: usize, updates: usize) -> usize {
        cells.min(updates.saturating_mul(WORDS_PER_UPDATE))
    }

    /// A tally of zeros, in at least as many words as [`room`](Self::room) gives.
    pub(super) fn new(room: &'a mut [usize], cells: usize) -> Self {
        let used = cells.min(room.len());
        let room = &mut room[..used];
        room.fill(0);
        if used == cells { Self::Dense(room) } else { Self::Hashed(room.as_chunks_mut().0) }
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
                static ONES: [usize; INDEX_BLOCK] = [1; _];
                for block in work::blocks(0..rows.len(), INDEX_BLOCK) {
                    let onward = rows.range(block.start..rows.len());
                    update_cells(
                        counts,
                        (onward, first),
                        &ONES[..block.len()],
                        usize::wrapping_add,
                    );
                }
            }
            Self::Hashed(table) => {
                for cell in (0..rows.len()).map(|n| rows.get(n) - first) {
                    // Mixed twice, since one multiplication leaves some strides in clusters.
                    let mixed = scramble(cell as u64);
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
        match (sums.width(), sums.as_mut_slice()) {
            (1, Some(sums)) => self.for_each(|at, count| divide(&mut sums[at..=at], count + extra)),
            _ => vectorize!(@256 _simd => self.for_each(#[inline(always)] |row, count| {
                divide(sums.row(row), count + extra);
            })),
        }
    }

    /// Calls `visit(cell, count)` for each cell that was named.
    #[inline(always)]
    pub(super) fn for_each(self, mut visit: impl FnMut(usize, usize)) {
        let (counts, table): (&[usize], &[[usize; 2]]) = match self {
            Self::Dense(counts) => (counts, &[]),
            Self::Hashed(table) => (&[], table),
        };
        for (cell, count) in
            counts.iter().copied().enumerate().chain(table.iter().map(|&entry| entry.into()))
        {
            if count > 0 {
                visit(cell, count);
            }
        }
    }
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
