//! The loops that read a table's rows. The rest of a search is compiled once, for all tables.

use std::ops::Range;

use fearless_simd::{f32x8, prelude::*};
use tensor_core::kernel::simd::{prefetch_after, prefetch_row};
use tensor_core::kernel::{Indices, Locator, RowCodec};
use tensor_core::{DType, Element, vectorize};

use super::metric::Query;
use crate::table::Table;

/// How many rows ahead to prefetch.
const ROWS_AHEAD: usize = 8;
/// How far ahead of a run of rows to prefetch.
const BYTES_AHEAD: usize = 4096;
/// Independent sums, which keep the CPU's multipliers busy.
const CHAINS: usize = 4;

/// Consecutive rows of one shard.
#[derive(Clone)]
pub(super) struct Run {
    pub(super) shard: usize,
    pub(super) rows: Range<usize>,
}

/// A table of vectors, whatever their type.
pub(super) trait Items: Sync {
    fn shape(&self) -> (usize, &[usize]);

    /// The number of shards, and how ids are dealt to them.
    fn layout(&self) -> (usize, Locator);

    /// What reading one item costs, as `work` counts.
    fn cost(&self) -> usize;

    /// Whether the values lose digits as `f32`.
    fn is_rounded(&self) -> bool;

    /// A row as `f32`: where it lies, or decoded into `spare`.
    fn values<'a>(&'a self, shard: usize, row: usize, spare: &'a mut [f32]) -> &'a [f32];

    /// Each row's quick product with `query`, and with itself.
    fn products(&self, run: &Run, query: &[f32], out: &mut [[f32; 2]]);

    /// The scores of the first `ids`. Any beyond those are only prefetched.
    fn score(&self, query: &Query, ids: Indices<'_>, out: &mut [f32]);
}

impl<C: RowCodec> Items for Table<'_, C> {
    fn shape(&self) -> (usize, &[usize]) {
        (self.nrows(), self.row_shape())
    }

    fn layout(&self) -> (usize, Locator) {
        Table::layout(self)
    }

    fn cost(&self) -> usize {
        self.row_cost()
    }

    fn is_rounded(&self) -> bool {
        C::Value::DTYPE == DType::F64
    }

    fn values<'a>(&'a self, shard: usize, row: usize, spare: &'a mut [f32]) -> &'a [f32] {
        let row = self.shard(shard).row(row);
        prefetch_after(row, 2 * ROWS_AHEAD * size_of_val(row));
        if const { matches!(C::Stored::DTYPE, DType::F32) } {
            return C::as_values(row).expect("the row holds `f32`");
        }
        vectorize!(@256 simd => C::decode_row(simd, row, spare));
        spare
    }

    fn products(&self, run: &Run, query: &[f32], out: &mut [[f32; 2]]) {
        let rows = self.shard(run.shard).range(run.rows.clone());
        vectorize!(@256 simd => for (row, out) in rows.iter().zip(out) {
            prefetch_after(row, BYTES_AHEAD);
            *out = products::<C, _>(simd, row, query);
        });
    }

    fn score(&self, query: &Query, ids: Indices<'_>, out: &mut [f32]) {
        vectorize!(@256 simd => for (n, score) in out.iter_mut().enumerate() {
            if n + ROWS_AHEAD < ids.len() {
                prefetch_row(self.row(ids.get(n + ROWS_AHEAD)));
            }
            *score = query.score::<C, _>(simd, self.row(ids.get(n)));
        });
    }
}

#[inline(always)]
fn products<C: RowCodec, S: Simd>(simd: S, row: &[C::Stored], query: &[f32]) -> [f32; 2] {
    #[inline(always)]
    fn add<S: Simd>([product, squares]: &mut [f32x8<S>; 2], query: &[f32; 8], values: [f32; 8]) {
        let values = f32x8::load_array(product.simd, values);
        *product = values.mul_add(f32x8::load_array_ref(product.simd, query), *product);
        *squares = values.mul_add(values, *squares);
    }

    let ((groups, rest), (codes, last_codes)) = (query.as_chunks::<8>(), C::codes(row).as_chunks());
    let ((steps, groups), (code_steps, codes)) =
        (groups.as_chunks::<CHAINS>(), codes.as_chunks::<CHAINS>());
    let mut sums = [[f32x8::splat(simd, 0.0); 2]; CHAINS];
    for (query, codes) in steps.iter().zip(code_steps) {
        for chain in 0..CHAINS {
            add(&mut sums[chain], &query[chain], C::decode8(simd, row, &codes[chain]));
        }
    }
    for (query, codes) in groups.iter().zip(codes) {
        add(&mut sums[0], query, C::decode8(simd, row, codes));
    }
    let [a, b, c, d] = sums;
    let mut product = ((a[0] + b[0]) + (c[0] + d[0])).reduce_sum();
    let mut squares = ((a[1] + b[1]) + (c[1] + d[1])).reduce_sum();
    for (query, &code) in rest.iter().zip(last_codes) {
        let value: f32 = C::decode(row, code);
        (product, squares) = (product + value * query, squares + value * value);
    }
    [product, squares]
}
