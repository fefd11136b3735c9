//! The loops that combine source rows with destination rows, a burst of updates at a time.

use tensor_core::kernel::simd::{LINE, Simd, cast8, prefetch_row};
use tensor_core::kernel::{
    INDEX_BLOCK, PlainCodec, RowCodec, TableMut, cache_sizes, cast, same_type, work,
};
use tensor_core::{Element, vectorize};

use super::cells::update_cells;
use super::source::Source;

/// How many updates ahead rows are prefetched: enough to cover a trip to memory.
const ROWS_AHEAD: usize = 32;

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
            return self.for_each_block(source, &mut |rows, values| {
                update_cells(cells, (rows, self.first_row), values, combine);
            });
        }
        let row_bytes = dest.width() * size_of::<W>();
        let far_dest = dest.count() * row_bytes > cache_sizes().own;
        // The hardware foresees consecutive source rows, unless it is busy with far destinations.
        // Narrow ones share their lines.
        let far_source =
            (far_dest || !matches!(self.origins, Origins::From(_))) && row_bytes > LINE / 2;
        let ahead = if far_dest || far_source { ROWS_AHEAD } else { 0 };
        vectorize!(@256 simd => for n in 0..self.len() + ahead {
            if ahead > 0 && n < self.len() {
                let (row, origin) = self.get(n);
                if far_dest {
                    prefetch_row(dest.row(row));
                }
                if let (true, Source::Rows(values)) = (far_source, source) {
                    prefetch_row(values.row(origin));
                }
            }
            let Some((row, origin)) = n.checked_sub(ahead).map(|due| self.get(due)) else { continue };
            match source {
                Source::Scalar(value) => dest.row(row).iter_mut().for_each(|cell| *cell = combine(*cell, cast(value))),
                Source::Rows(values) => update_row(simd, dest.row(row), values.row(origin), combine),
            }
        });
    }

    /// Hands out updates of single elements as lists of rows and of values. More rows may follow.
    fn for_each_block<T: Element, W: Element>(
        self,
        source: Source<'_, T>,
        visit: &mut dyn FnMut(&[usize], &[W]),
    ) {
        let adjacent = match (self.origins, source) {
            (Origins::From(first), Source::Rows(values)) => {
                values.as_slice().map(|all| &all[first..][..self.len()])
            }
            _ => None,
        };
        if let Some(values) = adjacent.and_then(same_type) {
            return visit(self.rows, values);
        }
        let scalar = if let Source::Scalar(value) = source { cast(value) } else { W::default() };
        let (mut values, mut picked) = ([scalar; INDEX_BLOCK], [0; INDEX_BLOCK]);
        for block in work::blocks(0..self.len(), INDEX_BLOCK) {
            let values = &mut values[..block.len()];
            match (adjacent, source) {
                (Some(all), _) => {
                    vectorize!(@256 simd => PlainCodec::decode_row(simd, &all[block.clone()], values))
                }
                (None, Source::Rows(all)) => {
                    values
                        .iter_mut()
                        .zip(block.clone())
                        .for_each(|(value, n)| *value = cast(all.row(self.get(n).1)[0]));
                }
                (None, Source::Scalar(_)) => {}
            }
            if let Origins::Picked(_, positions) = self.origins {
                picked
                    .iter_mut()
                    .zip(&positions[block])
                    .for_each(|(row, &at)| *row = self.rows[usize::from(at)]);
                visit(&picked[..values.len()], values);
            } else {
                visit(&self.rows[block.start..], values);
            }
        }
    }
}

/// The last lanes are combined first and stored last, so that they may overlap the others.
#[inline(always)]
fn update_row<S: Simd, T: Element, W: Element>(
    simd: S,
    row: &mut [W],
    values: &[T],
    combine: impl Fn(W, W) -> W + Copy,
) {
    #[inline(always)]
    fn combined<W: Copy, const N: usize>(
        mut cells: [W; N],
        values: [W; N],
        combine: impl Fn(W, W) -> W,
    ) -> [W; N] {
        for lane in 0..N {
            cells[lane] = combine(cells[lane], values[lane]);
        }
        cells
    }

    let (values, len) = (&values[..row.len()], row.len());
    let (Some(&last), Some(last_values)) = (row.last_chunk::<8>(), values.last_chunk()) else {
        return row
            .iter_mut()
            .zip(values)
            .for_each(|(cell, &value)| *cell = combine(*cell, cast(value)));
    };
    let last = combined(last, cast8(simd, last_values), combine);
    for (group, values) in row[..len - 1].as_chunks_mut().0.iter_mut().zip(values.as_chunks().0) {
        *group = combined(*group, cast8(simd, values), combine);
        // Keeps the compiler from vectorising across groups, with a shuffle for every element.
        std::hint::black_box(());
    }
    row[len - 8..].copy_from_slice(&last);
}
