//! What to read from a file.

use std::ops::{Bound, RangeBounds};

use tensor_core::DType;

use crate::formats::Nulls;

/// [`load`](crate::load) with options: which tensor, which part of it, and as what.
///
/// From a `.tsr` file only the blocks that hold that part are read and verified.
///
/// ```
/// use tensor_serde::{Load, Partition, Sequential, Sharded, Tensor, save, tensor};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("table.tsr");
/// save(&path, Sharded::split(tensor![10, 11, 12, 13, 14], 2, Partition::Mod)?)?;
///
/// let shard: Tensor<i32> = Load::new().shard(1).run(&Sequential, &path)?;
/// assert_eq!(shard, tensor![11, 13]);
/// let rows: Tensor<i32> = Load::new().rows(1..4).run(&Sequential, &path)?;
/// assert_eq!(rows, tensor![11, 12, 13]);
/// # Ok::<(), tensor_serde::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Load {
    pub(super) name: Option<String>,
    pub(super) rows: Option<(Bound<usize>, Bound<usize>)>,
    pub(super) shard: Option<usize>,
    pub(super) nulls: Nulls,
    pub(super) dtype: Option<DType>,
}

impl Load {
    /// The defaults: all of the file's only tensor, in its own element type, with nulls an error.
    pub fn new() -> Self {
        Self::default()
    }

    /// The tensor, column or field to read. It is needed only if several qualify. Beside a column
    /// or field of lists, one of single numbers does not.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Only these rows, which must exist. A range that runs the wrong way is empty.
    ///
    /// Those of a sharded table come as a dense tensor, in the order of their ids, and those of an
    /// int8 table as an int8 table of one shard.
    pub fn rows(mut self, rows: impl RangeBounds<usize>) -> Self {
        self.rows = Some((rows.start_bound().cloned(), rows.end_bound().cloned()));
        self
    }

    /// Only this shard of a table: a dense tensor, or an int8 table of one shard.
    /// [`rows`](Self::rows) then counts within it.
    pub fn shard(mut self, shard: usize) -> Self {
        self.shard = Some(shard);
        self
    }

    /// What to do with nulls.
    pub fn nulls(mut self, nulls: Nulls) -> Self {
        self.nulls = nulls;
        self
    }

    /// Converts the elements. A float may be rounded to a narrower float. Any other change of a
    /// value is an error that names it and its row: an overflow, a lost fraction, or an integer that
    /// the float cannot hold.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.dtype = Some(dtype);
        self
    }
}
