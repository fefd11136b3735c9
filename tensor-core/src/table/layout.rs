//! Where a table's rows lie, without the table.

use super::partition::{Location, Locator, Partition};
use crate::base::error::{ErrorKind, Result, ensure, operation};
use crate::base::shape::element_count;
use crate::dense::argument::AsView;
use crate::dense::tensor::Tensor;
use crate::element::Index;
use crate::exec::backend::Backend;
use crate::exec::parallel::Parallel;
use crate::index::buckets::Buckets;
use crate::view::PackedIndices;

/// Which shard holds which id, for a program that has only some of a table's shards, or none.
///
/// Under [`Partition::Mod`] an id keeps its place when the table gains rows. Under
/// [`Partition::Div`] it may move.
///
/// ```
/// use tensor_core::{Partition, ShardLayout};
///
/// let layout = ShardLayout::new(7, 3, Partition::Mod)?;
/// let at = layout.locate(5)?;
/// assert_eq!((at.shard, at.row), (2, 1));
/// assert_eq!((layout.id(2, 1)?, layout.shard_rows(0)?), (5, 3));
/// # Ok::<(), tensor_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ShardLayout {
    rows: usize,
    shards: usize,
    partition: Partition,
}

/// Ids sorted by the shard that holds them. Each shard's are in input order.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ShardRoutes {
    /// Shard `s` has the entries `splits[s]..splits[s + 1]` of the other two lists.
    pub splits: Tensor<i64>,
    /// Each id's row within its shard.
    pub rows: Tensor<i64>,
    /// Each id's row-major position in the input.
    pub positions: Tensor<i64>,
}

impl ShardLayout {
    /// For a table of `rows` rows in `shards` shards.
    ///
    /// # Errors
    ///
    /// If `shards` is 0, or either number is above `isize::MAX`.
    pub fn new(rows: usize, shards: usize, partition: Partition) -> Result<Self> {
        operation("shard_layout", || {
            ensure(shards > 0, ErrorKind::InvalidArgument, || {
                "a table needs at least 1 shard".into()
            })?;
            element_count(&[rows.max(shards)])?;
            Ok(Self::trusted(rows, shards, partition))
        })
    }

    pub(super) fn trusted(rows: usize, shards: usize, partition: Partition) -> Self {
        Self { rows, shards, partition }
    }

    /// The number of rows in the whole table.
    pub fn nrows(&self) -> usize {
        self.rows
    }

    /// The number of shards.
    pub fn shard_count(&self) -> usize {
        self.shards
    }

    /// How ids are dealt to the shards.
    pub fn partition(&self) -> Partition {
        self.partition
    }

    /// Where `id` lives.
    ///
    /// # Errors
    ///
    /// If the table has no such row.
    pub fn locate(&self, id: usize) -> Result<Location> {
        operation("locate", || {
            ensure(id < self.rows, ErrorKind::OutOfRange, || {
                format!("id {id} is outside the table's {} rows", self.rows)
            })?;
            Ok(self.locator().locate(id))
        })
    }

    /// The id of a shard's row.
    ///
    /// # Errors
    ///
    /// If there is no such shard, or it has no such row.
    pub fn id(&self, shard: usize, row: usize) -> Result<usize> {
        operation("id", || {
            let rows = self.shard_rows(shard)?;
            ensure(row < rows, ErrorKind::OutOfRange, || {
                format!("row {row} is outside the {rows} rows of shard {shard}")
            })?;
            Ok(self.locator().id(shard, row))
        })
    }

    /// The number of rows in `shard`.
    ///
    /// # Errors
    ///
    /// If there is no such shard.
    pub fn shard_rows(&self, shard: usize) -> Result<usize> {
        operation("shard_rows", || {
            ensure(shard < self.shards, ErrorKind::OutOfRange, || {
                format!("shard {shard} is outside the table's {} shards", self.shards)
            })?;
            Ok(self.locator().shard_rows(shard))
        })
    }

    /// Sorts `ids`, of any shape, by shard: what to ask of each, and where its answers belong.
    ///
    /// ```
    /// use tensor_core::{Partition, ShardLayout};
    ///
    /// let routes = ShardLayout::new(7, 2, Partition::Mod)?.route([5, 6, 1])?;
    /// assert_eq!(routes.splits, [0, 1, 3]);
    /// assert_eq!(routes.rows, [3, 2, 0]);
    /// assert_eq!(routes.positions, [1, 0, 2]);
    /// # Ok::<(), tensor_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If an id is outside the table, or the result cannot be allocated.
    #[expect(clippy::disallowed_methods)]
    pub fn route<I: Index>(&self, ids: impl AsView<I>) -> Result<ShardRoutes> {
        self.route_on(&Parallel::new(), ids)
    }

    /// [`route`](Self::route) on a given backend.
    ///
    /// # Errors
    ///
    /// As for [`route`](Self::route).
    pub fn route_on<I: Index>(
        &self,
        backend: &dyn Backend,
        ids: impl AsView<I>,
    ) -> Result<ShardRoutes> {
        operation("route", || {
            let view = ids.as_view();
            let packed = PackedIndices::new(backend, &view)?;
            let (ids, locator) = (packed.indices(), self.locator());
            ids.check(backend, view.shape(), self.rows, || {
                format!("the table's {} rows", self.rows)
            })?;
            let buckets = Buckets::new(backend, ids, self.shards, |id| locator.locate(id).shard)?;
            let (entries, len) = (buckets.entries(), [ids.len()]);
            Ok(ShardRoutes {
                splits: Tensor::from_fn([self.shards + 1], |shard| buckets.splits()[shard] as i64)?,
                rows: Tensor::from_fn(len, |n| locator.locate(entries[n][0]).row as i64)?,
                positions: Tensor::from_fn(len, |n| entries[n][1] as i64)?,
            })
        })
    }

    /// The same without the checks. Shared with the sibling crates, and not part of the API.
    #[doc(hidden)]
    #[inline]
    pub fn locator(&self) -> Locator {
        Locator::new(self.rows, self.shards, self.partition)
    }
}
