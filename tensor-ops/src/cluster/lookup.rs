//! Lookups and bags on a distributed table: the local call, on the rows that were fetched.

use tensor_core::{AsViewMut, Backend, Float, Index, Number, Result, Tensor};
use tensor_ragged::RaggedTensor;

use super::collective::collective;
use super::fetch::Renumbered;
use super::table::{Distributed, Shard};
use crate::batch::AsBatch;
use crate::embedding::{EmbeddingBag, EmbeddingLookup, RowReader};

impl<A: Shard> Distributed<'_, A> {
    /// Fetches the rows that `ids` name, and has `local` compute on them.
    fn with_rows<O: RowReader, B: AsBatch<Element: Index>, R>(
        &self,
        backend: &dyn Backend,
        reader: &O,
        ids: &B,
        local: impl FnOnce(&O, &A, Renumbered<'_, B>) -> Result<R>,
    ) -> Result<R> {
        collective(self.spread.world, O::NAME, format_args!("on {}", self.spread), |all| {
            let (wanted, rows) = self.fetch(all, backend, reader, ids)?;
            local(&reader.resolved(wanted.has_gaps()), &rows, wanted.renumber(ids))
        })
    }
}

impl EmbeddingLookup {
    /// Looks up each rank's own ids in a distributed table. It gets the bits of [`run`](Self::run) on the
    /// whole table. Each distinct row travels once, as it is stored.
    ///
    /// ```
    /// use tensor_ops::cluster::{Distributed, Threads};
    /// use tensor_ops::{EmbeddingLookup, Partition, Sequential, tensor};
    ///
    /// let found = Threads::new(2).run(|world| {
    ///     let own = [tensor![10, 12], tensor![11, 13]][world.rank()].clone();
    ///     let table = Distributed::from_shard(world, own, Partition::Mod)?;
    ///     EmbeddingLookup::new().run_distributed(&Sequential, &table, [3, world.rank()])
    /// })?;
    /// assert_eq!(found, [tensor![13, 10], tensor![13, 11]]);
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run) on any rank, and [as for every collective call](super#faults).
    pub fn run_distributed<A: Shard, B: AsBatch<Element: Index>>(
        &self,
        backend: &dyn Backend,
        table: &Distributed<'_, A>,
        ids: B,
    ) -> Result<B::Like<A::Element>> {
        if table.is_whole() {
            return self.run(backend, table.shard(), ids);
        }
        table.with_rows(backend, self, &ids, |lookup, rows, ids| lookup.run(backend, rows, ids))
    }

    /// [`run_as`](Self::run_as) on a distributed table.
    ///
    /// # Errors
    ///
    /// As for [`run_distributed`](Self::run_distributed).
    pub fn run_distributed_as<U: Float, B: AsBatch<Element: Index>>(
        &self,
        backend: &dyn Backend,
        table: &Distributed<'_, impl Shard<Element: Float>>,
        ids: B,
    ) -> Result<B::Like<U>> {
        if table.is_whole() {
            return self.run_as(backend, table.shard(), ids);
        }
        table.with_rows(backend, self, &ids, |lookup, rows, ids| lookup.run_as(backend, rows, ids))
    }

    /// [`run_into`](Self::run_into) on a distributed table.
    ///
    /// # Errors
    ///
    /// As for [`run_distributed`](Self::run_distributed), and if `out` has the wrong shape or is shared.
    pub fn run_distributed_into<A: Shard>(
        &self,
        backend: &dyn Backend,
        table: &Distributed<'_, A>,
        ids: impl AsBatch<Element: Index>,
        out: impl AsViewMut<A::Element>,
    ) -> Result<()> {
        if table.is_whole() {
            return self.run_into(backend, table.shard(), ids, out);
        }
        table.with_rows(backend, self, &ids, |lookup, rows, ids| {
            lookup.run_into(backend, rows, ids, out)
        })
    }
}

impl EmbeddingBag<'_> {
    /// Pools each rank's own bags from a distributed table. The distinct rows travel, as they are stored,
    /// and are pooled here. So it gets the bits of [`run`](Self::run) on the whole table.
    ///
    /// ```
    /// use tensor_ops::cluster::{Distributed, Threads};
    /// use tensor_ops::{Combiner, EmbeddingBag, Partition, Sequential, ragged, tensor};
    ///
    /// let sums = Threads::new(2).run(|world| {
    ///     let own = [tensor![10, 12], tensor![11, 13]][world.rank()].clone();
    ///     let table = Distributed::from_shard(world, own, Partition::Mod)?;
    ///     let bags = ragged![[3, world.rank()], []];
    ///     EmbeddingBag::new(Combiner::Sum).run_distributed(&Sequential, &table, bags)
    /// })?;
    /// assert_eq!(sums, [tensor![23, 0], tensor![24, 0]]);
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run) on any rank, and [as for every collective call](super#faults).
    pub fn run_distributed<A: Shard<Element: Number>>(
        &self,
        backend: &dyn Backend,
        table: &Distributed<'_, A>,
        ids: impl AsBatch<Element: Index>,
    ) -> Result<Tensor<A::Element>> {
        if table.is_whole() {
            return self.run(backend, table.shard(), ids);
        }
        table.with_rows(backend, self, &ids, |bag, rows, ids| bag.run(backend, rows, ids))
    }

    /// [`run_as`](Self::run_as) on a distributed table.
    ///
    /// # Errors
    ///
    /// As for [`run_distributed`](Self::run_distributed).
    pub fn run_distributed_as<U: Float>(
        &self,
        backend: &dyn Backend,
        table: &Distributed<'_, impl Shard<Element: Float>>,
        ids: impl AsBatch<Element: Index>,
    ) -> Result<Tensor<U>> {
        if table.is_whole() {
            return self.run_as(backend, table.shard(), ids);
        }
        table.with_rows(backend, self, &ids, |bag, rows, ids| bag.run_as(backend, rows, ids))
    }

    /// [`run_ragged`](Self::run_ragged) on a distributed table.
    ///
    /// # Errors
    ///
    /// As for [`run_distributed`](Self::run_distributed), except that the result must be ragged.
    pub fn run_distributed_ragged<A: Shard<Element: Number>>(
        &self,
        backend: &dyn Backend,
        table: &Distributed<'_, A>,
        ids: impl AsBatch<Element: Index>,
    ) -> Result<RaggedTensor<A::Element>> {
        if table.is_whole() {
            return self.run_ragged(backend, table.shard(), ids);
        }
        table.with_rows(backend, self, &ids, |bag, rows, ids| bag.run_ragged(backend, rows, ids))
    }

    /// [`run_into`](Self::run_into) on a distributed table.
    ///
    /// # Errors
    ///
    /// As for [`run_distributed`](Self::run_distributed), and if `out` has the wrong shape or is shared.
    pub fn run_distributed_into<A: Shard<Element: Number>>(
        &self,
        backend: &dyn Backend,
        table: &Distributed<'_, A>,
        ids: impl AsBatch<Element: Index>,
        out: impl AsViewMut<A::Element>,
    ) -> Result<()> {
        if table.is_whole() {
            return self.run_into(backend, table.shard(), ids, out);
        }
        table.with_rows(backend, self, &ids, |bag, rows, ids| bag.run_into(backend, rows, ids, out))
    }
}
