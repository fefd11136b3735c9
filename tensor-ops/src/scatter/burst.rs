//! The loops that combine source rows with destination rows, a burst of updates at a time.

use tensor_core::kernel::simd::{LINE, Simd, cast8, prefetch_far, prefetch_row};
use tensor_core::kernel::{Rows, TableMut, cast};
use tensor_core::{Element, vectorize};

use super::source::Source;

/// How many updates ahead rows are prefetched: enough to cover a trip to memory.
const ROWS_AHEAD: usize = 32;
/// The same for single elements, which take far less time each.
const CELLS_AHEAD: usize = 48;
/// How many single elements are located before any of them is written. Taken one at a time,
/// each load can end up waiting for the address of the store before it.
pub(super) const TOGETHER: usize = 4;

/// Some updates, in input order.
#[derive(Clone, Copy)]
pub(super) struct Burst<'a> {
    /// The row that each goes to.
    pub(super) rows: &'a [usize],
    /// The number of the destination's first row.
    pub(super) first_row: usize,
    pub(super) origins: Origins<'a>,
}

/// The source rows of a burst.
#[derive(Clone, Copy)]
pub(super) enum Origins<'a> {
    /// Consecutive ones, from this one on.
    From(usize),
    /// The same, but only the updates at these positions count.
    Picked(usize, &'a [u16]),
    Listed(&'a [usize]),
}

impl Burst<'_> {
    #[inline(always)]
    pub(super) fn len(self) -> usize {
        match self.origins {
            Origins::Picked(_, picked) => picked.len(),
            _ => self.rows.len(),
        }
    }

    /// The destination row and the source row of update `n`.
    #[inline(always)]
    pub(super) fn get(self, n: usize) -> (usize, usize) {
        let (at, origin) = match self.origins {
            Origins::From(first) => (n, first + n),
            Origins::Picked(first, picked) => (picked[n].into(), first + usize::from(picked[n])),
            Origins::Listed(origins) => (n, origins[n]),
        };
        (self.rows[at] - self.first_row, origin)
    }

    pub(super) fn apply<T: Element, W: Element>(
        self,
        dest: &mut TableMut<'_, W>,
        source: Source<'_, T>,
        combine: impl Fn(W, W) -> W + Copy,
    ) {
        if dest.width() == 1
            && let Some(cells) = dest.as_mut_slice()
        {
            let values = match source {
                Source::Scalar(value) => {
                    let (cell, value) = (|n| self.get(n).0, cast(value));
                    return update_cells(cells, self.len(), cell, |_| value, combine);
                }
                Source::Rows(values) => values.as_slice(),
            };
            if let Some(values) = values {
                return self.apply_to_cells(cells, values, combine);
            }
        }
        match source {
            Source::Scalar(value) => self.for_each_row(dest, None::<Rows<'_, T>>, |row, _| {
                row.iter_mut().for_each(|cell| *cell = combine(*cell, cast(value)));
            }),
            Source::Rows(values) => vectorize!(@256 simd => self.for_each_row(
                dest,
                Some(values),
                #[inline(always)]
                |row, origin| update_row(simd, row, values.row(origin), combine),
            )),
        }
    }

    fn apply_to_cells<T: Element, W: Element>(
        self,
        cells: &mut [W],
        values: &[T],
        combine: impl Fn(W, W) -> W,
    ) {
        let Self { rows, first_row, origins } = self;
        let cell = |n: usize| rows[n] - first_row;
        match origins {
            Origins::From(first) => {
                let values = &values[first..][..rows.len()];
                update_cells(cells, rows.len(), cell, |n| cast(values[n]), combine);
            }
            Origins::Picked(first, picked) => {
                let values = &values[first..][..rows.len()];
                let at = |n: usize| picked[n].into();
                update_cells(
                    cells,
                    picked.len(),
                    |n| cell(at(n)),
                    |n| cast(values[at(n)]),
                    combine,
                );
            }
            Origins::Listed(origins) => {
                update_cells(cells, rows.len(), cell, |n| cast(values[origins[n]]), combine);
            }
        }
    }

    /// Calls `update(row, origin)` for each update, having prefetched both rows.
    #[inline(always)]
    fn for_each_row<T: Element, W: Element>(
        self,
        dest: &mut TableMut<'_, W>,
        values: Option<Rows<'_, T>>,
        update: impl Fn(&mut [W], usize),
    ) {
        let mut upcoming = [(0, 0); ROWS_AHEAD];
        let narrow = dest.width() * size_of::<W>() <= LINE / 2;
        for n in 0..self.len() + ROWS_AHEAD {
            let due = upcoming[n % ROWS_AHEAD];
            if n < self.len() {
                let (row, origin) = self.get(n);
                upcoming[n % ROWS_AHEAD] = (row, origin);
                if narrow {
                    prefetch_far(dest.row(row).as_ptr());
                } else {
                    prefetch_row(dest.row(row));
                    values.inspect(|values| prefetch_row(values.row(origin)));
                }
            }
            if n >= ROWS_AHEAD {
                update(dest.row(due.0), due.1);
            }
        }
    }
}

/// Combines `cells[cell(n)]` with `value(n)`, for each `n` below `count` in turn.
#[inline(always)]
pub(super) fn update_cells<T: Element>(
    cells: &mut [T],
    count: usize,
    cell: impl Fn(usize) -> usize,
    value: impl Fn(usize) -> T,
    combine: impl Fn(T, T) -> T,
) {
    let mut done = 0;
    for n in 0..count.min(CELLS_AHEAD) {
        prefetch_far(cells.as_ptr().wrapping_add(cell(n)));
    }
    while done + TOGETHER <= count {
        if done + TOGETHER + CELLS_AHEAD <= count {
            for n in 0..TOGETHER {
                prefetch_far(cells.as_ptr().wrapping_add(cell(done + CELLS_AHEAD + n)));
            }
        }
        let updates: [_; TOGETHER] = std::array::from_fn(|n| (cell(done + n), value(done + n)));
        for (cell, value) in updates {
            cells[cell] = combine(cells[cell], value);
        }
        done += TOGETHER;
    }
    for n in done..count {
        cells[cell(n)] = combine(cells[cell(n)], value(n));
    }
}

#[inline(always)]
fn update_row<S: Simd, T: Element, W: Element>(
    simd: S,
    row: &mut [W],
    values: &[T],
    combine: impl Fn(W, W) -> W + Copy,
) {
    let ((groups, rest), (values, last_values)) = (row.as_chunks_mut::<8>(), values.as_chunks());
    for (group, values) in groups.iter_mut().zip(values) {
        let (mut cells, values) = (*group, cast8(simd, values));
        for lane in 0..8 {
            cells[lane] = combine(cells[lane], values[lane]);
        }
        *group = cells;
        // Keeps the compiler from vectorising across groups, with a shuffle for every element.
        std::hint::black_box(());
    }
    for (cell, &value) in rest.iter_mut().zip(last_values) {
        *cell = combine(*cell, cast(value));
    }
}
