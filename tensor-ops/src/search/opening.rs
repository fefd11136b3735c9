//! The first items that a task multiplies.
//!
//! With no cutoff yet, several times k of them would be nominated for each query, only to be overtaken.
//! So their best cases are kept, a cutoff is found from all of them at once, for a vector of queries
//! at a time, and only then are they compared with it.

use fearless_simd::prelude::*;
use tensor_core::Result;
use tensor_core::kernel::{Buffer, lists};

use super::nominate::Terms;
use super::product::{BestCases, GROUP, Group, MOST_LANES};
use super::shortlist::Shortlists;

/// An opening has this many items for each hit, counting a few hits more, if there is room.
const ITEMS_PER_HIT: usize = 64;
const MOST_BYTES: usize = 4 << 20;
/// Items are ranked by the best of each of this many sets for each hit. Fewer lose more hits to
/// each other.
const SETS_PER_HIT: usize = 4;
/// How often the range that holds the cutoff is halved.
const HALVINGS: usize = 12;

pub(super) struct Opening {
    /// For each vector of queries, `pitch` vectors: one for each item.
    best_cases: Buffer<f32>,
    pitch: usize,
    items: Vec<(usize, Terms)>,
    /// A vector for each set.
    sets: Buffer<f32>,
}

impl Opening {
    /// For a task that visits at most `items` items.
    pub(super) fn new(queries: usize, k: usize, items: usize) -> Result<Self> {
        let padded = queries.next_multiple_of(MOST_LANES);
        let wanted = k.saturating_add(8).saturating_mul(ITEMS_PER_HIT);
        let pitch = wanted.min(items).min(MOST_BYTES / size_of::<f32>() / padded) + GROUP;
        let (best_cases, sets) =
            (Buffer::scratch(padded * pitch)?, Buffer::scratch(pitch * MOST_LANES / 2)?);
        Ok(Self { best_cases, pitch, items: lists::with_capacity(pitch)?, sets })
    }

    /// Keeps what the panel from query `first` on came to with the next group.
    #[inline(always)]
    pub(super) fn keep<S: Simd>(&mut self, first: usize, best_cases: &BestCases<S>) {
        let len = S::f32s::LEN;
        for half in 0..2 {
            let start = (first + half * len) * self.pitch + self.items.len() * len;
            let slots = self.best_cases[start..][..GROUP * len].chunks_exact_mut(len);
            for (slot, both) in slots.zip(best_cases) {
                both[half].store_slice(slot);
            }
        }
    }

    /// Moves on past a group that all panels were kept for, and says whether another fits.
    #[inline(always)]
    pub(super) fn advance(&mut self, group: &Group) -> bool {
        self.items.extend(&group.items[..group.len]);
        self.items.len() + GROUP <= self.pitch
    }

    /// Raises the cutoffs, and enters what they let through.
    #[inline(never)]
    pub(super) fn close<S: Simd>(self, simd: S, lists: &mut Shortlists<'_>) {
        simd.vectorize(
            #[inline(always)]
            || self.enter(simd, lists),
        );
    }

    #[inline(always)]
    fn enter<S: Simd>(mut self, simd: S, lists: &mut Shortlists<'_>) {
        let (len, queries) = (S::f32s::LEN, lists.queries().count());
        for first in (0..queries).step_by(len) {
            let (own, mut levels) = (first..queries.min(first + len), [0.0; MOST_LANES]);
            let rivals = own.clone().map(|query| lists.rivals(query)).fold(1, usize::max);
            if rivals < self.items.len() {
                let slack = S::f32s::from_slice(simd, &lists.nominator.slacks[first..][..len]);
                self.level_of(simd, first, slack, rivals).store_slice(&mut levels[..len]);
                own.zip(levels)
                    .for_each(|(query, level)| lists.nominator.raise_to_level(query, level));
            }
            let best_cases = self.best_cases[first * self.pitch..].chunks_exact(len);
            for (item, best_cases) in self.items.iter().zip(best_cases) {
                lists.enter_all(first, item, S::f32s::from_slice(simd, best_cases));
            }
        }
    }

    /// For the queries from `first` on, a level that at least `wanted` of the items' worst cases reach.
    #[inline(always)]
    fn level_of<S: Simd>(
        &mut self,
        simd: S,
        first: usize,
        slack: S::f32s,
        wanted: usize,
    ) -> S::f32s {
        let (len, count) = (S::f32s::LEN, self.items.len().min(SETS_PER_HIT * (wanted + 3)));
        let (sets, best_cases) =
            (&mut self.sets[..count * len], &self.best_cases[first * self.pitch..]);
        sets.fill(f32::NEG_INFINITY);
        for (items, best_cases) in self.items.chunks(count).zip(best_cases.chunks(count * len)) {
            let pairs = sets.chunks_exact_mut(len).zip(best_cases.chunks_exact(len));
            for ((set, best_case), (_, item)) in pairs.zip(items) {
                let error = slack.mul_add(item.reach, item.allowance);
                let worst_case = error.mul_add(-2.0, S::f32s::from_slice(simd, best_case));
                let best = S::f32s::from_slice(simd, set);
                worst_case.simd_gt(best).select(worst_case, best).store_slice(set);
            }
        }

        let (mut low, mut high) =
            (S::f32s::splat(simd, f32::INFINITY), S::f32s::splat(simd, f32::NEG_INFINITY));
        for set in sets.chunks_exact(len) {
            let set = S::f32s::from_slice(simd, set);
            (low, high) = (low.min(set), high.max(set));
        }
        let (zero, one) = (S::i32s::splat(simd, 0), S::i32s::splat(simd, 1));
        for _ in 0..HALVINGS {
            let (middle, mut reaching) = (low * 0.5 + high * 0.5, zero);
            for set in sets.chunks_exact(len) {
                reaching += S::f32s::from_slice(simd, set).simd_ge(middle).select(one, zero);
            }
            let enough = reaching.simd_ge(wanted as i32);
            (low, high) = (enough.select(middle, low), enough.select(high, middle));
        }
        low
    }
}
