//! Some updates of a scatter of rows, and the blocks that the loops take them in.

use std::ops::Range;

use tensor_core::Element;
use tensor_core::kernel::simd::{LINE, prefetch_after, prefetch_row, rows_ahead};
use tensor_core::kernel::{
    INDEX_BLOCK, IndexWords, Indices, RowList, RowListMut, Rows, TableMut, cache_sizes, cast, copy,
    same_type, same_type_mut, work,
};

use super::source::Source;

/// How many values are converted or gathered at a time.
const STAGE: usize = 2 * INDEX_BLOCK;

/// Some updates, in input order.
#[derive(Clone, Copy)]
pub(super) struct Burst<'a> {
    /// The row that each goes to.
    pub(super) rows: Indices<'a>,
    /// The number of the destination's first row.
    pub(super) first_row: usize,
    pub(super) origins: Origins<'a>,
}

/// The source rows of a burst.
#[derive(Clone, Copy)]
pub(super) enum Origins<'a> {
    /// Consecutive ones, from this one on.
    From(usize),
    /// These, counted from that one.
    Listed(usize, Indices<'a>),
}

impl<'a> Burst<'a> {
    /// For `rows` that count from the destination's first.
    pub(super) fn listed(rows: &'a [usize], origins: &'a [usize]) -> Self {
        Self { rows: rows.into(), first_row: 0, origins: Origins::Listed(0, origins.into()) }
    }

    /// Hands out updates of `N` elements as lists of rows and of values. More rows may follow.
    pub(super) fn for_each_block<T: Element, W: Element, const N: usize>(
        self,
        source: Source<'_, T>,
        visit: &mut dyn FnMut(Indices<'_>, &[[W; N]]),
    ) {
        let len = self.rows.len();
        let adjacent = match (self.origins, source) {
            (Origins::From(first), Source::Rows(values)) => {
                values.range(first..first + len).as_slice()
            }
            _ => None,
        };
        if let Some(values) = adjacent.and_then(same_type) {
            return visit(self.rows, values.as_chunks().0);
        }
        let scalar = if let Source::Scalar(value) = source { cast(value) } else { W::default() };
        let (mut values, mut picked) = ([scalar; STAGE], None);
        for block in work::blocks(0..len, STAGE / N) {
            let values = &mut values[..block.len() * N];
            match (adjacent, source) {
                (Some(all), _) => {
                    let own = &all[block.start * N..block.end * N];
                    copy::cast_values(own, values);
                    prefetch_after(own, size_of_val(own));
                }
                (None, Source::Rows(all)) => match same_type_mut(values) {
                    Some(values) => self.gather::<T, N>(all, block.clone(), values),
                    None => {
                        let picked = picked.get_or_insert_with(|| [T::default(); STAGE]);
                        self.gather::<T, N>(all, block.clone(), picked);
                        copy::cast_values(picked, values);
                    }
                },
                (None, Source::Scalar(_)) => {}
            }
            visit(self.rows.range(block.start..len), values.as_chunks().0);
        }
    }

    /// Starts `out` with the source rows of a `block` of the updates.
    fn gather<T: Copy, const N: usize>(self, all: Rows<'_, T>, block: Range<usize>, out: &mut [T]) {
        let out = out.as_chunks_mut::<N>().0.iter_mut();
        let row = |origin: usize| *all.row(origin).first_chunk().expect("it is that wide");
        match self.origins {
            Origins::From(first) => out.zip(block).for_each(|(out, n)| *out = row(first + n)),
            Origins::Listed(first, origins) => match origins.range(block).words() {
                IndexWords::Narrow(list) => {
                    out.zip(list).for_each(|(out, &n)| *out = row(first + n as usize));
                }
                IndexWords::Wide(list) => {
                    out.zip(list).for_each(|(out, &n)| *out = row(first + n as usize));
                }
            },
        }
    }
}

/// A block of updates by the addresses of their rows, which leaves the loop nothing to look up.
pub(super) struct Pairs<'a, T, W> {
    pub(super) dest: RowListMut<'a, W>,
    /// They are all missing if the source is a scalar.
    pub(super) values: RowList<'a, T>,
    pub(super) len: usize,
    /// How many updates ahead to prefetch, if any.
    pub(super) ahead: usize,
    dest_is_far: bool,
}

impl<'a, T: Element, W: Element> Pairs<'a, T, W> {
    pub(super) fn new(dest: TableMut<'a, W>) -> Self {
        let (rows, width) = (dest.count(), dest.width());
        let dest_is_far = rows * width * size_of::<W>() > cache_sizes().own;
        let (dest, values) = (RowListMut::new(dest), RowList::new(width));
        Self { dest, values, len: 0, ahead: 0, dest_is_far }
    }

    /// Calls `update` with each block of `burst`.
    pub(super) fn for_each_block(
        &mut self,
        burst: Burst<'_>,
        source: Source<'a, T>,
        update: &dyn Fn(&mut Self),
    ) {
        let (len, row_bytes) = (burst.rows.len(), self.values.width() * size_of::<W>());
        // The hardware foresees consecutive source rows, and narrow ones share their lines.
        let source_is_far = matches!(burst.origins, Origins::Listed(..)) && row_bytes > LINE / 2;
        self.ahead = if self.dest_is_far || source_is_far { rows_ahead(row_bytes) } else { 0 };
        for block in work::blocks(0..len, INDEX_BLOCK - self.ahead) {
            let listed = block.start..len.min(block.end + self.ahead);
            self.dest.find(burst.first_row, burst.rows.range(listed.clone()));
            match (source, burst.origins) {
                (Source::Scalar(_), _) => {}
                (Source::Rows(rows), Origins::From(first)) => {
                    self.values.set_all(rows.range(first + listed.start..first + listed.end));
                }
                (Source::Rows(rows), Origins::Listed(first, origins)) => {
                    self.values.find(rows.range(first..rows.count()), origins.range(listed));
                }
            }
            if block.start == 0 {
                self.dest.zip(self.values.iter(0..self.ahead, 0), 0, |row, (values, _), _| {
                    prefetch_row(row);
                    values.into_iter().for_each(prefetch_row);
                });
            }
            self.len = block.len();
            update(self);
        }
    }
}
