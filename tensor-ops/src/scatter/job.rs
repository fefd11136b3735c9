//! A scatter of rows, in two steps: deciding and allocating, which can fail, and writing, which
//! cannot.

use std::sync::Arc;

use smallvec::SmallVec;
use tensor_core::kernel::simd::LINE;
use tensor_core::kernel::work;
use tensor_core::kernel::{Buffer, Cell, Grid, Indices, Rows, RowsMut, TableMut, cache_sizes};
use tensor_core::{Backend, Element, Result};

use super::owners::Owners;
use super::reduce::Rule;
use super::sorted::ByOwner;
use super::source::Source;
use super::supply::{RowPiece, Supply};

/// Up to this many threads, each picks its own updates out of the whole index. With more, sorting
/// the index once is less work.
const MOST_SCANNERS: usize = 8;
/// Single elements that stay in one thread's cache are applied faster than they can be shared out,
/// unless there are this many threads to do that.
const CACHED_THREADS: usize = 16;
/// Narrow rows within this many times a core's cache take less time to update than two threads take
/// to pick out.
const NEAR_CACHES: usize = 4;
/// If one task would get more than this fraction of the work, sharing it out costs what it gains.
const MOST_SHARE: f32 = 0.7;
/// Threads that take narrower strips of the same rows fetch each other's, and gain nothing.
const STRIP_BYTES: usize = 8 * LINE;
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

/// How tasks find their updates.
enum Finding {
    /// They are consecutive: there is one owner, or the targets ascend.
    Direct,
    Scanned,
    Sorted(Arc<ByOwner>),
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
    room: Buffer<usize>,
}

/// The cost of `updates` updates to rows of `row_bytes`.
pub(super) fn cost(updates: usize, row_bytes: usize) -> usize {
    updates.saturating_mul(row_bytes.saturating_mul(2).saturating_add(work::SCALAR_STEP))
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
        dest: TableMut<'_, W>,
    ) {
        let Self { rule, finding, reordered, grid, rooms, mut room } = self;
        let (targets, rows, tasks) = (updates.targets, dest.count(), grid.cells().len());
        let source = match &reordered {
            Some(values) => Source::Rows(Rows::new(values, targets.len(), dest.width())),
            None => updates.source,
        };
        let mut rest = &mut *room;
        let rooms =
            rooms.iter().map(|&len| rest.split_off_mut(..len).expect("each task has its room"));
        work::for_each(backend, grid.cut(dest).zip(rooms), |((cell, mut dest), room)| {
            let supply = match &finding {
                Finding::Direct if cell.rows.len() == rows => Supply::of(targets, 0..targets.len()),
                Finding::Direct => {
                    let first_at =
                        |row| work::first_where(0..targets.len(), |n| targets.get(n) >= row);
                    let positions = first_at(cell.rows.start)..first_at(cell.rows.end);
                    Supply::Stretch { targets, positions, first_row: cell.rows.start }
                }
                Finding::Scanned => Supply::Within { targets, owned: cell.rows.clone(), rows },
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

/// Cuts the destination among tasks, unless one thread is as quick.
fn share_out(
    backend: &dyn Backend,
    (targets, ascending): (Indices<'_>, bool),
    groups: Option<&Arc<ByOwner>>,
    [rows, width, cell_bytes]: [usize; 3],
) -> Result<Option<(Grid, Finding)>> {
    let row_bytes = width * cell_bytes;
    let cost = cost(targets.len(), row_bytes);
    let threads = work::useful_threads(backend, cost);
    if threads > 1
        && ascending
        && let Some(ends) = even_ends(targets, rows, threads)
    {
        let starts = [0].into_iter().chain(ends.iter().copied());
        let mut bands = starts.zip(&ends).map(|(start, &end)| (start..end, 1));
        return Ok(Some((Grid::new(&mut bands, width, width), Finding::Direct)));
    }
    let narrow = row_bytes < LINE;
    let planned = groups.filter(|_| !narrow || threads > MOST_SCANNERS);
    let scanned = planned.is_none() && threads <= MOST_SCANNERS;
    let too_quick = |busy_rows: usize| match (width, cache_sizes().own) {
        (1, cache) => threads < CACHED_THREADS && busy_rows * row_bytes <= cache,
        (_, cache) => narrow && threads == 2 && busy_rows * row_bytes <= NEAR_CACHES * cache,
    };
    if threads == 1 || too_quick(rows) {
        return Ok(None);
    }
    let owners = match planned {
        Some(groups) => groups.owners.clone(),
        None if scanned => Owners::new(targets, rows, threads),
        None => Owners::new(targets, rows, work::task_count(backend, cost)),
    };

    // An owner with more than one thread's share is cut between cache lines.
    let most = (row_bytes / STRIP_BYTES).max(1);
    let strips = |owner| ((owners.share(owner) * threads as f32).round() as usize).clamp(1, most);
    let is_overloaded = |owner| owners.share(owner) > MOST_SHARE * strips(owner) as f32;
    if too_quick(owners.busy_rows()) || (0..owners.count()).any(is_overloaded) {
        return Ok(None);
    }
    let mut bands = (0..owners.count()).map(|owner| (owners.rows(owner), strips(owner)));
    let grid = Grid::new(&mut bands, width, LINE / cell_bytes);
    let finding = match planned {
        _ if owners.count() == 1 => Finding::Direct,
        _ if scanned => Finding::Scanned,
        Some(groups) => Finding::Sorted(Arc::clone(groups)),
        None => Finding::Sorted(Arc::new(ByOwner::new(backend, targets, owners)?)),
    };
    Ok(Some((grid, finding)))
}

/// Where to cut `rows` so that ascending `targets` are shared evenly, unless one row has too many.
fn even_ends(targets: Indices<'_>, rows: usize, threads: usize) -> Option<Vec<usize>> {
    let cuts = 2 * threads;
    let mut ends =
        Vec::from_iter((1..cuts).map(|cut| targets.get(targets.len() / cuts * cut)).chain([rows]));
    ends.dedup();
    ends.retain(|&end| end > targets.get(0));
    (ends.len() > threads).then_some(ends)
}
