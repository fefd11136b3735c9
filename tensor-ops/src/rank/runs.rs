//! Sorted runs of entries: making one, and merging those from the parts of a line.

use tensor_core::Backend;
use tensor_core::kernel::work::{self, Parts};

/// Cuts `entries` to the lowest `k`, in order.
pub(crate) fn keep_best<E: Ord>(entries: &mut Vec<E>, k: usize) {
    // Partitioning first pays only if it spares the sort a good share of the entries.
    if k < entries.len() - entries.len() / 8 {
        entries.select_nth_unstable(k);
        entries.truncate(k);
    }
    entries.sort_unstable();
    entries.truncate(k);
}

/// Sets `best` to the lowest `k` entries of `runs`, in order. No two entries may be equal.
///
/// Each task finds where its share of the output starts and ends in every run, and merges that.
pub(crate) fn merge_runs<E: Copy + Ord + Default + Send + Sync>(
    backend: &dyn Backend,
    runs: &[Vec<E>],
    k: usize,
    best: &mut Vec<E>,
) {
    let total: usize = runs.iter().map(Vec::len).sum();
    // Finding a share takes a few steps for every pair of runs, which short runs are not worth.
    if total <= 4 * runs.len().pow(2) {
        best.clear();
        runs.iter().for_each(|run| best.extend(run));
        return keep_best(best, k);
    }
    best.resize(k.min(total), E::default());
    let cost_each = 4 * work::SCALAR_STEP * runs.len().max(2).ilog2() as usize;
    let parts = Parts::equal(best.len(), work::useful_threads(backend, best.len() * cost_each));
    work::run(backend, &parts, &mut best[..], |ranks, out| {
        let (starts, ends) = (taken_from_each(runs, ranks.start), taken_from_each(runs, ranks.end));
        let shares =
            runs.iter().zip(starts).zip(ends).flat_map(|((run, start), end)| &run[start..end]);
        out.iter_mut().zip(shares).for_each(|(slot, &entry)| *slot = entry);
        // The stable sort finds the runs and merges them.
        out.sort();
    });
}

/// How many of the lowest `count` entries lie in each run.
fn taken_from_each<E: Copy + Ord>(runs: &[Vec<E>], count: usize) -> Vec<usize> {
    let mut open = Vec::from_iter(runs.iter().map(|run| 0..run.len().min(count)));
    while let Some(widest) = (0..runs.len()).max_by_key(|&run| open[run].len())
        && !open[widest].is_empty()
    {
        let pivot = runs[widest][open[widest].start + open[widest].len() / 2];
        let below = Vec::from_iter(runs.iter().zip(&open).map(|(run, open)| {
            open.start + run[open.clone()].partition_point(|&entry| entry < pivot)
        }));
        let pivot_is_taken = below.iter().sum::<usize>() < count;
        for (run, (open, below)) in open.iter_mut().zip(below).enumerate() {
            if pivot_is_taken {
                open.start = below + usize::from(run == widest);
            } else {
                open.end = below;
            }
        }
    }
    open.into_iter().map(|open| open.start).collect()
}
