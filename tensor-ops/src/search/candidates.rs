//! Scoring each query against its own list of items.

use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Indices, PackedIndices, Rows};
use tensor_core::{Backend, Index, Result};
use tensor_ragged::RaggedView;
use tensor_ragged::kernel::Splits;

use super::items::Items;
use super::metric::{Metric, Query};
use crate::rank::filter::check_id_lists;

/// One list of valid ids for each query.
#[derive(Clone, Copy)]
pub(super) struct Candidates<'a> {
    pub(super) ids: Indices<'a>,
    pub(super) splits: Splits<'a>,
}

impl<'a> Candidates<'a> {
    /// Fails unless there is a list for each of the `queries`, of ids that name one of the `items`.
    pub(super) fn new<I: Index>(
        backend: &dyn Backend,
        (lists, packed): (&RaggedView<'a, I>, &'a PackedIndices<'_, I>),
        queries: usize,
        items: usize,
    ) -> Result<Self> {
        let (ids, splits) = (packed.indices(), lists.levels()[0]);
        check_id_lists(backend, "candidate", (ids, splits, lists.rank()), queries, items)?;
        Ok(Self { ids, splits })
    }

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
}
