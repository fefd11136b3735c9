//! Quantized tables, which a file holds as sharded bytes. The formats know only that, and all that
//! depends on how a row is encoded is here.

use tensor_core::kernel::RowFormat;
use tensor_core::{AnySharded, Backend, Int8Table, Result};

use super::entry::Kind;
use super::stored::Stored;

impl Kind {
    /// Whether its rows are codes, which [`Stored::decode`] turns into values.
    pub fn is_quantized(self) -> bool {
        self.row_format() != RowFormat::Plain
    }

    pub(crate) fn row_format(self) -> RowFormat {
        match self {
            Self::Int8 => RowFormat::Int8,
            _ => RowFormat::Plain,
        }
    }
}

impl Stored {
    /// A quantized table as the dense `f32` values that it stands for, and anything else as it is.
    ///
    /// ```
    /// use tensor_serde::{Int8Table, Sequential, Stored, tensor};
    ///
    /// let table = Stored::from(Int8Table::quantize([[0.0, 255.0]])?);
    /// assert_eq!(table.decode(&Sequential)?, tensor![[0.0f32, 255.0]].into());
    /// # Ok::<(), tensor_serde::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the values cannot be allocated.
    pub fn decode(self, backend: &dyn Backend) -> Result<Self> {
        match self {
            Self::Int8(table) => table.dequantize_on(backend).map(Self::from),
            plain => Ok(plain),
        }
    }

    /// The table whose shards hold rows in `format`.
    pub(crate) fn from_table(format: RowFormat, stored: AnySharded) -> Result<Self> {
        match format {
            RowFormat::Plain => Ok(Self::Sharded(stored)),
            RowFormat::Int8 => Int8Table::from_packed_shards(stored.downcast()?).map(Self::Int8),
        }
    }
}
