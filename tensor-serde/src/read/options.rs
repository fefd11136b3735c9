//! What to read from a file.

use std::ops::{Bound, RangeBounds};

use tensor_core::DType;

use super::column::Treatment;
use super::nulls::{Fill, Nulls};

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
    pub(super) treatment: Treatment,
}

impl Load {
    /// The defaults: all of the file's only tensor, in its own element type, with nulls an error.
    pub fn new() -> Self {
        Self::default()
    }

    /// The tensor, column or field to read. It is needed only if several qualify. Beside a column
    /// or field of lists, one of single numbers does not, and beside numbers strings do not, unless
    /// strings are asked for. A field of a struct or an object has a dotted name: `user.id`.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Only these rows, which must exist. A range that runs the wrong way is empty.
    ///
    /// Those of a sharded table come as a dense tensor, in the order of their ids, and those of an
    /// quantized table as such a table of one shard.
    pub fn rows(mut self, rows: impl RangeBounds<usize>) -> Self {
        self.rows = Some((rows.start_bound().cloned(), rows.end_bound().cloned()));
        self
    }

    /// Only this shard of a table: a dense tensor, or a quantized table of one shard.
    /// [`rows`](Self::rows) then counts within it.
    pub fn shard(mut self, shard: usize) -> Self {
        self.shard = Some(shard);
        self
    }

    /// What to do with nulls.
    pub fn nulls(mut self, nulls: Nulls) -> Self {
        self.treatment.nulls = nulls;
        self
    }

    /// Puts a value in place of each null, whatever [`nulls`](Self::nulls) says: a number if the
    /// column is of numbers, and a string if it is of strings. A null list becomes empty, or if it
    /// has a fixed size is filled. The value must fit the type that the column is read as.
    ///
    /// ```
    /// # #[cfg(feature = "json")] {
    /// use tensor_serde::{Load, Reader, Sequential, Tensor};
    ///
    /// let reader = Reader::from_vec("3\nnull\n7".into())?;
    /// assert_eq!(Load::new().fill(-1).read::<Tensor<i32>>(&Sequential, &reader)?, [3, -1, 7]);
    /// # }
    /// # Ok::<(), tensor_serde::Error>(())
    /// ```
    pub fn fill(mut self, value: impl Into<Fill>) -> Self {
        self.treatment.fills.set(value.into());
        self
    }

    /// Reads a CSV column as strings, whatever its cells look like. Loading a string type does so
    /// too, so this is for [`Stored`](crate::Stored).
    ///
    /// ```
    /// # #[cfg(feature = "csv")] {
    /// use tensor_serde::{Kind, Load, Reader, Sequential, Stored};
    ///
    /// let reader = Reader::from_vec("zip,sold\n94110,3".into())?;
    /// let zips: Stored = Load::new().name("zip").text().read(&Sequential, &reader)?;
    /// assert_eq!(zips.kind(), Kind::Strings);
    /// # }
    /// # Ok::<(), tensor_serde::Error>(())
    /// ```
    pub fn text(mut self) -> Self {
        self.treatment.as_text = true;
        self
    }

    /// Converts the elements. A float may be rounded to a narrower float. Any other change of a
    /// value is an error that names it and its row: an overflow, a lost fraction, or an integer that
    /// the float cannot hold.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.treatment.dtype = Some(dtype);
        self
    }
}
