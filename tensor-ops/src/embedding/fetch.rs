//! Turning ids into stored rows, a window at a time.
//!
//! Shards, index types and the rules for ids all end here. The loops that follow see only slices,
//! of which a skipped id's is empty, and enough of them to prefetch across the end of a bag.

use std::ops::Range;

use tensor_core::kernel::{IndexBlock, Indices, work};
use tensor_core::{Error, ErrorKind, Result};

use super::rules::{OutOfRange, Rules};
use crate::table::{Codec, Table};

/// The ids in a window. Prefetches from the last window cover the time it takes to find them.
pub(super) const WINDOW: usize = 256;
/// How many rows ahead to prefetch: enough to cover a trip to memory with short rows.
pub(super) const AHEAD: usize = 16;

/// A call's ids, with the table that they point into.
pub(super) struct Fetch<'a, C: Codec> {
    pub(super) table: &'a Table<'a, C>,
    pub(super) ids: Indices<'a>,
    pub(super) rules: Rules,
    /// Says where the id at a flat position is, for an error.
    pub(super) describe: &'a (dyn Fn(usize) -> String + Sync),
}

/// The rows of up to [`WINDOW`] ids, followed by at least [`AHEAD`] to prefetch.
pub(super) struct Window<'a, S> {
    pub(super) rows: [&'a [S]; WINDOW + AHEAD],
    /// Whether any of the rows may belong to a skipped id.
    pub(super) has_gaps: bool,
    ids: IndexBlock,
}

impl<S> Window<'_, S> {
    pub(super) fn new() -> Self {
        Self { rows: [&[]; WINDOW + AHEAD], has_gaps: false, ids: IndexBlock::default() }
    }
}

impl<'a, C: Codec> Fetch<'a, C> {
    /// Moves `window` to the start of the positions `rest`.
    pub(super) fn load(
        &self,
        rest: Range<usize>,
        window: &mut Window<'a, C::Stored>,
    ) -> Result<()> {
        let positions = rest.start..rest.end.min(rest.start + WINDOW + AHEAD);
        let ids = self.ids.read(positions, &mut window.ids);
        let skip_id = self.rules.skip_id_in(self.ids);
        let all_inside = self.table.find(ids, &mut window.rows);
        window.has_gaps = !all_inside || skip_id.is_some();
        if !window.has_gaps {
            return Ok(());
        }
        for ((row, &id), position) in window.rows.iter_mut().zip(ids).zip(rest) {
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

    /// Checks the ids of a call that has nothing to write.
    pub(super) fn check(&self) -> Result<()> {
        let (count, mut window) = (self.ids.len(), Window::new());
        work::blocks(0..count, WINDOW).try_for_each(|ids| self.load(ids, &mut window))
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
