//! Whether and how the rows of a destination are cut among tasks.

use std::sync::Arc;

use tensor_core::kernel::simd::LINE;
use tensor_core::kernel::{Grid, Indices, cache_sizes, work};
use tensor_core::{Backend, Result};

use super::owners::Owners;
use super::scan;
use super::sorted::ByOwner;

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

/// How tasks find their updates.
pub(super) enum Finding {
    /// They are consecutive: there is one owner, or the targets ascend.
    Direct,
    Scanned,
    Sorted(Arc<ByOwner>),
}

/// The cost of `updates` updates to rows of `row_bytes`.
pub(super) fn cost(updates: usize, row_bytes: usize) -> usize {
    updates.saturating_mul(row_bytes.saturating_mul(2).saturating_add(work::SCALAR_STEP))
}

/// Cuts the destination among tasks, unless one thread is as quick.
pub(super) fn share_out(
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
    let scanned = planned.is_none() && threads <= MOST_SCANNERS && rows <= scan::MOST_ROWS;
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
pub(super) fn even_ends(targets: Indices<'_>, rows: usize, threads: usize) -> Option<Vec<usize>> {
    let cuts = 2 * threads;
    let mut ends =
        Vec::from_iter((1..cuts).map(|cut| targets.get(targets.len() / cuts * cut)).chain([rows]));
    ends.dedup();
    ends.retain(|&end| end > targets.get(0));
    (ends.len() > threads).then_some(ends)
}
