//! Row splits that are known to be valid.

#![doc(hidden)]

use std::ops::{Deref, DerefMut, Range};

use tensor_core::kernel::ensure;
use tensor_core::kernel::simd::prefetch_far;
use tensor_core::kernel::work::{self, Parts, Split};
use tensor_core::{Backend, Error, ErrorKind, Result, Tensor, vectorize};

/// A window of row splits: not empty, not negative, and never decreasing.
///
/// It may start at any offset. The ranges that it gives are counted from that start.
#[derive(Clone, Copy, Debug)]
pub struct Splits<'a>(&'a [i64]);

impl<'a> Splits<'a> {
    /// Checks a window that may start anywhere.
    pub fn window(splits: &'a [i64]) -> Result<Self> {
        let first = *splits.first().ok_or_else(|| {
            Error::new(ErrorKind::Splits, "row splits are empty, but even 0 rows have one split")
        })?;
        ensure(first >= 0, ErrorKind::Splits, || format!("row 0 starts at {first}, below 0"))?;
        let rows = splits.iter().zip(&splits[1..]);
        if vectorize!(rows.clone().fold(false, |bad, (start, end)| bad | (end < start))) {
            let row = rows.take_while(|(start, end)| start <= end).count();
            let (start, end) = (splits[row], splits[row + 1]);
            let message = format!("row {row} ends at {end}, before its start at {start}");
            return Err(Error::new(ErrorKind::Splits, message));
        }
        Ok(Self(splits))
    }

    /// Checks the splits of an owned tensor, which start at 0 and end at `items`.
    pub fn covering(splits: &'a [i64], items: usize) -> Result<Self> {
        let first = splits.first().copied().unwrap_or(0);
        ensure(first == 0, ErrorKind::Splits, || format!("row 0 starts at {first}, not at 0"))?;
        let checked = Self::window(splits)?.within(items)?;
        ensure(checked.items() == items, ErrorKind::Splits, || {
            let (rows, end) = (checked.nrows(), checked.items());
            format!("the {rows} rows end at {end}, but there are {items} values")
        })?;
        Ok(checked)
    }

    /// Fails if a row ends past `items`.
    pub fn within(self, items: usize) -> Result<Self> {
        let split = self.0.partition_point(|&split| split as u64 <= items as u64);
        ensure(split == self.0.len(), ErrorKind::Splits, || {
            let (row, end) = (split.saturating_sub(1), self.0[split]);
            format!("row {row} reaches {end}, past the {items} values")
        })?;
        Ok(self)
    }

    /// Splits that were checked before, or are valid by construction. Wrong ones cause panics or
    /// wrong results, never unsoundness.
    #[inline(always)]
    pub fn trusted(splits: &'a [i64]) -> Self {
        Self(splits)
    }

    /// The splits as they are stored, from whatever offset they start at.
    #[inline(always)]
    pub fn as_slice(self) -> &'a [i64] {
        self.0
    }

    #[inline(always)]
    pub fn nrows(self) -> usize {
        self.0.len() - 1
    }

    /// The number of items in all rows.
    #[inline(always)]
    pub fn items(self) -> usize {
        self.start(self.nrows())
    }

    /// The number of items before `row`, which may be `nrows()`.
    #[inline(always)]
    pub fn start(self, row: usize) -> usize {
        (self.0[row] - self.0[0]) as usize
    }

    /// Asks for the bounds of `row`, which need not exist.
    #[inline(always)]
    pub(crate) fn prefetch(self, row: usize) {
        prefetch_far(self.0.as_ptr().wrapping_add(row));
    }

    /// The items of one row.
    #[inline(always)]
    pub fn row(self, row: usize) -> Range<usize> {
        self.span(row..row + 1)
    }

    /// The items of a range of rows.
    #[inline(always)]
    pub fn span(self, rows: Range<usize>) -> Range<usize> {
        self.start(rows.start)..self.start(rows.end)
    }

    /// The items of each row.
    #[inline(always)]
    pub fn iter(self) -> impl ExactSizeIterator<Item = Range<usize>> + DoubleEndedIterator + Clone {
        let first = self.0[0];
        self.0.windows(2).map(move |row| (row[0] - first) as usize..(row[1] - first) as usize)
    }

    /// The window of a range of rows.
    #[inline(always)]
    pub fn range(self, rows: Range<usize>) -> Self {
        Self(&self.0[rows.start..=rows.end])
    }

    /// The row that holds `item`.
    pub fn row_of(self, item: usize) -> usize {
        work::first_where(0..self.nrows(), |row| self.start(row + 1) > item)
    }

    /// Whether both have the same row lengths, wherever they start.
    pub fn same_rows(self, other: Splits<'_>) -> bool {
        self.nrows() == other.nrows() && self.first_difference(other).is_none()
    }

    /// The first row that both have, and with different lengths.
    pub fn first_difference(self, other: Splits<'_>) -> Option<usize> {
        if self.0.as_ptr() == other.0.as_ptr() {
            return None;
        }
        self.iter().zip(other.iter()).position(|(own, other)| own.end != other.end)
    }

    /// The length of the longest row, or 0.
    pub fn longest(self) -> usize {
        let rows = self.0.iter().zip(&self.0[1..]);
        vectorize!(rows.fold(0, |longest, (start, end)| (end - start).max(longest))) as usize
    }

    /// A copy that starts at 0.
    pub fn to_tensor(self) -> Result<Tensor<i64>> {
        Tensor::build(&[self.0.len()], |out| {
            out.iter_mut().zip(self.0).for_each(|(slot, split)| *slot = split - self.0[0]);
            Ok(())
        })
    }

    /// Ranges of whole rows, balanced by the cost of each row and of each item in it.
    pub fn parts(self, backend: &dyn Backend, row_cost: usize, item_cost: usize) -> Parts {
        Parts::by_cost(backend, self.nrows(), |row| {
            row.saturating_mul(row_cost).saturating_add(self.start(row).saturating_mul(item_cost))
        })
    }
}

/// A view's levels. One takes no allocation, and unlike a `SmallVec` this lets a view's lifetime
/// shrink.
#[derive(Clone, Debug)]
pub enum Levels<'a> {
    One(Splits<'a>),
    Any(Vec<Splits<'a>>),
}

impl<'a> FromIterator<Splits<'a>> for Levels<'a> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Splits<'a>>>(levels: I) -> Self {
        let mut levels = levels.into_iter().fuse();
        match [levels.next(), levels.next()] {
            [Some(only), None] => Self::One(only),
            first => Self::Any(first.into_iter().flatten().chain(levels).collect()),
        }
    }
}

impl<'a> Deref for Levels<'a> {
    type Target = [Splits<'a>];

    #[inline]
    fn deref(&self) -> &Self::Target {
        match self {
            Self::One(only) => std::slice::from_ref(only),
            Self::Any(levels) => levels,
        }
    }
}

impl DerefMut for Levels<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        match self {
            Self::One(only) => std::slice::from_mut(only),
            Self::Any(levels) => levels,
        }
    }
}

/// The flat values of a ragged output, which [`Split`] cuts between rows.
#[derive(Debug)]
pub struct RaggedRowsMut<'a, T> {
    /// `splits.items() * width` elements.
    pub values: &'a mut [T],
    pub splits: Splits<'a>,
    /// The number of elements in an item.
    pub width: usize,
}

impl<T> RaggedRowsMut<'_, T> {
    #[inline(always)]
    pub fn row(&mut self, row: usize) -> &mut [T] {
        let items = self.splits.row(row);
        &mut self.values[items.start * self.width..items.end * self.width]
    }
}

impl<T: Send> Split for RaggedRowsMut<'_, T> {
    fn split(self, rows: usize) -> (Self, Self) {
        let Self { values, splits, width } = self;
        let (head, tail) = values.split_at_mut(splits.start(rows) * width);
        (
            Self { values: head, splits: splits.range(0..rows), width },
            Self { values: tail, splits: splits.range(rows..splits.nrows()), width },
        )
    }
}
