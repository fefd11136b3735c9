//! A stable partition of keys, in which no task reads all of them and no two write one place.
#![doc(hidden)]

use std::ops::Range;

use super::indices::{IndexWords, Indices};
use crate::base::error::Result;
use crate::exec::backend::Backend;
use crate::exec::work::{self, Parts, SCALAR_STEP};
use crate::memory::simd::{LINE, prefetch};
use crate::memory::{buffer::Buffer, lists};

/// What dealing a key costs.
const KEY_COST: usize = 6 * SCALAR_STEP;

/// Keys partitioned by a function of them, such as their range, hash or shard.
pub struct Buckets {
    pub(super) entries: Buffer<usize>,
    pub(super) splits: Buffer<usize>,
}

impl Buckets {
    /// Deals `keys` into `count` buckets, each in input order. `bucket_of` stays below `count`.
    pub fn new(
        backend: &dyn Backend,
        keys: Indices<'_>,
        count: usize,
        bucket_of: impl Fn(usize) -> usize + Sync,
    ) -> Result<Self> {
        Self::deal(backend, keys, count, &bucket_of, |key, position| [key, position])
    }

    /// [`new`](Self::new) with the `entry` of each key and position in their place.
    pub(super) fn deal<const N: usize>(
        backend: &dyn Backend,
        keys: Indices<'_>,
        count: usize,
        bucket_of: impl Fn(usize) -> usize + Sync + Copy,
        entry: impl Fn(usize, usize) -> [usize; N] + Sync + Copy,
    ) -> Result<Self> {
        if count == 1 {
            let mut entries = Buffer::scratch(keys.len().saturating_mul(N))?;
            let slots = entries.as_chunks_mut().0;
            for_each_key(keys, 0..keys.len(), move |at, key| slots[at] = entry(key, at));
            return Ok(Self { entries, splits: Buffer::copy_of(&[0, keys.len()])? });
        }
        let threads = work::useful_threads(backend, keys.len().saturating_mul(KEY_COST));
        // Each stretch of the keys has a place in every bucket, which must not outweigh the keys.
        let stretches = Parts::equal(keys.len(), threads.min(keys.len() / count));
        let tallies = work::map(backend, stretches.ranges(), |positions| {
            let mut tally = Buffer::<usize>::zeroed(count)?;
            let counts = &mut *tally;
            for_each_key(keys, positions, move |_, key| counts[bucket_of(key)] += 1);
            Ok(tally)
        });
        let tallies = lists::try_collect(tallies)?;

        let mut entries = Buffer::scratch(keys.len().saturating_mul(N))?;
        let mut splits = Buffer::zeroed(count.saturating_add(1))?;
        let mut places = lists::try_collect(tallies.iter().map(|_| lists::with_capacity(count)))?;
        let mut rest: &mut [[usize; N]] = entries.as_chunks_mut().0;
        for bucket in 0..count {
            for (places, tally) in places.iter_mut().zip(&tallies) {
                places.push(rest.split_off_mut(..tally[bucket]).expect("each key was counted"));
            }
            splits[bucket + 1] = keys.len() - rest.len();
        }
        work::for_each(backend, stretches.ranges().zip(places), |(positions, mut places)| {
            let places = &mut *places;
            for_each_key(keys, positions, move |position, key| {
                let place = places[bucket_of(key)].split_off_first_mut();
                let place = place.expect("each key was counted");
                // The hardware does not follow so many streams.
                prefetch(std::ptr::from_ref(place).wrapping_byte_add(LINE));
                *place = entry(key, position);
            });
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

/// Calls `visit(position, key)` for each of `positions`. No key is negative.
#[inline(always)]
fn for_each_key(keys: Indices<'_>, positions: Range<usize>, mut visit: impl FnMut(usize, usize)) {
    match keys.range(positions.clone()).words() {
        IndexWords::Narrow(keys) => {
            positions.zip(keys).for_each(|(position, &key)| visit(position, key as usize));
        }
        IndexWords::Wide(keys) => {
            positions.zip(keys).for_each(|(position, &key)| visit(position, key as usize));
        }
    }
}
