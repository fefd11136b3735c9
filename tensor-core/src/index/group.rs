//! The one way to group by key: a partition into buckets by range, then a sort within each.
//!
//! Memory follows the number of keys and never their size, and the result shows neither the tasks nor
//! the buckets. What is sorted is a word for each key: its bits below its bucket's, above its position.
#![doc(hidden)]

use std::ops::Range;

use smallvec::SmallVec;

use super::buckets::Buckets;
use super::indices::{IndexWords, Indices};
use crate::base::error::Result;
use crate::exec::backend::Backend;
use crate::exec::work::{self, Parts, SCALAR_STEP};
use crate::memory::buffer::Buffer;

/// More buckets make the second step finer, and the first write to more cache lines at once.
const MOST_BUCKETS: usize = 256;
/// Fewer keys than this are not worth a bucket of their own.
const LEAST_BUCKET_LEN: usize = 256;
/// Fewer keys than this are sorted in a core's own cache, in the time that dealing them would take.
const DEALT_FROM: usize = 16 << 10;
/// The most bits of a key that one pass of a sort goes by. Their counters stay in the L1 cache.
const MOST_DIGIT_BITS: u32 = 11;
/// Up to this many keys are sorted by comparing them.
const FEW_KEYS: usize = 64;
/// What sorting a key costs.
const KEY_COST: usize = 4 * SCALAR_STEP;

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
        Self::labelled(backend, ids, bound, None)
    }

    /// [`new`](Self::new) with each position's label in its place. The `labels` ascend, and are no larger
    /// than a list can be long.
    pub fn labelled(
        backend: &dyn Backend,
        ids: Indices<'_>,
        bound: usize,
        labels: Option<&[usize]>,
    ) -> Result<Self> {
        if ids.ascends(backend) {
            return match ids.words() {
                IndexWords::Narrow(ids) => Self::of_runs(backend, ids, labels),
                IndexWords::Wide(ids) => Self::of_runs(backend, ids, labels),
            };
        }
        let bits_of = |number: usize| usize::BITS - number.leading_zeros();
        let low = bits_of(labels.and_then(<[_]>::last).copied().unwrap_or(ids.len())).max(1);
        let wanted = if ids.len() < DEALT_FROM {
            1
        } else {
            (ids.len() / LEAST_BUCKET_LEN).min(MOST_BUCKETS)
        };
        let shift =
            bits_of(bound.saturating_sub(1)).saturating_sub(wanted.ilog2()).min(usize::BITS - low);
        let count = bound.div_ceil(1 << shift).max(1);
        let word = move |id: usize, position: usize| {
            [(id & ((1 << shift) - 1)) << low | labels.map_or(position, |labels| labels[position])]
        };
        let Buckets { entries: mut words, splits: starts } =
            Buckets::deal(backend, ids, count, move |id| id >> shift, word)?;
        let parts = Parts::by_cost(backend, count, |bucket| starts[bucket] * KEY_COST);
        let len = |bucket: usize| starts[bucket + 1] - starts[bucket];

        let mut rest = &mut *words;
        let pieces =
            parts.ranges().map(|own| (take(&mut rest, starts[own.end] - starts[own.start]), own));
        let distinct = work::map(backend, pieces, |(mut rest, buckets)| {
            let longest = buckets.clone().map(len).max().filter(|&len| len > FEW_KEYS);
            let mut spare = Buffer::scratch(longest.map_or(0, |len| len + (1 << digit_bits(len))))?;
            Ok(buckets.fold(0, |distinct, bucket| {
                let words = take(&mut rest, len(bucket));
                sort(words, &mut spare, low, shift);
                let steps = count_steps(words, move |word| word >> low);
                distinct + steps + usize::from(!words.is_empty())
            }))
        });
        let distinct = distinct.into_iter().collect::<Result<SmallVec<[usize; 1]>>>()?;

        let total = distinct.iter().sum();
        let (mut keys, mut splits) = (Buffer::scratch(total)?, Buffer::scratch(total + 1)?);
        splits[0] = 0;
        let mut rest = (&mut *words, &mut *keys, &mut splits[1..]);
        let pieces = parts.ranges().zip(distinct).map(|(own, distinct)| {
            let words = take(&mut rest.0, starts[own.end] - starts[own.start]);
            (own, words, take(&mut rest.1, distinct), take(&mut rest.2, distinct))
        });
        work::for_each(backend, pieces, |(buckets, mut rest, keys, ends)| {
            let (low, mut found) = (low, 0);
            for bucket in buckets {
                let (words, high) = (take(&mut rest, len(bucket)), bucket << shift);
                let key = move |word| high | word >> low;
                found +=
                    list_runs(words, starts[bucket], key, &mut keys[found..], &mut ends[found..]);
                if let Some(&last) = words.last() {
                    (keys[found], ends[found]) = (key(last), starts[bucket + 1]);
                    found += 1;
                }
                words.iter_mut().for_each(|word| *word &= (1 << low) - 1);
            }
        });
        Ok(Self { keys, splits, positions: words })
    }

    /// For `ids` that ascend, whose groups are their runs.
    fn of_runs<I: Copy + Into<u64> + Sync>(
        backend: &dyn Backend,
        ids: &[I],
        labels: Option<&[usize]>,
    ) -> Result<Self> {
        let key = |id: I| id.into() as usize;
        let parts = Parts::even(backend, ids.len(), SCALAR_STEP);
        let with_next = |own: Range<usize>| &ids[own.start..ids.len().min(own.end + 1)];
        let steps = work::map(backend, parts.ranges(), |own| count_steps(with_next(own), key));
        let total = steps.iter().sum::<usize>() + usize::from(!ids.is_empty());
        let (mut keys, mut splits) = (Buffer::scratch(total)?, Buffer::scratch(total + 1)?);
        let mut positions = Buffer::scratch(ids.len())?;
        (splits[0], splits[total]) = (0, ids.len());
        keys.last_mut().into_iter().zip(ids.last()).for_each(|(slot, &id)| *slot = key(id));
        let mut rest = (&mut *keys, &mut splits[1..]);
        let pieces = parts
            .cut(&mut *positions)
            .zip(steps)
            .map(|(own, steps)| (own, take(&mut rest.0, steps), take(&mut rest.1, steps)));
        work::for_each(backend, pieces, |((own, positions), keys, ends)| {
            list_runs(with_next(own.clone()), own.start, key, keys, ends);
            match labels {
                Some(labels) => positions.copy_from_slice(&labels[own]),
                None => positions.iter_mut().zip(own).for_each(|(slot, at)| *slot = at),
            }
        });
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

#[inline]
fn take<'a>(rest: &mut &'a mut [usize], len: usize) -> &'a mut [usize] {
    rest.split_off_mut(..len).expect("the pieces were counted")
}

/// How often the `key` of `items` changes.
fn count_steps<I: Copy>(items: &[I], key: impl Fn(I) -> usize) -> usize {
    let pairs = items.iter().zip(items.get(1..).unwrap_or(&[]));
    crate::vectorize!(@256 _simd => {
        let mut steps = 0;
        for (&item, &next) in pairs {
            steps += usize::from(key(item) != key(next));
        }
        steps
    })
}

/// Lists the key and the end of each run of `items` but the last, and says how many those are. The
/// first item has the position `first`.
#[inline(never)]
fn list_runs<I: Copy>(
    items: &[I],
    first: usize,
    key: impl Fn(I) -> usize,
    keys: &mut [usize],
    ends: &mut [usize],
) -> usize {
    let Some((&head, tail)) = items.split_first() else { return 0 };
    let (ends, mut found, mut open) = (&mut ends[..keys.len()], 0, key(head));
    // Whether a key is new cannot be predicted, so nothing branches on it.
    for (end, &item) in (first + 1..).zip(tail) {
        if found >= keys.len() {
            break;
        }
        (keys[found], ends[found]) = (open, end);
        (found, open) = (found + usize::from(key(item) != open), key(item));
    }
    found
}

/// A digit has no more values than two for each key.
fn digit_bits(keys: usize) -> u32 {
    MOST_DIGIT_BITS.min(keys.ilog2() + 1)
}

/// Sorts `words` whose `low` bits ascend, and which have `bits` more. `spare` has room for them and a
/// counter for each value of a digit.
fn sort(words: &mut [usize], spare: &mut [usize], low: u32, bits: u32) {
    if words.len() <= FEW_KEYS {
        return words.sort_unstable();
    }
    let passes = bits.div_ceil(digit_bits(words.len()));
    let (digit, (spare, cursors)) = (bits.div_ceil(passes.max(1)), spare.split_at_mut(words.len()));
    let (mut from, mut to) = (words, spare);
    for pass in 0..passes {
        sort_by_digit(from, to, low + pass * digit, &mut cursors[..1 << digit]);
        (from, to) = (to, from);
    }
    if passes % 2 == 1 {
        to.copy_from_slice(from);
    }
}

/// A stable counting sort by the digit from bit `shift` on, which has a value for each of `cursors`.
fn sort_by_digit(from: &[usize], to: &mut [usize], shift: u32, cursors: &mut [usize]) {
    let Some(mask) = cursors.len().checked_sub(1) else { return };
    cursors.fill(0);
    from.iter().for_each(|&word| cursors[word >> shift & mask] += 1);
    cursors.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    for &word in from {
        let cursor = &mut cursors[word >> shift & mask];
        to[*cursor] = word;
        *cursor += 1;
    }
}
