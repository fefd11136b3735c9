//! Ruling out most pairs of a query and an item with a quick matrix product.
//!
//! The product's bits depend on the instruction set, so they are never returned. They only nominate:
//! a pair is dropped when even its product plus the worst-case error could not reach the query's bar.
//! For any order of summation that error is below `width * 2^-24 * |query| * |item|`. Where a
//! magnitude is too extreme for the bound to hold, the pair is nominated.
//!
//! The product is our own and not faer's, because it packs the queries once, reads the items where
//! they lie, and is compared while still in registers.

use std::ops::RangeInclusive;

use fearless_simd::{f32x16, prelude::*};
use tensor_core::Result;
use tensor_core::kernel::{Buffer, Rows};

use super::metric::Metric;

/// Items multiplied at once. With two vectors of queries, their sums fill AVX2's registers.
pub(super) const GROUP: usize = 6;
/// Between these norms, products neither overflow nor lose anything that matters to underflow.
const SAFE_NORMS: RangeInclusive<f32> = 1e-15..=1e18;

/// A pair may be a hit unless `product * scale + shift + norm * slack < cutoff`. These are the
/// item's terms. A NaN nominates.
#[derive(Clone, Copy, Default)]
pub(super) struct Item<'a> {
    values: &'a [f32],
    scale: f32,
    shift: f32,
    norm: f32,
}

/// A block of queries, laid out for the product.
pub(super) struct Nominator {
    metric: Metric,
    width: usize,
    count: usize,
    /// Twice the textbook bound, which also covers the other terms and the final score's rounding.
    error: f64,
    /// The queries in a panel: two vectors' worth.
    lanes: usize,
    /// For each panel, for each column, its queries' values.
    panels: Buffer<f32>,
    slacks: Vec<f32>,
    cutoffs: Vec<f32>,
}

impl Nominator {
    /// For use with the instruction set `S` only.
    pub(super) fn new<S: Simd>(_: S, metric: Metric, queries: Rows<'_, f32>) -> Result<Self> {
        let (count, width, lanes) = (queries.count(), queries.width(), 2 * S::f32s::LEN);
        let padded = count.next_multiple_of(lanes);
        let mut panels = Buffer::scratch(padded * width)?;
        panels[(padded - lanes) * width..].fill(0.0);
        for (number, query) in queries.iter().enumerate() {
            let cells = panels[number / lanes * lanes * width + number % lanes..].iter_mut();
            cells.step_by(lanes).zip(query).for_each(|(cell, &value)| *cell = value);
        }
        let error = (width + 8) as f64 * f64::from(f32::EPSILON);
        let (slacks, cutoffs) = (vec![0.0; padded], vec![f32::INFINITY; padded]);
        Ok(Self { metric, width, count, error, lanes, panels, slacks, cutoffs })
    }

    /// Notes the score that items must match for a query of this norm.
    #[inline(always)]
    pub(super) fn set_bar(&mut self, query: usize, norm: f64, bar: f32) {
        let (error, bar) = (self.error, f64::from(bar));
        let (slack, cutoff) = match self.metric {
            Metric::InnerProduct => (error * norm, bar),
            Metric::Cosine => (0.0, (bar - 2.0 * error) * norm),
            Metric::SquaredL2 => (0.0, (norm * norm - bar) / 2.0 - 2.0 * error * norm * norm),
        };
        let safe = SAFE_NORMS.contains(&(norm as f32)) && error < 0.25;
        self.slacks[query] = slack as f32;
        self.cutoffs[query] = if safe { (cutoff as f32).next_down() } else { f32::NEG_INFINITY };
    }

    /// The terms of an item, or `None` if it holds a NaN and so is nobody's hit. If its values were
    /// `rounded` to `f32`, zeros may stand for a vector that has a direction.
    #[inline(always)]
    pub(super) fn item<'a, S: Simd>(
        &self,
        simd: S,
        values: &'a [f32],
        rounded: bool,
    ) -> Option<Item<'a>> {
        let (groups, rest) = values.as_chunks::<16>();
        let mut lanes = f32x16::splat(simd, 0.0);
        for group in groups {
            let group = f32x16::load_array_ref(simd, group);
            lanes = group.mul_add(group, lanes);
        }
        let squares = rest.iter().fold(lanes.reduce_sum(), |sum, value| sum + value * value);
        let norm = squares.sqrt();
        let (scale, shift) = match self.metric {
            _ if norm.is_nan() => return None,
            _ if norm > *SAFE_NORMS.end() => (f32::NAN, 0.0),
            Metric::InnerProduct => (1.0, 0.0),
            Metric::SquaredL2 => (1.0, squares * (2.0 * self.error - 0.5) as f32),
            Metric::Cosine if norm >= *SAFE_NORMS.start() => (norm.recip(), 0.0),
            Metric::Cosine if !rounded && values.iter().all(|&value| value == 0.0) => (0.0, 0.0),
            Metric::Cosine => (f32::NAN, 0.0),
        };
        Some(Item { values, scale, shift, norm: norm.max(*SAFE_NORMS.start()) })
    }

    pub(super) fn panels(&self) -> usize {
        self.count.div_ceil(self.lanes)
    }

    /// Adds to `nominees` the pairs, as `(query, item)`, that may be hits among one panel's queries.
    #[inline(always)]
    pub(super) fn nominate<S: Simd>(
        &self,
        simd: S,
        panel: usize,
        items: &[Item<'_>; GROUP],
        nominees: &mut Vec<(usize, usize)>,
    ) {
        let (len, first) = (S::f32s::LEN, panel * 2 * S::f32s::LEN);
        let columns =
            self.panels[first * self.width..][..2 * len * self.width].chunks_exact(2 * len);
        let mut rows: [&[f32]; GROUP] = [&[]; GROUP];
        for (row, item) in rows.iter_mut().zip(items) {
            *row = &item.values[..self.width];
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

        let mut losing = [[0; 2]; GROUP];
        let mut all_losing = u64::MAX;
        for half in 0..2 {
            let slack = S::f32s::from_slice(simd, &self.slacks[first + half * len..][..len]);
            let cutoff = S::f32s::from_slice(simd, &self.cutoffs[first + half * len..][..len]);
            for (n, item) in items.iter().enumerate() {
                let best_case =
                    sums[n][half].mul_add(item.scale, slack.mul_add(item.norm, item.shift));
                losing[n][half] = best_case.simd_lt(cutoff).to_bitmask();
                all_losing &= losing[n][half];
            }
        }
        if all_losing != (1 << len) - 1 {
            for (n, [low, high]) in losing.into_iter().enumerate() {
                let mut bits =
                    !(low | high << len) & ((1 << (self.count - first).min(2 * len)) - 1);
                while bits != 0 {
                    nominees.push((first + bits.trailing_zeros() as usize, n));
                    bits &= bits - 1;
                }
            }
        }
    }
}
