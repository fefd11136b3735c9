//! How a task that owns some rows comes by their updates.

use std::ops::Range;

use tensor_core::Element;
use tensor_core::kernel::{INDEX_BLOCK, IndexBlock, Indices, TableMut, same_type, work};

use super::burst::{Burst, Origins};
use super::cells::update_cells;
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
        Self::Stretch { targets, positions, first_row: 0 }
    }

    fn for_each_burst(&self, visit: &mut dyn FnMut(Burst<'_>)) {
        match *self {
            Self::Stretch { targets, ref positions, first_row } => {
                let mut room = IndexBlock::default();
                let most = targets.as_usizes().map_or(INDEX_BLOCK, |_| usize::MAX);
                for block in work::blocks(positions.clone(), most) {
                    let origins = Origins::From(block.start);
                    visit(Burst { rows: targets.read(block, &mut room), first_row, origins });
                }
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

    fn update(&mut self, combine: impl Fn(W, W) -> W + Copy) {
        if let (Supply::Within { targets, owned, rows }, Source::Rows(source)) =
            (&self.supply, self.source)
            && const { size_of::<T>() == size_of::<W>() }
            && source.width() == 1
            && u32::try_from(*rows).is_ok()
            && let (Some(values), Some(dest)) =
                (source.as_slice().and_then(same_type), self.dest.as_mut_slice())
        {
            return scan_cells((*targets, values), owned, &mut |cells, values| {
                update_cells(dest, (cells, 0), &values[..cells.len()], combine);
            });
        }
        self.supply.for_each_burst(&mut |burst| burst.apply(&mut self.dest, self.source, combine));
    }

    fn average(&mut self, room: &mut [usize], extra: usize) {
        let mut tally = Tally::new(room, self.dest.count());
        self.supply.for_each_burst(&mut |burst| tally.add_all(burst.len(), |n| burst.get(n).0));
        tally.for_each(|row, count| divide(self.dest.row(row), count + extra));
    }
}
