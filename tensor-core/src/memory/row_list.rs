//! Rows at random places, found a block at a time so that they can be asked for ahead of their use.
//!
//! Shards, index types and strides all end here. The loops that follow see only addresses, so
//! they are compiled once.
#![allow(unsafe_code)]
#![doc(hidden)]

use std::marker::PhantomData;
use std::ops::Range;

use super::cache::{PLACES_AHEAD, rows_ahead};
use super::cache_sizes::cache_sizes;
use super::row_copy::{self, Target};
use super::rows::{Rows, RowsMut};
use crate::element::Element;
use crate::index::indices::{INDEX_BLOCK, Indices};

/// A block, and the rows after it that a loop looks ahead to.
const SLOTS: usize = INDEX_BLOCK + PLACES_AHEAD;

/// How a call should treat the caches, going by what it reads and writes.
#[derive(Clone, Copy, Debug)]
pub struct Traffic {
    /// Whether rows are worth prefetching. Those of a table that fits a core's own cache are not.
    pub prefetches: bool,
    /// Whether the output is better written past the cache. That is slower than the cache is, so it
    /// pays only if most of the output would not stay there.
    pub streams: bool,
}

impl Traffic {
    /// For a call that reads `read` bytes out of a table of `table`, and writes `written`.
    #[inline]
    pub fn new(table: usize, read: usize, written: usize) -> Self {
        let sizes = cache_sizes();
        let touched = written.saturating_add(read.min(table));
        Self {
            prefetches: table > sizes.own,
            streams: written >= sizes.shared && touched >= sizes.shared / 2 * 5,
        }
    }

    /// For a call that reads all of its input.
    #[inline]
    pub fn of_pass(read: usize, written: usize) -> Self {
        Self::new(read, read, written)
    }
}

/// Some columns of a row, as vectors of which the last may overlap the one before.
pub struct Vectors<'a, T> {
    pub row: &'a [T],
    /// All vectors but the last, one after another.
    pub first: &'a [T],
    pub last: &'a [T],
}

/// Up to [`INDEX_BLOCK`] rows of one width, some of which may be missing.
///
/// Invariant: each start is null, or that of `width` elements which are valid for reads during `'a`.
pub struct RowList<'a, T> {
    starts: [*const T; SLOTS],
    width: usize,
    borrow: PhantomData<&'a [T]>,
}

impl<'a, T: Element> RowList<'a, T> {
    /// All rows are missing at first.
    #[inline]
    pub fn new(width: usize) -> Self {
        Self { starts: [std::ptr::null(); _], width, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    /// Lists the rows that `ids` name from slot 0 on, and says whether all exist. The others are
    /// listed as missing.
    #[inline]
    pub fn find(&mut self, rows: Rows<'a, T>, ids: Indices<'_>) -> bool {
        self.find_from(rows, 0, ids)
    }

    /// [`find`](Self::find) where the first of `rows` has the id `first`.
    #[inline]
    pub(crate) fn find_from(&mut self, rows: Rows<'a, T>, first: usize, ids: Indices<'_>) -> bool {
        assert_eq!(rows.width(), self.width, "rows must have one width");
        let (stride, own) =
            (rows.stride().wrapping_mul(size_of::<T>() as isize), first..first + rows.count());
        find(rows.address(0).cast(), stride, own, ids, &mut self.bytes()[..ids.len()])
    }

    /// Lists all of `rows` from slot 0 on.
    #[inline(always)]
    pub fn set_all(&mut self, rows: Rows<'a, T>) {
        assert_eq!(rows.width(), self.width, "rows must have one width");
        let mut start = rows.address(0);
        for slot in &mut self.starts[..rows.count()] {
            (*slot, start) = (start, start.wrapping_offset(rows.stride()));
        }
    }

    #[inline(always)]
    pub fn set(&mut self, slot: usize, row: Option<&'a [T]>) {
        assert!(row.is_none_or(|row| row.len() == self.width), "rows must have one width");
        self.starts[slot] = row.map_or(std::ptr::null(), <[T]>::as_ptr);
    }

    /// Lists rows from slot `first` on.
    ///
    /// # Safety
    ///
    /// Each start must keep the type's invariant.
    #[inline(always)]
    pub(crate) unsafe fn set_starts(
        &mut self,
        first: usize,
        starts: impl Iterator<Item = *const T>,
    ) {
        self.starts[first..].iter_mut().zip(starts).for_each(|(slot, start)| *slot = start);
    }

    /// The rows in `slots`, each with the address of the row `ahead` slots later, for prefetching.
    #[inline(always)]
    pub fn iter(
        &self,
        slots: Range<usize>,
        ahead: usize,
    ) -> impl Iterator<Item = (Option<&'a [T]>, *const T)> {
        let (later, width) = (&self.starts[ahead..][slots.clone()], self.width);
        self.starts[slots].iter().zip(later).map(move |(&start, &later)| {
            // SAFETY: by the invariant.
            ((!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start, width) }), later)
        })
    }

    /// [`iter`](Self::iter) with some `columns` of each row as `count` vectors of `len`, which are
    /// constants. The compiler would check their bounds again for every row.
    #[inline(always)]
    pub fn iter_vectors(
        &self,
        slots: Range<usize>,
        ahead: usize,
        columns: Range<usize>,
        [count, len]: [usize; 2],
    ) -> impl Iterator<Item = (Option<Vectors<'a, T>>, *const T)> {
        let before = (count - 1) * len;
        let fits = columns.end <= self.width && columns.len() >= len.max(before);
        assert!(fits, "the vectors lie inside the columns");
        // SAFETY: each vector lies inside the columns, and those inside the row.
        let vectors = move |row: &'a [T]| unsafe {
            let first = std::slice::from_raw_parts(row.as_ptr().add(columns.start), before);
            let last = std::slice::from_raw_parts(row.as_ptr().add(columns.end - len), len);
            Vectors { row, first, last }
        };
        self.iter(slots, ahead).map(move |(row, later)| (row.map(vectors), later))
    }

    /// How many rows beyond those that it copies [`copy_to`](Self::copy_to) would like listed.
    #[inline]
    pub fn ahead(&self, traffic: Traffic) -> usize {
        if traffic.prefetches { rows_ahead(self.width * size_of::<T>()) } else { 0 }
    }

    /// Copies the first rows to `out`, with zeros for those that are missing.
    #[inline]
    pub fn copy_to(&mut self, out: RowsMut<'_, T>, traffic: Traffic) {
        assert_eq!(out.width(), self.width, "rows must have one width");
        let (rows, ahead) = (out.as_rows(), self.ahead(traffic));
        let target = Target {
            first: rows.address(0).cast_mut().cast(),
            stride: rows.stride().wrapping_mul(size_of::<T>() as isize),
            bytes: rows.width() * size_of::<T>(),
        };
        let (starts, count) = (&*self.bytes(), rows.count());
        // SAFETY: the listed rows are as wide as those of `out`, which is this call's alone. Whole
        // elements are copied, and zero bits are a value of every element type.
        unsafe { row_copy::copy(&starts[..count + ahead], ahead, target, traffic.streams) }
    }

    #[inline(always)]
    pub(crate) fn starts(&self) -> &[*const T] {
        &self.starts
    }

    #[inline(always)]
    fn bytes(&mut self) -> &mut [*const u8; SLOTS] {
        // SAFETY: all thin pointers have one layout.
        unsafe { &mut *std::ptr::from_mut(&mut self.starts).cast() }
    }
}

fn find(
    first: *const u8,
    stride: isize,
    own: Range<usize>,
    ids: Indices<'_>,
    out: &mut [*const u8],
) -> bool {
    let all_exist = !ids.any_outside(own.end) && (own.start == 0 || !ids.any_below(own.start));
    // Vectors multiply quickly only what fits in 32 bits.
    if all_exist && let (Ok(stride), Ok(_)) = (u32::try_from(stride), u32::try_from(own.end)) {
        let origin = first.wrapping_sub(own.start.wrapping_mul(stride as usize));
        let start = |id: u32| origin.wrapping_add((id as usize).wrapping_mul(stride as usize));
        crate::vectorize!(@256 _simd => ids.map_narrow(out, start));
        return true;
    }
    for (slot, id) in out.iter_mut().zip((0..ids.len()).map(|position| ids.get(position))) {
        let start =
            first.wrapping_offset((id.wrapping_sub(own.start) as isize).wrapping_mul(stride));
        *slot = if own.contains(&id) { start } else { std::ptr::null() };
    }
    all_exist
}
