//! Quantized tables, which a file holds as sharded bytes. The formats know only that, and all that
//! depends on how a row is encoded is here.

use tensor_core::kernel::{RowFormat, ensure};
use tensor_core::{
    AnySharded, AnyTensor, Backend, Error, ErrorKind, Int4Table, Int8Table, Partition, Result,
};

use super::entry::{Entry, Kind};
use super::loadable::Loadable;
use super::stored::Stored;

impl Kind {
    /// Whether its rows are codes, which [`Stored::decode`] turns into values.
    pub fn is_quantized(self) -> bool {
        self.row_format() != RowFormat::Plain
    }

    pub(crate) fn row_format(self) -> RowFormat {
        match self {
            Self::Int8 => RowFormat::Int8,
            Self::Int4 => RowFormat::Int4,
            _ => RowFormat::Plain,
        }
    }
}

impl Stored {
    /// A quantized table as the dense `f32` values that it stands for, and anything else as it is.
    /// Shared with `tensorfile`, and not part of the API.
    #[doc(hidden)]
    pub fn decode(self, backend: &dyn Backend) -> Result<Self> {
        match self {
            Self::Int8(table) => table.dequantize_on(backend).map(Self::from),
            Self::Int4(table) => table.dequantize_on(backend).map(Self::from),
            plain => Ok(plain),
        }
    }

    /// The table whose shards hold rows in `format`.
    pub(crate) fn from_table(format: RowFormat, stored: AnySharded) -> Result<Self> {
        match format {
            RowFormat::Plain => Ok(Self::Sharded(stored)),
            RowFormat::Int8 => Int8Table::from_packed_shards(stored.downcast()?).map(Self::Int8),
            RowFormat::Int4 => Int4Table::from_packed_shards(stored.downcast()?).map(Self::Int4),
        }
    }
}

/// A table's rows as they are stored, whatever its kind. Shared with `tensor-ops`, and not part of
/// the API.
#[doc(hidden)]
impl Entry {
    pub fn check_table(&self) -> Result<()> {
        let is_table = self.sharding.is_some() || (self.kind == Kind::Dense && !self.scalar);
        ensure(is_table, ErrorKind::Type, || format!("it is {self}, which is not a table"))
    }

    /// The opposite of [`Stored::into_rows`].
    pub fn present_rows<L: Loadable>(&self, rows: AnyTensor) -> Result<L> {
        L::from_stored(match self.kind.is_quantized() {
            true => {
                let table = AnySharded::from_shards([rows], Partition::Mod)?;
                Stored::from_table(self.kind.row_format(), table)?
            }
            false => Stored::Dense(rows),
        })
    }
}

/// Shared with `tensor-ops`, and not part of the API.
#[doc(hidden)]
impl Stored {
    /// What [`Load::rows`] gave of a table, as it is stored.
    pub fn into_rows(self) -> Result<AnyTensor> {
        match self {
            Self::Dense(rows) => Ok(rows),
            Self::Int8(table) => Ok(table.packed().shards()[0].clone().into()),
            Self::Int4(table) => Ok(table.packed().shards()[0].clone().into()),
            other => {
                Err(Error::new(ErrorKind::Type, format!("it is {}, not a table", other.kind())))
            }
        }
    }
}
