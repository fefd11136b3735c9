//! The types that a file can be read as.

use tensor_core::{AnySharded, AnyTensor, DType, Element, Error, ErrorKind, Int8Table, Result};
use tensor_core::{Int4Table, Sharded, Tensor};
use tensor_ragged::{AnyRagged, RaggedStrings, RaggedTensor, StringTensor};

use super::entry::Kind;
use super::stored::Stored;

/// What a file can be read as: a [`Tensor`], a [`RaggedTensor`], a [`Sharded`] table, their kin of
/// any element type ([`AnyTensor`], [`AnyRagged`], [`AnySharded`]), an [`Int8Table`], an
/// [`Int4Table`], a [`StringTensor`], [`RaggedStrings`], or [`Stored`] for whatever is there. Sealed.
pub trait Loadable: FromStored {}

impl<L: FromStored> Loadable for L {}

/// The seal of [`Loadable`]. The constants let a mismatch be reported before anything is read.
pub trait FromStored: Sized {
    #[doc(hidden)]
    const STORED_KIND: Option<Kind>;
    #[doc(hidden)]
    const STORED_DTYPE: Option<DType> = None;
    #[doc(hidden)]
    fn from_stored(stored: Stored) -> Result<Self>;
}

impl FromStored for Stored {
    const STORED_KIND: Option<Kind> = None;

    fn from_stored(stored: Stored) -> Result<Self> {
        Ok(stored)
    }
}

macro_rules! loadable {
    ($($kind:ident: $any:ty $(, $typed:ty)?;)*) => {$(
        impl FromStored for $any {
            const STORED_KIND: Option<Kind> = Some(Kind::$kind);

            fn from_stored(stored: Stored) -> Result<Self> {
                match stored {
                    Stored::$kind(tensor) => Ok(tensor),
                    other => Err(other.kind().mistaken_for(Kind::$kind)),
                }
            }
        }

        $(impl<T: Element> FromStored for $typed {
            const STORED_KIND: Option<Kind> = Some(Kind::$kind);
            const STORED_DTYPE: Option<DType> = Some(T::DTYPE);

            fn from_stored(stored: Stored) -> Result<Self> {
                <$any>::from_stored(stored)?.downcast()
            }
        })?
    )*};
}

loadable! {
    Dense: AnyTensor, Tensor<T>;
    Ragged: AnyRagged, RaggedTensor<T>;
    Sharded: AnySharded, Sharded<T>;
    Int8: Int8Table;
    Int4: Int4Table;
    Strings: StringTensor;
    RaggedStrings: RaggedStrings;
}

impl Kind {
    pub(crate) fn mistaken_for(self, wanted: Self) -> Error {
        let fitting = match self {
            Self::Dense => "a `Tensor`",
            Self::Ragged => "a `RaggedTensor`",
            Self::Sharded => "a `Sharded`",
            Self::Int8 => "an `Int8Table`",
            Self::Int4 => "an `Int4Table`",
            Self::Strings => "a `StringTensor`",
            Self::RaggedStrings => "`RaggedStrings`",
        };
        Error::new(ErrorKind::Type, format!("it is {self}, not {wanted}; read it as {fitting}"))
    }
}
