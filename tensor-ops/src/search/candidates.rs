//! Scoring each query against its own list of items.

use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Indices, Rows, lists};
use tensor_core::{Backend, Result};
use tensor_ragged::kernel::Splits;

use super::items::Items;
use super::leaders::Leaders;
use super::metric::{Metric, Query};

/// One list of valid ids for each query.
#[derive(Clone, Copy)]
pub(super) struct Candidates<'a> {
    pub(super) ids: Indices<'a>,
    pub(super) splits: Splits<'a>,
}

impl Candidates<'_> {
    /// Writes each candidate's score. Tasks take equal shares of the candidates, whoever's they are.
    pub(super) fn score(
        self,
        backend: &dyn Backend,
        (items, queries): (&dyn Items, Rows<'_, f32>),
        metric: Metric,
        out: &mut [f32],
    ) -> Result<()> {
        let parts = Parts::even(backend, out.len(), 2 * items.cost());
        work::try_run(backend, &parts, out, |positions, mut rest| {
            let mut query = Query::new(metric, queries.width())?;
            for number in self.splits.row_of(positions.start)..self.splits.nrows() {
                let start = positions.end - rest.len();
                let len = self.splits.start(number + 1).min(positions.end) - start;
                if let Some(out) = rest.split_off_mut(..len).filter(|out| !out.is_empty()) {
                    query.set(queries.row(number));
                    items.score(&query, self.ids.range(start..positions.end), out);
                }
                if rest.is_empty() {
                    break;
                }
            }
            Ok(())
        })
    }

    /// Enters each query's distinct candidates, which have these scores.
    pub(super) fn offer(
        self,
        backend: &dyn Backend,
        scores: &[f32],
        leaders: &Leaders,
    ) -> Result<()> {
        let parts = self.splits.parts(backend, work::SCALAR_STEP, 8 * work::SCALAR_STEP);
        work::try_run(backend, &parts, (), |queries, ()| {
            let mut hits = Vec::new();
            for query in queries {
                let (positions, bar) = (self.splits.row(query), leaders.bar(query));
                lists::reserve(&mut hits, positions.len())?;
                hits.extend(
                    positions.filter_map(|at| leaders.contender(bar, self.ids.get(at), scores[at])),
                );
                keep_best_distinct(&mut hits, leaders.k());
                leaders.offer(query, &mut hits);
            }
            Ok(())
        })
    }
}

/// Leaves at least the best `k` distinct hits. Repeats are rare, so the best `k` of all come first.
fn keep_best_distinct<H: Ord>(hits: &mut Vec<H>, k: usize) {
    if k < hits.len() {
        hits.select_nth_unstable(k);
        hits[..k].sort_unstable();
        if hits[..k].is_sorted_by(|a, b| a < b) {
            return hits.truncate(k);
        }
    }
    hits.sort_unstable();
    hits.dedup();
}
