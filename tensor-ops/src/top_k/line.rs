//! The best k of one line, whatever the order of its values.
//!
//! A long line is read once, without a branch, for the best key of each group of neighbours. Only the
//! k best groups can hold a winner, so only they are read again, best first, against a threshold that
//! tightens as they go. A scan against a running threshold alone would be as fast on random values,
//! and dozens of times slower on ascending ones.

use std::ops::Range;

use fearless_simd::{f32x8, f32x16, prelude::*};
use tensor_core::kernel::same_type;
use tensor_core::kernel::simd::{prefetch_after, prefetch_row};
use tensor_core::kernel::work::{self, Parts};
use tensor_core::{Backend, Element, Sequential, vectorize};

use super::sample::{DIGITS_FROM, PREFETCH_DISTANCE, likely_bound, push_within, sort_by_digits};
use crate::rank::order::{Key, Order, Ranking};
use crate::rank::runs::{keep_best, merge_runs};

/// Values are compared this many at a time, and a group is a whole number of such steps.
const STEP: usize = 16;
/// Ranking a group takes about as long as reading this many values again. Group sizes balance the two.
const GROUP_COST: usize = 16;
/// Beyond this many threads, larger groups would add more reading than they save ranking.
const MOST_GROUP_GAIN: usize = 16;
/// A list larger than this many entries is freed after use, not kept for the thread's next call.
const SPARE_ENTRIES: usize = 1 << 15;

/// Values to select from.
#[derive(Clone, Copy)]
pub(super) struct Line<'a, T, K> {
    pub(super) values: &'a [T],
    /// Which positions may be selected, if not all.
    pub(super) allowed: Option<&'a [bool]>,
    pub(super) ranking: Ranking<K>,
}

/// About what selecting `k` of `len` values of `T` costs, as `work` counts.
pub(super) fn selection_cost<T>(len: usize, k: usize) -> usize {
    let ranked = len.min(k.saturating_mul(2 * STEP));
    let sorted = k.min(len).saturating_mul(k.max(2).ilog2() as usize);
    let steps = ranked.saturating_mul(2).saturating_add(sorted).saturating_add(8);
    steps.saturating_mul(work::SCALAR_STEP).saturating_add(len.saturating_mul(size_of::<T>()))
}

/// The backend for the inside of a line: `backend` if the line is too large a share of the work to
/// be left to one thread.
pub(super) fn inner_backend(
    backend: &dyn Backend,
    line_cost: usize,
    total_cost: usize,
) -> &dyn Backend {
    let share = total_cost / work::useful_threads(backend, total_cost);
    if line_cost > share / 2 { backend } else { &Sequential }
}

/// The working memory of selections, borrowed from the thread.
pub(super) struct Selector<K: Key> {
    groups: Vec<K::Entry>,
    best: Vec<K::Entry>,
}

impl<K: Key> Selector<K> {
    pub(super) fn new() -> Self {
        let [groups, best] = K::SPARE.try_with(|spare| spare.take()).unwrap_or_default();
        Self { groups, best }
    }

    /// The best `k` entries of `line`, in order, or all that are allowed if those are fewer.
    pub(super) fn select<T: Element>(
        &mut self,
        backend: &dyn Backend,
        line: Line<'_, T, K>,
        k: usize,
    ) -> &[K::Entry] {
        let len = line.values.len();
        // Sorting by digits beats ranking the smallest groups, where the winners are many enough for it.
        let by_digits = k >= DIGITS_FROM && line.allowed.is_none();
        let least_group = if by_digits { 6 * STEP } else { 2 * STEP };
        self.best.clear();
        match k {
            0 => {}
            _ if len / k < least_group => self.rank_all(backend, line, k),
            _ => self.rank_groups(backend, line, k),
        }
        &self.best
    }

    fn rank_all<T: Element>(&mut self, backend: &dyn Backend, line: Line<'_, T, K>, k: usize) {
        let len = line.values.len();
        let parts = Parts::equal(len, work::useful_threads(backend, selection_cost::<T>(len, k)));
        let Line { values, allowed, ranking } = line;
        let guess = allowed.is_none().then(|| likely_bound(ranking, values, k, &mut self.groups));
        for bound in [guess.flatten(), None] {
            self.best.clear();
            self.gather(backend, &parts, k, |positions, best, room| {
                match bound {
                    Some(bound) => push_within(ranking, (values, positions), bound, best),
                    None => line.push_all(positions, best),
                }
                if best.len() / 2 > k || !sort_by_digits::<K>(best, room) {
                    keep_best(best, k);
                }
                best.truncate(k);
            });
            if bound.is_none() || self.best.len() == k {
                return;
            }
        }
    }

    fn rank_groups<T: Element>(&mut self, backend: &dyn Backend, line: Line<'_, T, K>, k: usize) {
        let len = line.values.len();
        // Groups are ranked on one thread, so the more threads read them, the fewer there should be.
        let threads = work::useful_threads(backend, size_of_val(line.values)).min(MOST_GROUP_GAIN);
        let size = ((len / k * GROUP_COST * threads).isqrt().min(len / k) / STEP).max(1) * STEP;
        let mut groups = std::mem::take(&mut self.groups);
        groups.resize(len.div_ceil(size), K::NO_ENTRY);
        let parts = Parts::even(backend, groups.len(), size * size_of::<T>());
        work::run(backend, &parts, &mut groups[..], |range, groups| {
            line.summarize(range.start * size, size, groups);
        });
        keep_best(&mut groups, k);

        // Each of these groups holds a value at least as good as the last of them.
        let limit = K::of(groups[k - 1]).at(len);
        // Ranking each value of a group takes about four times as long as the first pass.
        let cost = k * (4 * size * size_of::<T>() + 8 * work::RANDOM_ACCESS);
        let parts = Parts::equal(k, work::useful_threads(backend, cost));
        self.gather(backend, &parts, k, |range, best, _| {
            line.revisit(&groups[range], size, limit, k, best);
            keep_best(best, k);
        });
        self.groups = groups;
    }

    /// Keeps the best `k` of the sorted runs that `collect` makes of the parts, with a list for scratch.
    fn gather(
        &mut self,
        backend: &dyn Backend,
        parts: &Parts,
        k: usize,
        collect: impl Fn(Range<usize>, &mut Vec<K::Entry>, &mut Vec<K::Entry>) + Sync,
    ) {
        let collect: &(dyn Fn(_, &mut _, &mut _) + Sync) = &collect;
        if parts.count() == 1 {
            return parts
                .ranges()
                .for_each(|range| collect(range, &mut self.best, &mut self.groups));
        }
        let runs = work::map(backend, parts.ranges(), |range| {
            let mut run = Vec::new();
            collect(range, &mut run, &mut Vec::new());
            run
        });
        merge_runs(backend, &runs, k, &mut self.best);
    }
}

impl<K: Key> Drop for Selector<K> {
    fn drop(&mut self) {
        let spare = [&mut self.groups, &mut self.best].map(|list| match list.capacity() {
            ..=SPARE_ENTRIES => std::mem::take(list),
            _ => Vec::new(),
        });
        // This fails only while the thread exits.
        _ = K::SPARE.try_with(|cell| cell.set(spare));
    }
}

impl<T: Element, K: Key> Line<'_, T, K> {
    fn push_all(self, positions: Range<usize>, best: &mut Vec<K::Entry>) {
        let Self { values, allowed, ranking } = self;
        let entries = values[positions.clone()].iter().zip(positions);
        let entries = entries.map(move |(&value, position)| ranking.key(value).at(position));
        match allowed {
            None => best.extend(entries),
            Some(allowed) => best.extend(entries.filter(|&entry| allowed[K::position(entry)])),
        }
    }

    /// Writes, for each group of `size` values from `start` on, its best key and its first position.
    fn summarize(self, start: usize, size: usize, groups: &mut [K::Entry]) {
        let Self { values, allowed, ranking } = self;
        let ranges = work::blocks(start..values.len(), size);
        vectorize!(simd => for (entry, range) in groups.iter_mut().zip(ranges) {
            let (first, group) = (range.start, &values[range.clone()]);
            *entry = match allowed {
                None => best_key(simd, ranking, group).at(first),
                Some(allowed) => {
                    let (mut best, mut any) = (K::LAST, false);
                    for (&value, &allowed) in group.iter().zip(&allowed[range]) {
                        best = best.min(if allowed { ranking.key(value) } else { K::LAST });
                        any |= allowed;
                    }
                    if any { best.at(first) } else { K::NO_ENTRY }
                }
            };
        });
    }

    /// Collects from `groups`, which are in order, at least the best `k` entries below `limit`.
    fn revisit(
        self,
        groups: &[K::Entry],
        size: usize,
        mut limit: K::Entry,
        k: usize,
        best: &mut Vec<K::Entry>,
    ) {
        let Self { values, allowed, ranking } = self;
        vectorize!(for (n, &group) in groups.iter().enumerate() {
            if group >= limit {
                break;
            }
            if let Some(&later) = groups.get(n + 2).filter(|&&later| later < limit) {
                let rest = &values[K::position(later)..];
                prefetch_row(&rest[..size.min(rest.len())]);
            }
            let first = K::position(group);
            for step in work::blocks(first..values.len().min(first + size), 2 * STEP) {
                let mut hits = hits(ranking, &values[step.clone()], K::of(limit));
                while hits != 0 {
                    let position = step.start + hits.trailing_zeros() as usize;
                    let entry = ranking.key(values[position]).at(position);
                    if entry < limit && allowed.is_none_or(|allowed| allowed[position]) {
                        best.push(entry);
                    }
                    hits &= hits - 1;
                }
            }
            if best.len() >= 2 * k {
                limit = *best.select_nth_unstable(k - 1).1;
                best.truncate(k);
            }
        });
    }
}

#[inline(always)]
fn best_key<S: Simd, T: Element, K: Key>(simd: S, ranking: Ranking<K>, values: &[T]) -> K {
    let best = match (same_type::<T, f32>(values), ranking.order()) {
        (Some(values), Order::Largest) => best_single::<S, true>(simd, values),
        (Some(values), Order::Smallest) => best_single::<S, false>(simd, values),
        (None, _) => None,
    };
    if let Some(value) = best {
        return ranking.key(value);
    }
    prefetch_after(values, PREFETCH_DISTANCE);
    values.iter().fold(K::LAST, |best, &value| best.min(ranking.key(value)))
}

/// The best of `values` by the CPU's own comparison, which takes a third of the instructions that
/// keys do. `None` if there is a NaN, or less than one step.
#[inline(always)]
fn best_single<S: Simd, const LARGEST: bool>(simd: S, values: &[f32]) -> Option<f32> {
    // The last step may overlap the one before it, which does a maximum no harm.
    let (mut low, mut high) = f32x16::load_array_ref(simd, values.last_chunk()?).split();
    let mut unordered = low.is_nan() | high.is_nan();
    for step in values.as_chunks::<STEP>().0 {
        prefetch_after(step, PREFETCH_DISTANCE);
        // Rows start anywhere, and every load of a whole step would straddle two cache lines.
        let halves = (f32x8::from_slice(simd, &step[..8]), f32x8::from_slice(simd, &step[8..]));
        unordered |= halves.0.is_nan() | halves.1.is_nan();
        (low, high) = match LARGEST {
            true => (low.max(halves.0), high.max(halves.1)),
            false => (low.min(halves.0), high.min(halves.1)),
        };
    }
    let best = if LARGEST { low.max(high).reduce_max() } else { low.min(high).reduce_min() };
    unordered.all_false().then_some(best)
}

/// A bit for each of up to 32 values whose key is at most `bound`.
#[inline(always)]
fn hits<T: Element, K: Key>(ranking: Ranking<K>, values: &[T], bound: K) -> u32 {
    let mut bits = 0;
    let mut mark = |lane: usize, value: T| bits |= u32::from(ranking.key(value) <= bound) << lane;
    match values.as_array::<32>() {
        Some(whole) => (0..32).for_each(|lane| mark(lane, whole[lane])),
        None => values.iter().enumerate().for_each(|(lane, &value)| mark(lane, value)),
    }
    bits
}

#[cfg(test)]
mod tests {
    use super::super::sample::sampled_positions;
    use super::*;

    /// No input is sure to mislead the sample unless it knows where that looks.
    #[test]
    fn a_sample_that_sees_only_the_best_values_loses_none_of_the_rest() {
        let (mut values, k) = (vec![0; 2000], 400);
        sampled_positions(values.len()).for_each(|position| values[position] = 1);
        let mut expected = Vec::from_iter(0..values.len());
        expected.sort_by_key(|&position| -values[position]);

        let ranking = Ranking::<i32>::new(Order::Largest);
        assert_eq!(likely_bound(ranking, &values, k, &mut Vec::new()), Some(ranking.key(1)));
        let mut selector = Selector::new();
        let best =
            selector.select(&Sequential, Line { values: &values, allowed: None, ranking }, k);
        assert!(best.iter().map(|&entry| i32::position(entry)).eq(expected[..k].iter().copied()));
    }
}
