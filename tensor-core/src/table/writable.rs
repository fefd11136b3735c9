//! Writing to the rows of a matrix, or of a sharded table, by id.
#![allow(unsafe_code)]
#![doc(hidden)]

use std::marker::PhantomData;
use std::ops::Range;

use super::partition::{Location, Locator};
use super::sharded::Sharded;
use crate::base::error::Result;
use crate::dense::tensor::Tensor;
use crate::element::Element;
use crate::exec::grid::SplitColumns;
use crate::exec::work::Split;
use crate::index::indices::Indices;
use crate::memory::row_list::RowList;
use crate::memory::rows::RowsMut;

/// Some rows and columns of a table, borrowed for writing. Cutting it allocates nothing, however
/// many shards there are.
pub enum TableMut<'a, T> {
    Matrix(RowsMut<'a, T>),
    Sharded(ShardsMut<'a, T>),
}

/// Invariant: the shards are writable and as `locator` deals them, in rows of `stride` elements.
/// During `'a`, nothing else reaches these `columns` of the rows `ids`, which all exist.
pub struct ShardsMut<'a, T> {
    shards: &'a [Tensor<T>],
    locator: Locator,
    stride: usize,
    ids: Range<usize>,
    columns: Range<usize>,
    borrow: PhantomData<&'a mut [T]>,
}

impl<'a, T: Element> TableMut<'a, T> {
    /// All of `table`, unless a shard is shared or read-only.
    pub fn of_shards(table: &'a mut Sharded<T>) -> Result<Self> {
        let (locator, ids) = (table.locator(), 0..table.shape()[0]);
        let (stride, shards) = (table.shape()[1..].iter().product(), table.writable_shards()?);
        if let [only] = shards {
            return Ok(Self::Matrix(RowsMut::new(only.as_mut_slice()?, ids.len(), stride)));
        }
        let (columns, borrow) = (0..stride, PhantomData);
        Ok(Self::Sharded(ShardsMut { shards, locator, stride, ids, columns, borrow }))
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        match self {
            Self::Matrix(rows) => rows.count(),
            Self::Sharded(shards) => shards.ids.len(),
        }
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        match self {
            Self::Matrix(rows) => rows.width(),
            Self::Sharded(shards) => shards.columns.len(),
        }
    }

    #[inline(always)]
    pub fn reborrow(&mut self) -> TableMut<'_, T> {
        match self {
            Self::Matrix(rows) => TableMut::Matrix(rows.reborrow()),
            Self::Sharded(all) => {
                let (ids, columns) = (all.ids.clone(), all.columns.clone());
                TableMut::Sharded(ShardsMut { ids, columns, ..*all })
            }
        }
    }

    /// Rows count from the first of this piece. Panics if there is no such row.
    #[inline(always)]
    pub fn row(&mut self, row: usize) -> &mut [T] {
        match self {
            Self::Matrix(rows) => rows.row(row),
            Self::Sharded(shards) => shards.row(row),
        }
    }

    /// All rows as one slice, if they are one.
    #[inline(always)]
    pub fn as_mut_slice(&mut self) -> Option<&mut [T]> {
        if let Self::Matrix(rows) = self { rows.as_mut_slice() } else { None }
    }
}

/// Rows of a table, found a block at a time as a [`RowList`] finds them. A row may be listed twice, so
/// they are lent one at a time.
///
/// Invariant: the first `len` rows of `list` are rows of `table`, by pointers that allow writes.
pub struct RowListMut<'a, T> {
    table: TableMut<'a, T>,
    list: RowList<'a, T>,
    len: usize,
}

impl<'a, T: Element> RowListMut<'a, T> {
    #[inline]
    pub fn new(table: TableMut<'a, T>) -> Self {
        Self { list: RowList::new(table.width()), table, len: 0 }
    }

    /// Lists the rows of a block of `ids`, where the table's first row has the id `first`. Panics
    /// unless all exist.
    pub fn find(&mut self, first: usize, ids: Indices<'_>) {
        self.len = 0;
        match &self.table {
            TableMut::Matrix(rows) => {
                // SAFETY: the list's rows are only reached through `self`, which holds `rows`.
                let rows = unsafe { rows.detached() };
                assert!(self.list.find_from(rows, first, ids), "row out of range");
            }
            TableMut::Sharded(shards) => {
                let starts = (0..ids.len()).map(|n| shards.start(ids.get(n) - first).cast_const());
                // SAFETY: each is the start of one of the table's rows.
                unsafe { self.list.set_starts(0, starts) };
            }
        }
        assert!(ids.len() <= self.list.starts().len(), "the ids are a block");
        self.len = ids.len();
    }

    /// Calls `visit` with each listed row, its partner, and the address of the row `ahead` later.
    #[inline(always)]
    pub fn zip<P>(
        &mut self,
        partners: impl Iterator<Item = P>,
        ahead: usize,
        mut visit: impl FnMut(&mut [T], P, *const T),
    ) {
        let (starts, width) = (self.list.starts(), self.list.width());
        let rows = starts[..self.len].iter().zip(&starts[ahead..][..self.len]);
        for ((&start, &later), partner) in rows.zip(partners) {
            // SAFETY: by the invariant, and `visit` cannot keep the row.
            visit(
                unsafe { std::slice::from_raw_parts_mut(start.cast_mut(), width) },
                partner,
                later,
            );
        }
    }
}

impl<T: Element> ShardsMut<'_, T> {
    fn start(&self, row: usize) -> *mut T {
        assert!(row < self.ids.len(), "row out of range");
        let Location { shard, row } = self.locator.locate(self.ids.start + row);
        self.shards[shard].storage().start().wrapping_add(row * self.stride + self.columns.start)
    }

    fn row(&mut self, row: usize) -> &mut [T] {
        // SAFETY: by the invariant these elements exist and are this piece's alone, and `self` is
        // borrowed mutably.
        unsafe { std::slice::from_raw_parts_mut(self.start(row), self.columns.len()) }
    }
}

/// The first `len` of `range`, and the rest. Panics if it is shorter.
fn halves(range: &Range<usize>, len: usize) -> [Range<usize>; 2] {
    assert!(len <= range.len(), "the cut lies outside");
    [range.start..range.start + len, range.start + len..range.end]
}

impl<T: Element> Split for TableMut<'_, T> {
    fn split(self, items: usize) -> (Self, Self) {
        match self {
            Self::Matrix(rows) => <[_; 2]>::from(rows.split(items)).map(Self::Matrix).into(),
            Self::Sharded(all) => halves(&all.ids, items)
                .map(|ids| Self::Sharded(ShardsMut { ids, columns: all.columns.clone(), ..all }))
                .into(),
        }
    }
}

impl<T: Element> SplitColumns for TableMut<'_, T> {
    fn split_columns(self, columns: usize) -> (Self, Self) {
        match self {
            Self::Matrix(rows) => {
                <[_; 2]>::from(rows.split_columns(columns)).map(Self::Matrix).into()
            }
            Self::Sharded(all) => halves(&all.columns, columns)
                .map(|columns| Self::Sharded(ShardsMut { ids: all.ids.clone(), columns, ..all }))
                .into(),
        }
    }
}
