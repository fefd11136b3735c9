//! Ruling out most pairs of a query and an item by a quick product.
//!
//! The product's bits depend on the instruction set, so they are never returned. They only nominate:
//! a pair is dropped when even its product plus the worst-case error falls short of what k other
//! items are sure to reach. For any order of summation that error is below
//! `width * 2^-24 * |query| * |item|`, and a product of integer codes adds its coarseness. Where a
//! magnitude is too extreme for the bound to hold, the pair is nominated.

use std::ops::RangeInclusive;

use tensor_core::kernel::{Buffer, Rows, lists};
use tensor_core::{Result, vectorize};

use super::metric::Metric;

/// Between these norms, products neither overflow nor lose anything that matters to underflow.
const SAFE_NORMS: RangeInclusive<f32> = 1e-15..=1e18;

/// A pair's *best case* is `product * scale + shift + reach * slack`, and it may be a hit unless that
/// is below the query's cutoff. These are the item's terms. A NaN nominates.
#[derive(Clone, Copy, Default)]
pub(super) struct Terms {
    scale: f32,
    pub(super) shift: f32,
    /// No less than the item's norm, but for rounding.
    pub(super) norm: f32,
    /// `norm * scale`.
    pub(super) reach: f32,
    /// The part of `shift` that allows for error.
    pub(super) allowance: f32,
}

/// A query's terms.
#[derive(Clone, Copy)]
pub(super) struct Margin {
    pub(super) norm: f64,
    slack: f32,
    /// The error that is the query's alone, which its cutoff allows for.
    allowance: f32,
}

impl Margin {
    #[inline(always)]
    pub(super) fn best_case(&self, item: &Terms, product: f32) -> f32 {
        product * item.scale + (self.slack * item.reach + item.shift)
    }

    /// The cutoff that an item justifies: one with a best case below it is certain to score worse.
    #[inline(always)]
    pub(super) fn justified_by(&self, item: &Terms, best_case: f32) -> f32 {
        let cutoff = best_case - 2.0 * (self.slack * item.reach + item.allowance + self.allowance);
        if cutoff.is_nan() { f32::NEG_INFINITY } else { cutoff }
    }
}

/// How far off a search's quick products can be, as fractions of the two norms.
#[derive(Clone, Copy)]
pub(super) struct Tolerance {
    metric: Metric,
    /// Twice the textbook bound, which also covers the other terms and the final score's rounding.
    error: f64,
    coarseness: f64,
}

impl Tolerance {
    pub(super) fn new(metric: Metric, width: usize, coarseness: f64) -> Self {
        Self { metric, error: (width + 8) as f64 * f64::from(f32::EPSILON), coarseness }
    }

    pub(super) fn query(self, values: &[f32]) -> Margin {
        let (Self { metric, error, coarseness }, norm) = (self, norm(values));
        let (slack, allowance) = match metric {
            _ if !SAFE_NORMS.contains(&(norm as f32)) || error >= 0.25 => (0.0, f64::INFINITY),
            Metric::InnerProduct => (coarseness + error, 0.0),
            Metric::Cosine => (coarseness, 2.0 * error * norm),
            Metric::SquaredL2 => (coarseness, 2.0 * error * norm * norm),
        };
        Margin { norm, slack: (slack * norm) as f32, allowance: allowance as f32 }
    }

    /// The terms of an item with this sum of `squares`, or `None` if it holds a NaN and so is
    /// nobody's hit. `is_zero` is asked only if the squares do not tell.
    #[inline(always)]
    pub(super) fn item(self, squares: f32, is_zero: impl FnOnce() -> bool) -> Option<Terms> {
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
        Some(Terms { scale, shift, norm, reach: norm * scale, allowance })
    }
}

/// The terms and the cutoffs of a block of queries.
pub(super) struct Nominator {
    pub(super) tolerance: Tolerance,
    pub(super) margins: Vec<Margin>,
    /// Both are padded with queries that nominate nothing but a NaN.
    pub(super) slacks: Buffer<f32>,
    pub(super) cutoffs: Buffer<f32>,
}

impl Nominator {
    pub(super) fn new(tolerance: Tolerance, queries: Rows<'_, f32>, padded: usize) -> Result<Self> {
        let (mut slacks, mut cutoffs) = (Buffer::zeroed(padded)?, Buffer::scratch(padded)?);
        cutoffs.fill(f32::INFINITY);
        cutoffs[..queries.count()].fill(f32::NEG_INFINITY);
        let margins = lists::collect(queries.iter().map(|query| tolerance.query(query)))?;
        slacks.iter_mut().zip(&margins).for_each(|(slack, margin)| *slack = margin.slack);
        Ok(Self { tolerance, margins, slacks, cutoffs })
    }

    /// Notes that k items reach this exact score.
    #[inline(always)]
    pub(super) fn raise_to_score(&mut self, query: usize, score: f32) {
        let (score, Margin { norm, allowance, .. }) = (f64::from(score), self.margins[query]);
        let level = match self.tolerance.metric {
            Metric::InnerProduct => score,
            Metric::Cosine => score * norm,
            Metric::SquaredL2 => (norm * norm - score) / 2.0,
        };
        self.raise(query, ((level - f64::from(allowance)) as f32).next_down());
    }

    /// Notes that k items each justify this `level`, but for the query's own allowance.
    #[inline(always)]
    pub(super) fn raise_to_level(&mut self, query: usize, level: f32) {
        self.raise(query, level - 2.0 * self.margins[query].allowance);
    }

    /// Notes that k items each justify at least this cutoff. A NaN changes nothing.
    #[inline(always)]
    pub(super) fn raise(&mut self, query: usize, cutoff: f32) {
        self.cutoffs[query] = self.cutoffs[query].max(cutoff);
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
