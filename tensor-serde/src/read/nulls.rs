//! What callers can ask to be done with nulls.

use tensor_core::{AnyTensor, Backend, DType, Error, ErrorKind, Result, Tensor, bf16, f16};

use crate::data::Array;

/// What to do with the nulls that Arrow, Parquet, JSON and CSV can hold, and tensors cannot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Nulls {
    /// Fail, and name the row.
    #[default]
    Error,
    /// A null list becomes empty, and a null number or string is dropped. If that is a whole row,
    /// [records](crate::LoadRecords) lose the row in every column.
    Skip,
}

/// A number or a string to put in place of nulls. [`Load::fill`](crate::Load::fill) takes either.
///
/// ```
/// use tensor_serde::Load;
///
/// let options = Load::new().fill(-1).fill("unknown");
/// ```
#[derive(Clone, Debug)]
pub struct Fill(Fills);

/// The fill of columns of numbers, and of those of strings.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fills {
    number: Option<AnyTensor>,
    text: Option<String>,
}

macro_rules! from_numbers {
    ($($number:ty),*) => {$(
        impl From<$number> for Fill {
            fn from(number: $number) -> Self {
                Self(Fills { number: Some(Tensor::from(vec![number]).into()), text: None })
            }
        }
    )*};
}

from_numbers!(bool, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64);

impl From<String> for Fill {
    fn from(text: String) -> Self {
        Self(Fills { number: None, text: Some(text) })
    }
}

impl From<&str> for Fill {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl Fills {
    pub fn set(&mut self, Fill(Self { number, text }): Fill) {
        *self = Self { number: number.or(self.number.take()), text: text.or(self.text.take()) };
    }

    pub fn is_only_text(&self) -> bool {
        self.text.is_some() && self.number.is_none()
    }

    /// The one leaf that a column of strings, or of numbers, is filled with.
    pub fn leaf(&self, is_text: bool) -> Option<Array> {
        if !is_text {
            return self.number.clone().map(Array::dense);
        }
        let bytes = self.text.clone()?.into_bytes();
        let levels = vec![vec![0, bytes.len() as i64].into()];
        Some(Array { values: Tensor::from(bytes).into(), levels })
    }
}

/// `fill` as a leaf of `dtype`.
pub(super) fn fitted(backend: &dyn Backend, fill: &Array, dtype: DType) -> Result<Array> {
    fill.clone().convert(backend, dtype, 0).map_err(|_| {
        Error::new(ErrorKind::OutOfRange, format!("the fill value does not fit in {dtype}"))
    })
}
