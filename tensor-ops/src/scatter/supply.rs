//! How a task that owns some rows comes by their updates.

use std::ops::Range;

use tensor_core::Element;
use tensor_core::kernel::{Indices, TableMut, same_type};

use super::burst::{Burst, Origins, Pairs};
use super::cells::update_cells;
use super::lanes::update_rows;
use super::reduce::{Piece, divide};
use super::scan::{scan, scan_cells};
use super::sorted::ByOwner;
use super::source::Source;
use super::tally::Tally;

/// Hands bursts of updates, in input order, to the function that it is given.
type Bursts<'a> = &'a dyn Fn(&mut dyn FnMut(Burst<'_>));

pub(super) enum Supply<'a> {
    /// Consecutive updates, all of which go to the rows from `first_row` on.
    Stretch {
        targets: Indices<'a>,
        positions: Range<usize>,
        first_row: usize,
        /// Whether their rows are known never to fall.
        ascending: bool,
    },
    /// The updates to a range of rows, picked out of the whole index.
    Within {
        targets: Indices<'a>,
        owned: Range<usize>,
        /// The number of rows in the whole destination.
        rows: usize,
    },
    Group {
        groups: &'a ByOwner,
        owner: usize,
        reordered: bool,
    },
    /// Updates whose rows are worked out as they are needed.
    Computed(Bursts<'a>),
}

impl<'a> Supply<'a> {
    /// The updates at `positions`, for a piece that has every row.
    pub(super) fn of(targets: Indices<'a>, positions: Range<usize>) -> Self {
        Self::Stretch { targets, positions, first_row: 0, ascending: false }
    }

    fn for_each_burst(&self, visit: &mut dyn FnMut(Burst<'_>)) {
        match *self {
            Self::Stretch { targets, ref positions, first_row, .. } => {
                let origins = Origins::From(positions.start);
                visit(Burst { rows: targets.range(positions.clone()), first_row, origins });
            }
            Self::Computed(bursts) => bursts(visit),
            Self::Within { targets, ref owned, .. } => scan(targets, owned, visit),
            Self::Group { groups, owner, reordered } => {
                groups.for_each_burst(owner, reordered, visit);
            }
        }
    }
}

/// Some rows of the destination, with their updates.
pub(super) struct RowPiece<'a, T, W> {
    pub(super) dest: TableMut<'a, W>,
    pub(super) supply: Supply<'a>,
    pub(super) source: Source<'a, T>,
}

impl<'a, T: Element, W: Element> Piece<'a, T, W> for RowPiece<'a, T, W> {
    fn source(&mut self) -> &mut Source<'a, T> {
        &mut self.source
    }

    fn update(&mut self, lanes: impl Fn(W, W) -> W + Copy, single: impl Fn(W, W) -> W + Copy) {
        if let (Supply::Within { targets, owned, rows }, Source::Rows(source)) =
            (&self.supply, self.source)
            && const { size_of::<T>() == size_of::<W>() }
            && source.width() == 1
            && u32::try_from(*rows).is_ok()
            && let (Some(values), Some(dest)) =
                (source.as_slice().and_then(same_type), self.dest.as_mut_slice())
        {
            return scan_cells((*targets, values), owned, &mut |cells, values| {
                update_cells(dest, (cells.into(), 0), &values[..cells.len()], single);
            });
        }
        let source = self.source;
        if let (1, Some(cells)) = (self.dest.width(), self.dest.as_mut_slice()) {
            return self.supply.for_each_burst(&mut |burst| {
                burst.for_each_block(source, &mut |rows, values| {
                    update_cells(cells, (rows, burst.first_row), values, single);
                });
            });
        }
        let mut pairs = Pairs::new(self.dest.reborrow());
        self.supply.for_each_burst(&mut |burst| {
            pairs.for_each_block(burst, source, &|pairs| update_rows(pairs, source, lanes));
        });
    }

    fn average(&mut self, room: &mut [usize], extra: usize) {
        // Runs are counted without the hash table that a sparse tally needs.
        if let Supply::Stretch { targets, ref positions, first_row, ascending: true } = self.supply
            && room.len() < self.dest.count()
        {
            let mut start = positions.start;
            for end in positions.start + 1..=positions.end {
                let row = targets.get(end - 1);
                if end == positions.end || targets.get(end) != row {
                    divide(self.dest.row(row - first_row), end - start + extra);
                    start = end;
                }
            }
            return;
        }
        let mut tally = Tally::new(room, self.dest.count());
        self.supply.for_each_burst(&mut |burst| tally.add_rows(burst.rows, burst.first_row));
        tally.divide_rows(&mut self.dest, extra);
    }
}
