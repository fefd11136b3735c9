//! Scoring each query against its own list of items.

use tensor_core::kernel::simd::prefetch_row;
use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{IndexBlock, Indices, Rows};
use tensor_core::{Backend, vectorize};
use tensor_ragged::kernel::Splits;

use super::leaders::Leaders;
use super::metric::{Metric, Query};
use crate::table::{Codec, Table};

/// The candidates whose rows are found at once, and how many of them ahead to prefetch.
const BLOCK: usize = 256;
const AHEAD: usize = 8;

/// One list of valid ids for each query.
#[derive(Clone, Copy)]
pub(super) struct Candidates<'a> {
    pub(super) ids: Indices<'a>,
    pub(super) splits: Splits<'a>,
}

impl Candidates<'_> {
    /// Writes each candidate's score. Tasks take equal shares of the candidates, whoever's they are.
    pub(super) fn score<C: Codec>(
        self,
        backend: &dyn Backend,
        (table, queries): (&Table<'_, C>, Rows<'_, f32>),
        metric: Metric,
        out: &mut [f32],
    ) {
        let parts = Parts::even(backend, out.len(), 2 * table.row_cost());
        work::run(backend, &parts, out, |positions, out| {
            let (mut query, mut query_end) = (Query::default(), 0);
            let mut next_query = self.splits.row_of(positions.start);
            let (mut ids, mut items) = (IndexBlock::default(), [&[][..]; BLOCK + AHEAD]);
            for (block, out) in work::blocks(positions.clone(), BLOCK).zip(out.chunks_mut(BLOCK)) {
                table.find(
                    self.ids.read(block.start..positions.end.min(block.end + AHEAD), &mut ids),
                    &mut items,
                );
                vectorize!(simd => for (n, (position, score)) in block.zip(out).enumerate() {
                    if position >= query_end {
                        while self.splits.start(next_query) <= position {
                            next_query += 1;
                        }
                        query.set(queries.row(next_query - 1));
                        query_end = self.splits.start(next_query);
                    }
                    prefetch_row(items[n + AHEAD]);
                    *score = query.score::<C, _>(simd, metric, items[n]);
                });
            }
        });
    }

    /// Enters each query's distinct candidates, which have these scores.
    pub(super) fn offer(self, backend: &dyn Backend, scores: &[f32], leaders: &Leaders) {
        let parts = self.splits.parts(backend, work::SCALAR_STEP, 16 * work::SCALAR_STEP);
        work::run(backend, &parts, (), |queries, ()| {
            let mut contenders = Vec::new();
            for query in queries {
                let contender =
                    |at| leaders.contender(leaders.bar(query), self.ids.get(at), scores[at]);
                contenders.extend(self.splits.row(query).filter_map(contender));
                contenders.sort_unstable();
                contenders.dedup();
                leaders.offer(query, &mut contenders);
            }
        });
    }
}
