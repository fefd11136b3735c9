//! The types that a tensor can hold.

pub(crate) mod bits;
pub(crate) mod convert;
mod dtype;
pub(crate) mod number;
pub(crate) mod same_type;

use std::fmt::{Debug, Display};

use half::{bf16, f16};

use bits::Bits;
use convert::Convert;
pub use dtype::DType;
pub use number::{Float, Index, Number};

/// A type that tensors hold: `bool`, `i8` to `i64`, `u8` to `u64`, `usize`, [`f16`](struct@f16),
/// [`bf16`], `f32` or `f64`. Sealed.
pub trait Element:
    Bits + Convert + Copy + Default + PartialOrd + Debug + Display + Send + Sync + 'static
{
    /// The type's run-time name. `usize` goes by the unsigned type of its width.
    const DTYPE: DType;

    /// `self as U`, for code that is generic over the type. Whatever is not zero is `true`.
    ///
    /// ```
    /// use tensor_core::Element;
    ///
    /// assert_eq!((7i64.cast::<usize>(), 300.5f32.cast::<u8>()), (7, 255));
    /// ```
    #[inline(always)]
    fn cast<U: Element>(self) -> U {
        self.convert_into()
    }
}

macro_rules! elements {
    ($($type:ty => $dtype:expr),*) => {
        $(impl Element for $type { const DTYPE: DType = $dtype; })*
    };
}

elements! {
    bool => DType::Bool,
    i8 => DType::I8, i16 => DType::I16, i32 => DType::I32, i64 => DType::I64,
    u8 => DType::U8, u16 => DType::U16, u32 => DType::U32, u64 => DType::U64,
    usize => if usize::BITS == 64 { DType::U64 } else { DType::U32 },
    f16 => DType::F16, bf16 => DType::BF16, f32 => DType::F32, f64 => DType::F64
}
