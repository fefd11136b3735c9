//! Turning ids into stored rows, a window at a time.
//!
//! Shards, index types and the rules for ids all end here. The loops that follow see only slices,
//! of which a skipped id's is empty, and enough of them to prefetch across the end of a bag.

use std::ops::Range;

use tensor_core::kernel::simd::LINE;
use tensor_core::kernel::{IndexBlock, Indices, RowsMut};
use tensor_core::{Element, Error, ErrorKind, Result};

use super::rules::{OutOfRange, Rules};
use crate::table::{Codec, Table};

/// The ids in a window. When it moves on, the rows that it had found ahead are found again.
pub(super) const WINDOW: usize = 256;
/// The most ids taken in one go. Memory idles if finding them outlasts the prefetches under way.
const STRIDE: usize = 64;
/// How many rows ahead to prefetch: enough to cover a trip to memory with short rows.
pub(super) const AHEAD: usize = 48;
/// How far ahead the ids themselves are prefetched. The hardware loses track of them among the rows.
const IDS_AHEAD: usize = 128;
/// About the size of a last-level cache. An output below a quarter of it displaces little.
const CACHE_BYTES: usize = 32 << 20;

/// A call's ids, with the table that they point into.
pub(super) struct Fetch<'a, C: Codec> {
    pub(super) table: &'a Table<'a, C>,
    pub(super) ids: Indices<'a>,
    pub(super) rules: Rules,
    /// Says where the id at a flat position is, for an error.
    pub(super) describe: &'a (dyn Fn(usize) -> String + Sync),
}

/// The rows of consecutive ids, found a little ahead of their use.
pub(super) struct Window<'a, S> {
    pub(super) rows: [&'a [S]; WINDOW + AHEAD],
    /// Whether any of the rows may belong to a skipped id.
    pub(super) has_gaps: bool,
    /// The positions whose rows have been found. The first is in slot 0.
    found: Range<usize>,
    ids: IndexBlock,
}

impl<S> Window<'_, S> {
    pub(super) fn new() -> Self {
        let (rows, ids) = ([&[][..]; WINDOW + AHEAD], IndexBlock::default());
        Self { rows, has_gaps: false, found: 0..0, ids }
    }
}

impl<'a, C: Codec> Fetch<'a, C> {
    /// Takes some positions off the start of `wanted`, and returns the window's slots for them. Those
    /// are below [`WINDOW`]. The task's ids stop at `end`.
    #[inline(always)]
    pub(super) fn advance(
        &self,
        wanted: &mut Range<usize>,
        end: usize,
        window: &mut Window<'a, C::Stored>,
    ) -> Result<Range<usize>> {
        if !(window.found.start..window.found.end.min(window.found.start + WINDOW))
            .contains(&wanted.start)
        {
            (window.found, window.has_gaps) = (wanted.start..wanted.start, false);
        }
        let first = window.found.start;
        let (start, stop) =
            (wanted.start, wanted.end.min(wanted.start + STRIDE).min(first + WINDOW));
        if window.found.end < end.min(stop + AHEAD) {
            let until = (stop + AHEAD).max(window.found.end + STRIDE / 2);
            self.find(until.min(end).min(first + WINDOW + AHEAD), window)?;
        }
        wanted.start = stop;
        Ok(start - first..(stop - first).min(WINDOW))
    }

    /// Finds the window's rows up to position `until`.
    #[inline(never)]
    fn find(&self, until: usize, window: &mut Window<'a, C::Stored>) -> Result<()> {
        let (positions, rows) = (window.found.end..until, &mut window.rows[window.found.len()..]);
        window.found.end = until;
        let later = |position: usize| (position + IDS_AHEAD).min(self.ids.len());
        self.ids.range(later(positions.start)..later(until)).prefetch();
        let ids = self.ids.read(positions.clone(), &mut window.ids);
        let skip_id = self.rules.skip_id_in(self.ids);
        if self.table.find(ids, rows) && skip_id.is_none() {
            return Ok(());
        }
        window.has_gaps = true;
        for ((row, &id), position) in rows.iter_mut().zip(ids).zip(positions) {
            if Some(id) == skip_id {
                *row = &[];
            } else if id >= self.table.nrows() {
                match self.rules.out_of_range {
                    OutOfRange::Error => return Err(self.outside(position)),
                    OutOfRange::Skip => {}
                    OutOfRange::Row(id) => _ = self.table.find(&[id], std::slice::from_mut(row)),
                }
            }
        }
        Ok(())
    }

    /// Whether `out` should be written past the cache: the rows that the call reads would push it out
    /// before anyone reads it, and it would push out rows that are read again.
    pub(super) fn streams_to<U: Element>(&self, out: &RowsMut<'_, U>) -> bool {
        let (row, rows) = (out.width() * size_of::<U>(), self.ids.len().min(self.table.nrows()));
        let (written, read) =
            (out.count() * row, rows * self.table.width() * size_of::<C::Stored>());
        row.is_multiple_of(LINE) && written >= CACHE_BYTES / 4 && written + read >= CACHE_BYTES
    }

    /// Checks the ids of a call that has nothing to write.
    pub(super) fn check(&self) -> Result<()> {
        let (mut rest, mut window) = (0..self.ids.len(), Window::new());
        while !rest.is_empty() {
            self.advance(&mut rest, self.ids.len(), &mut window)?;
        }
        Ok(())
    }

    #[cold]
    fn outside(&self, position: usize) -> Error {
        let (id, place) = (self.ids.value(position), (self.describe)(position));
        let rows = self.table.nrows();
        Error::new(
            ErrorKind::OutOfRange,
            format!("id {id} ({place}) is outside the table's {rows} rows"),
        )
    }
}
