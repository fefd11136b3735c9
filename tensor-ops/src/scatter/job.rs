//! A scatter of rows, in two steps: deciding and allocating, which can fail, and writing, which
//! cannot.

use std::sync::Arc;

use smallvec::SmallVec;
use tensor_core::kernel::simd::LINE;
use tensor_core::kernel::work;
use tensor_core::kernel::{Buffer, Cell, Grid, Indices, Rows, RowsMut, TableMut};
use tensor_core::{Backend, Element, Result};

use super::reduce::{Reduce, Rule};
use super::sharing::{Finding, share_out};
use super::sorted::ByOwner;
use super::source::Source;
use super::supply::{RowPiece, Supply};
use super::tally::Tally;

/// A task with up to this many bytes of rows works on a copy of them. Otherwise its neighbours
/// would take the cache lines at its edges away from it at every few updates.
const PRIVATE_BYTES: usize = 16 << 10;

/// The updates of a scatter of rows, already checked.
#[derive(Clone, Copy)]
pub(super) struct Updates<'a, T> {
    /// The row that each goes to.
    pub(super) targets: Indices<'a>,
    pub(super) source: Source<'a, T>,
    /// Whether those are known never to fall.
    pub(super) ascending: bool,
    /// The targets by owner, if a plan has them.
    pub(super) groups: Option<&'a Arc<ByOwner>>,
}

impl<'a, T> Updates<'a, T> {
    /// The same updates, with the rows renumbered in their order.
    pub(super) fn sent_to(self, targets: Indices<'a>) -> Self {
        Self { targets, groups: None, ..self }
    }
}

pub(super) struct Job<T> {
    rule: Rule,
    finding: Finding,
    /// The source in the order of the sorted updates, if its rows are too narrow to fetch one by one.
    reordered: Option<Buffer<T>>,
    /// Its bands are the owners.
    grid: Grid,
    /// How much of `room` each cell takes.
    rooms: SmallVec<[usize; 1]>,
    room: Buffer<u64>,
}

impl<T: Element> Job<T> {
    /// For at least one update to rows of `width` cells of `cell_bytes`.
    pub(super) fn new(
        backend: &dyn Backend,
        rule: Rule,
        updates: Updates<'_, T>,
        [rows, width, cell_bytes]: [usize; 3],
    ) -> Result<Self> {
        let Updates { targets, source, groups, ascending } = updates;
        let (grid, finding) =
            share_out(backend, (targets, ascending), groups, [rows, width, cell_bytes])?
                .unwrap_or_else(|| (Grid::whole(rows, width), Finding::Direct));
        let room_for = |cell: &Cell| match &finding {
            Finding::Sorted(groups) if rule.room(1, 1) > 0 => {
                rule.room(cell.rows.len(), groups.updates(cell.band))
            }
            _ => rule.room(cell.rows.len(), targets.len()),
        };
        let rooms = SmallVec::<[usize; 1]>::from_iter(grid.cells().iter().map(room_for));
        let reordered = match (&finding, source) {
            (Finding::Sorted(groups), Source::Rows(values)) if width * cell_bytes < LINE => {
                Some(groups.reorder(backend, values)?)
            }
            _ => None,
        };
        let room = Buffer::scratch(rooms.iter().sum())?;
        Ok(Self { rule, finding, reordered, grid, rooms, room })
    }

    pub(super) fn apply<W: Element>(
        self,
        backend: &dyn Backend,
        updates: Updates<'_, T>,
        mut dest: TableMut<'_, W>,
    ) {
        let Self { rule, finding, reordered, grid, rooms, mut room } = self;
        let (targets, rows, tasks) = (updates.targets, dest.count(), grid.cells().len());
        let source = match &reordered {
            Some(values) => Source::Rows(Rows::new(values, targets.len(), dest.width())),
            None => updates.source,
        };
        let counts_apart = tasks == 1 && rule.reduce == Reduce::Mean && !updates.ascending;
        if counts_apart
            && work::useful_threads(backend, targets.len().saturating_mul(work::SCALAR_STEP)) > 1
        {
            // The sums cannot be shared out, but a second thread can count meanwhile.
            let (mut tally, sum) =
                (Tally::new(&mut room, rows, targets.len()), Rule { reduce: Reduce::Add, ..rule });
            let supply = || Supply::of(targets, 0..targets.len());
            let mut add = || {
                sum.apply(
                    &mut RowPiece { dest: dest.reborrow(), supply: supply(), source },
                    &mut [],
                )
            };
            work::join(backend, [&mut add, &mut || tally.add_rows(targets, 0)]);
            return tally.divide_rows(&mut dest, rule.include_self.into());
        }
        let mut rest = &mut *room;
        let rooms =
            rooms.iter().map(|&len| rest.split_off_mut(..len).expect("each task has its room"));
        work::for_each(backend, grid.cut(dest).zip(rooms), |((cell, mut dest), room)| {
            let supply = match &finding {
                Finding::Direct if !updates.ascending => Supply::of(targets, 0..targets.len()),
                Finding::Direct => {
                    let first_at =
                        |row| work::first_where(0..targets.len(), |n| targets.get(n) >= row);
                    let positions = first_at(cell.rows.start)..first_at(cell.rows.end);
                    Supply::Stretch {
                        targets,
                        positions,
                        first_row: cell.rows.start,
                        ascending: true,
                    }
                }
                Finding::Scanned => Supply::Within { targets, owned: cell.rows.clone() },
                Finding::Sorted(groups) => {
                    Supply::Group { groups, owner: cell.band, reordered: reordered.is_some() }
                }
            };
            let source = source.columns(cell.columns.clone());
            let (count, width) = (dest.count(), dest.width());
            let crowded = tasks > 1
                && count * width * size_of::<W>() <= PRIVATE_BYTES
                && count * tasks < targets.len();
            // The copy only saves time, so a task that cannot allocate it goes without.
            let mut copy =
                crowded.then(|| Buffer::scratch(count * width + 2 * LINE).ok()).flatten();
            let own = match &mut copy {
                None => dest.reborrow(),
                Some(copy) => {
                    let mut copy = RowsMut::new(&mut copy[..count * width], count, width);
                    (0..count).for_each(|row| copy.row(row).copy_from_slice(dest.row(row)));
                    TableMut::Matrix(copy)
                }
            };
            rule.apply(&mut RowPiece { dest: own, supply, source }, room);
            for (row, updated) in
                copy.iter().flat_map(|copy| copy.chunks(width).take(count)).enumerate()
            {
                dest.row(row).copy_from_slice(updated);
            }
        });
    }
}
