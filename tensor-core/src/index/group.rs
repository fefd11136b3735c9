//! The one way to group by key: a stable partition into buckets, then a sort within each.
//!
//! No task reads all keys and no two write one place. Memory follows the number of keys and never
//! their size, and the result shows neither the tasks nor the buckets.
#![doc(hidden)]

use super::indices::Indices;
use crate::base::error::Result;
use crate::exec::backend::Backend;
use crate::exec::work::{self, Parts, SCALAR_STEP};
use crate::memory::simd::{LINE, prefetch};
use crate::memory::{buffer::Buffer, lists};

/// More buckets make the second step finer, and the first write to more cache lines at once.
const MOST_BUCKETS: usize = 256;
/// Fewer keys than this are not worth a bucket of their own.
const LEAST_BUCKET_LEN: usize = 1024;
/// A bucket is sorted by counting if that takes at most this many counters for each key.
const COUNTERS_PER_KEY: usize = 8;
/// What each step spends on a key.
const KEY_COST: usize = 6 * SCALAR_STEP;

/// A key and its position in the input.
type Entry = [usize; 2];

/// Keys partitioned by a function of them, such as their range, hash or shard.
pub struct Buckets {
    entries: Buffer<usize>,
    splits: Buffer<usize>,
}

impl Buckets {
    /// Deals `keys` into `count` buckets, each in input order. `bucket_of` stays below `count`.
    pub fn new(
        backend: &dyn Backend,
        keys: Indices<'_>,
        count: usize,
        bucket_of: impl Fn(usize) -> usize + Sync,
    ) -> Result<Self> {
        let threads = work::useful_threads(backend, keys.len().saturating_mul(KEY_COST));
        // Each stretch of the keys has a place in every bucket, which must not outweigh the keys.
        let stretches = Parts::equal(keys.len(), threads.min(keys.len() / count));
        let tallies = work::map(backend, stretches.ranges(), |positions| {
            let mut tally = Buffer::<usize>::zeroed(count)?;
            let counts = &mut *tally;
            positions.for_each(|position| counts[bucket_of(keys.get(position))] += 1);
            Ok(tally)
        });
        let tallies = lists::try_collect(tallies)?;

        let mut entries = Buffer::scratch(keys.len().saturating_mul(2))?;
        let mut splits = Buffer::zeroed(count.saturating_add(1))?;
        let mut places = lists::try_collect(tallies.iter().map(|_| lists::with_capacity(count)))?;
        let mut rest: &mut [Entry] = entries.as_chunks_mut().0;
        for bucket in 0..count {
            for (places, tally) in places.iter_mut().zip(&tallies) {
                places.push(rest.split_off_mut(..tally[bucket]).expect("each key was counted"));
            }
            splits[bucket + 1] = keys.len() - rest.len();
        }
        work::for_each(backend, stretches.ranges().zip(places), |(positions, mut places)| {
            for (position, key) in positions.map(|position| (position, keys.get(position))) {
                let place = places[bucket_of(key)].split_off_first_mut();
                let place = place.expect("each key was counted");
                // The hardware does not follow so many streams.
                prefetch(std::ptr::from_ref(place).wrapping_byte_add(LINE));
                *place = [key, position];
            }
        });
        Ok(Self { entries, splits })
    }

    /// Each key with its position, bucket by bucket.
    pub fn entries(&self) -> &[[usize; 2]] {
        self.entries.as_chunks().0
    }

    /// The entries of each bucket, for a caller that leaves its results in them.
    pub fn iter_mut(&mut self) -> impl ExactSizeIterator<Item = &mut [[usize; 2]]> {
        let mut rest = self.entries.as_chunks_mut().0;
        self.splits.windows(2).map(move |ends| {
            rest.split_off_mut(..ends[1] - ends[0]).expect("the buckets cover the entries")
        })
    }

    /// Where each bucket starts in [`entries`](Self::entries), and where the last one ends.
    pub fn splits(&self) -> &[usize] {
        &self.splits
    }
}

/// The positions at which each distinct key occurs.
pub struct Groups {
    /// The distinct keys, ascending.
    pub keys: Buffer<usize>,
    /// Where each key's positions start, and where the last one's end.
    pub splits: Buffer<usize>,
    /// Ascending for each key.
    pub positions: Buffer<usize>,
}

impl Groups {
    /// Groups `ids`, all of which lie below `bound`.
    pub fn new(backend: &dyn Backend, ids: Indices<'_>, bound: usize) -> Result<Self> {
        let wanted = (ids.len() / LEAST_BUCKET_LEN).clamp(1, MOST_BUCKETS);
        let shift = bound.div_ceil(wanted).min(isize::MAX as usize).next_power_of_two().ilog2();
        let count = bound.div_ceil(1 << shift).max(1);
        let Buckets { mut entries, splits: starts } =
            Buckets::new(backend, ids, count, |id| id >> shift)?;
        let parts = Parts::by_cost(backend, count, |bucket| starts[bucket] * KEY_COST);

        let mut positions = Buffer::scratch(ids.len())?;
        let mut rest = (entries.as_chunks_mut().0, &mut *positions);
        let pieces = parts.ranges().map(|buckets| {
            let len = starts[buckets.end] - starts[buckets.start];
            let own = rest.0.split_off_mut(..len).zip(rest.1.split_off_mut(..len));
            (buckets, own.expect("the buckets cover the entries"))
        });
        let runs = work::map(backend, pieces, |(buckets, (entries, positions))| {
            let (first, mut runs) = (starts[buckets.start], 0);
            for bucket in buckets {
                let own = starts[bucket] - first..starts[bucket + 1] - first;
                let found = sort(&mut entries[own.clone()], shift, &mut positions[own.clone()])?;
                entries.copy_within(own.start..own.start + found, runs);
                runs += found;
            }
            Ok(&entries[..runs])
        });
        let runs: Vec<&[Entry]> = lists::try_collect(runs)?;

        let distinct = runs.iter().map(|runs| runs.len()).sum();
        let (mut keys, mut splits) = (Buffer::scratch(distinct)?, Buffer::zeroed(distinct + 1)?);
        let mut end = 0;
        for ((key, split), run) in
            keys.iter_mut().zip(&mut splits[1..]).zip(runs.into_iter().flatten())
        {
            end += run[1];
            (*key, *split) = (run[0], end);
        }
        Ok(Self { keys, splits, positions })
    }

    /// For each position, the number of its key among [`keys`](Self::keys).
    pub fn inverse(&self) -> Result<Buffer<usize>> {
        let mut inverse = Buffer::scratch(self.positions.len())?;
        for (group, ends) in self.splits.windows(2).enumerate() {
            self.positions[ends[0]..ends[1]].iter().for_each(|&position| inverse[position] = group);
        }
        Ok(inverse)
    }
}

/// Writes the positions of a bucket, whose keys differ only in their low `bits`, in order of key.
/// The first entries become the distinct keys with their counts, and their number is returned.
fn sort(entries: &mut [Entry], bits: u32, positions: &mut [usize]) -> Result<usize> {
    let (span, mut found) = (1 << bits, 0);
    if span / COUNTERS_PER_KEY >= entries.len() {
        entries.sort_unstable();
        for (next, slot) in positions.iter_mut().enumerate() {
            let key;
            [key, *slot] = entries[next];
            if found == 0 || entries[found - 1][0] != key {
                entries[found] = [key, 0];
                found += 1;
            }
            entries[found - 1][1] += 1;
        }
        return Ok(found);
    }
    let (mut cursors, first) = (Buffer::<usize>::scratch(span)?, entries[0][0] >> bits << bits);
    let cursors = &mut *cursors;
    cursors.fill(0);
    entries.iter().for_each(|[key, _]| cursors[key - first] += 1);
    cursors.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    for &[key, position] in &*entries {
        positions[cursors[key - first]] = position;
        cursors[key - first] += 1;
    }
    let mut start = 0;
    for (key, &end) in (first..).zip(&*cursors) {
        if end > start {
            entries[found] = [key, end - start];
            (found, start) = (found + 1, end);
        }
    }
    Ok(found)
}
