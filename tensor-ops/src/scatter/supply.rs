//! How a task that owns some rows comes by their updates.

use std::ops::Range;

use tensor_core::Element;
use tensor_core::kernel::{INDEX_BLOCK, IndexBlock, Indices, TableMut, cast, work};

use super::burst::{Burst, Origins, update_cells};
use super::reduce::{Piece, divide};
use super::scan::{scan, scan_cells};
use super::sorted::ByOwner;
use super::source::Source;
use super::tally::Tally;

/// Hands bursts of updates, in input order, to the function that it is given.
type Bursts<'a> = &'a dyn Fn(&mut dyn FnMut(Burst<'_>));

pub(super) enum Supply<'a> {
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
        groups: &'a ByOwner,
        owner: usize,
        reordered: bool,
    },
    /// Updates whose rows are worked out as they are needed.
    Computed(Bursts<'a>),
}

impl Supply<'_> {
    fn for_each_burst(&self, visit: &mut dyn FnMut(Burst<'_>)) {
        match *self {
            Self::All(targets) => match targets.as_usizes() {
                Some(rows) => visit(Burst { rows, first_row: 0, origins: Origins::From(0) }),
                None => {
                    let mut room = IndexBlock::default();
                    for block in work::blocks(0..targets.len(), INDEX_BLOCK) {
                        let origins = Origins::From(block.start);
                        visit(Burst {
                            rows: targets.read(block, &mut room),
                            first_row: 0,
                            origins,
                        });
                    }
                }
            },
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
            && source.width() == 1
            && u32::try_from(*rows).is_ok()
            && let (Some(values), Some(dest)) = (source.as_slice(), self.dest.as_mut_slice())
        {
            return scan_cells((*targets, values), owned, &mut |cells, values| {
                let values = &values[..cells.len()];
                update_cells(
                    dest,
                    cells.len(),
                    |n| cells[n] as usize,
                    |n| cast(values[n]),
                    combine,
                );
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
