//! Matrices whose rows are slices: what kernels read from and write to.
#![allow(unsafe_code)]
#![doc(hidden)]

use std::marker::PhantomData;
use std::ops::Range;

use crate::element::Element;
use crate::exec::grid::SplitColumns;
use crate::exec::work::Split;

/// `count` rows of `width` adjacent elements, `stride` apart. A stride of 0 repeats one row.
///
/// Invariant: each row is valid for reads during `'a`. The gaps between rows need not be.
#[derive(Debug)]
pub struct Rows<'a, T> {
    start: *const T,
    count: usize,
    width: usize,
    stride: isize,
    borrow: PhantomData<&'a [T]>,
}

/// The writable form of [`Rows`], which can be cut between rows or between columns.
///
/// Invariant: the rows do not overlap, and nothing else reaches them during `'a`.
#[derive(Debug)]
pub struct RowsMut<'a, T> {
    rows: Rows<'a, T>,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: it acts as a list of `&[T]`.
unsafe impl<T: Sync> Send for Rows<'_, T> {}
// SAFETY: it acts as a list of `&[T]`.
unsafe impl<T: Sync> Sync for Rows<'_, T> {}

impl<T> Clone for Rows<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Rows<'_, T> {}

impl<'a, T> Rows<'a, T> {
    /// `values` as a row-major matrix. Panics unless it has `count * width` elements.
    #[inline(always)]
    pub fn new(values: &'a [T], count: usize, width: usize) -> Self {
        assert_eq!(count.checked_mul(width), Some(values.len()), "rows must cover their slice");
        // SAFETY: the rows tile the slice.
        unsafe { Self::from_raw(values.as_ptr(), count, width, width as isize) }
    }

    /// # Safety
    ///
    /// The type's invariant must hold, and `start` must be aligned and not null.
    #[inline(always)]
    pub(crate) unsafe fn from_raw(
        start: *const T,
        count: usize,
        width: usize,
        stride: isize,
    ) -> Self {
        // Empty rows all sit at `start`, so that no stride can walk them to a null pointer.
        let stride = if width == 0 { 0 } else { stride };
        Self { start, count, width, stride, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        self.count
    }

    #[inline(always)]
    pub fn width(self) -> usize {
        self.width
    }

    /// The distance from one row to the next, in elements.
    #[inline(always)]
    pub fn stride(self) -> isize {
        self.stride
    }

    /// Where row `row` would start, whether or not it exists: for prefetching.
    #[inline(always)]
    pub fn address(self, row: usize) -> *const T {
        self.start.wrapping_offset((row as isize).wrapping_mul(self.stride))
    }

    /// Panics if there is no such row.
    #[inline(always)]
    pub fn row(self, row: usize) -> &'a [T] {
        assert!(row < self.count, "row out of range");
        // SAFETY: the row exists, so the invariant covers it.
        unsafe { std::slice::from_raw_parts(self.address(row), self.width) }
    }

    #[inline(always)]
    pub fn iter(self) -> impl ExactSizeIterator<Item = &'a [T]> + Clone {
        (0..self.count).map(move |row| self.row(row))
    }

    /// The rows in `range`. Panics if it reaches outside.
    #[inline(always)]
    pub fn range(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.count, "rows out of range");
        let start = if range.is_empty() { self.start } else { self.address(range.start) };
        Self { start, count: range.len(), ..self }
    }

    /// The columns in `range`. Panics if it reaches outside.
    #[inline(always)]
    pub fn columns(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.width, "columns out of range");
        Self { start: self.start.wrapping_add(range.start), width: range.len(), ..self }
    }

    /// All rows as one slice, if there are no gaps between them.
    #[inline(always)]
    pub fn as_slice(self) -> Option<&'a [T]> {
        // SAFETY: without gaps, the rows are exactly this range.
        self.adjacent_len().map(|len| unsafe { std::slice::from_raw_parts(self.start, len) })
    }

    /// The rows with `U` for `T`, if they name the same [`DType`](crate::DType).
    #[inline(always)]
    pub fn same_type<U: Element>(self) -> Option<Rows<'a, U>>
    where
        T: Element,
    {
        // Types of one dtype have the same layout and the same values, so the invariant holds.
        let Self { start, count, width, stride, .. } = self;
        let rows = Rows { start: start.cast(), count, width, stride, borrow: PhantomData };
        (T::DTYPE == U::DTYPE).then_some(rows)
    }

    #[inline(always)]
    fn adjacent_len(self) -> Option<usize> {
        let adjacent = self.count <= 1 || self.width == 0 || self.stride == self.width as isize;
        adjacent.then(|| self.count * self.width)
    }
}

impl<'a, T> RowsMut<'a, T> {
    /// `values` as a row-major matrix. Panics unless it has `count * width` elements.
    #[inline(always)]
    pub fn new(values: &'a mut [T], count: usize, width: usize) -> Self {
        assert_eq!(count.checked_mul(width), Some(values.len()), "rows must cover their slice");
        // SAFETY: the rows tile the slice, which is borrowed mutably.
        unsafe {
            Self::from_rows(Rows::from_raw(values.as_mut_ptr(), count, width, width as isize))
        }
    }

    /// # Safety
    ///
    /// The type's invariant must hold, and the pointer in `rows` must allow writes.
    #[inline(always)]
    pub(crate) unsafe fn from_rows(rows: Rows<'a, T>) -> Self {
        Self { rows, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.rows.count
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.rows.width
    }

    #[inline(always)]
    pub fn as_rows(&self) -> Rows<'_, T> {
        self.rows
    }

    /// The rows, without borrowing `self`. Their pointers allow writes.
    ///
    /// # Safety
    ///
    /// No row may be reached through both at once.
    #[inline(always)]
    pub(crate) unsafe fn detached(&self) -> Rows<'a, T> {
        self.rows
    }

    #[inline(always)]
    pub fn reborrow(&mut self) -> RowsMut<'_, T> {
        RowsMut { rows: self.rows, borrow: PhantomData }
    }

    /// Panics if there is no such row.
    #[inline(always)]
    pub fn row(&mut self, row: usize) -> &mut [T] {
        self.reborrow().into_row(row)
    }

    #[inline(always)]
    fn into_row(self, row: usize) -> &'a mut [T] {
        assert!(row < self.count(), "row out of range");
        // SAFETY: the row exists, and `self` was the only way to reach it.
        unsafe { std::slice::from_raw_parts_mut(self.rows.address(row).cast_mut(), self.width()) }
    }

    #[inline(always)]
    pub fn iter_mut(&mut self) -> impl ExactSizeIterator<Item = &mut [T]> {
        let rows = self.rows;
        // Each row is visited once and rows do not overlap, so the slices do not alias.
        (0..rows.count).map(move |row| RowsMut { rows, borrow: PhantomData }.into_row(row))
    }

    /// The rows in `range`. Panics if it reaches outside.
    #[inline(always)]
    pub fn range(&mut self, range: Range<usize>) -> RowsMut<'_, T> {
        RowsMut { rows: self.rows.range(range), borrow: PhantomData }
    }

    /// The columns in `range`. Panics if it reaches outside.
    #[inline(always)]
    pub fn columns(&mut self, range: Range<usize>) -> RowsMut<'_, T> {
        RowsMut { rows: self.rows.columns(range), borrow: PhantomData }
    }

    /// All rows as one slice, if there are no gaps between them.
    #[inline(always)]
    pub fn as_mut_slice(&mut self) -> Option<&mut [T]> {
        let (start, len) = (self.rows.start.cast_mut(), self.rows.adjacent_len()?);
        // SAFETY: without gaps the rows are exactly this range, and `self` is borrowed mutably.
        Some(unsafe { std::slice::from_raw_parts_mut(start, len) })
    }

    /// The rows with `U` for `T`, if they name the same [`DType`](crate::DType).
    #[inline(always)]
    pub fn same_type<U: Element>(&mut self) -> Option<RowsMut<'_, U>>
    where
        T: Element,
    {
        self.rows.same_type().map(|rows| RowsMut { rows, borrow: PhantomData })
    }

    /// Makes [`Split`] cut between columns instead of between rows.
    #[inline(always)]
    pub fn by_columns(self) -> ByColumns<'a, T> {
        ByColumns(self)
    }
}

impl<T: Send + Sync> Split for RowsMut<'_, T> {
    #[inline]
    fn split(self, items: usize) -> (Self, Self) {
        let part = |range| Self { rows: self.rows.range(range), borrow: PhantomData };
        (part(0..items), part(items..self.count()))
    }
}

impl<T: Send + Sync> SplitColumns for RowsMut<'_, T> {
    #[inline]
    fn split_columns(self, columns: usize) -> (Self, Self) {
        let (left, right) = self.by_columns().split(columns);
        (left.0, right.0)
    }
}

/// A matrix whose items, for [`Split`], are its columns.
#[derive(Debug)]
pub struct ByColumns<'a, T>(pub RowsMut<'a, T>);

impl<T: Send + Sync> Split for ByColumns<'_, T> {
    #[inline]
    fn split(self, items: usize) -> (Self, Self) {
        let part = |range| Self(RowsMut { rows: self.0.rows.columns(range), borrow: PhantomData });
        (part(0..items), part(items..self.0.width()))
    }
}
