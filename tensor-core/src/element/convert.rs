//! Conversion between element types, with the meaning of Rust's `as`.
//!
//! A value travels through the widest type of its family, which holds it exactly, so it is rounded
//! once. Everything here is free of branches and of CPU checks, so that loops over it vectorise.

use half::{bf16, f16};

/// The conversions behind [`cast`].
pub trait Convert: Sized {
    #[doc(hidden)]
    fn convert_into<U: Convert>(self) -> U;
    #[doc(hidden)]
    fn convert_i64(value: i64) -> Self;
    #[doc(hidden)]
    fn convert_u64(value: u64) -> Self;
    #[doc(hidden)]
    fn convert_f32(value: f32) -> Self;
    #[doc(hidden)]
    fn convert_f64(value: f64) -> Self;
}

/// `value as U`, for any two element types. Whatever is not zero is `true`, NaN included.
#[inline(always)]
pub fn cast<T: Convert, U: Convert>(value: T) -> U {
    value.convert_into()
}

macro_rules! convert {
    ($type:ty, |$value:ident| out: $out:expr, int: $int:expr, f32: $f32:expr, f64: $f64:expr) => {
        impl Convert for $type {
            #[inline(always)]
            fn convert_into<U: Convert>(self) -> U {
                let $value = self;
                $out
            }
            #[inline(always)]
            fn convert_i64($value: i64) -> Self {
                $int
            }
            #[inline(always)]
            fn convert_u64($value: u64) -> Self {
                $int
            }
            #[inline(always)]
            fn convert_f32($value: f32) -> Self {
                $f32
            }
            #[inline(always)]
            fn convert_f64($value: f64) -> Self {
                $f64
            }
        }
    };
    ($through:ident: $($type:ty),*) => {$(
        convert!($type, |x| out: U::$through(x as _), int: x as _, f32: x as _, f64: x as _);
    )*};
}

convert!(convert_i64: i8, i16, i32, i64);
convert!(convert_u64: u8, u16, u32, u64, usize);
convert!(convert_f32: f32);
convert!(convert_f64: f64);
convert!(bool, |x| out: U::convert_u64(x.into()), int: x != 0, f32: x != 0.0, f64: x != 0.0);
convert!(f16, |x|
    out: U::convert_f32(widen_f16(x)),
    // An integer that f32 would round is far beyond the range of f16.
    int: narrow_f16(x as f32),
    f32: narrow_f16(x),
    f64: narrow_f16(round_to_odd(x))
);
convert!(bf16, |x|
    out: U::convert_f32(f32::from_bits(u32::from(x.to_bits()) << 16)),
    int: narrow_bf16(round_integer_to_odd(x.into())),
    f32: narrow_bf16(x),
    f64: narrow_bf16(round_to_odd(x))
);

/// How much larger the exponent bias of f32 is than that of f16, in f32's exponent field.
const REBIAS: u32 = (127 - 15) << 23;
/// The smallest normal f16, 2^-14.
const F16_MIN_NORMAL: f32 = 1.0 / 16384.0;

#[inline(always)]
fn widen_f16(value: f16) -> f32 {
    let bits = u32::from(value.to_bits());
    let (sign, magnitude) = ((bits & 0x8000) << 16, bits & 0x7fff);
    let widened = if magnitude < 0x0400 {
        (magnitude as i32 as f32 * (F16_MIN_NORMAL / 1024.0)).to_bits()
    } else if magnitude < 0x7c00 {
        (magnitude << 13) + REBIAS
    } else {
        (magnitude << 13) | f32::INFINITY.to_bits()
    };
    f32::from_bits(sign | widened)
}

#[inline(always)]
fn narrow_f16(value: f32) -> f16 {
    let (sign, magnitude) = ((value.to_bits() >> 16) & 0x8000, value.abs());
    let narrowed = if magnitude < F16_MIN_NORMAL {
        // Next to 0.5, f32 has the spacing of f16's subnormals, so the addition does the rounding.
        (magnitude + 0.5).to_bits() - 0.5f32.to_bits()
    } else if magnitude.is_nan() {
        0x7e00
    } else {
        drop_bits(magnitude.to_bits() - REBIAS, 13).min(0x7c00)
    };
    f16::from_bits((sign | narrowed) as u16)
}

#[inline(always)]
fn narrow_bf16(value: f32) -> bf16 {
    let bits = value.to_bits();
    bf16::from_bits(if value.is_nan() { bits >> 16 | 0x40 } else { drop_bits(bits, 16) } as u16)
}

/// `bits >> count`, rounded half to even.
#[inline(always)]
fn drop_bits(bits: u32, count: u32) -> u32 {
    (bits + (1 << (count - 1)) - 1 + (bits >> count & 1)) >> count
}

/// Rounds toward zero and sets the last bit if anything was lost. A second rounding, to a narrower
/// type, then gives what one direct rounding would.
#[inline(always)]
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    let back = f64::from(nearest);
    let toward_zero = nearest.to_bits() - u32::from(back.abs() > value.abs());
    f32::from_bits(toward_zero | u32::from(back != value))
}

/// [`round_to_odd`] for 64-bit integers, not all of which f64 holds.
#[inline(always)]
fn round_integer_to_odd(value: i128) -> f32 {
    let magnitude = value.unsigned_abs() as u64;
    let excess = (u64::BITS - magnitude.leading_zeros()).saturating_sub(f32::MANTISSA_DIGITS);
    let kept = magnitude >> excess;
    let rounded = ((kept | u64::from(kept << excess != magnitude)) << excess) as f32;
    if value < 0 { -rounded } else { rounded }
}
