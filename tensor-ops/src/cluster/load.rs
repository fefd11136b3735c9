//! Loading a checkpoint on any number of ranks.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::path::Path;

use tensor_core::kernel::{ensure, join_shapes, lists, work};
use tensor_core::{
    AnyTensor, Backend, Element, ErrorKind, Float, Partition, Result, ShardLayout, Tensor,
};
use tensor_serde::{Load, Loadable, Reader};

use super::collective::{Collective, collective};
use super::communicator::Communicator;
use super::deliver::{Updates, deliver};
use super::save::steps_of;
use super::table::{Distributed, Shard, Stored, byte_rows};
use crate::optim::Optimizer;
use crate::scatter::ScatterRows;
use crate::table::GradientOf;

/// How much a rank reads in one round of a move to other shards. More would take more memory, and less
/// would read more of the checksummed blocks twice.
const CHUNK_BYTES: usize = 8 << 20;

/// A checkpoint that all ranks have open. It may come from any number of ranks, or from one process.
///
/// No rank reads or holds more than its share of a table. On other ranks than it was saved from, each
/// reads an equal stretch, a few megabytes at a time, and sends the rows to their new owners.
///
/// ```
/// use tensor_ops::cluster::{Checkpoint, Distributed, SaveCheckpoint, Threads};
/// use tensor_ops::{Partition, Sequential, Tensor, tensor};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("checkpoint");
/// Threads::new(3).run(|world| {
///     let own = tensor![10 + world.rank() as i32];
///     let items = Distributed::from_shard(world, own, Partition::Mod)?;
///     SaveCheckpoint::new().table("items", &items).tensor("epoch", [4]).run(&Sequential, world, &path)
/// })?;
///
/// let shards = Threads::new(2).run(|world| {
///     let saved = Checkpoint::open(world, &path)?.expect("a save has completed");
///     assert_eq!(saved.tensor::<Tensor<i32>>(&Sequential, "epoch")?, [4]);
///     Ok(saved.table::<Tensor<i32>>(&Sequential, "items", Partition::Mod)?.into_shard())
/// })?;
/// assert_eq!(shards, [tensor![10, 12], tensor![11]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
pub struct Checkpoint<'w> {
    world: &'w dyn Communicator,
    reader: Reader,
}

impl<'w> Checkpoint<'w> {
    /// Opens the table folder at `path`, unless no save to it has completed. A single file is opened too.
    ///
    /// # Errors
    ///
    /// If a rank finds it damaged, or the ranks do not see the same save. Also
    /// [as for every collective call](super#faults).
    pub fn open(world: &'w dyn Communicator, path: impl AsRef<Path>) -> Result<Option<Self>> {
        let path = path.as_ref();
        collective(world, "open_checkpoint", format_args!("on all ranks"), |all| {
            let reader = if path.is_file() {
                Some(Reader::open(path)?)
            } else {
                Reader::open_checkpoint(path)?
            };
            let own = reader
                .as_ref()
                .map_or(0, |reader| reader.save_number().unwrap_or(u64::MAX) as usize);
            let first = all.announce(&vec![own; all.size])?[0];
            ensure(own == first, ErrorKind::Io, || {
                format!(
                    "{} does not hold what rank 0 sees: is the file system shared?",
                    path.display()
                )
            })?;
            Ok(reader.map(|reader| Self { world, reader }))
        })
    }

    /// The metadata that it was saved with.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        self.reader.metadata()
    }

    /// Loads a tensor whole, on every rank.
    ///
    /// # Errors
    ///
    /// If there is no such tensor, it is not an `L`, or a rank cannot read it. Also
    /// [as for every collective call](super#faults).
    pub fn tensor<L: Loadable>(&self, backend: &dyn Backend, name: &str) -> Result<L> {
        collective(self.world, "load_tensor", format_args!("`{name}`"), |_| {
            Load::new().name(name).read(backend, &self.reader)
        })
    }

    /// Loads a dense, sharded or quantized table, and deals it to the ranks by `partition`.
    ///
    /// # Errors
    ///
    /// As for [`tensor`](Self::tensor).
    pub fn table<A: Shard>(
        &self,
        backend: &dyn Backend,
        name: &str,
        partition: Partition,
    ) -> Result<Distributed<'w, A>> {
        Distributed::from_shard(self.world, self.shard(backend, name, partition)?, partition)
    }

    /// Gives `optimizer` the state and the number of steps that were [saved](super::SaveCheckpoint::optimizer)
    /// as `name`. It must have been made for this rank's shard of `table`, and keeps its options.
    ///
    /// # Errors
    ///
    /// As for [`tensor`](Self::tensor), and if the state is not that of this kind of optimizer for this
    /// table. Then `optimizer` is as it was.
    pub fn restore<T: Float>(
        &self,
        backend: &dyn Backend,
        name: &str,
        table: &Distributed<'_, Tensor<T>>,
        optimizer: &mut Optimizer<GradientOf<T>>,
    ) -> Result<()> {
        let state = self.shard(backend, name, table.layout().partition())?;
        *optimizer = collective(
            self.world,
            "restore",
            format_args!("`{name}` for {}", table.spread),
            |_| {
                let steps: Tensor<u64> =
                    Load::new().name(steps_of(name)).read(backend, &self.reader)?;
                optimizer.resumed(table.shard().shape(), state, steps.reshape([1])?.as_slice()[0])
            },
        )?;
        Ok(())
    }

    fn shard<A: Shard>(
        &self,
        backend: &dyn Backend,
        name: &str,
        partition: Partition,
    ) -> Result<A> {
        collective(self.world, "load_table", format_args!("`{name}` under {partition:?}"), |all| {
            let entry = self.reader.entry(name)?;
            let (nrows, shards) = (entry.nrows(), entry.shard_count());
            let old = ShardLayout::new(
                nrows,
                shards.unwrap_or(1),
                entry.partition().unwrap_or(partition),
            )?;
            let new = ShardLayout::new(nrows, all.size, partition)?;
            let read = |shard: usize, rows: Range<usize>| {
                let load = Load::new().name(name).rows(rows);
                if shards.is_some() { load.shard(shard) } else { load }
                    .read::<A>(backend, &self.reader)
            };
            if old == new {
                return read(all.rank, 0..new.shard_rows(all.rank)?);
            }
            let read = &|shard, rows| Ok(read(shard, rows)?.stored_parts()[0].clone());
            A::of_stored(reshard::<Stored<A>>(all, backend, [old, new], read)?)
        })
    }
}

/// This rank's shard under the `new` layout, of a table whose `old` shards can be `read`.
fn reshard<T: Element>(
    all: &mut Collective<'_>,
    backend: &dyn Backend,
    [old, new]: [ShardLayout; 2],
    read: &dyn Fn(usize, Range<usize>) -> Result<Tensor<T>>,
) -> Result<Tensor<T>> {
    let none = read(0, 0..0)?;
    let (count, width) = (new.shard_rows(all.rank)?, byte_rows(none.as_rows()).width());
    let mut shard = Tensor::<u8>::build(&[count, width], |_| Ok(()))?;

    // A row costs its id too, and no chunk is more than a rank's share.
    let step =
        (CHUNK_BYTES / (width + size_of::<usize>())).min(old.nrows().div_ceil(all.size)).max(1);
    let (saved, chunks_of) = (old.locator(), |rows| work::blocks(0..rows, step));
    let chunks = (0..old.shard_count())
        .flat_map(|n| chunks_of(saved.shard_rows(n)).map(move |rows| (n, rows)));
    let rounds = chunks.clone().count().div_ceil(all.size);
    let own = chunks.skip(all.rank * rounds).chain(std::iter::repeat((0, 0..0))).take(rounds);
    for (part, rows) in own {
        let ids = lists::collect(rows.clone().map(|row| saved.id(part, row)))?;
        let chunk = read(part, rows)?;
        let (routes, values) = (new.route_on(backend, &ids)?, &byte_rows(chunk.as_rows()));
        let own = deliver(all, backend, &[Updates { layout: new, routes, values }])?.remove(0);
        let values = own.values.into_tensor::<u8>(&[width])?;
        ScatterRows::new().run(backend, &mut shard, &own.rows, &values)?;
    }
    AnyTensor::from_bytes(shard, T::DTYPE, join_shapes(&[&[count], &none.shape()[1..]]))?.downcast()
}

impl fmt::Debug for Checkpoint<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint").field("reader", &self.reader).finish_non_exhaustive()
    }
}
