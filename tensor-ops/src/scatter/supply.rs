//! How a task that owns some rows comes by their updates.

use std::cell::RefCell;
use std::ops::Range;

use tensor_core::Element;
use tensor_core::kernel::{Indices, TableMut, same_type};

use super::burst::{Burst, Origins, Pairs};
use super::cells::{Ahead, update_cells};
use super::combine::divide;
use super::lanes::update_rows;
use super::reduce::Piece;
use super::scan::{scan, scan_with};
use super::sorted::ByOwner;
use super::source::Source;
use super::tally::Tally;

/// Hands bursts of updates, in input order, to the function that it is given.
type Bursts<'a> = &'a dyn Fn(&mut dyn FnMut(Burst<'_>));

type VisitNarrow<'a, W, const N: usize> = &'a mut dyn FnMut((Indices<'_>, usize), &[[W; N]]);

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
    },
    Group {
        groups: &'a ByOwner,
        owner: usize,
        reordered: bool,
    },
    /// At most so many updates, whose rows are worked out as they are needed.
    Computed(usize, Bursts<'a>),
    /// All the updates of one line of a scatter of elements.
    Line(Indices<'a>, Ahead),
}

impl<'a> Supply<'a> {
    /// The updates at `positions`, for a piece that has every row.
    pub(super) fn of(targets: Indices<'a>, positions: Range<usize>) -> Self {
        Self::Stretch { targets, positions, first_row: 0, ascending: false }
    }

    /// No fewer than there are.
    fn most_updates(&self) -> usize {
        match *self {
            Self::Stretch { ref positions, .. } => positions.len(),
            Self::Within { targets, .. } | Self::Line(targets, _) => targets.len(),
            Self::Group { groups, owner, .. } => groups.updates(owner),
            Self::Computed(count, _) => count,
        }
    }

    fn for_each_burst(&self, visit: &mut dyn FnMut(Burst<'_>)) {
        match *self {
            Self::Stretch { targets, ref positions, first_row, .. } => {
                let origins = Origins::From(positions.start);
                visit(Burst { rows: targets.range(positions.clone()), first_row, origins });
            }
            Self::Line(rows, _) => visit(Burst { rows, first_row: 0, origins: Origins::From(0) }),
            Self::Computed(_, bursts) => bursts(visit),
            Self::Within { targets, ref owned } => scan(targets, owned, visit),
            Self::Group { groups, owner, reordered } => {
                groups.for_each_burst(owner, reordered, visit);
            }
        }
    }

    /// Hands `visit` lists of rows, with the number of the first, and the `N` values for each.
    fn for_each_narrow<T: Element, W: Element, const N: usize>(
        &self,
        source: Source<'_, T>,
        visit: VisitNarrow<'_, W, N>,
    ) {
        if const { N == 1 && size_of::<T>() == size_of::<W>() }
            && let (Self::Within { targets, owned }, Source::Rows(source)) = (self, source)
            && let Some(values) = source.as_slice().and_then(same_type::<T, W>)
        {
            return scan_with(*targets, owned, &|span| &values[span], &mut |_, rows, values| {
                visit((rows.into(), 0), values.as_chunks().0);
            });
        }
        self.for_each_burst(&mut |burst| {
            burst
                .for_each_block(source, &mut |rows, values| visit((rows, burst.first_row), values));
        });
    }
}

/// Some rows of the destination, with their updates.
pub(super) struct RowPiece<'a, T, W> {
    pub(super) dest: TableMut<'a, W>,
    pub(super) supply: Supply<'a>,
    pub(super) source: Source<'a, T>,
}

impl<T: Element, W: Element> RowPiece<'_, T, W> {
    /// For rows of `N` elements, with no gaps between them.
    fn update_narrow<const N: usize>(&mut self, combine: impl Fn(W, W) -> W + Copy) {
        let Self { ref mut dest, ref supply, source } = *self;
        let cells = dest.as_mut_slice().expect("there are no gaps").as_chunks_mut::<N>().0;
        let mut ahead = match *supply {
            Supply::Line(_, ahead) => ahead,
            _ => Ahead::within(size_of_val(cells)),
        };
        let combine = move |mut cell: [W; N], values: [W; N]| {
            for lane in 0..N {
                cell[lane] = combine(cell[lane], values[lane]);
            }
            cell
        };
        supply.for_each_narrow(source, &mut |rows, values| {
            update_cells((cells, &mut ahead), rows, values, combine);
        });
    }
}

impl<'a, T: Element, W: Element> Piece<'a, T, W> for RowPiece<'a, T, W> {
    fn source(&mut self) -> &mut Source<'a, T> {
        &mut self.source
    }

    fn update(&mut self, lanes: impl Fn(W, W) -> W + Copy, single: impl Fn(W, W) -> W + Copy) {
        // Rows that fill a register, or nearly, are too short to repay any loop over their columns.
        match (self.dest.width(), self.dest.as_mut_slice().is_some()) {
            (1, true) => return self.update_narrow::<1>(single),
            (2, true) => return self.update_narrow::<2>(lanes),
            (3, true) => return self.update_narrow::<3>(lanes),
            (4, true) => return self.update_narrow::<4>(lanes),
            _ => {}
        }
        let source = self.source;
        let mut pairs = Pairs::new(self.dest.reborrow());
        self.supply.for_each_burst(&mut |burst| {
            pairs.for_each_block(burst, source, &|pairs| update_rows(pairs, source, lanes));
        });
    }

    fn average(&mut self, add: impl Fn(W, W) -> W + Copy, room: &mut [u64], extra: usize) {
        let (rows, most) = (self.dest.count(), self.supply.most_updates());
        // Updates that take work to find are found once, and counted as they come.
        if let Supply::Within { .. } | Supply::Group { .. } | Supply::Computed(..) = self.supply {
            let tally = RefCell::new(Tally::new(room, rows, most));
            let bursts = |visit: &mut dyn FnMut(Burst<'_>)| {
                self.supply.for_each_burst(&mut |burst| {
                    visit(burst);
                    tally.borrow_mut().add_rows(burst.rows, burst.first_row);
                });
            };
            let (supply, source) = (Supply::Computed(most, &bursts), self.source);
            RowPiece { dest: self.dest.reborrow(), supply, source }.update(add, add);
            return tally.into_inner().divide_rows(&mut self.dest, extra);
        }
        self.update(add, add);
        // Runs are counted without the hash table that a sparse tally needs.
        if let Supply::Stretch { targets, ref positions, first_row, ascending: true } = self.supply
            && !Tally::is_dense(rows, most)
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
        let mut tally = Tally::new(room, rows, most);
        self.supply.for_each_burst(&mut |burst| tally.add_rows(burst.rows, burst.first_row));
        tally.divide_rows(&mut self.dest, extra);
    }
}
