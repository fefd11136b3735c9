//! The quick product of many queries with a few items, in 16-bit integers.
//!
//! Each vector is scaled to one norm and rounded. Its codes then fit in 16 bits, and by Cauchy and
//! Schwarz every partial sum of a product fits in 32. x86 multiplies and adds twice as many such
//! codes in an instruction as it does floats.

use fearless_simd::prelude::*;
use tensor_core::Result;
use tensor_core::kernel::{Buffer, Rows};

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
fn encode(values: &[f32], norm: f32, words: &mut [i32]) {
    #[inline(always)]
    fn word(low: f32, high: f32) -> i32 {
        /// Adding this leaves the nearest integer in a float's low bits.
        const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
        ((low + ROUNDER).to_bits() & 0xffff | (high + ROUNDER).to_bits() << 16).cast_signed()
    }

    let factor = NORM / norm;
    // Pairing the two halves takes no shuffle.
    let (highs, lows) = values.split_at(values.len() / 2);
    if let Some(&odd) = lows.get(highs.len()) {
        words[highs.len()] = word(odd * factor, 0.0);
    }
    let Some(last) = highs.len().checked_sub(8) else {
        return (0..highs.len()).for_each(|n| words[n] = word(lows[n] * factor, highs[n] * factor));
    };
    for at in (0..highs.len().div_ceil(8)).map(|step| last.min(8 * step)) {
        let (lows, highs, mut eight) = (&lows[at..at + 8], &highs[at..at + 8], [0; 8]);
        for lane in 0..8 {
            eight[lane] = word(lows[lane] * factor, highs[lane] * factor);
        }
        words[at..at + 8].copy_from_slice(&eight);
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
    pub(super) fn push(&mut self, id: usize, values: &[f32], terms: Terms) {
        encode(values, terms.norm, &mut self.words[self.len * values.len().div_ceil(2)..]);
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
        _: S,
        queries: Rows<'_, f32>,
        nominator: &Nominator,
    ) -> Result<Self> {
        let (lanes, pairs) = (2 * S::f32s::LEN, queries.width().div_ceil(2));
        let padded = queries.count().next_multiple_of(lanes);
        let (mut words, mut own) = (Buffer::scratch(padded * pairs)?, Buffer::scratch(pairs)?);
        let mut units = Buffer::zeroed(padded)?;
        for (number, query) in queries.iter().enumerate() {
            let norm = nominator.margins[number].norm as f32;
            encode(query, norm, &mut own);
            units[number] = norm / NORM;
            let panel = words[number / lanes * lanes * pairs..].chunks_exact_mut(lanes);
            panel.zip(&*own).for_each(|(pair, &word)| pair[number % lanes] = word);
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
        let (len, pairs) = (S::f32s::LEN, self.pairs);
        let columns = self.words[first * pairs..][..2 * len * pairs].chunks_exact(2 * len);
        let mut rows: [&[i32]; GROUP] = [&[]; GROUP];
        for (n, row) in rows.iter_mut().enumerate() {
            *row = &group.words[n * pairs..][..pairs];
        }
        let mut sums = [[S::i32s::splat(simd, 0); 2]; GROUP];
        for (pair, queries) in (0..pairs).zip(columns) {
            let low = S::i32s::from_slice(simd, &queries[..len]).bitcast();
            let high = S::i32s::from_slice(simd, &queries[len..]).bitcast();
            for (sums, row) in sums.iter_mut().zip(rows) {
                *sums = add_products(simd, *sums, [low, high], row[pair]);
            }
        }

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
}

/// Adds the products of each query's two codes with the two in `word`.
#[inline(always)]
fn add_products<S: Simd>(
    simd: S,
    sums: [S::i32s; 2],
    [low, high]: [S::i16s; 2],
    word: i32,
) -> [S::i32s; 2] {
    if cfg!(target_arch = "aarch64") {
        // NEON cannot add neighbouring products, but accumulates single ones.
        let (firsts, seconds) = low.deinterleave(high);
        let (a, b) = (firsts.widening_mul(word as i16), seconds.widening_mul((word >> 16) as i16));
        return [sums[0] + a.0 + b.0, sums[1] + a.1 + b.1];
    }
    let codes: S::i16s = S::i32s::splat(simd, word).bitcast();
    [sums[0] + low.pairwise_dot_product(codes), sums[1] + high.pairwise_dot_product(codes)]
}
