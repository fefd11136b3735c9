//! Ruling out most of a tile of items with one matrix product.
//!
//! The product's bits depend on its shape, so they are never returned. They only nominate: an item is
//! dropped when even the product plus its worst-case error could not reach the query's bar. For any
//! order of summation that error is below `width * 2^-24 * |query| * |item|`. Where a magnitude is too
//! extreme for the bound to hold, everything is nominated.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use tensor_core::Result;
use tensor_core::kernel::Buffer;

use super::metric::Metric;

/// Products are compared this many at a time. A tile's rows are padded to a multiple of it.
pub(super) const STEP: usize = 32;
/// Between these norms, products neither overflow nor lose anything that matters to underflow.
const SAFE_NORMS: std::ops::RangeInclusive<f64> = 1e-15..=1e18;

/// The products of a block of queries with a tile of items.
pub(super) struct Products {
    metric: Metric,
    width: usize,
    /// A row of `pitch` for each query.
    products: Buffer<f32>,
    pitch: usize,
    items: usize,
    /// For each item, what makes its products comparable: a factor for cosine, a shift for L2.
    adjustments: Buffer<f32>,
    /// At least the norm of every item that has no NaN.
    largest_norm: f64,
}

impl Products {
    pub(super) fn new(metric: Metric, width: usize, queries: usize, items: usize) -> Result<Self> {
        // Half a step more, so that the rows do not compete for the same cache sets.
        let pitch = items.next_multiple_of(STEP) + STEP / 2;
        let (products, adjustments) = (Buffer::scratch(queries * pitch)?, Buffer::scratch(pitch)?);
        Ok(Self { metric, width, products, pitch, items: 0, adjustments, largest_norm: 0.0 })
    }

    /// Multiplies row-major queries with a row-major tile of items.
    #[inline(always)]
    pub(super) fn compute(&mut self, queries: &[f32], tile: &[f32]) {
        let (count, items) = (queries.len() / self.width, tile.len() / self.width);
        let out = &mut self.products[..count * self.pitch];
        matmul(
            MatMut::from_column_major_slice_with_stride_mut(out, items, count, self.pitch),
            Accum::Replace,
            MatRef::from_row_major_slice(tile, items, self.width),
            MatRef::from_column_major_slice(queries, self.width, count),
            1.0,
            Par::Seq,
        );
        let mut largest = 0.0f32;
        for (adjustment, item) in self.adjustments.iter_mut().zip(tile.chunks_exact(self.width)) {
            let squares = sum_of_squares(item);
            largest = largest.max(squares);
            *adjustment = match self.metric {
                Metric::InnerProduct => 0.0,
                Metric::SquaredL2 => squares / 2.0,
                Metric::Cosine if SAFE_NORMS.contains(&f64::from(squares.sqrt())) => {
                    squares.sqrt().recip()
                }
                Metric::Cosine => f32::NAN,
            };
        }
        self.largest_norm = f64::from(largest).sqrt().max(*SAFE_NORMS.start());
        self.items = items;
    }

    /// The least adjusted product with which an item could match `bar`, for a query of this norm.
    #[inline(always)]
    pub(super) fn cutoff(&self, norm: f64, bar: f32) -> f32 {
        // Twice the textbook bound, which also covers the norms, the adjustments and the rounding of
        // the final score.
        let error = (self.width + 8) as f64 * f64::from(f32::EPSILON);
        let (bar, item_norm, padded) =
            (f64::from(bar), self.largest_norm, norm.max(*SAFE_NORMS.start()));
        let (safe, cutoff) = match self.metric {
            Metric::InnerProduct => (padded.max(item_norm), bar - error * padded * item_norm),
            Metric::Cosine => (norm, (bar - 2.0 * error) * norm),
            Metric::SquaredL2 => (
                padded.max(item_norm),
                (norm * norm - bar) / 2.0 - error * (padded + item_norm).powi(2),
            ),
        };
        if SAFE_NORMS.contains(&safe) && error < 0.25 {
            (cutoff as f32).next_down()
        } else {
            f32::NEG_INFINITY
        }
    }

    /// The first step at or after item `from` in which `query` has a nominee, with a bit for each.
    #[inline(always)]
    pub(super) fn next_nominees(
        &self,
        query: usize,
        from: usize,
        cutoff: f32,
    ) -> Option<(usize, u32)> {
        let padded = self.items.next_multiple_of(STEP);
        let products = self.products[query * self.pitch..][from..padded].as_chunks().0;
        let steps = products.iter().zip(self.adjustments[from..padded].as_chunks().0);
        let (step, bits) = match self.metric {
            Metric::InnerProduct => first_reaching(steps, cutoff, |product, _| product),
            Metric::Cosine => first_reaching(steps, cutoff, |product, factor| product * factor),
            Metric::SquaredL2 => first_reaching(steps, cutoff, |product, shift| product - shift),
        }?;
        let first = from + step * STEP;
        Some((first, bits & u32::MAX >> (STEP - (self.items - first).min(STEP))))
    }
}

/// A NaN counts as reaching the cutoff: it may come from an overflow that the exact score avoids.
#[inline(always)]
#[expect(clippy::neg_cmp_op_on_partial_ord, reason = "the negation is what lets a NaN through")]
fn first_reaching<'a>(
    steps: impl Iterator<Item = (&'a [f32; STEP], &'a [f32; STEP])>,
    cutoff: f32,
    adjust: impl Fn(f32, f32) -> f32,
) -> Option<(usize, u32)> {
    for (step, (products, adjustments)) in steps.enumerate() {
        let mut any = false;
        for lane in 0..STEP {
            any |= !(adjust(products[lane], adjustments[lane]) < cutoff);
        }
        if any {
            let mut bits = 0;
            for lane in 0..STEP {
                bits |= u32::from(!(adjust(products[lane], adjustments[lane]) < cutoff)) << lane;
            }
            return Some((step, bits));
        }
    }
    None
}

#[inline(always)]
fn sum_of_squares(values: &[f32]) -> f32 {
    let (groups, rest) = values.as_chunks::<16>();
    let mut lanes = [0.0; 16];
    for group in groups {
        for lane in 0..16 {
            lanes[lane] += group[lane] * group[lane];
        }
    }
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] += lanes[lane + half];
        }
    }
    rest.iter().fold(lanes[0], |sum, value| sum + value * value)
}
