//! What rows are scattered into: a matrix, or the shards of a table.

use smallvec::SmallVec;
use tensor_core::kernel::work::{self, Split};
use tensor_core::kernel::{Locator, RowsMut};
use tensor_core::{Element, Location, Result, Sharded};

/// Up to this many shards are borrowed without an allocation.
const INLINE_SHARDS: usize = 16;

/// Writable rows, numbered from 0. [`Split`] cuts between rows.
pub(crate) trait Destination<T>: Split {
    fn count(&self) -> usize;
    fn width(&self) -> usize;
    fn row(&mut self, row: usize) -> &mut [T];
    /// The first `columns` columns, and the rest.
    fn split_columns(self, columns: usize) -> (Self, Self);
    /// All rows as one slice, if they are one.
    fn as_slice(&mut self) -> Option<&mut [T]>;
}

impl<T: Element> Destination<T> for RowsMut<'_, T> {
    #[inline(always)]
    fn count(&self) -> usize {
        RowsMut::count(self)
    }

    #[inline(always)]
    fn width(&self) -> usize {
        RowsMut::width(self)
    }

    #[inline(always)]
    fn row(&mut self, row: usize) -> &mut [T] {
        RowsMut::row(self, row)
    }

    fn split_columns(self, columns: usize) -> (Self, Self) {
        let (left, right) = self.by_columns().split(columns);
        (left.0, right.0)
    }

    #[inline(always)]
    fn as_slice(&mut self) -> Option<&mut [T]> {
        self.as_mut_slice()
    }
}

/// A range of a sharded table's ids, which is a range of rows in each shard.
pub(crate) struct Shards<'a, T> {
    /// Each shard's range, with the number that its first row has in the shard.
    ranges: SmallVec<[(usize, RowsMut<'a, T>); INLINE_SHARDS]>,
    locator: Locator,
    first_id: usize,
    count: usize,
}

impl<'a, T: Element> Shards<'a, T> {
    /// Fails if any shard is shared or read-only.
    pub(crate) fn new(table: &'a mut Sharded<T>) -> Result<Self> {
        let (locator, count) = (table.locator(), table.shape()[0]);
        let ranges = table.shards_mut().map(|rows| Ok((0, rows?))).collect::<Result<_>>()?;
        Ok(Self { ranges, locator, first_id: 0, count })
    }
}

impl<T: Element> Split for Shards<'_, T> {
    fn split(self, items: usize) -> (Self, Self) {
        let Self { ranges, locator, first_id, count } = self;
        let cut = first_id + items;
        let halves = ranges.into_iter().enumerate().map(|(shard, (first, rows))| {
            let kept =
                work::first_where(0..rows.count(), |row| locator.id(shard, first + row) >= cut);
            let (head, tail) = rows.split(kept);
            ((first, head), (first + kept, tail))
        });
        let (head, tail) = halves.unzip();
        (
            Self { ranges: head, locator, first_id, count: items },
            Self { ranges: tail, locator, first_id: cut, count: count - items },
        )
    }
}

impl<T: Element> Destination<T> for Shards<'_, T> {
    fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    fn width(&self) -> usize {
        self.ranges[0].1.width()
    }

    #[inline(always)]
    fn row(&mut self, row: usize) -> &mut [T] {
        let Location { shard, row, .. } = self.locator.locate(self.first_id + row);
        let (first, rows) = &mut self.ranges[shard];
        rows.row(row - *first)
    }

    fn split_columns(self, columns: usize) -> (Self, Self) {
        let halves = self.ranges.into_iter().map(|(first, rows)| {
            let (left, right) = rows.split_columns(columns);
            ((first, left), (first, right))
        });
        let (left, right) = halves.unzip();
        (Self { ranges: left, ..self }, Self { ranges: right, ..self })
    }

    fn as_slice(&mut self) -> Option<&mut [T]> {
        None
    }
}
