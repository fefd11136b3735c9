//! The quick product of many queries with a few items.
//!
//! It is our own and not faer's, because it packs the queries once, reads the items where they lie,
//! and is compared while still in registers.

use fearless_simd::prelude::*;
use tensor_core::Result;
use tensor_core::kernel::{Buffer, Rows};

use super::nominate::{Nominator, Terms};

/// Items multiplied at once. With two vectors of queries, their sums fill AVX2's registers.
pub(super) const GROUP: usize = 6;
/// The most queries in a panel: two vectors of the widest instruction set.
pub(super) const MOST_LANES: usize = 32;

/// A block of queries, in panels of two vectors: for each panel, for each column, its queries' values.
pub(super) struct Panels {
    values: Buffer<f32>,
    queries: usize,
    width: usize,
    lanes: usize,
}

/// What one item and a panel's queries came to.
#[derive(Clone, Copy, Default)]
pub(super) struct Outcome {
    /// A bit for each query that nominates the item.
    pub(super) nominating: u64,
    pub(super) best_cases: [f32; MOST_LANES],
}

impl Panels {
    /// For use with the instruction set `S` only.
    #[inline(always)]
    pub(super) fn new<S: Simd>(_: S, queries: Rows<'_, f32>) -> Result<Self> {
        Self::with_lanes(queries, 2 * S::f32s::LEN)
    }

    fn with_lanes(queries: Rows<'_, f32>, lanes: usize) -> Result<Self> {
        let (padded, width) = (queries.count().next_multiple_of(lanes), queries.width());
        let mut values = Buffer::scratch(padded * width)?;
        values[(padded - lanes) * width..].fill(0.0);
        for (number, query) in queries.iter().enumerate() {
            let cells = values[number / lanes * lanes * width + number % lanes..].iter_mut();
            cells.step_by(lanes).zip(query).for_each(|(cell, &value)| *cell = value);
        }
        Ok(Self { values, queries: queries.count(), width, lanes })
    }

    /// The first query of each panel.
    #[inline(always)]
    pub(super) fn firsts(&self) -> impl Iterator<Item = usize> {
        (0..self.queries).step_by(self.lanes)
    }

    /// Multiplies the panel from query `first` on with `items`. If any pair may be a hit, it says so
    /// and sets `outcomes`.
    #[inline(always)]
    pub(super) fn nominate<S: Simd>(
        &self,
        simd: S,
        first: usize,
        nominator: &Nominator,
        items: &[(&[f32], Terms); GROUP],
        outcomes: &mut [Outcome; GROUP],
    ) -> bool {
        let len = S::f32s::LEN;
        let columns =
            self.values[first * self.width..][..2 * len * self.width].chunks_exact(2 * len);
        let mut rows: [&[f32]; GROUP] = [&[]; GROUP];
        for (row, (values, _)) in rows.iter_mut().zip(items) {
            *row = &values[..self.width];
        }
        let mut sums = [[S::f32s::splat(simd, 0.0); 2]; GROUP];
        for (column, queries) in (0..self.width).zip(columns) {
            let low = S::f32s::from_slice(simd, &queries[..len]);
            let high = S::f32s::from_slice(simd, &queries[len..]);
            for (sums, row) in sums.iter_mut().zip(rows) {
                let value = S::f32s::splat(simd, row[column]);
                *sums = [low.mul_add(value, sums[0]), high.mul_add(value, sums[1])];
            }
        }

        let (mut losing, mut all_losing) = ([[0; 2]; GROUP], u64::MAX);
        for half in 0..2 {
            let slack = S::f32s::from_slice(simd, &nominator.slacks[first + half * len..][..len]);
            let cutoff = S::f32s::from_slice(simd, &nominator.cutoffs[first + half * len..][..len]);
            for (n, (_, item)) in items.iter().enumerate() {
                sums[n][half] =
                    sums[n][half].mul_add(item.scale, slack.mul_add(item.norm, item.shift));
                losing[n][half] = sums[n][half].simd_lt(cutoff).to_bitmask();
                all_losing &= losing[n][half];
            }
        }
        if all_losing == (1 << len) - 1 {
            return false;
        }
        let real = (1 << (self.queries - first).min(2 * len)) - 1;
        for n in 0..GROUP {
            outcomes[n].nominating = !(losing[n][0] | losing[n][1] << len) & real;
            sums[n][0].store_slice(&mut outcomes[n].best_cases[..len]);
            sums[n][1].store_slice(&mut outcomes[n].best_cases[len..2 * len]);
        }
        true
    }
}
