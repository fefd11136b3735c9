//! A scatter of rows, in two steps: deciding and allocating, which can fail, and writing, which
//! cannot.

use std::ops::Range;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use tensor_core::kernel::simd::LINE;
use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Buffer, Indices, Rows, RowsMut};
use tensor_core::{Backend, Element, Result};

use super::feed::{Feed, RowPiece};
use super::groups::Groups;
use super::owners::Owners;
use super::reduce::Rule;
use super::source::Source;
use crate::table::write::Destination;

/// Up to this many threads, each picks its own updates out of the whole index. With more, sorting
/// the index once is less work.
const MOST_SCANNERS: usize = 8;
/// Where most updates are single elements within this many bytes, they stay in one thread's cache,
/// and it applies them faster than they can be shared out...
const CACHED_BYTES: usize = 512 << 10;
/// ...unless there are this many threads to do that.
const CACHED_THREADS: usize = 16;
/// Narrow rows within this many bytes take less time to update than two threads take to pick out.
const NEAR_BYTES: usize = 2 << 20;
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
    /// The targets by owner, if a plan has them.
    pub(super) groups: Option<&'a Arc<Groups>>,
}

/// How tasks find their updates.
enum Route<T> {
    /// There is one owner, who takes them all.
    Direct,
    Scanned,
    Grouped {
        groups: Arc<Groups>,
        reordered: Option<Buffer<T>>,
    },
}

/// What one task does.
struct Task {
    owner: usize,
    rows: Range<usize>,
    columns: Range<usize>,
    /// The length of its part of [`Job::room`].
    room: usize,
}

pub(super) struct Job<T> {
    rule: Rule,
    route: Route<T>,
    /// By owner, then by columns.
    tasks: SmallVec<[Task; 1]>,
    room: Buffer<usize>,
}

/// The cost of `updates` updates to rows of `row_bytes`.
pub(super) fn cost(updates: usize, row_bytes: usize) -> usize {
    updates.saturating_mul(row_bytes.saturating_mul(2).saturating_add(work::SCALAR_STEP))
}

impl<T: Element> Job<T> {
    /// For a destination of `rows` rows of `width` elements.
    pub(super) fn new(
        backend: &dyn Backend,
        rule: Rule,
        updates: Updates<'_, T>,
        rows: usize,
        width: usize,
    ) -> Result<Self> {
        let count = updates.targets.len();
        let (route, tasks) = if count == 0 || width == 0 {
            (Route::Direct, SmallVec::new())
        } else if let Some(shared) = Self::share_out(backend, rule, updates, rows, width)? {
            shared
        } else {
            let room = rule.room(rows, count);
            (Route::Direct, smallvec![Task { owner: 0, rows: 0..rows, columns: 0..width, room }])
        };
        let room = Buffer::scratch(tasks.iter().map(|task| task.room).sum())?;
        Ok(Self { rule, route, tasks, room })
    }

    /// A route and tasks for several threads, unless one would do as well.
    #[expect(clippy::type_complexity, reason = "these are two of the job's fields")]
    fn share_out(
        backend: &dyn Backend,
        rule: Rule,
        updates: Updates<'_, T>,
        rows: usize,
        width: usize,
    ) -> Result<Option<(Route<T>, SmallVec<[Task; 1]>)>> {
        let Updates { targets, source, groups } = updates;
        let row_bytes = width * size_of::<T>();
        let cost = cost(targets.len(), row_bytes);
        let threads = work::useful_threads(backend, cost);
        let narrow = row_bytes < LINE;
        let planned = groups.filter(|_| !narrow || threads > MOST_SCANNERS);
        let scanned = planned.is_none() && threads <= MOST_SCANNERS;
        if threads == 1 {
            return Ok(None);
        }
        let owners = match planned {
            Some(groups) => groups.owners.clone(),
            None if scanned => Owners::new(targets, rows, threads),
            None => Owners::new(targets, rows, work::task_count(backend, cost)),
        };

        let busy_bytes = owners.busy_rows() * row_bytes;
        let too_quick = match width {
            1 => threads < CACHED_THREADS && busy_bytes <= CACHED_BYTES,
            _ => narrow && threads == 2 && busy_bytes <= NEAR_BYTES,
        };
        if too_quick {
            return Ok(None);
        }

        // An owner with more than one thread's share is cut between cache lines.
        let (lines, per_line) = ((row_bytes / LINE).max(1), LINE / size_of::<T>());
        let most = (row_bytes / STRIP_BYTES).max(1);
        let strips =
            |owner| ((owners.share(owner) * threads as f32).round() as usize).clamp(1, most);
        if (0..owners.count()).any(|owner| owners.share(owner) > MOST_SHARE * strips(owner) as f32)
        {
            return Ok(None);
        }
        let mut tasks = SmallVec::<[Task; 1]>::new();
        for owner in 0..owners.count() {
            tasks.extend(Parts::equal(lines, strips(owner)).ranges().map(|strip| {
                let end = if strip.end == lines { width } else { strip.end * per_line };
                let (rows, columns) = (owners.rows(owner), strip.start * per_line..end);
                Task { owner, room: rule.room(rows.len(), targets.len()), rows, columns }
            }));
        }
        if scanned {
            return Ok(Some((Route::Scanned, tasks)));
        }
        if owners.count() == 1 {
            return Ok(Some((Route::Direct, tasks)));
        }

        let groups = match planned {
            Some(groups) => Arc::clone(groups),
            None => Arc::new(Groups::new(backend, targets, owners)?),
        };
        for task in tasks.iter_mut().filter(|task| task.room > 0) {
            task.room = rule.room(task.rows.len(), groups.updates(task.owner));
        }
        let reordered = match source {
            Source::Rows(values) if narrow => Some(groups.reorder(backend, values)?),
            _ => None,
        };
        Ok(Some((Route::Grouped { groups, reordered }, tasks)))
    }

    /// Writes the updates that the job was made for, to a destination of the size it was made for.
    pub(super) fn apply<D: Destination<T>>(
        self,
        backend: &dyn Backend,
        updates: Updates<'_, T>,
        dest: D,
    ) {
        let Self { rule, route, tasks, mut room } = self;
        let (targets, rows, width) = (updates.targets, dest.count(), dest.width());
        let source = match &route {
            Route::Grouped { reordered: Some(values), .. } => {
                Source::Rows(Rows::new(values, targets.len(), width))
            }
            _ => updates.source,
        };
        let (mut rows_left, mut columns_left, mut room_left) = (Some(dest), None, &mut *room);
        let pieces = tasks.iter().map(|task| {
            if task.columns.start == 0 {
                let last = task.rows.end == rows;
                columns_left = Some(cut(&mut rows_left, last, |rest| rest.split(task.rows.len())));
            }
            let last = task.columns.end == width;
            let dest = cut(&mut columns_left, last, |rest| rest.split_columns(task.columns.len()));
            (task, dest, room_left.split_off_mut(..task.room).expect("each task has its room"))
        });
        work::for_each(backend, pieces, |(task, mut dest, room)| {
            let feed = match &route {
                Route::Direct => Feed::All(targets),
                Route::Scanned => Feed::Within { targets, owned: task.rows.clone(), rows },
                Route::Grouped { groups, reordered } => {
                    Feed::Group { groups, owner: task.owner, reordered: reordered.is_some() }
                }
            };
            let source = source.columns(task.columns.clone());
            let (count, width) = (dest.count(), dest.width());
            let crowded = tasks.len() > 1
                && count * width * size_of::<T>() <= PRIVATE_BYTES
                && count * tasks.len() < targets.len();
            // The copy only saves time, so a task that cannot allocate it goes without.
            match crowded.then(|| Buffer::scratch(count * width + 2 * LINE).ok()).flatten() {
                None => rule.apply(&mut RowPiece { dest: &mut dest, feed, source }, room),
                Some(mut copy) => {
                    let mut copy = RowsMut::new(&mut copy[..count * width], count, width);
                    (0..count).for_each(|row| copy.row(row).copy_from_slice(dest.row(row)));
                    rule.apply(&mut RowPiece { dest: &mut copy, feed, source }, room);
                    (0..count).for_each(|row| dest.row(row).copy_from_slice(copy.row(row)));
                }
            }
        });
    }
}

/// Takes the next piece off `rest`, or all of it for the `last` piece.
pub(super) fn cut<D>(rest: &mut Option<D>, last: bool, split: impl FnOnce(D) -> (D, D)) -> D {
    let whole = rest.take().expect("a rest is left until the last piece");
    if last {
        return whole;
    }
    let (piece, tail) = split(whole);
    *rest = Some(tail);
    piece
}
