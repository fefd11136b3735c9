//! The best k of one line: picks a way by how large a share of the line they are.

use std::ops::Range;

use tensor_core::kernel::simd::{STREAM_AHEAD, compress8};
use tensor_core::kernel::work;
use tensor_core::{Result, vectorize};

use super::keys::{AnyKeys, Keys};
use crate::crew::Crew;
use crate::rank::order::Key;
use crate::rank::quicksort;
use crate::room::Room;

/// Values turned into keys at once.
pub(super) const BLOCK: usize = 256;
/// With fewer values than this for each winner, ranking groups of them spares too little.
const GROUPED_FROM: usize = 48;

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
    let sorted = k.min(len).saturating_mul(quicksort::cost_each(k, size_of::<i64>()));
    let read = len.saturating_mul(size).saturating_add(64 * work::SCALAR_STEP);
    read.saturating_add(ranked).saturating_add(sorted)
}

/// The working memory of a task's selections.
#[derive(Default)]
pub(super) struct Selector {
    pub(super) keys: Room,
    pub(super) positions: Room,
    pub(super) sorting: [Room; 2],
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
        match out {
            [] => Ok(()),
            [best] if matches!(crew, Crew::Alone) && line.allowed.is_none() => {
                *best = line.best_position() as i64;
                Ok(())
            }
            _ if line.len / GROUPED_FROM < out.len() => self.rank_candidates(crew, line, out),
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
    picked: [u32; BLOCK + 8],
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
        let entry = move |&at: &u32| (keys[at as usize % BLOCK], block.start + at as usize);
        self.picked[..count].iter().map(entry)
    }

    fn pick(&mut self, line: Line<'_, K>, block: Range<usize>, bound: K) -> usize {
        line.write(block.clone(), &mut self.keys);
        let steps = &self.keys.as_chunks::<8>().0[..block.len().div_ceil(8)];
        let picked = &mut self.picked;
        let mut count = vectorize!(@256 simd => {
            let (mut count, bound) = (0, bound);
            for (n, keys) in steps.iter().enumerate() {
                let (mut mask, mut places) = (0u32, [0; 8]);
                for lane in 0..8 {
                    mask |= u32::from(keys[lane] <= bound) << lane;
                    places[lane] = (8 * n + lane) as u32;
                }
                picked[count..count + 8].copy_from_slice(&compress8(simd, &places, mask as u8));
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

    /// The first position of the best key: finds its block, and then looks inside that.
    fn best_position(self) -> usize {
        /// Smaller blocks are quicker to look inside, and each costs a fold across lanes.
        const GROUP: usize = 128;
        let mut keys = [K::LAST; GROUP];
        let (mut best, mut start) = (K::LAST, 0);
        if self.len > GROUP {
            for stretch in work::blocks(0..self.len, GROUP * GROUP) {
                let groups = &mut keys[..stretch.len().div_ceil(GROUP)];
                self.keys.write_best(self.row, stretch.start, GROUP, groups);
                for (n, &key) in groups.iter().enumerate() {
                    let better = (key, stretch.start + n * GROUP);
                    (best, start) =
                        std::hint::select_unpredictable(key < best, better, (best, start));
                }
            }
        }
        let len = GROUP.min(self.len - start);
        keys[len..len.next_multiple_of(16)].fill(K::LAST);
        self.write(start..start + len, &mut keys);
        start + first_lowest(&keys.as_chunks().0[..len.div_ceil(16)])
    }
}

/// It has no branch on the keys, since where the lowest lies cannot be predicted.
fn first_lowest<K: Key>(steps: &[[K; 16]]) -> usize {
    vectorize!(@256 _simd => {
        let mut lanes = steps[0];
        for step in &steps[1..] {
            for lane in 0..16 {
                lanes[lane] = lanes[lane].min(step[lane]);
            }
        }
        let (lowest, mut first) = (lanes.into_iter().fold(K::LAST, K::min), 0);
        for (n, step) in steps.iter().enumerate().rev() {
            let mut equal = 0u32;
            for (lane, &key) in step.iter().enumerate() {
                equal |= u32::from(key == lowest) << lane;
            }
            let here = 16 * n + equal.trailing_zeros() as usize;
            first = std::hint::select_unpredictable(equal != 0, here, first);
        }
        first
    })
}
