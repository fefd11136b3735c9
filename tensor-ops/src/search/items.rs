//! The loops that read a table's rows. The rest of a search is compiled once, for all tables.

use std::ops::Range;

use fearless_simd::{f32x8, f32x16, prelude::*};
use tensor_core::kernel::simd::{LINE, STREAM_AHEAD, prefetch_after, prefetch_row, rows_ahead};
use tensor_core::kernel::{Indices, Locator, PlainCodec, RowCodec};
use tensor_core::{DType, Element, vectorize};

use super::metric::Query;
use super::product::GROUP;
use crate::table::Table;

/// Groups of eight values that go to independent sums, which keep the CPU's multipliers busy.
const STEP: usize = 4;

/// Consecutive rows of one shard.
#[derive(Clone)]
pub(super) struct Run {
    pub(super) shard: usize,
    pub(super) rows: Range<usize>,
}

/// The rows to multiply with a query.
pub(super) enum Selection<'a> {
    Run(&'a Run),
    /// As many of these as there is room for. The others are only prefetched.
    Ids(Indices<'a>),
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
    fn products(&self, rows: Selection<'_>, query: &[f32], out: &mut [[f32; 2]]);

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
        prefetch_after(row, STREAM_AHEAD + 2 * GROUP * size_of_val(row));
        if const { matches!(C::Stored::DTYPE, DType::F32) } {
            return C::as_values(row).expect("the row holds `f32`");
        }
        vectorize!(@256 simd => C::decode_row(simd, row, spare));
        spare
    }

    fn products(&self, rows: Selection<'_>, query: &[f32], out: &mut [[f32; 2]]) {
        vectorize!(simd => match rows {
            Selection::Run(run) => {
                for (row, out) in self.shard(run.shard).range(run.rows.clone()).iter().zip(out) {
                    prefetch_after(row, STREAM_AHEAD);
                    *out = products::<C, _>(simd, row, query);
                }
            }
            Selection::Ids(ids) => self.write_each(ids, out, #[inline(always)] |row| products::<C, _>(simd, row, query)),
        });
    }

    fn score(&self, query: &Query, ids: Indices<'_>, out: &mut [f32]) {
        vectorize!(simd => self.write_each(ids, out, #[inline(always)] |row| query.score::<C, _>(simd, row)));
    }
}

impl<C: RowCodec> Table<'_, C> {
    /// Fills `out` with a function of the rows of the first `ids`.
    #[inline(always)]
    fn write_each<R>(&self, ids: Indices<'_>, out: &mut [R], function: impl Fn(&[C::Stored]) -> R) {
        let ahead = rows_ahead(self.row_bytes().min(8 * LINE));
        let prefetched = if self.traffic(ids.len(), 0).prefetches { ids.len() } else { 0 };
        (0..ahead.min(prefetched)).for_each(|n| prefetch_row(self.row(ids.get(n))));
        for (n, slot) in out.iter_mut().enumerate() {
            if n + ahead < prefetched {
                prefetch_row(self.row(ids.get(n + ahead)));
            }
            *slot = function(self.row(ids.get(n)));
        }
    }
}

/// An item's quick sum of squares.
#[inline(always)]
pub(super) fn squares<S: Simd>(simd: S, values: &[f32]) -> f32 {
    products::<PlainCodec<f32>, S>(simd, values, values)[1]
}

#[inline(always)]
fn products<C: RowCodec, S: Simd>(simd: S, row: &[C::Stored], query: &[f32]) -> [f32; 2] {
    #[inline(always)]
    fn add<S: Simd>([product, squares]: &mut [f32x8<S>; 2], query: &[f32; 8], values: [f32; 8]) {
        let values = f32x8::load_array(product.simd, values);
        *product = values.mul_add(f32x8::load_array_ref(product.simd, query), *product);
        *squares = values.mul_add(values, *squares);
    }

    let ((groups, mut rest), codes) = (query.as_chunks::<8>(), C::groups(C::codes(row)));
    let ((steps, groups), (code_steps, codes)) =
        (groups.as_chunks::<STEP>(), codes.as_chunks::<STEP>());
    let mut chains = [[f32x16::splat(simd, 0.0); 2]; STEP / 2];
    for (query, codes) in steps.iter().zip(code_steps) {
        for (n, [product, squares]) in chains.iter_mut().enumerate() {
            let low = f32x8::load_array(simd, C::decode8(simd, row, &codes[2 * n]));
            let high = f32x8::load_array(simd, C::decode8(simd, row, &codes[2 * n + 1]));
            let query = f32x16::from_slice(simd, query[2 * n..2 * n + 2].as_flattened());
            let values = low.combine(high);
            *product = values.mul_add(query, *product);
            *squares = values.mul_add(values, *squares);
        }
    }
    let [a, b] = chains;
    let (products, squares) = ((a[0] + b[0]).split(), (a[1] + b[1]).split());
    let mut sums = [[products.0, squares.0], [products.1, squares.1]];
    for (query, codes) in groups.iter().zip(codes) {
        add(&mut sums[0], query, C::decode8(simd, row, codes));
    }
    if let (Some(query), Some(codes), 1..) =
        (query.last_chunk(), C::last_group(C::codes(row)), rest.len())
    {
        // The last vector overlaps the one before, whose lanes count as zeros.
        let is_new = f32x8::from_fn(simd, |lane| lane as f32).simd_ge((8 - rest.len()) as f32);
        let values = is_new
            .select(f32x8::load_array(simd, C::decode8(simd, row, codes)), f32x8::splat(simd, 0.0));
        add(&mut sums[1], query, values.to_array());
        rest = &[];
    }
    let [a, b] = sums;
    let (mut product, mut squares) = ((a[0] + b[0]).reduce_sum(), (a[1] + b[1]).reduce_sum());
    for (query, value) in rest.iter().zip(C::values::<f32>(row, query.len() - rest.len())) {
        (product, squares) = (product + value * query, squares + value * value);
    }
    [product, squares]
}
