//! Ruling out most pairs of a query and an item by a quick product.
//!
//! The product's bits depend on the instruction set, so they are never returned. They only nominate:
//! a pair is dropped when even its product plus the worst-case error falls short of what k other
//! items are sure to reach. For any order of summation that error is below
//! `width * 2^-24 * |query| * |item|`. Where a magnitude is too extreme for the bound to hold, the
//! pair is nominated.

use std::ops::RangeInclusive;

use fearless_simd::{f32x16, prelude::*};
use tensor_core::kernel::{Buffer, Rows, lists};
use tensor_core::{Result, vectorize};

use super::metric::Metric;

/// Between these norms, products neither overflow nor lose anything that matters to underflow.
const SAFE_NORMS: RangeInclusive<f32> = 1e-15..=1e18;

/// A pair's *best case* is `product * scale + shift + norm * slack`, and it may be a hit unless that
/// is below the query's cutoff. These are the item's terms. A NaN nominates.
#[derive(Clone, Copy, Default)]
pub(super) struct Terms {
    pub(super) scale: f32,
    pub(super) shift: f32,
    pub(super) norm: f32,
    /// The part of `shift` that allows for error.
    allowance: f32,
}

/// The terms of a block of queries.
pub(super) struct Nominator {
    metric: Metric,
    /// Twice the textbook bound, which also covers the other terms and the final score's rounding.
    error: f64,
    norms: Vec<f64>,
    /// The error that is each query's alone, which its cutoff allows for.
    allowances: Vec<f32>,
    /// Both are padded with queries that nominate nothing.
    pub(super) slacks: Buffer<f32>,
    pub(super) cutoffs: Buffer<f32>,
}

impl Nominator {
    pub(super) fn new(metric: Metric, queries: Rows<'_, f32>, padded: usize) -> Result<Self> {
        let error = (queries.width() + 8) as f64 * f64::from(f32::EPSILON);
        let (mut slacks, mut cutoffs) = (Buffer::zeroed(padded)?, Buffer::scratch(padded)?);
        cutoffs.fill(f32::INFINITY);
        cutoffs[..queries.count()].fill(f32::NEG_INFINITY);
        let norms = lists::collect(queries.iter().map(norm))?;
        if metric == Metric::InnerProduct {
            slacks.iter_mut().zip(&norms).for_each(|(slack, norm)| *slack = (error * norm) as f32);
        }
        let allowance = |&norm: &f64| match metric {
            _ if !SAFE_NORMS.contains(&(norm as f32)) || error >= 0.25 => f32::INFINITY,
            Metric::InnerProduct => 0.0,
            Metric::Cosine => (2.0 * error * norm) as f32,
            Metric::SquaredL2 => (2.0 * error * norm * norm) as f32,
        };
        let allowances = lists::collect(norms.iter().map(allowance))?;
        Ok(Self { metric, error, norms, allowances, slacks, cutoffs })
    }

    /// Notes that k items reach this exact score.
    #[inline(always)]
    pub(super) fn raise_to_score(&mut self, query: usize, score: f32) {
        let (score, norm) = (f64::from(score), self.norms[query]);
        let level = match self.metric {
            Metric::InnerProduct => score,
            Metric::Cosine => score * norm,
            Metric::SquaredL2 => (norm * norm - score) / 2.0,
        };
        self.raise(query, ((level - f64::from(self.allowances[query])) as f32).next_down());
    }

    /// Notes that k items each justify at least this cutoff. A NaN changes nothing.
    #[inline(always)]
    pub(super) fn raise(&mut self, query: usize, cutoff: f32) {
        self.cutoffs[query] = self.cutoffs[query].max(cutoff);
    }

    /// The cutoff that an item justifies: one with a best case below it is certain to score worse.
    #[inline(always)]
    pub(super) fn justified_by(&self, query: usize, item: &Terms, best_case: f32) -> f32 {
        let error = self.slacks[query] * item.norm + item.allowance + self.allowances[query];
        let cutoff = best_case - 2.0 * error;
        if cutoff.is_nan() { f32::NEG_INFINITY } else { cutoff }
    }

    /// The terms of an item with this sum of `squares`, or `None` if it holds a NaN and so is
    /// nobody's hit. `is_zero` is asked only if the squares do not tell.
    #[inline(always)]
    pub(super) fn item(&self, squares: f32, is_zero: impl FnOnce() -> bool) -> Option<Terms> {
        let (norm, allowance) = (squares.sqrt(), squares * (2.0 * self.error) as f32);
        let (scale, shift, allowance) = match self.metric {
            _ if norm.is_nan() => return None,
            _ if norm > *SAFE_NORMS.end() => (f32::NAN, 0.0, 0.0),
            Metric::InnerProduct => (1.0, 0.0, 0.0),
            Metric::SquaredL2 => (1.0, allowance - 0.5 * squares, allowance),
            Metric::Cosine if norm >= *SAFE_NORMS.start() => (norm.recip(), 0.0, 0.0),
            Metric::Cosine if is_zero() => (0.0, 0.0, 0.0),
            Metric::Cosine => (f32::NAN, 0.0, 0.0),
        };
        let norm = if norm > *SAFE_NORMS.start() { norm } else { *SAFE_NORMS.start() };
        Some(Terms { scale, shift, norm, allowance })
    }
}

/// In `f64`, since a cutoff for the squared distance subtracts from its square.
fn norm(query: &[f32]) -> f64 {
    let ((groups, rest), mut lanes) = (query.as_chunks::<16>(), [0.0; 16]);
    vectorize!(@256 _simd => for group in groups {
        for lane in 0..16 {
            lanes[lane] += f64::from(group[lane]) * f64::from(group[lane]);
        }
    });
    lanes.into_iter().chain(rest.iter().map(|&x| f64::from(x) * f64::from(x))).sum::<f64>().sqrt()
}

/// An item's quick sum of squares.
#[inline(always)]
pub(super) fn squares<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let ((groups, rest), mut lanes) = (values.as_chunks::<16>(), f32x16::splat(simd, 0.0));
    for group in groups {
        let group = f32x16::load_array_ref(simd, group);
        lanes = group.mul_add(group, lanes);
    }
    rest.iter().fold(lanes.reduce_sum(), |sum, value| sum + value * value)
}
