//! The quick product of many queries with a few items, in 16-bit integers.
//!
//! Each vector is scaled to one norm and rounded. Its codes then fit in 16 bits, and by Cauchy and
//! Schwarz every partial sum of a product fits in 32. x86 multiplies and adds twice as many such
//! codes in an instruction as it does floats.

use fearless_simd::prelude::*;
use tensor_core::Result;
use tensor_core::kernel::simd::transpose8;
use tensor_core::kernel::{Buffer, Rows, work};

use super::nominate::{Nominator, Terms};

/// Items multiplied at once. With two vectors of queries, their sums fill AVX2's registers.
pub(super) const GROUP: usize = 6;
/// The most queries in a panel: two vectors of the widest instruction set.
pub(super) const MOST_LANES: usize = 32;
/// The norm of a vector's codes. It leaves room for the error in the norm that was divided by.
const NORM: f32 = 32_000.0;

/// How far rounding to codes can move a product, as a fraction of the two norms.
pub(super) fn coarseness(width: usize) -> f64 {
    // Each code is off by a half, and a little for the steps before.
    let each = 0.52 * (width as f64).sqrt() / f64::from(NORM);
    each * (2.0 + each)
}

/// Writes the codes of a vector of at most this `norm`, two to a word.
#[inline(always)]
fn encode<S: Simd>(simd: S, values: &[f32], norm: f32, words: &mut [i32]) {
    /// Adding this leaves the nearest integer in a float's low bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    #[inline(always)]
    fn vector<S: Simd>(factor: S::f32s, lows: &[f32], highs: &[f32], words: &mut [i32]) {
        let low = S::f32s::from_slice(factor.token(), lows).mul_add(factor, ROUNDER);
        let high = S::f32s::from_slice(factor.token(), highs).mul_add(factor, ROUNDER);
        (low.bitcast::<S::i32s>() & 0xffff | high.bitcast::<S::i32s>() << 16).store_slice(words);
    }

    let (factor, len) = (NORM / norm, S::f32s::LEN);
    let code = |value: f32| (value * factor + ROUNDER).to_bits().cast_signed();
    // Pairing the two halves takes no shuffle.
    let (highs, lows) = values.split_at(values.len() / 2);
    if let Some(&odd) = lows.get(highs.len()) {
        words[highs.len()] = code(odd) & 0xffff;
    }
    let (lows, words) = (&lows[..highs.len()], &mut words[..highs.len()]);
    let Some(last) = highs.len().checked_sub(len) else {
        return (0..highs.len())
            .for_each(|n| words[n] = code(lows[n]) & 0xffff | code(highs[n]) << 16);
    };
    let factor = S::f32s::splat(simd, factor);
    let both = lows.chunks_exact(len).zip(highs.chunks_exact(len));
    for (words, (lows, highs)) in words.chunks_exact_mut(len).zip(both) {
        vector::<S>(factor, lows, highs, words);
    }
    if !highs.len().is_multiple_of(len) {
        vector::<S>(factor, &lows[last..], &highs[last..], &mut words[last..]);
    }
}

/// Up to [`GROUP`] items, as codes. The other places hold earlier items, whose products are ignored.
pub(super) struct Group {
    words: Buffer<i32>,
    pub(super) items: [(usize, Terms); GROUP],
    pub(super) len: usize,
}

impl Group {
    pub(super) fn new(width: usize) -> Result<Self> {
        let words = Buffer::scratch(GROUP * width.div_ceil(2))?;
        Ok(Self { words, items: Default::default(), len: 0 })
    }

    #[inline(always)]
    pub(super) fn push(&mut self, simd: impl Simd, id: usize, values: &[f32], terms: Terms) {
        encode(simd, values, terms.norm, &mut self.words[self.len * values.len().div_ceil(2)..]);
        self.items[self.len] = (id, terms);
        self.len += 1;
    }
}

/// A block of queries as codes, in panels of two vectors: for each panel, for each pair of columns,
/// its queries' words.
pub(super) struct Panels {
    words: Buffer<i32>,
    /// What a code of each query stands for.
    units: Buffer<f32>,
    queries: usize,
    pairs: usize,
    lanes: usize,
}

/// The best cases of a group's items, for the two vectors of a panel's queries.
pub(super) type BestCases<S> = [[<S as Simd>::f32s; 2]; GROUP];

impl Panels {
    /// For use with the instruction set `S` only.
    #[inline(always)]
    pub(super) fn new<S: Simd>(
        simd: S,
        queries: Rows<'_, f32>,
        nominator: &Nominator,
    ) -> Result<Self> {
        let (lanes, pairs) = (2 * S::f32s::LEN, queries.width().div_ceil(2));
        let padded = queries.count().next_multiple_of(lanes);
        let (mut words, mut units) = (Buffer::scratch(padded * pairs)?, Buffer::zeroed(padded)?);
        // Eight queries are encoded, and then turned into the panel's columns.
        let pitch = pairs.next_multiple_of(8);
        let mut own = Buffer::scratch(8 * pitch)?;
        for eight in work::blocks(0..queries.count(), 8) {
            for (number, own) in eight.clone().zip(own.chunks_exact_mut(pitch)) {
                let norm = nominator.margins[number].norm as f32;
                encode(simd, queries.row(number), norm, own);
                units[number] = norm / NORM;
            }
            let panel = &mut words[eight.start / lanes * lanes * pairs..][..lanes * pairs];
            for (step, panel) in panel.chunks_mut(8 * lanes).enumerate() {
                let mut square = [[0; 8]; 8];
                for (n, row) in square.iter_mut().enumerate() {
                    row.copy_from_slice(&own[n * pitch + 8 * step..][..8]);
                }
                for (pair, column) in panel.chunks_exact_mut(lanes).zip(transpose8(simd, square)) {
                    pair[eight.start % lanes..][..8].copy_from_slice(&column);
                }
            }
        }
        Ok(Self { words, units, queries: queries.count(), pairs, lanes })
    }

    /// The first query of each panel.
    #[inline(always)]
    pub(super) fn firsts(&self) -> impl Iterator<Item = usize> {
        (0..self.queries).step_by(self.lanes)
    }

    /// Multiplies the panel from query `first` on with `group`.
    #[inline(always)]
    pub(super) fn best_cases<S: Simd>(
        &self,
        simd: S,
        first: usize,
        nominator: &Nominator,
        group: &Group,
    ) -> BestCases<S> {
        let len = S::f32s::LEN;
        let sums = match self.queries - first > len {
            true => self.sums::<S, 2>(simd, first, group),
            false => self.sums::<S, 1>(simd, first, group),
        };
        let mut best_cases = [[S::f32s::splat(simd, 0.0); 2]; GROUP];
        for half in 0..2 {
            let unit = S::f32s::from_slice(simd, &self.units[first + half * len..][..len]);
            let slack = S::f32s::from_slice(simd, &nominator.slacks[first + half * len..][..len]);
            for (n, (_, item)) in group.items.iter().enumerate() {
                let product = sums[n][half].to_float::<S::f32s>() * unit;
                best_cases[n][half] = product
                    .mul_add(item.reach * NORM.recip(), slack.mul_add(item.reach, item.shift));
            }
        }
        best_cases
    }

    /// The products of the codes, of which those of the panel's first `VECTORS` vectors count.
    #[inline(always)]
    fn sums<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        first: usize,
        group: &Group,
    ) -> [[S::i32s; 2]; GROUP] {
        let (len, pairs) = (S::f32s::LEN, self.pairs);
        let columns = self.words[first * pairs..][..2 * len * pairs].chunks_exact(2 * len);
        let mut rows: [&[i32]; GROUP] = [&[]; GROUP];
        for (n, row) in rows.iter_mut().enumerate() {
            *row = &group.words[n * pairs..][..pairs];
        }
        let mut sums = [[S::i32s::splat(simd, 0); 2]; GROUP];
        for (pair, queries) in (0..pairs).zip(columns) {
            let low = S::i32s::from_slice(simd, &queries[..len]);
            let high = S::i32s::from_slice(simd, &queries[len..]);
            for (sums, row) in sums.iter_mut().zip(rows) {
                let added = add_products(simd, *sums, [low, high], row[pair]);
                sums[..VECTORS].copy_from_slice(&added[..VECTORS]);
            }
        }
        sums
    }
}

/// Adds the products of each query's two codes with the two in `word`.
#[inline(always)]
fn add_products<S: Simd>(
    simd: S,
    sums: [S::i32s; 2],
    queries: [S::i32s; 2],
    word: i32,
) -> [S::i32s; 2] {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        let low = add_products_at_once(avx512, sums[0].as_slice(), queries[0].as_slice(), word);
        let high = add_products_at_once(avx512, sums[1].as_slice(), queries[1].as_slice(), word);
        return [S::i32s::from_slice(simd, &low), S::i32s::from_slice(simd, &high)];
    }
    let [low, high]: [S::i16s; 2] = [queries[0].bitcast(), queries[1].bitcast()];
    if cfg!(target_arch = "aarch64") {
        // NEON cannot add neighbouring products, but accumulates single ones.
        let (firsts, seconds) = low.deinterleave(high);
        let (a, b) = (firsts.widening_mul(word as i16), seconds.widening_mul((word >> 16) as i16));
        return [sums[0] + a.0 + b.0, sums[1] + a.1 + b.1];
    }
    let codes: S::i16s = S::i32s::splat(simd, word).bitcast();
    [sums[0] + low.pairwise_dot_product(codes), sums[1] + high.pairwise_dot_product(codes)]
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    /// No sum saturates. The compiler would split the form that wraps into two instructions.
    #[inline(always)]
    fn add_products_at_once(avx512: Avx512, sums: &[i32], queries: &[i32], word: i32) -> [i32; 16] {
        use std::arch::x86_64::{_mm512_dpwssds_epi32, _mm512_set1_epi32};
        let load = |words| fearless_simd::i32x16::from_slice(avx512, words).into();
        let sums = _mm512_dpwssds_epi32(load(sums), load(queries), _mm512_set1_epi32(word));
        fearless_simd::i32x16::simd_from(avx512, sums).into()
    }
);
