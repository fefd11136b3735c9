//! Turning a call's ids into stored rows, by its rules.

use std::ops::Range;

use tensor_core::kernel::{Indices, RowCodec, RowList};
use tensor_core::{Error, ErrorKind, Result};

use super::rules::{OutOfRange, Rules};
use crate::table::Table;

/// Says where the id at a flat position is, for an error.
pub(super) type Describe<'a> = &'a (dyn Fn(usize) -> String + Sync);

/// The ids of a call on a table of `rows` rows.
#[derive(Clone, Copy)]
pub(super) struct Ids<'a> {
    pub(super) list: Indices<'a>,
    pub(super) rules: Rules,
    /// The id to skip, as `list` reads it.
    skipped: Option<usize>,
    pub(super) rows: usize,
    describe: Describe<'a>,
}

impl<'a> Ids<'a> {
    pub(super) fn new(
        list: Indices<'a>,
        rules: Rules,
        rows: usize,
        describe: Describe<'a>,
    ) -> Self {
        Self { list, rules, skipped: rules.skip_id_in(list), rows, describe }
    }

    /// Whether some id may be left out.
    pub(super) fn may_skip(&self) -> bool {
        self.skipped.is_some() || self.rules.out_of_range == OutOfRange::Skip
    }

    /// The row that the id at `position` stands for, or `None` if it is left out.
    #[inline]
    pub(super) fn resolve(&self, position: usize) -> Result<Option<usize>> {
        let id = self.list.get(position);
        match self.rules.out_of_range {
            _ if Some(id) == self.skipped => Ok(None),
            _ if id < self.rows => Ok(Some(id)),
            OutOfRange::Error => Err(self.outside(position)),
            OutOfRange::Skip => Ok(None),
            OutOfRange::Row(row) => Ok(Some(row)),
        }
    }

    /// Lists the rows of `positions`, and for prefetching those of the next `ahead`. An id that is
    /// left out is listed as missing.
    pub(super) fn find<'t, C: RowCodec>(
        &self,
        table: &'t Table<'_, C>,
        positions: Range<usize>,
        ahead: usize,
        rows: &mut RowList<'t, C::Stored>,
    ) -> Result<()> {
        let end = self.list.len().min(positions.end + ahead);
        // The hardware loses track of the ids among the rows.
        self.list.range(end..self.list.len().min(end + positions.len())).prefetch();
        let all_exist = table.find(self.list.range(positions.start..end), self.list.len(), rows);
        if all_exist && self.skipped.is_none() {
            return Ok(());
        }
        for (slot, position) in positions.enumerate() {
            let id = self.list.get(position);
            if id >= self.rows || Some(id) == self.skipped {
                rows.set(slot, self.resolve(position)?.map(|row| table.row(row)));
            }
        }
        Ok(())
    }

    /// Checks the ids of a call that has nothing to write.
    pub(super) fn check(&self) -> Result<()> {
        (0..self.list.len()).try_for_each(|position| self.resolve(position).map(drop))
    }

    #[cold]
    fn outside(&self, position: usize) -> Error {
        let (id, place, rows) = (self.list.value(position), (self.describe)(position), self.rows);
        let message = format!("id {id} ({place}) is outside the table's {rows} rows");
        Error::new(ErrorKind::OutOfRange, message)
    }
}
