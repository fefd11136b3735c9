//! Scattering rows into a distributed table.

use tensor_core::kernel::{Rows, join_shapes};
use tensor_core::{Backend, Element, Index, Result, Tensor, TryAsView};

use super::collective::collective;
use super::deliver::{Updates, deliver};
use super::table::{Distributed, byte_rows};
use crate::scatter::ScatterRows;

impl ScatterRows {
    /// Scatters each rank's own rows into a distributed table, by global id. The table gets the bits of
    /// one call that is given all ranks' rows in rank order.
    ///
    /// ```
    /// use tensor_ops::cluster::{Distributed, Threads};
    /// use tensor_ops::{Partition, Reduce, ScatterRows, Sequential, tensor};
    ///
    /// let shards = Threads::new(2).run(|world| {
    ///     let mut counts = Distributed::from_shard(world, tensor![0, 0], Partition::Div)?;
    ///     let seen = [3, world.rank()];
    ///     ScatterRows::new().reduce(Reduce::Add).run_distributed(&Sequential, &mut counts, seen, 1)?;
    ///     Ok(counts.into_shard())
    /// })?;
    /// assert_eq!(shards, [tensor![1, 1], tensor![0, 2]]);
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run) on any rank, and [as for every collective call](super#faults). No rank
    /// writes until all have checked what they were sent. Only an owner's own working memory is
    /// allocated after that: if it runs out, that shard alone is left as it was.
    pub fn run_distributed<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        table: &mut Distributed<'_, Tensor<T>>,
        index: impl TryAsView<I>,
        src: impl TryAsView<T>,
    ) -> Result<()> {
        if table.is_whole() {
            return self.run(backend, &mut table.shard, index, src);
        }
        let (reduce, include_self) = (self.rule.reduce, self.rule.include_self);
        let (label, layout, shape) =
            (table.spread.to_string(), table.layout(), table.shape().to_vec());
        let arguments = format_args!("({reduce:?}, include_self {include_self}) on {label}");
        collective(table.spread.world, "scatter_rows", arguments, |all| {
            let (index, src) = (index.try_as_view()?, src.try_as_view()?);
            let mut shard = table.shard.view_mut()?;
            self.check_only(backend, &shape, &index, &src)?;
            let src = src.broadcast_to(join_shapes(&[index.shape(), &shape[1..]]))?;
            let src = src.contiguous(backend)?;
            let values = &byte_rows(Rows::new(&src, index.len(), shape[1..].iter().product()));
            let updates = Updates { layout, routes: layout.route_on(backend, &index)?, values };
            let own = deliver(all, backend, &[updates])?.remove(0);
            let values = own.values.into_tensor::<T>(&shape[1..])?;
            all.vote()?;
            self.run(backend, &mut shard, &own.rows, &values)
        })
    }
}
