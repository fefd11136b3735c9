//! The kinds of number, and the arithmetic that every kernel shares.

use std::ops::{Add, Div, Mul, Neg, Sub};

use half::{bf16, f16};

use super::{Element, convert::cast};

/// An element type with arithmetic: any but `bool`. Sealed.
///
/// Integers wrap, and divide rounding down. `f16` and `bf16` compute in `f32`. The minimum and
/// maximum of floats propagate NaN, and take -0.0 as below 0.0.
pub trait Number: Element + Arithmetic {}

/// A floating-point element type: [`f16`](struct@f16), [`bf16`], `f32` or `f64`. Sealed.
pub trait Float: Number + Arithmetic<Wide: Real> {}

/// A type that ids and indices come in: `i32`, `u32`, `i64`, `u64` or `usize`, which are read in
/// place, or `u16`, which each call widens first. Sealed.
pub trait Index: Number + Ord {}

impl Index for u16 {}
impl Index for i32 {}
impl Index for u32 {}
impl Index for i64 {}
impl Index for u64 {}
impl Index for usize {}

/// The operations behind [`Number`]. Their names avoid those of `std::ops`, which a user's generic
/// code may have in scope as well.
#[doc(hidden)]
pub trait Arithmetic: Element {
    /// What sums and products accumulate in: `f32` for the half-precision types, else `Self`.
    type Wide: Number + Arithmetic<Wide = Self::Wide>;

    const ADD_IDENTITY: Self;
    const MUL_IDENTITY: Self;
    /// The identity of [`least`](Self::least): infinity, or the largest integer.
    const MIN_IDENTITY: Self;
    /// The identity of [`greatest`](Self::greatest).
    const MAX_IDENTITY: Self;

    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// An integer over zero gives zero: callers that must refuse it check first.
    fn over(self, other: Self) -> Self;
    fn least(self, other: Self) -> Self;
    fn greatest(self, other: Self) -> Self;

    #[inline(always)]
    fn to_wide(self) -> Self::Wide {
        cast(self)
    }

    #[inline(always)]
    fn from_wide(wide: Self::Wide) -> Self {
        cast(wide)
    }
}

/// `f32` or `f64`: what floats compute in.
#[doc(hidden)]
pub trait Real:
    Number
    + Arithmetic<Wide = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    fn square_root(self) -> Self;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Number for $type {}

        impl Arithmetic for $type {
            type Wide = Self;
            const ADD_IDENTITY: Self = 0;
            const MUL_IDENTITY: Self = 1;
            const MIN_IDENTITY: Self = Self::MAX;
            const MAX_IDENTITY: Self = Self::MIN;

            #[inline(always)]
            fn plus(self, other: Self) -> Self { self.wrapping_add(other) }
            #[inline(always)]
            fn minus(self, other: Self) -> Self { self.wrapping_sub(other) }
            #[inline(always)]
            fn times(self, other: Self) -> Self { self.wrapping_mul(other) }
            #[inline(always)]
            fn over(self, other: Self) -> Self {
                if other == 0 {
                    return 0;
                }
                let (quotient, remainder) = (self.wrapping_div(other), self.wrapping_rem(other));
                let rounded_up = remainder != 0 && (remainder > 0) != (other > 0);
                quotient - Self::from(rounded_up)
            }
            #[inline(always)]
            fn least(self, other: Self) -> Self { self.min(other) }
            #[inline(always)]
            fn greatest(self, other: Self) -> Self { self.max(other) }
        }
    )*};
}

macro_rules! floats {
    ($($type:ty: $wide:ty, $zero:expr, $one:expr;)*) => {$(
        impl Number for $type {}
        impl Float for $type {}

        impl Arithmetic for $type {
            type Wide = $wide;
            const ADD_IDENTITY: Self = $zero;
            const MUL_IDENTITY: Self = $one;
            const MIN_IDENTITY: Self = Self::INFINITY;
            const MAX_IDENTITY: Self = Self::NEG_INFINITY;

            #[inline(always)]
            fn plus(self, other: Self) -> Self { cast(self.to_wide() + other.to_wide()) }
            #[inline(always)]
            fn minus(self, other: Self) -> Self { cast(self.to_wide() - other.to_wide()) }
            #[inline(always)]
            fn times(self, other: Self) -> Self { cast(self.to_wide() * other.to_wide()) }
            #[inline(always)]
            fn over(self, other: Self) -> Self { cast(self.to_wide() / other.to_wide()) }
            #[inline(always)]
            fn least(self, other: Self) -> Self {
                // The two picks differ only for a NaN or for zeros of both signs, and then the
                // union of their bits is a NaN or -0.0. This compiles to three instructions.
                let (a, b) = (self.to_wide(), other.to_wide());
                let (first, second) = (if a < b { a } else { b }, if b < a { b } else { a });
                cast(<$wide>::from_bits(first.to_bits() | second.to_bits()))
            }
            #[inline(always)]
            fn greatest(self, other: Self) -> Self {
                // Of two zeros, the bits that both picks have are 0.0. All bits set are a NaN.
                let (a, b) = (self.to_wide(), other.to_wide());
                let (first, second) = (if a > b { a } else { b }, if b > a { b } else { a });
                let unordered = if a.is_nan() | b.is_nan() { !0 } else { 0 };
                cast(<$wide>::from_bits(first.to_bits() & second.to_bits() | unordered))
            }
        }
    )*};
}

integers!(i8, i16, i32, i64, u8, u16, u32, u64, usize);
floats! {
    f16: f32, f16::ZERO, f16::ONE;
    bf16: f32, bf16::ZERO, bf16::ONE;
    f32: f32, 0.0, 1.0;
    f64: f64, 0.0, 1.0;
}

impl Real for f32 {
    #[inline(always)]
    fn square_root(self) -> Self {
        self.sqrt()
    }
}

impl Real for f64 {
    #[inline(always)]
    fn square_root(self) -> Self {
        self.sqrt()
    }
}
