//! A tensor of any kind and element type.

use tensor_core::{
    AnySharded, AnyTensor, Element, Int4Table, Int8Table, Result, Sharded, Tensor, with_dtype,
};
use tensor_ragged::{AnyRagged, RaggedStrings, RaggedTensor, StringTensor};

use super::array::Array;
use super::entry::Kind;

/// Whatever a file holds, for programs that learn its kind and element type only at run time.
///
/// ```
/// use tensor_serde::{Stored, from_bytes, tensor, to_bytes};
///
/// let bytes = to_bytes(&tensor![1u8, 2])?;
/// let Stored::Dense(any) = from_bytes(&bytes)? else { panic!("it was saved dense") };
/// assert_eq!(any.cast::<f32>()?, tensor![1.0, 2.0]);
/// # Ok::<(), tensor_serde::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Stored {
    /// A dense tensor.
    Dense(AnyTensor),
    /// A ragged tensor.
    Ragged(AnyRagged),
    /// A sharded table.
    Sharded(AnySharded),
    /// A table quantized to 8 bits.
    Int8(Int8Table),
    /// A dense tensor of strings.
    Strings(StringTensor),
    /// A ragged tensor of strings.
    RaggedStrings(RaggedStrings),
    /// A table quantized to 4 bits.
    Int4(Int4Table),
}

impl Stored {
    /// Which variant this is.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Dense(_) => Kind::Dense,
            Self::Ragged(_) => Kind::Ragged,
            Self::Sharded(_) => Kind::Sharded,
            Self::Int8(_) => Kind::Int8,
            Self::Int4(_) => Kind::Int4,
            Self::Strings(_) => Kind::Strings,
            Self::RaggedStrings(_) => Kind::RaggedStrings,
        }
    }

    /// The number of rows. A scalar counts as one.
    pub fn nrows(&self) -> usize {
        match self {
            Self::Dense(tensor) => tensor.shape().first().copied().unwrap_or(1),
            Self::Ragged(tensor) => tensor.nrows(),
            Self::Sharded(table) => table.shape()[0],
            Self::Int8(table) => table.shape()[0],
            Self::Int4(table) => table.shape()[0],
            Self::Strings(strings) => strings.shape().first().copied().unwrap_or(1),
            Self::RaggedStrings(strings) => strings.nrows(),
        }
    }

    /// The rows of a dense or ragged tensor of numbers.
    pub(crate) fn to_array(&self) -> Option<Array> {
        match self {
            Self::Dense(values) => Some(Array::dense(values.clone())),
            Self::Ragged(rows) => Some(Array {
                values: rows.flat_values().clone(),
                levels: rows.nested_row_splits().to_vec(),
            }),
            _ => None,
        }
    }

    pub(crate) fn from_array(Array { values, levels }: Array) -> Result<Self> {
        if levels.is_empty() {
            return Ok(Self::Dense(values));
        }
        Ok(Self::Ragged(with_dtype!(values.dtype(), T => {
            RaggedTensor::from_trusted(values.downcast::<T>()?, levels)?.into()
        })))
    }
}

macro_rules! conversions {
    ($($kind:ident: $any:ty $(, $typed:ty)?;)*) => {$(
        impl From<$any> for Stored {
            fn from(tensor: $any) -> Self {
                Self::$kind(tensor)
            }
        }

        $(impl<T: Element> From<$typed> for Stored {
            fn from(tensor: $typed) -> Self {
                Self::$kind(tensor.into())
            }
        })?
    )*};
}

conversions! {
    Dense: AnyTensor, Tensor<T>;
    Ragged: AnyRagged, RaggedTensor<T>;
    Sharded: AnySharded, Sharded<T>;
    Int8: Int8Table;
    Int4: Int4Table;
    Strings: StringTensor;
    RaggedStrings: RaggedStrings;
}
