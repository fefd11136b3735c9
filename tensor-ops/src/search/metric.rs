//! The score of one query and one item.
//!
//! Every score that a caller sees comes from here: summed in `f64` in fixed lanes, and rounded to
//! `f32` once. So it does not depend on the batch, the shards, the threads or the instruction set.

use tensor_core::kernel::simd::Simd;

use crate::table::Codec;
use crate::top_k::Order;

/// Independent sums: enough to hide the latency of an addition.
const LANES: usize = 16;

/// How a query and an item are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Metric {
    /// The dot product. Larger is better.
    InnerProduct,
    /// The cosine of the angle, which is 0 for a zero vector. Larger is better.
    Cosine,
    /// The squared Euclidean distance. Smaller is better.
    SquaredL2,
}

impl Metric {
    /// Which scores are the best, as [`TopKMerge::order`](crate::TopKMerge::order) needs to know.
    pub fn order(self) -> Order {
        match self {
            Self::InnerProduct | Self::Cosine => Order::Largest,
            Self::SquaredL2 => Order::Smallest,
        }
    }
}

/// A query, widened once for all the items that it meets.
#[derive(Default)]
pub(super) struct Query {
    values: Vec<f64>,
    pub(super) norm: f64,
}

impl Query {
    pub(super) fn set(&mut self, values: &[f32]) {
        self.values.clear();
        self.values.extend(values.iter().copied().map(f64::from));
        self.norm = self.values.iter().map(|value| value * value).sum::<f64>().sqrt();
    }

    #[inline(always)]
    pub(super) fn score<C: Codec, S: Simd>(
        &self,
        simd: S,
        metric: Metric,
        item: &[C::Stored],
    ) -> f32 {
        let score = match metric {
            Metric::InnerProduct => self.sum::<C, S>(simd, item, |q, x| q * x),
            Metric::SquaredL2 => self.sum::<C, S>(simd, item, |q, x| (q - x) * (q - x)),
            Metric::Cosine => {
                let dot = self.sum::<C, S>(simd, item, |q, x| q * x);
                let norms = self.norm * self.sum::<C, S>(simd, item, |_, x| x * x).sqrt();
                if norms == 0.0 { 0.0 } else { dot / norms }
            }
        };
        score as f32
    }

    /// The sum of `term(query value, item value)` over the columns.
    #[inline(always)]
    fn sum<C: Codec, S: Simd>(
        &self,
        simd: S,
        item: &[C::Stored],
        term: impl Fn(f64, f64) -> f64,
    ) -> f64 {
        const FITS: &str = "an item is as wide as the query";
        let (groups, rest) = self.values.as_chunks::<LANES>();
        let (quads, rest) = rest.as_chunks::<4>();
        let (mut lanes, mut column) = ([0.0; LANES], 0);
        for query in groups {
            let values: [f64; LANES] = C::decode(simd, item, column).expect(FITS);
            for lane in 0..LANES {
                lanes[lane] += term(query[lane], values[lane]);
            }
            column += LANES;
        }
        let mut quad = [0.0; 4];
        for lane in 0..4 {
            quad[lane] = (lanes[lane] + lanes[lane + 4]) + (lanes[lane + 8] + lanes[lane + 12]);
        }
        for query in quads {
            let values: [f64; 4] = C::decode(simd, item, column).expect(FITS);
            for lane in 0..4 {
                quad[lane] += term(query[lane], values[lane]);
            }
            column += 4;
        }
        let mut total = (quad[0] + quad[2]) + (quad[1] + quad[3]);
        for (&query, column) in rest.iter().zip(column..) {
            let [value] = C::decode(simd, item, column).expect(FITS);
            total += term(query, value);
        }
        total
    }
}
