//! Gradients of lookups and bags on a distributed table.
//!
//! Most need only the table's shape. The others fetch the rows again, so nothing is kept between the two
//! passes.

use tensor_core::kernel::{Packed, Real};
use tensor_core::{Backend, Float, Index, Result, SparseRows};

use super::collective::collective;
use super::fetch::{Renumbered, Wanted};
use super::table::{Distributed, Shard};
use crate::batch::AsBatch;
use crate::embedding::{EmbeddingBag, EmbeddingLookup, RowReader, RowSums};
use crate::table::{AsTable, GradientOf, Outline};

/// The gradient of a table of `A`.
type Gradient<A> = SparseRows<GradientOf<<A as AsTable>::Element>>;

impl EmbeddingBag<'_> {
    /// The [`gradient`](Self::gradient) of a distributed table that comes from this rank's own bags, by
    /// global id. Rows travel for it only under [`Combiner::Max`](crate::Combiner::Max) or `max_norm`.
    ///
    /// # Errors
    ///
    /// As for [`gradient`](Self::gradient) on any rank, and [as for every collective call](super#faults).
    pub fn gradient_distributed<A: Shard<Element: Float>>(
        &self,
        backend: &dyn Backend,
        table: &Distributed<'_, A>,
        ids: impl AsBatch<Element: Index>,
        upstream: impl AsBatch<Element: Float>,
    ) -> Result<Gradient<A>> {
        if table.is_whole() {
            return self.gradient(backend, table.shard(), ids, upstream);
        }
        let linear = |outline| self.gradient(backend, outline, &ids, &upstream);
        table.gradient(backend, self, &ids, linear, |bag, rows, ids| {
            bag.gradient(backend, rows, ids, &upstream)
        })
    }

    /// [`weights_gradient`](Self::weights_gradient) on a distributed table. It fetches the rows.
    ///
    /// # Errors
    ///
    /// As for that on any rank, and [as for every collective call](super#faults).
    pub fn weights_gradient_distributed<A: Shard<Element: Float>, B: AsBatch<Element: Index>>(
        &self,
        backend: &dyn Backend,
        table: &Distributed<'_, A>,
        ids: B,
        upstream: impl AsBatch<Element: Float>,
    ) -> Result<B::Like<GradientOf<A::Element>>> {
        if table.is_whole() {
            return self.weights_gradient(backend, table.shard(), ids, upstream);
        }
        let arguments = format_args!("of the weights on {}", table.spread);
        collective(table.spread.world, Self::GRADIENT_NAME, arguments, |all| {
            let (wanted, rows) = table.fetch(all, backend, self, &ids)?;
            self.resolved(wanted.has_gaps()).weights_gradient(
                backend,
                rows,
                wanted.renumber(&ids),
                upstream,
            )
        })
    }
}

impl EmbeddingLookup {
    /// The [`gradient`](Self::gradient) of a distributed table that comes from this rank's own ids, by
    /// global id. Rows travel for it only under `max_norm`.
    ///
    /// # Errors
    ///
    /// As for [`gradient`](Self::gradient) on any rank, and [as for every collective call](super#faults).
    pub fn gradient_distributed<A: Shard<Element: Float>>(
        &self,
        backend: &dyn Backend,
        table: &Distributed<'_, A>,
        ids: impl AsBatch<Element: Index>,
        upstream: impl AsBatch<Element: Float>,
    ) -> Result<Gradient<A>> {
        if table.is_whole() {
            return self.gradient(backend, table.shard(), ids, upstream);
        }
        let linear = |outline| self.gradient(backend, outline, &ids, &upstream);
        table.gradient(backend, self, &ids, linear, |lookup, rows, ids| {
            lookup.gradient(backend, rows, ids, &upstream)
        })
    }
}

impl<A: Shard<Element: Float>> Distributed<'_, A> {
    /// What `linear` makes of the table's outline, or if `reader` needs the rows, what `local` makes of them.
    fn gradient<'a, O: RowReader, B: AsBatch<Element: Index>>(
        &'a self,
        backend: &dyn Backend,
        reader: &O,
        ids: &B,
        linear: impl FnOnce(Outline<'a, A::Codec>) -> Result<Gradient<A>>,
        local: impl FnOnce(&O, &A, Renumbered<'_, B>) -> Result<Gradient<A>>,
    ) -> Result<Gradient<A>> {
        let arguments = format_args!("on {}{}", self.spread, fetching(!reader.is_linear()));
        collective(self.spread.world, O::GRADIENT_NAME, arguments, |all| {
            if reader.is_linear() {
                return linear(Outline::new(self.shape()));
            }
            let (wanted, rows) = self.fetch(all, backend, reader, ids)?;
            by_global_id(
                backend,
                &wanted,
                &local(&reader.resolved(wanted.has_gaps()), &rows, wanted.renumber(ids))?,
            )
        })
    }
}

/// How a call's description says whether it `fetches` rows, on which the ranks must agree.
pub(super) fn fetching(fetches: bool) -> &'static str {
    if fetches { " with its rows" } else { "" }
}

/// The `gradient` of the `wanted` rows, as one of the whole table.
pub(super) fn by_global_id<W: Real>(
    backend: &dyn Backend,
    wanted: &Wanted,
    gradient: &SparseRows<W>,
) -> Result<SparseRows<W>> {
    let (ids, rows) = (wanted.ids()?, gradient.rows());
    let sums =
        RowSums::of_rows(backend, &ids, Packed::Borrowed(rows.as_rows()), wanted.layout.nrows())?;
    sums.into_sparse(backend, &rows.shape()[1..])
}
