//! What a file says about one of its tensors.

use std::fmt;

use tensor_core::kernel::{Locator, Shape, join_shapes};
use tensor_core::{DType, Error, Partition, Result};

/// The name of a tensor that was not given one.
pub(crate) const DEFAULT_NAME: &str = "values";

/// The kinds of tensor that a file can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A [`Tensor`](crate::Tensor).
    Dense,
    /// A [`RaggedTensor`](crate::RaggedTensor).
    Ragged,
    /// A [`Sharded`](crate::Sharded) table.
    Sharded,
    /// An [`Int8Table`](crate::Int8Table).
    Int8,
    /// A [`StringTensor`](crate::StringTensor).
    Strings,
    /// [`RaggedStrings`](crate::RaggedStrings).
    RaggedStrings,
    /// An [`Int4Table`](crate::Int4Table).
    Int4,
}

impl Kind {
    /// Whether its elements are strings, and not numbers.
    ///
    /// ```
    /// assert!(tensor_serde::Kind::RaggedStrings.is_text());
    /// ```
    pub fn is_text(self) -> bool {
        matches!(self, Self::Strings | Self::RaggedStrings)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Dense => "dense",
            Self::Ragged => "ragged",
            Self::Sharded => "sharded",
            Self::Int8 => "int8",
            Self::Int4 => "int4",
            Self::Strings => "strings",
            Self::RaggedStrings => "ragged strings",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What an entry is to a caller who gives no name. Programs count and loop over the listed ones, so
/// whatever the first release could not read stays out of that list.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Standing {
    Listed,
    /// It may have been meant, so no listed entry is read in its place.
    Rival,
    /// It is meant only if there is nothing else.
    Aside,
}

/// A tensor, column or field of a file that can be read.
///
/// It prints as its kind, element type and shape: `ragged i32 [5, ?]`.
#[derive(Clone, Debug)]
pub struct Entry {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    pub(crate) dtype: DType,
    /// A scalar has one row, so that the formats need no second path for it.
    pub(crate) rows: usize,
    pub(crate) scalar: bool,
    /// How many levels of splits its rows have. Strings have one for each dimension after the first,
    /// uniform or not, and a last one that divides their bytes.
    pub(crate) ragged_rank: usize,
    /// The dimensions after the rows and the ragged ones. Of a quantized row, its bytes.
    pub(crate) inner: Shape,
    /// Of strings, the dimensions after the rows and the ragged ones.
    pub(crate) string_dims: Shape,
    pub(crate) sharding: Option<(usize, Partition)>,
    pub(crate) standing: Standing,
    /// Whether no value shows its type, since there are only nulls and empty lists.
    pub(crate) is_blank: bool,
    /// Why its type is no more than a guess, which the caller has to confirm.
    pub(crate) doubt: Option<String>,
}

impl Entry {
    /// A dense tensor, or with `ragged_rank` above 0 a ragged one.
    pub(crate) fn new(name: &str, dtype: DType, uniform: &[usize], ragged_rank: usize) -> Self {
        let (&rows, inner) = uniform.split_first().unwrap_or((&1, &[]));
        Self {
            name: name.into(),
            kind: if ragged_rank == 0 { Kind::Dense } else { Kind::Ragged },
            dtype,
            rows,
            scalar: uniform.is_empty(),
            ragged_rank,
            inner: Shape::from_slice(inner),
            string_dims: Shape::new(),
            sharding: None,
            standing: Standing::Listed,
            is_blank: false,
            doubt: None,
        }
    }

    /// [`new`](Self::new) for strings.
    pub(crate) fn strings(name: &str, uniform: &[usize], ragged_rank: usize) -> Self {
        let numbers = Self::new(name, DType::U8, uniform, ragged_rank);
        Self {
            kind: if ragged_rank == 0 { Kind::Strings } else { Kind::RaggedStrings },
            ragged_rank: ragged_rank + numbers.inner.len() + 1,
            inner: Shape::new(),
            string_dims: numbers.inner.clone(),
            standing: Standing::Aside,
            ..numbers
        }
    }

    /// The name to pick it by. A tensor that was saved without one is called `values`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Which type it loads as.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The type of the stored elements, which for a quantized table and for strings is `u8`.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The number of rows. A scalar counts as one.
    pub fn nrows(&self) -> usize {
        self.rows
    }

    /// The dimensions, outermost first, with `None` for each ragged one.
    pub fn shape(&self) -> Vec<Option<usize>> {
        let rows = (!self.scalar).then_some(Some(self.rows));
        let inner = self.uniform_dims().iter().map(|&dim| self.kind.row_format().width(dim));
        rows.into_iter().chain(std::iter::repeat_n(None, self.ragged_dims())).chain(inner).collect()
    }

    /// The number of shards, if it is a sharded or a quantized table.
    pub fn shard_count(&self) -> Option<usize> {
        self.sharding.map(|(shards, _)| shards)
    }

    /// How ids are dealt to the shards, if it is a sharded or a quantized table.
    pub fn partition(&self) -> Option<Partition> {
        self.sharding.map(|(_, partition)| partition)
    }

    /// Why the type of a CSV column is no more than a guess, if it is. Reading it is then an error with
    /// this message, until an option or the type that is loaded settles it.
    /// Shared with `tensorfile`, and not part of the API.
    #[doc(hidden)]
    pub fn doubt(&self) -> Option<&str> {
        self.doubt.as_deref()
    }

    pub(crate) fn is_text(&self) -> bool {
        self.kind.is_text()
    }

    /// How many lists deep the numbers or strings lie in a row.
    pub(crate) fn depth(&self) -> usize {
        self.ragged_rank + self.inner.len() - usize::from(self.is_text())
    }

    pub(crate) fn ragged_dims(&self) -> usize {
        self.depth() - self.uniform_dims().len()
    }

    pub(crate) fn uniform_dims(&self) -> &[usize] {
        if self.is_text() { &self.string_dims } else { &self.inner }
    }

    /// Whether rows of `other` could follow its own.
    pub(crate) fn has_rows_like(&self, other: &Self) -> bool {
        (self.dtype, self.is_text(), self.ragged_rank)
            == (other.dtype, other.is_text(), other.ragged_rank)
            && self.uniform_dims() == other.uniform_dims()
    }

    /// The same with every dimension after the first ragged.
    pub(crate) fn loosened(&self) -> Self {
        match self.is_text() {
            true => Self::strings(&self.name, &[self.rows], self.depth()),
            false => Self::new(&self.name, self.dtype, &[self.rows], self.depth()),
        }
    }

    /// Puts its name on an error, if it has one of its own.
    pub(crate) fn blame(&self, error: Error) -> Error {
        match self.name.as_str() {
            DEFAULT_NAME => error,
            name => error.context(format_args!("`{}`", name.escape_debug())),
        }
    }

    /// Where its rows lie. What is not a table is one shard.
    pub(crate) fn locator(&self) -> Locator {
        let (shards, partition) = self.sharding.unwrap_or((1, Partition::Mod));
        Locator::new(self.rows, shards, partition)
    }

    /// The table of `rows` rows in `shards` shards, of which this table is one.
    pub(crate) fn as_shard_of(&self, rows: usize, shards: usize) -> Result<Self> {
        let partition = self.partition().ok_or_else(|| self.kind.mistaken_for(Kind::Sharded))?;
        Ok(Self { rows, sharding: Some((shards, partition)), ..self.clone() })
    }

    /// The shape of flat values with this many items.
    pub(crate) fn flat_shape(&self, items: usize) -> Shape {
        if self.scalar { Shape::new() } else { join_shapes(&[&[items], &self.inner]) }
    }

    /// The size of one item of the flat values. It saturates only where there is no item.
    pub(crate) fn item_bytes(&self) -> usize {
        self.inner.iter().fold(self.dtype.size(), |bytes, &dim| bytes.saturating_mul(dim))
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dim = |dim: Option<usize>| dim.map_or("?".into(), |dim| dim.to_string());
        let shape = Vec::from_iter(self.shape().into_iter().map(dim)).join(", ");
        match self.kind {
            kind if kind.is_quantized() || kind.is_text() => write!(f, "{kind} [{shape}]")?,
            kind => write!(f, "{kind} {} [{shape}]", self.dtype)?,
        }
        match self.sharding {
            Some((shards, partition)) if shards > 1 => {
                write!(f, " in {shards} {partition:?} shards")
            }
            _ => Ok(()),
        }
    }
}
