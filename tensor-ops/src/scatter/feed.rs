//! How a task that owns some rows comes by their updates.

use std::ops::Range;

use tensor_core::Element;
use tensor_core::kernel::{INDEX_BLOCK, IndexBlock, Indices, work};

use super::batch::{Batch, Origins, update_cells};
use super::groups::Groups;
use super::reduce::{Piece, divide};
use super::scan::{scan, scan_cells};
use super::source::Source;
use super::tally::Tally;
use crate::table::write::Destination;

/// Hands batches of updates, in input order, to the function that it is given.
type Batches<'a> = &'a dyn Fn(&mut dyn FnMut(Batch<'_>));

pub(super) enum Feed<'a> {
    /// Every update.
    All(Indices<'a>),
    /// The updates to a range of rows, picked out of the whole index.
    Within {
        targets: Indices<'a>,
        owned: Range<usize>,
        /// The number of rows in the whole destination.
        rows: usize,
    },
    Group {
        groups: &'a Groups,
        owner: usize,
        reordered: bool,
    },
    /// Updates whose rows are worked out as they are needed.
    Computed(Batches<'a>),
}

impl Feed<'_> {
    fn for_each_batch(&self, visit: &mut dyn FnMut(Batch<'_>)) {
        match *self {
            Self::All(targets) => match targets.as_usizes() {
                Some(rows) => visit(Batch { rows, first_row: 0, origins: Origins::From(0) }),
                None => {
                    let mut room = IndexBlock::default();
                    for block in work::blocks(0..targets.len(), INDEX_BLOCK) {
                        let origins = Origins::From(block.start);
                        visit(Batch {
                            rows: targets.read(block, &mut room),
                            first_row: 0,
                            origins,
                        });
                    }
                }
            },
            Self::Computed(batches) => batches(visit),
            Self::Within { targets, ref owned, .. } => scan(targets, owned, visit),
            Self::Group { groups, owner, reordered } => {
                groups.for_each_batch(owner, reordered, visit);
            }
        }
    }
}

/// Some rows of the destination, with their updates.
pub(super) struct RowPiece<'a, T, D> {
    pub(super) dest: &'a mut D,
    pub(super) feed: Feed<'a>,
    pub(super) source: Source<'a, T>,
}

impl<T: Element, D: Destination<T>> Piece<T> for RowPiece<'_, T, D> {
    fn update(&mut self, combine: impl Fn(T, T) -> T + Copy) {
        if let (Feed::Within { targets, owned, rows }, Source::Rows(source)) =
            (&self.feed, self.source)
            && source.width() == 1
            && u32::try_from(*rows).is_ok()
            && let (Some(values), Some(dest)) = (source.as_slice(), self.dest.as_slice())
        {
            return scan_cells((*targets, values), owned, &mut |cells, values| {
                let values = &values[..cells.len()];
                update_cells(dest, cells.len(), |n| cells[n] as usize, |n| values[n], combine);
            });
        }
        self.feed.for_each_batch(&mut |batch| batch.apply(self.dest, self.source, combine));
    }

    fn average(&mut self, room: &mut [usize], extra: usize) {
        let mut tally = Tally::new(room, self.dest.count());
        self.feed.for_each_batch(&mut |batch| tally.add_all(batch.len(), |n| batch.get(n).0));
        tally.for_each(|row, count| divide(self.dest.row(row), count + extra));
    }
}
