//! The score of one query and one item.
//!
//! Every score that a caller sees comes from here: summed in `f64` in fixed lanes, and rounded to
//! `f32` once. So it does not depend on the batch, the shards, the threads or the instruction set.

use std::ops::Sub;

use fearless_simd::{f64x8, prelude::*};
use tensor_core::kernel::{Buffer, RowCodec, copy};
use tensor_core::{DType, Element, Result};

use crate::rank::order::Order;
use crate::table::norm;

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

/// A query, ready to be scored against many items.
pub(super) struct Query {
    metric: Metric,
    values: Buffer<f64>,
    /// Only a cosine has it.
    norm: f64,
}

impl Query {
    /// Room for a query of `width` values.
    pub(super) fn new(metric: Metric, width: usize) -> Result<Self> {
        Ok(Self { metric, values: Buffer::scratch(width)?, norm: 0.0 })
    }

    pub(super) fn set(&mut self, values: &[f32]) {
        copy::cast_values(values, &mut self.values);
        if self.metric == Metric::Cosine {
            self.norm = self.values.iter().map(|value| value * value).sum::<f64>().sqrt();
        }
    }

    #[inline(always)]
    pub(super) fn score<C: RowCodec, S: Simd>(&self, simd: S, item: &[C::Stored]) -> f32 {
        let [product, squares] = match self.metric {
            Metric::SquaredL2 => return self.sums::<C, S, SquaredDifference>(simd, item)[0] as f32,
            Metric::InnerProduct => return self.sums::<C, S, Product<false>>(simd, item)[0] as f32,
            Metric::Cosine => self.sums::<C, S, Product<true>>(simd, item),
        };
        if const { matches!(C::Value::DTYPE, DType::F64) } && !norm::is_sound(squares) {
            return self.rescaled_cosine::<C>(item);
        }
        cosine(product, self.norm * squares.sqrt())
    }

    #[cold]
    fn rescaled_cosine<C: RowCodec>(&self, item: &[C::Stored]) -> f32 {
        let values = C::values::<f64>(item, 0);
        let (greatest, rest) = norm::factored(values.clone());
        let product =
            values.zip(&*self.values).map(|(value, query)| value / greatest * query).sum();
        if greatest == 0.0 { 0.0 } else { cosine(product, self.norm * rest) }
    }

    /// The sum of the terms and, if `T` asks for it, that of the item's squares.
    #[inline(always)]
    fn sums<C: RowCodec, S: Simd, T: Term>(&self, simd: S, item: &[C::Stored]) -> [f64; 2] {
        let ((groups, rest), codes) = (self.values.as_chunks::<8>(), C::groups(C::codes(item)));
        let ((steps, last_groups), (code_steps, code_groups)) =
            (groups.as_chunks::<SETS>(), codes.as_chunks::<SETS>());
        // Two sums of all sets would not fit the registers, so then the last two get a second pass.
        let [mut a, mut b, mut c, mut d] = [[f64x8::splat(simd, 0.0); 2]; SETS];
        for (query, codes) in steps.iter().zip(code_steps) {
            add::<C, S, T>(&mut a, &query[0], C::decode8(simd, item, &codes[0]));
            add::<C, S, T>(&mut b, &query[1], C::decode8(simd, item, &codes[1]));
            if !T::SQUARES {
                add::<C, S, T>(&mut c, &query[2], C::decode8(simd, item, &codes[2]));
                add::<C, S, T>(&mut d, &query[3], C::decode8(simd, item, &codes[3]));
            }
        }
        for (query, codes) in steps.iter().zip(code_steps).take_while(|_| T::SQUARES) {
            add::<C, S, T>(&mut c, &query[2], C::decode8(simd, item, &codes[2]));
            add::<C, S, T>(&mut d, &query[3], C::decode8(simd, item, &codes[3]));
        }
        let mut lanes = [(a[0] + c[0]) + (b[0] + d[0]), (a[1] + c[1]) + (b[1] + d[1])];
        for (query, codes) in last_groups.iter().zip(code_groups) {
            add::<C, S, T>(&mut lanes, query, C::decode8(simd, item, codes));
        }
        let [mut total, mut squares] = [halve(lanes[0]), halve(lanes[1])];
        for (&query, value) in rest.iter().zip(C::values(item, 8 * groups.len())) {
            let (a, b) = T::factors(query, value);
            (total, squares) = (total + a * b, squares + value * value);
        }
        [total, squares]
    }
}

#[inline(always)]
fn halve<S: Simd>(lanes: f64x8<S>) -> f64 {
    let (low, high) = lanes.split();
    let quad = (low + high).to_array();
    (quad[0] + quad[2]) + (quad[1] + quad[3])
}

#[inline(always)]
fn cosine(product: f64, norms: f64) -> f32 {
    if norms == 0.0 { 0.0 } else { (product / norms) as f32 }
}

#[inline(always)]
fn add<C: RowCodec, S: Simd, T: Term>(
    [total, squares]: &mut [f64x8<S>; 2],
    query: &[f64; 8],
    item: [f64; 8],
) {
    let item = f64x8::load_array(total.simd, item);
    let (a, b) = T::factors(f64x8::load_array_ref(total.simd, query), item);
    // The product of two `f32` values is exact in `f64`, so fusing it changes no bit.
    let fuses = const { T::KEEPS_VALUES && !matches!(C::Value::DTYPE, DType::F64) };
    *total = if fuses { a.mul_add(b, *total) } else { *total + a * b };
    if T::SQUARES {
        *squares = if fuses { item.mul_add(item, *squares) } else { *squares + item * item };
    }
}

/// What is summed over the columns: the product of two factors.
trait Term {
    /// Whether the factors are the given values themselves.
    const KEEPS_VALUES: bool = true;
    /// Whether the item's squares are summed too.
    const SQUARES: bool = false;

    fn factors<V: Copy + Sub<Output = V>>(query: V, item: V) -> (V, V);
}

struct Product<const SQUARES: bool>;
struct SquaredDifference;

impl<const SQUARES: bool> Term for Product<SQUARES> {
    const SQUARES: bool = SQUARES;

    #[inline(always)]
    fn factors<V: Copy + Sub<Output = V>>(query: V, item: V) -> (V, V) {
        (query, item)
    }
}

impl Term for SquaredDifference {
    const KEEPS_VALUES: bool = false;

    #[inline(always)]
    fn factors<V: Copy + Sub<Output = V>>(query: V, item: V) -> (V, V) {
        (query - item, query - item)
    }
}
