//! The best k of a line that is many times as long, whatever the order of its values.
//!
//! The line is read once, without a branch, for the best key of each group of neighbours. Only the
//! k best groups can hold a winner, so only they are read again, best first, against a threshold that
//! tightens as they go. A scan against a running threshold alone would be as fast on random values,
//! and dozens of times slower on ascending ones.

use bytemuck::Pod;
use tensor_core::Result;
use tensor_core::kernel::cast;
use tensor_core::kernel::work::{self, Parts};

use super::line::{BLOCK, Line, Selector, Sieve};
use crate::crew::Crew;
use crate::rank::order::Key;
use crate::rank::quicksort;
use crate::rank::runs::sort_best;

/// A group is a whole number of steps of this many values.
const STEP: usize = 16;
/// Ranking a group takes about as long as reading this many values again. Group sizes balance the two.
const GROUP_COST: usize = 16;
/// Beyond this many threads, larger groups would add more reading than they save ranking.
const MOST_GROUP_GAIN: usize = 16;

/// A key above a position, so that ties need no special case: the answer is the k lowest entries.
pub(super) trait Entry: Pod + Ord + Send + Sync {
    /// Comes after every entry of a real position.
    const NONE: Self;

    fn new(key: i64, position: usize) -> Self;
    fn key(self) -> i64;
    fn position(self) -> usize;
    /// Puts the lowest `k` first, in order. `spare` is as long, and is overwritten.
    fn sort(entries: &mut [Self], spare: &mut [Self], k: usize);
}

macro_rules! entries {
    ($($entry:ty: $position:ty, $sort:expr;)*) => {$(
        impl Entry for $entry {
            const NONE: Self = Self::MAX;

            fn new(key: i64, position: usize) -> Self {
                Self::from(key) << <$position>::BITS | Self::from(position as $position)
            }

            fn key(self) -> i64 {
                (self >> <$position>::BITS) as i64
            }

            fn position(self) -> usize {
                self as $position as usize
            }

            fn sort(entries: &mut [Self], spare: &mut [Self], k: usize) {
                $sort(entries, spare, k);
            }
        }
    )*};
}

entries! {
    i64: u32, |entries, spare, k| quicksort::sort(Crew::Alone, entries, spare, k);
    i128: u64, |entries, _, k| sort_best(entries, k);
}

impl Selector {
    /// The line has at least [`STEP`] values for each winner, and `E` holds its keys and positions.
    pub(super) fn rank_groups<K: Key, E: Entry>(
        &mut self,
        crew: Crew<'_>,
        line: Line<'_, K>,
        out: &mut [i64],
    ) -> Result<()> {
        let (len, k, bytes) = (line.len, out.len(), line.keys.value_size());
        // Groups are ranked on one thread, so the more threads read them, the fewer there should be.
        let threads = crew.threads(len * bytes).min(MOST_GROUP_GAIN);
        let size = ((len / k * GROUP_COST * threads).isqrt().min(len / k) / STEP).max(1) * STEP;
        let groups = self.keys.take_as::<E>(len.div_ceil(size))?;
        crew.fill(groups, size * bytes, &|first, groups| {
            line.summarize(first * size, size, groups)
        });
        E::sort(groups, self.sorting[0].take_as(groups.len())?, k);

        // Each of these groups holds a value at least as good as the last of them.
        let (groups, limit) = (&groups[..k], E::new(groups[k - 1].key(), len));
        // Ranking each value of a group takes about four times as long as the first pass.
        let lists = crew.threads(k * (4 * size * bytes + 8 * work::RANDOM_ACCESS)).min(k);
        let room = 2 * k + BLOCK;
        let best = self.positions.take_as::<E>(lists * room)?;
        let spare = self.sorting[0].take_as::<E>(lists * room)?;
        let (mut found, parts) = (0, Parts::equal(k, lists));
        let pieces = parts.ranges().zip(best.chunks_mut(room).zip(spare.chunks_mut(room)));
        let counts = work::map(crew.backend(), pieces, |(range, (best, spare))| {
            line.revisit(&groups[range], size, (limit, k), best, spare)
        });
        for (list, count) in counts.into_iter().enumerate() {
            best.copy_within(list * room..list * room + count, found);
            found += count;
        }
        E::sort(&mut best[..found], &mut spare[..found], k);
        out.iter_mut().zip(best).for_each(|(slot, entry)| *slot = entry.position() as i64);
        Ok(())
    }
}

impl<K: Key> Line<'_, K> {
    /// Writes, for each group of `size` values from `start` on, its best key and its first position.
    fn summarize<E: Entry>(self, start: usize, size: usize, groups: &mut [E]) {
        let mut keys = [K::LAST; BLOCK];
        let Some(allowed) = self.allowed else {
            for (groups, start) in groups.chunks_mut(BLOCK).zip((start..).step_by(BLOCK * size)) {
                self.keys.write_best(self.row, start, size, &mut keys[..groups.len()]);
                for (n, (group, &key)) in groups.iter_mut().zip(&keys).enumerate() {
                    *group = E::new(cast(key), start + n * size);
                }
            }
            return;
        };
        for (group, positions) in groups.iter_mut().zip(work::blocks(start..self.len, size)) {
            let mut best = None;
            for block in work::blocks(positions.clone(), BLOCK) {
                self.write(block.clone(), &mut keys);
                best = best.into_iter().chain(lowest_allowed(&keys, &allowed[block])).min();
            }
            *group = best.map_or(E::NONE, |key| E::new(cast(key), positions.start));
        }
    }

    /// Collects from `groups`, which are in order, at least the best `k` entries below `limit`.
    /// Returns how many it wrote to `best`, which has room for `2 * k` and a block.
    fn revisit<E: Entry>(
        self,
        groups: &[E],
        size: usize,
        (mut limit, k): (E, usize),
        best: &mut [E],
        spare: &mut [E],
    ) -> usize {
        /// How many groups ahead to ask for, and how many values of each.
        const AHEAD: (usize, usize) = (2, 128);
        let (mut sieve, mut count) = (Sieve::new(), 0);
        for (n, &group) in groups.iter().enumerate() {
            if group >= limit {
                break;
            }
            if let Some(later) = groups.get(n + AHEAD.0).filter(|&&later| later < limit) {
                let start = later.position();
                self.keys.prefetch(self.row..self.row + 1, start..start + size.min(AHEAD.1));
            }
            let first = group.position();
            for block in work::blocks(first..self.len.min(first + size), BLOCK) {
                let bound = cast(limit.key().min(cast(K::LAST)));
                for (key, position) in sieve.sift(self, block, bound) {
                    best[count] = E::new(cast(key), position);
                    count += usize::from(best[count] < limit);
                }
                if count >= 2 * k {
                    E::sort(&mut best[..count], &mut spare[..count], k);
                    (limit, count) = (best[k - 1], k);
                }
            }
        }
        count
    }
}

fn lowest_allowed<K: Key>(keys: &[K], allowed: &[bool]) -> Option<K> {
    tensor_core::vectorize!(@256 _simd => {
        let (mut best, mut any) = (K::LAST, false);
        for (&key, &allowed) in keys.iter().zip(allowed) {
            best = best.min(if allowed { key } else { K::LAST });
            any |= allowed;
        }
        any.then_some(best)
    })
}
