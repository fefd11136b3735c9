//! The one way to group by key: a stable partition into buckets, then a sort within each.
//!
//! No task reads all keys and no two write one place. Memory follows the number of keys and never
//! their size, and the result shows neither the tasks nor the buckets.
#![doc(hidden)]

use smallvec::SmallVec;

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
/// The most bits of a key that one pass of a sort goes by. Their counters stay in the L1 cache.
const MOST_DIGIT_BITS: u32 = 11;
/// Up to this many keys are sorted by comparing them.
const FEW_KEYS: usize = 24;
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
        if count == 1 {
            let mut entries = Buffer::scratch(keys.len().saturating_mul(2))?;
            for (position, entry) in entries.as_chunks_mut().0.iter_mut().enumerate() {
                *entry = [keys.get(position), position];
            }
            return Ok(Self { entries, splits: Buffer::copy_of(&[0, keys.len()])? });
        }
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
            let longest = buckets.clone().map(|bucket| starts[bucket + 1] - starts[bucket]).max();
            let mut spare = Buffer::scratch(longest.unwrap_or(0) * 2)?;
            for bucket in buckets {
                let own = starts[bucket] - first..starts[bucket + 1] - first;
                let spare = &mut spare.as_chunks_mut().0[..own.len()];
                let found =
                    sort(&mut entries[own.clone()], spare, shift, &mut positions[own.clone()]);
                for run in own.start..own.start + found {
                    entries[runs] = [entries[run][0], entries[run][1] + starts[bucket]];
                    runs += 1;
                }
            }
            Ok(&entries[..runs])
        });
        let runs: Vec<&[Entry]> = lists::try_collect(runs)?;

        let distinct = runs.iter().map(|runs| runs.len()).sum();
        let (mut keys, mut splits) = (Buffer::scratch(distinct)?, Buffer::scratch(distinct + 1)?);
        splits[0] = 0;
        let mut slots = keys.iter_mut().zip(&mut splits[1..]);
        for runs in runs {
            runs.iter().zip(&mut slots).for_each(|(&run, (key, end))| [*key, *end] = run);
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
/// The first entries become the distinct keys with where their positions end, and their number is
/// returned.
fn sort(entries: &mut [Entry], spare: &mut [Entry], bits: u32, positions: &mut [usize]) -> usize {
    if entries.len() <= FEW_KEYS {
        spare.copy_from_slice(entries);
        spare.sort_unstable();
    } else {
        // A digit has no more values than a few for each key.
        let passes = bits.div_ceil(MOST_DIGIT_BITS.min(entries.len().ilog2() + 2));
        let digit = bits.div_ceil(passes.max(1));
        let (mut from, mut to) = (&mut *entries, &mut *spare);
        for pass in 0..passes {
            sort_by_digit(from, to, pass * digit, digit);
            (from, to) = (to, from);
        }
        if passes.is_multiple_of(2) {
            spare.copy_from_slice(entries);
        }
    }
    // Whether a key is new cannot be predicted, so nothing branches on it.
    let (mut found, mut last) = (0, usize::MAX);
    for (end, (&[key, position], slot)) in (1..).zip(spare.iter().zip(positions)) {
        found += usize::from(key != last);
        (entries[found - 1], *slot, last) = ([key, end], position, key);
    }
    found
}

/// A stable counting sort by the `bits` of each key from bit `shift` on.
fn sort_by_digit(from: &[Entry], to: &mut [Entry], shift: u32, bits: u32) {
    let digit = |key: usize| key >> shift & ((1 << bits) - 1);
    let mut cursors = SmallVec::<[usize; 1 << MOST_DIGIT_BITS]>::from_elem(0, 1 << bits);
    let cursors = &mut *cursors;
    from.iter().for_each(|&[key, _]| cursors[digit(key)] += 1);
    cursors.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    for &entry in from {
        let cursor = &mut cursors[digit(entry[0])];
        to[*cursor] = entry;
        *cursor += 1;
    }
}
