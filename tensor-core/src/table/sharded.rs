//! A table whose rows are spread over shards.

use super::layout::ShardLayout;
use super::partition::{Location, Locator, Partition};
use crate::base::error::{ErrorKind, Result, ensure, operation};
use crate::base::shape::{Shape, element_count, join_shapes};
use crate::dense::argument::AsView;
use crate::dense::tensor::Tensor;
use crate::element::Element;
use crate::exec::backend::Backend;
use crate::exec::parallel::Parallel;
use crate::exec::work::{self, Parts};
use crate::memory::rows::RowsMut;
use crate::memory::{copy, lists};

/// At least what a shard takes besides its elements: its handle, its owner, padding, and the allocator's own notes.
const SHARD_OVERHEAD: usize = 320;

/// A table whose rows are spread over one or more shards. Clones share the shards' elements.
///
/// Lookups take global ids, and give the same bits for any shard count and [`Partition`].
///
/// ```
/// use tensor_core::{Partition, Sharded, tensor};
///
/// let table = Sharded::split(tensor![10, 11, 12, 13, 14], 2, Partition::Mod)?;
/// assert_eq!(table.shards(), [tensor![10, 12, 14], tensor![11, 13]]);
/// assert_eq!(table.locate(3)?.shard, 1);
/// assert_eq!(table.reshard(3, Partition::Div)?.join()?, tensor![10, 11, 12, 13, 14]);
/// # Ok::<(), tensor_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Sharded<T: Element> {
    /// Passed `check_shards`, which gave `shape`.
    shards: Vec<Tensor<T>>,
    partition: Partition,
    shape: Shape,
}

impl<T: Element> Sharded<T> {
    /// Takes shards that are already dealt by `partition`. Some may be empty.
    ///
    /// # Errors
    ///
    /// If there is no shard, the shards' rows differ in shape, or a shard has another number of rows
    /// than the partition gives it.
    pub fn from_shards(
        shards: impl IntoIterator<Item = Tensor<T>>,
        partition: Partition,
    ) -> Result<Self> {
        operation("from_shards", || {
            let shards = lists::collect(shards)?;
            let shape = check_shards(&lists::collect(shards.iter().map(Tensor::shape))?)?;
            Ok(Self { shards, partition, shape })
        })
    }

    /// Copies the rows of `table` into `shards` shards.
    ///
    /// # Errors
    ///
    /// If `table` is a scalar, `shards` is 0, or the copy cannot be allocated.
    #[expect(clippy::disallowed_methods)]
    pub fn split(table: impl AsView<T>, shards: usize, partition: Partition) -> Result<Self> {
        Self::split_on(&Parallel::new(), table, shards, partition)
    }

    /// [`split`](Self::split) on a given backend.
    ///
    /// # Errors
    ///
    /// As for [`split`](Self::split).
    pub fn split_on(
        backend: &dyn Backend,
        table: impl AsView<T>,
        shards: usize,
        partition: Partition,
    ) -> Result<Self> {
        operation("split", || {
            let table = table.as_view();
            ensure(table.rank() > 0, ErrorKind::Shape, || "a scalar has no rows".into())?;
            let packed = table.packed(backend, 1)?;
            let rows = packed.rows();
            Self::deal(backend, table.shape(), shards, partition, &|id| rows.row(id))
        })
    }

    /// Copies the table into another number of shards, or another partition.
    ///
    /// # Errors
    ///
    /// If `shards` is 0, or the copy cannot be allocated.
    #[expect(clippy::disallowed_methods)]
    pub fn reshard(&self, shards: usize, partition: Partition) -> Result<Self> {
        self.reshard_on(&Parallel::new(), shards, partition)
    }

    /// [`reshard`](Self::reshard) on a given backend.
    ///
    /// # Errors
    ///
    /// As for [`reshard`](Self::reshard).
    pub fn reshard_on(
        &self,
        backend: &dyn Backend,
        shards: usize,
        partition: Partition,
    ) -> Result<Self> {
        let locator = self.locator();
        operation("reshard", || {
            let old = lists::collect(self.shards.iter().map(Tensor::as_rows))?;
            Self::deal(backend, &self.shape, shards, partition, &|id| {
                let Location { shard, row } = locator.locate(id);
                old[shard].row(row)
            })
        })
    }

    /// The whole table as one tensor. A single shard is shared, and several are copied.
    ///
    /// # Errors
    ///
    /// If the copy cannot be allocated.
    #[expect(clippy::disallowed_methods)]
    pub fn join(&self) -> Result<Tensor<T>> {
        self.join_on(&Parallel::new())
    }

    /// [`join`](Self::join) on a given backend.
    ///
    /// # Errors
    ///
    /// As for [`join`](Self::join).
    pub fn join_on(&self, backend: &dyn Backend) -> Result<Tensor<T>> {
        match self.shards.as_slice() {
            [only] => Ok(only.clone()),
            _ => operation("join", || {
                Ok(self.reshard_on(backend, 1, self.partition)?.shards.remove(0))
            }),
        }
    }

    /// The shape of the whole table: the number of rows, then the shape of a row.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The shards. There is at least one.
    pub fn shards(&self) -> &[Tensor<T>] {
        &self.shards
    }

    /// The shards, owned.
    pub fn into_shards(self) -> Vec<Tensor<T>> {
        self.shards
    }

    /// How ids are dealt to the shards.
    pub fn partition(&self) -> Partition {
        self.partition
    }

    /// Which shard holds which id.
    pub fn layout(&self) -> ShardLayout {
        ShardLayout::trusted(self.shape[0], self.shards.len(), self.partition)
    }

    /// Where `id` lives.
    ///
    /// # Errors
    ///
    /// If the table has no such row.
    pub fn locate(&self, id: usize) -> Result<Location> {
        self.layout().locate(id)
    }

    /// The elements of the row with this id.
    ///
    /// # Errors
    ///
    /// If the table has no such row.
    pub fn row(&self, id: usize) -> Result<&[T]> {
        let Location { shard, row } = operation("row", || self.locate(id))?;
        self.shards[shard].row(row)
    }

    /// Copies each shard that is shared or read-only, so that the table can be written.
    ///
    /// # Errors
    ///
    /// If a copy cannot be allocated.
    #[expect(clippy::disallowed_methods)]
    pub fn make_unique(&mut self) -> Result<()> {
        self.shards.iter_mut().try_for_each(Tensor::make_unique)
    }

    #[doc(hidden)]
    #[inline]
    pub fn locator(&self) -> Locator {
        self.layout().locator()
    }

    /// The shards, once each is known to be writable.
    pub(super) fn writable_shards(&mut self) -> Result<&mut [Tensor<T>]> {
        self.shards.iter_mut().try_for_each(|shard| shard.as_mut_slice().map(drop))?;
        Ok(&mut self.shards)
    }

    /// The shards, for a caller that keeps their shapes.
    pub(super) fn shards_mut(&mut self) -> &mut [Tensor<T>] {
        &mut self.shards
    }

    /// Shards of one shape, of which there is at least one, under [`Partition::Div`].
    pub(super) fn of_pages(shards: Vec<Tensor<T>>) -> Self {
        let mut shape = Shape::from_slice(shards[0].shape());
        assert!(shards.iter().all(|shard| shard.shape() == &*shape), "pages have one shape");
        shape[0] *= shards.len();
        Self { shards, partition: Partition::Div, shape }
    }

    /// Adds to shards that are all of one shape.
    pub(super) fn extend(&mut self, shards: Vec<Tensor<T>>) -> Result<()> {
        let shape = self.shards[0].shape();
        assert!(shards.iter().all(|shard| shard.shape() == shape), "pages have one shape");
        lists::reserve(&mut self.shards, shards.len())?;
        self.shape[0] += shards.len() * self.shards[0].shape()[0];
        self.shards.extend(shards);
        Ok(())
    }

    /// A table of `shape` whose rows `row` gives by id.
    fn deal<'a>(
        backend: &dyn Backend,
        shape: &[usize],
        count: usize,
        partition: Partition,
        row: &(dyn Fn(usize) -> &'a [T] + Sync),
    ) -> Result<Self> {
        let locator = ShardLayout::new(shape[0], count, partition)?.locator();
        let width: usize = shape[1..].iter().product();
        let bytes = locator.shard_rows(0).saturating_mul(width * size_of::<T>());
        lists::check_room(count, bytes.saturating_add(SHARD_OVERHEAD + size_of_val(shape)))?;
        let mut shards = lists::with_capacity(count)?;
        for shard in 0..count {
            let rows = locator.shard_rows(shard);
            shards.push(Tensor::build(&join_shapes(&[&[rows], &shape[1..]]), |out| {
                if !out.is_empty() {
                    let parts = Parts::even(backend, rows, 2 * width * size_of::<T>());
                    work::run(backend, &parts, RowsMut::new(out, rows, width), |range, out| {
                        copy::gather_rows(out, |n| row(locator.id(shard, range.start + n)));
                    });
                }
                Ok(())
            })?);
        }
        Ok(Self { shards, partition, shape: Shape::from_slice(shape) })
    }
}

/// The shape of the table that shards of these shapes make up, if they are a valid set.
pub(super) fn check_shards(shapes: &[&[usize]]) -> Result<Shape> {
    ShardLayout::new(0, shapes.len(), Partition::Mod)?;
    let mut rows = 0usize;
    for (shard, shape) in shapes.iter().enumerate() {
        ensure(!shape.is_empty(), ErrorKind::Shape, || format!("shard {shard} is a scalar"))?;
        ensure(shape[1..] == shapes[0][1..], ErrorKind::Shape, || {
            let (own, first) = (&shape[1..], &shapes[0][1..]);
            format!("shard {shard} has rows of shape {own:?}, but shard 0 has {first:?}")
        })?;
        rows = rows.saturating_add(shape[0]);
    }
    let table = join_shapes(&[&[rows], &shapes[0][1..]]);
    element_count(&table)?;
    let locator = Locator::new(rows, shapes.len(), Partition::Mod);
    for (shard, shape) in shapes.iter().enumerate() {
        let (own, due, count) = (shape[0], locator.shard_rows(shard), shapes.len());
        ensure(own == due, ErrorKind::Shape, || {
            format!("shard {shard} has {own} rows, but {rows} rows in {count} shards give it {due}")
        })?;
    }
    Ok(table)
}
