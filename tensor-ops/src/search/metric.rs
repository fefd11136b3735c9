//! The score of one query and one item.
//!
//! Every score that a caller sees comes from here: summed in `f64` in fixed lanes, and rounded to
//! `f32` once. So it does not depend on the batch, the shards, the threads or the instruction set.

use std::ops::{Mul, Sub};

use fearless_simd::{f64x8, prelude::*};

use crate::rank::order::Order;
use crate::table::Codec;

/// How many vectors of partial sums a score has.
const SETS: usize = 4;

/// How a query and an item are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
            Metric::InnerProduct => self.sum::<C, S, Product>(simd, item),
            Metric::SquaredL2 => self.sum::<C, S, SquaredDifference>(simd, item),
            Metric::Cosine => {
                let norms = self.norm * self.sum::<C, S, ItemSquare>(simd, item).sqrt();
                if norms == 0.0 { 0.0 } else { self.sum::<C, S, Product>(simd, item) / norms }
            }
        };
        score as f32
    }

    /// The sum of a term over the columns, in several sets of lanes to hide an addition's latency.
    #[inline(always)]
    fn sum<C: Codec, S: Simd, T: Term>(&self, simd: S, item: &[C::Stored]) -> f64 {
        const FITS: &str = "an item is as wide as the query";
        let (groups, rest) = self.values.as_chunks::<8>();
        let (steps, last_groups) = groups.as_chunks::<SETS>();
        let mut sets = [f64x8::splat(simd, 0.0); SETS];
        for (step, query) in steps.iter().enumerate() {
            let values: [f64; 8 * SETS] = C::decode(simd, item, step * 8 * SETS).expect(FITS);
            for (set, values) in values.as_chunks::<8>().0.iter().enumerate() {
                let query = f64x8::load_array_ref(simd, &query[set]);
                sets[set] += T::of(query, f64x8::load_array_ref(simd, values));
            }
        }
        let mut lanes = (sets[0] + sets[2]) + (sets[1] + sets[3]);
        for (query, group) in last_groups.iter().zip(steps.len() * SETS..) {
            let values: [f64; 8] = C::decode(simd, item, group * 8).expect(FITS);
            lanes += T::of(f64x8::load_array_ref(simd, query), f64x8::load_array(simd, values));
        }
        let (low, high) = lanes.split();
        let quad = (low + high).to_array();
        let mut total = (quad[0] + quad[2]) + (quad[1] + quad[3]);
        for (&query, column) in rest.iter().zip(groups.len() * 8..) {
            let [value] = C::decode(simd, item, column).expect(FITS);
            total += T::of(query, value);
        }
        total
    }
}

/// What one column adds to a sum, for a single value or a vector of them.
trait Term {
    fn of<V: Copy + Mul<Output = V> + Sub<Output = V>>(query: V, item: V) -> V;
}

struct Product;
struct SquaredDifference;
struct ItemSquare;

impl Term for Product {
    #[inline(always)]
    fn of<V: Copy + Mul<Output = V> + Sub<Output = V>>(query: V, item: V) -> V {
        query * item
    }
}

impl Term for SquaredDifference {
    #[inline(always)]
    fn of<V: Copy + Mul<Output = V> + Sub<Output = V>>(query: V, item: V) -> V {
        (query - item) * (query - item)
    }
}

impl Term for ItemSquare {
    #[inline(always)]
    fn of<V: Copy + Mul<Output = V> + Sub<Output = V>>(_: V, item: V) -> V {
        item * item
    }
}
