//! What a file says about one of its tensors.

use std::fmt;

use tensor_core::kernel::{Locator, Shape, join_shapes};
use tensor_core::{DType, Partition};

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
}

impl Kind {
    pub(crate) const ALL: [Self; 4] = [Self::Dense, Self::Ragged, Self::Sharded, Self::Int8];

    /// As `.tsr` files spell it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Dense => "dense",
            Self::Ragged => "ragged",
            Self::Sharded => "sharded",
            Self::Int8 => "int8",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A tensor, column or field of a file, as [`Reader::entries`](crate::Reader::entries) lists it.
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
    pub(crate) ragged_rank: usize,
    /// The dimensions after the rows and the ragged ones. Of a quantized row, its bytes.
    pub(crate) inner: Shape,
    pub(crate) sharding: Option<(usize, Partition)>,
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
            sharding: None,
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

    /// The type of the stored elements, which for an int8 table is `u8`.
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
        let inner = self.inner.iter().map(|&dim| self.kind.row_format().width(dim));
        rows.into_iter().chain(std::iter::repeat_n(None, self.ragged_rank)).chain(inner).collect()
    }

    /// The number of shards, if it is a sharded or an int8 table.
    pub fn shard_count(&self) -> Option<usize> {
        self.sharding.map(|(shards, _)| shards)
    }

    /// How ids are dealt to the shards, if it is a sharded or an int8 table.
    pub fn partition(&self) -> Option<Partition> {
        self.sharding.map(|(_, partition)| partition)
    }

    /// Where its rows lie. What is not a table is one shard.
    pub(crate) fn locator(&self) -> Locator {
        let (shards, partition) = self.sharding.unwrap_or((1, Partition::Mod));
        Locator::new(self.rows, shards, partition)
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
            kind if kind.is_quantized() => write!(f, "{kind} [{shape}]")?,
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
