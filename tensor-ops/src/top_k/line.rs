//! The best k of one line: picks a way by how large a share of the line they are.

use std::hint::select_unpredictable;
use std::ops::Range;

use tensor_core::kernel::simd::{SET_BITS, STREAM_AHEAD, Simd};
use tensor_core::kernel::work;
use tensor_core::{Result, vectorize};

use super::candidates::SAMPLED_FROM;
use super::keys::{AnyKeys, Keys};
use crate::crew::Crew;
use crate::rank::order::{Key, at_most};
use crate::rank::quicksort;
use crate::room::Room;

/// Values turned into keys at once. A byte numbers them.
pub(super) const BLOCK: usize = 256;
/// With fewer values than this for each winner, ranking groups of them spares too little.
const GROUPED_FROM: usize = 48;
/// The same for a line that is long enough to sample, which makes the other way cheaper.
const GROUPED_FROM_IF_SAMPLED: usize = 192;

/// Values to select from.
#[derive(Clone, Copy)]
pub(super) struct Line<'a, K> {
    pub(super) keys: &'a dyn Keys<K>,
    pub(super) row: usize,
    pub(super) len: usize,
    /// Which positions may be selected, if not all.
    pub(super) allowed: Option<&'a [bool]>,
}

/// About what selecting `k` of `len` values of `size` bytes costs, as `work` counts.
pub(super) fn selection_cost(len: usize, k: usize, size: usize) -> usize {
    let ranked = len.min(k.saturating_mul(GROUPED_FROM)).saturating_mul(work::SCALAR_STEP / 2);
    let sorted = k.min(len).saturating_mul(quicksort::cost_each(k, size_of::<i32>()));
    let read = len.saturating_mul(size).saturating_add(64 * work::SCALAR_STEP);
    read.saturating_add(ranked).saturating_add(sorted)
}

/// The working memory of a task's selections.
#[derive(Default)]
pub(super) struct Selector {
    pub(super) keys: Room,
    pub(super) positions: Room,
    pub(super) sorting: [Room; 2],
    /// Whether winners may come in the order of their positions.
    pub(super) unsorted: bool,
}

impl Selector {
    /// Fills `out` with the best positions of the first row of `keys`. That many are `allowed`.
    pub(super) fn select_line(
        &mut self,
        crew: Crew<'_>,
        keys: AnyKeys<'_>,
        allowed: Option<&[bool]>,
        out: &mut [i64],
    ) -> Result<()> {
        match keys {
            AnyKeys::Narrow(keys) => {
                self.select(crew, Line { keys, row: 0, len: keys.shape()[1], allowed }, out)
            }
            AnyKeys::Wide(keys) => {
                self.select(crew, Line { keys, row: 0, len: keys.shape()[1], allowed }, out)
            }
        }
    }

    pub(super) fn select<K: Key>(
        &mut self,
        crew: Crew<'_>,
        line: Line<'_, K>,
        out: &mut [i64],
    ) -> Result<()> {
        let sampled = line.len >= 2 * SAMPLED_FROM && line.allowed.is_none();
        let grouped_from = if sampled { GROUPED_FROM_IF_SAMPLED } else { GROUPED_FROM };
        match out {
            [] => Ok(()),
            [best] if matches!(crew, Crew::Alone) && line.allowed.is_none() => {
                *best = line.best_position() as i64;
                Ok(())
            }
            _ if line.len / grouped_from < out.len() => self.rank_candidates(crew, line, out),
            _ if K::BITS == 32 && u32::try_from(line.len).is_ok() => {
                self.rank_groups::<K, i64>(crew, line, out)
            }
            _ => self.rank_groups::<K, i128>(crew, line, out),
        }
    }
}

/// The keys of up to [`BLOCK`] neighbours, and which of them were picked.
pub(super) struct Sieve<K> {
    keys: [K; BLOCK],
    picked: [u8; BLOCK + 8],
}

impl<K: Key> Sieve<K> {
    pub(super) fn new() -> Self {
        Self { keys: [K::LAST; BLOCK], picked: [0; BLOCK + 8] }
    }

    /// The key and position of each allowed value of `block` whose key is at most `bound`, in order.
    #[inline]
    pub(super) fn sift(
        &mut self,
        line: Line<'_, K>,
        block: Range<usize>,
        bound: K,
    ) -> impl ExactSizeIterator<Item = (K, usize)> {
        let (count, keys) = (self.pick(line, block.clone(), bound), &self.keys);
        let entry = move |&at: &u8| (keys[at as usize], block.start + at as usize);
        self.picked[..count].iter().map(entry)
    }

    fn pick(&mut self, line: Line<'_, K>, block: Range<usize>, bound: K) -> usize {
        line.write(block.clone(), &mut self.keys);
        let steps = &self.keys.as_chunks::<8>().0[..block.len().div_ceil(8)];
        let picked = &mut self.picked;
        let mut count = vectorize!(@256 simd => {
            let (mut count, bound) = (0, bound);
            for (n, keys) in steps.iter().enumerate() {
                let mask = at_most(simd, keys, bound);
                let places = u64::from_ne_bytes(SET_BITS[usize::from(mask)]) + n as u64 * u64::from_ne_bytes([8; 8]);
                picked[count..count + 8].copy_from_slice(&places.to_ne_bytes());
                count += mask.count_ones() as usize;
            }
            count
        });
        // The last eight may reach past the end of a short block.
        while count > 0 && picked[count - 1] as usize >= block.len() {
            count -= 1;
        }
        let Some(allowed) = line.allowed else { return count };
        (0..count).fold(0, |kept, n| {
            picked[kept] = picked[n];
            kept + usize::from(allowed[block.start + picked[n] as usize])
        })
    }
}

impl<K: Key> Line<'_, K> {
    /// Sets the first of `out` to the keys at `positions`.
    #[inline]
    pub(super) fn write(self, positions: Range<usize>, out: &mut [K]) {
        self.keys.write(self.row..self.row + 1, positions, out, 0);
    }

    /// Asks for the values that a pass over the line will reach some time after `positions`.
    pub(super) fn prefetch_after(self, positions: Range<usize>) {
        let ahead = STREAM_AHEAD / self.keys.value_size();
        self.keys.prefetch(self.row..self.row + 1, positions.start + ahead..positions.end + ahead);
    }

    /// The first position of the best key: narrows the line down to its best group, and again.
    fn best_position(self) -> usize {
        /// A range this short is looked through. Smaller groups would each cost a fold across lanes.
        const SHORT: usize = 128;
        let (mut keys, mut range) = ([K::LAST; SHORT], 0..self.len);
        while range.len() > SHORT {
            let size = (range.len() / 16).next_multiple_of(SHORT).min(32 * SHORT);
            let (mut best, mut start) = (K::LAST, range.start);
            for stretch in work::blocks(range.clone(), SHORT * size) {
                let groups = &mut keys[..stretch.len().div_ceil(size)];
                self.keys.write_best(self.row, stretch.start, size, groups);
                for (n, &key) in groups.iter().enumerate() {
                    let better = (key, stretch.start + n * size);
                    (best, start) = select_unpredictable(key < best, better, (best, start));
                }
            }
            range = start..range.end.min(start + size);
        }
        let steps = range.len().div_ceil(8);
        keys[8 * (steps - 1)..][..8].fill(K::LAST);
        self.write(range.clone(), &mut keys);
        range.start + vectorize!(simd => first_lowest(simd, &keys.as_chunks().0[..steps]))
    }
}

/// It has no branch on the keys, since where the lowest lies cannot be predicted.
#[inline(always)]
pub(super) fn first_lowest<K: Key>(simd: impl Simd, steps: &[[K; 8]]) -> usize {
    let (mut lowest, mut first) = (K::LAST, 0);
    for &key in steps.as_flattened() {
        lowest = lowest.min(key);
    }
    for (n, step) in steps.iter().enumerate().rev() {
        let equal = at_most(simd, step, lowest);
        first = select_unpredictable(equal != 0, 8 * n + equal.trailing_zeros() as usize, first);
    }
    first
}
