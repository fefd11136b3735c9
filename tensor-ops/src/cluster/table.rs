//! A table with a shard on each rank.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

use tensor_core::kernel::{RowCodec, RowFormat, Rows, Shape, as_bytes, ensure, join_shapes};
use tensor_core::{
    DType, Element, ErrorKind, Int4Table, Int8Table, Partition, Result, ShardLayout, Tensor,
    TensorViewMut,
};
use tensor_serde::{Loadable, Saveable};

use super::collective::{Collective, collective};
use super::communicator::Communicator;
use crate::table::AsTable;

/// What the rows of a shard are stored, and sent, as.
pub(super) type Stored<A> = <<A as AsTable>::Codec as RowCodec>::Stored;

/// One rank's rows of a [`Distributed`] table: a [`Tensor`], which may be mapped, an [`Int8Table`] or
/// an [`Int4Table`]. Sealed.
pub trait Shard: AsTable + Loadable + Saveable + Send + Sync + 'static {
    #[doc(hidden)]
    fn stored_parts(&self) -> &[Tensor<Stored<Self>>];

    #[doc(hidden)]
    fn of_stored(rows: Tensor<Stored<Self>>) -> Result<Self>;
}

impl<T: Element> Shard for Tensor<T> {
    fn stored_parts(&self) -> &[Self] {
        std::slice::from_ref(self)
    }

    fn of_stored(rows: Self) -> Result<Self> {
        Ok(rows)
    }
}

macro_rules! quantized {
    ($($table:ty),*) => {$(
        impl Shard for $table {
            fn stored_parts(&self) -> &[Tensor<u8>] {
                self.packed().shards()
            }

            fn of_stored(rows: Tensor<u8>) -> Result<Self> {
                Self::from_packed(rows)
            }
        }
    )*};
}

quantized!(Int8Table, Int4Table);

/// A table whose shard `r` is on rank `r`. Operations take global ids, and all ranks call them together.
///
/// ```
/// use tensor_ops::cluster::{Distributed, Threads};
/// use tensor_ops::{Initializer, Partition, Sequential, ShardLayout};
///
/// Threads::new(3).run(|world| {
///     let layout = ShardLayout::new(1000, world.size(), Partition::Mod)?;
///     let own = Initializer::normal(0.0, 0.1).run_shard::<f32>(&Sequential, &layout, world.rank(), [16])?;
///     let table = Distributed::from_shard(world, own, Partition::Mod)?;
///     assert_eq!(table.shape(), [1000, 16]);
///     Ok(())
/// })?;
/// # Ok::<(), tensor_ops::Error>(())
/// ```
pub struct Distributed<'w, A> {
    pub(super) spread: Spread<'w>,
    /// Keeps its shape, and has one stored part.
    pub(super) shard: A,
}

/// A distributed table without its rows or their type. It shows as its label.
pub(super) struct Spread<'w> {
    pub(super) world: &'w dyn Communicator,
    pub(super) layout: ShardLayout,
    pub(super) shape: Shape,
    /// The same on all ranks, and unlike that of any other table.
    label: String,
}

/// The number of the next table, where this process is rank 0.
static NEXT_NUMBER: AtomicUsize = AtomicUsize::new(1);

impl<'w, A: Shard> Distributed<'w, A> {
    /// Makes one table of the shards that the ranks bring. [`ShardLayout`] says which rows are whose.
    /// Some may have none.
    ///
    /// # Errors
    ///
    /// If a shard is a scalar or is itself sharded, the ranks differ in their rows' type or shape or in
    /// the partition, or a shard has another number of rows than the partition gives it.
    pub fn from_shard(world: &'w dyn Communicator, shard: A, partition: Partition) -> Result<Self> {
        let parts = Vec::from_iter(shard.stored_parts().iter().map(Tensor::shape));
        let spread = Spread::new(world, &parts, A::Codec::FORMAT, A::Element::DTYPE, partition)?;
        Ok(Self { spread, shard })
    }

    /// The shape of the whole table: the number of rows, then the shape of a row.
    pub fn shape(&self) -> &[usize] {
        &self.spread.shape
    }

    /// Which rank holds which id.
    pub fn layout(&self) -> ShardLayout {
        self.spread.layout
    }

    /// This rank's rows.
    pub fn shard(&self) -> &A {
        &self.shard
    }

    /// This rank's rows, owned.
    pub fn into_shard(self) -> A {
        self.shard
    }

    /// Whether the shard is the whole table, so that a local operation serves.
    pub(super) fn is_whole(&self) -> bool {
        self.spread.layout.shard_count() == 1
    }
}

impl<T: Element> Distributed<'_, Tensor<T>> {
    /// This rank's rows, to write to.
    ///
    /// # Errors
    ///
    /// If they are shared or read-only.
    pub fn shard_mut(&mut self) -> Result<TensorViewMut<'_, T>> {
        self.shard.view_mut()
    }
}

impl<A> fmt::Debug for Distributed<'_, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Spread { world, layout, shape, .. } = &self.spread;
        let mut fields = f.debug_struct("Distributed");
        fields.field("shape", shape).field("layout", layout).field("rank", &world.rank());
        fields.finish_non_exhaustive()
    }
}

impl<'w> Spread<'w> {
    /// Agrees with the other ranks on a table, given the stored shapes of the `parts` of this one's shard.
    fn new(
        world: &'w dyn Communicator,
        parts: &[&[usize]],
        format: RowFormat,
        dtype: DType,
        partition: Partition,
    ) -> Result<Self> {
        let mut row = Shape::from_slice(parts[0].get(1..).unwrap_or_default());
        let kind = match (format, &mut *row) {
            (RowFormat::Int8 | RowFormat::Int4, [width]) => {
                *width = format.width(*width).expect("a quantized table has checked its width");
                format!("{format:?}").to_lowercase()
            }
            _ => dtype.to_string(),
        };
        let arguments = format_args!("with {kind} rows of shape {row:?} under {partition:?}");
        collective(world, "from_shard", arguments, |all| {
            ensure(!parts[0].is_empty(), ErrorKind::Shape, || "a scalar has no rows".into())?;
            ensure(parts.len() == 1, ErrorKind::InvalidArgument, || {
                format!("the shard has {} shards of its own: reshard it to 1", parts.len())
            })?;
            let (own, size) = (parts[0][0], all.size);
            let number = NEXT_NUMBER.fetch_add(usize::from(all.rank == 0), Ordering::Relaxed);
            let told = all.announce_all(&[&vec![own; size], &vec![number; size]])?;
            let rows = told[0].iter().copied().fold(0, usize::saturating_add);
            let layout = ShardLayout::new(rows, size, partition)?;
            let due = layout.shard_rows(all.rank)?;
            ensure(own == due, ErrorKind::Shape, || {
                format!("the shard has {own} rows, but {rows} rows on {size} ranks give it {due}")
            })?;
            let shape = join_shapes(&[&[rows], &row]);
            Ok(Self {
                world,
                layout,
                label: format!("table {} ({kind} {shape:?})", told[1][0]),
                shape,
            })
        })
    }

    /// Fails unless it is spread over the ranks of a call that has several tables.
    pub(super) fn check_world(&self, all: &Collective<'_>) -> Result<()> {
        let (rank, size) = (self.world.rank(), self.layout.shard_count());
        ensure((rank, size) == (all.rank, all.size), ErrorKind::InvalidArgument, || {
            format!("the table is of another job, in which this is rank {rank} of {size}")
        })
    }
}

impl fmt::Display for Spread<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)
    }
}

/// Rows with no gaps between them, as bytes.
pub(super) fn byte_rows<T: Element>(rows: Rows<'_, T>) -> Rows<'_, u8> {
    let values = rows.as_slice().expect("the rows have no gaps");
    Rows::new(as_bytes(values), rows.count(), rows.width() * size_of::<T>())
}
