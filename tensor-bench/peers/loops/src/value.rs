//! The element types, and the way from an array's type to a generic loop.

use std::ops::{Div, Neg};

use bytemuck::Pod;
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

/// An element that arithmetic is done in.
pub trait Wide: Value<Wide = Self> + PartialOrd + Div<Output = Self> {
    const LOWEST: Self;
    fn of(count: usize) -> Self;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn larger(self, other: Self) -> Self;
}

pub trait Real: Wide + Neg<Output = Self> {
    fn exp(self) -> Self;
    fn ln(self) -> Self;
    fn sqrt(self) -> Self;
    fn mul_add(self, factor: Self, term: Self) -> Self;
}

/// An element as it is stored.
pub trait Value: Pod + Default + Send + Sync {
    type Wide: Wide;
    /// An integer that sorts as the value does.
    type Key: Ord + Copy + Send;
    /// From this many on, converting a slice beforehand beats converting each element as it is used.
    const IN_BULK_FROM: usize = usize::MAX;

    fn wide(self) -> Self::Wide;
    fn narrow(wide: Self::Wide) -> Self;
    fn key(self) -> Self::Key;
    /// `values` to compute with, converted into `scratch` if need be.
    fn widen<'a>(values: &'a [Self], scratch: &'a mut Vec<Self::Wide>) -> &'a [Self::Wide];
    /// Lets `fill` write `out`, by way of `scratch` if need be.
    fn fill(out: &mut [Self], scratch: &mut Vec<Self::Wide>, fill: impl FnOnce(&mut [Self::Wide]));
}

pub trait Id: Pod + Send + Sync {
    fn at(self) -> usize;
}

/// A float's bits, flipped so that they sort as a signed integer.
macro_rules! float_key {
    ($value:expr, $key:ty) => {{
        let bits = $value.to_bits() as $key;
        bits ^ ((bits >> (<$key>::BITS - 1)) & <$key>::MAX)
    }};
}

macro_rules! wide {
    ($type:ty, $key:ty, $lowest:expr, $to_key:expr, $plus:expr, $minus:expr, $times:expr) => {
        impl Wide for $type {
            const LOWEST: Self = $lowest;
            #[inline]
            fn of(count: usize) -> Self {
                count as Self
            }
            #[inline]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }
            #[inline]
            fn minus(self, other: Self) -> Self {
                $minus(self, other)
            }
            #[inline]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }
            // An `if` here compiles to masked stores, which are very slow on some processors.
            #[inline]
            fn larger(self, other: Self) -> Self {
                self.max(other)
            }
        }

        impl Value for $type {
            type Wide = Self;
            type Key = $key;
            #[inline]
            fn wide(self) -> Self {
                self
            }
            #[inline]
            fn narrow(wide: Self) -> Self {
                wide
            }
            #[inline]
            fn key(self) -> $key {
                $to_key(self)
            }
            #[inline]
            fn widen<'a>(values: &'a [Self], _: &'a mut Vec<Self>) -> &'a [Self] {
                values
            }
            #[inline]
            fn fill(out: &mut [Self], _: &mut Vec<Self>, fill: impl FnOnce(&mut [Self])) {
                fill(out);
            }
        }
    };
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        wide!($type, $type, Self::MIN, |x| x, Self::wrapping_add, Self::wrapping_sub, Self::wrapping_mul);

        impl Id for $type {
            #[inline]
            fn at(self) -> usize {
                self as usize
            }
        }
    )*};
}

macro_rules! floats {
    ($($type:ty: $key:ty),*) => {$(
        wide!($type, $key, Self::NEG_INFINITY, |x: Self| float_key!(x, $key), |a, b| a + b, |a, b| a - b, |a, b| a * b);

        impl Real for $type {
            #[inline]
            fn exp(self) -> Self {
                self.exp()
            }
            #[inline]
            fn ln(self) -> Self {
                self.ln()
            }
            #[inline]
            fn sqrt(self) -> Self {
                self.sqrt()
            }
            #[inline]
            fn mul_add(self, factor: Self, term: Self) -> Self {
                self.mul_add(factor, term)
            }
        }
    )*};
}

macro_rules! halves {
    ($($type:ty: $wide:expr, $in_bulk_from:expr);*) => {$(
        impl Value for $type {
            type Wide = f32;
            type Key = i16;
            const IN_BULK_FROM: usize = $in_bulk_from;
            #[inline]
            fn wide(self) -> f32 {
                $wide(self)
            }
            #[inline]
            fn narrow(wide: f32) -> Self {
                Self::from_f32(wide)
            }
            #[inline]
            fn key(self) -> i16 {
                float_key!(self, i16)
            }
            #[inline]
            fn widen<'a>(values: &'a [Self], scratch: &'a mut Vec<f32>) -> &'a [f32] {
                let wide = room(scratch, values.len());
                match values.len() >= Self::IN_BULK_FROM {
                    true => values.convert_to_f32_slice(wide),
                    false => wide.iter_mut().zip(values).for_each(|(wide, x)| *wide = x.wide()),
                }
                wide
            }
            #[inline]
            fn fill(out: &mut [Self], scratch: &mut Vec<f32>, fill: impl FnOnce(&mut [f32])) {
                let wide = room(scratch, out.len());
                fill(wide);
                out.convert_from_f32_slice(wide);
            }
        }
    )*};
}

integers!(i32, i64);
floats!(f32: i32, f64: i64);
halves!(f16: f16::to_f32, 8; bf16: |x: bf16| f32::from_bits(u32::from(x.to_bits()) << 16), usize::MAX);

/// `len` elements of `scratch`, which only grows.
#[inline]
pub fn room<T: Value>(scratch: &mut Vec<T>, len: usize) -> &mut [T] {
    if scratch.len() < len {
        scratch.resize(len, T::default());
    }
    &mut scratch[..len]
}

/// A row of an int8 table: its codes, then an `f32` scale and an `f32` bias.
#[inline]
pub fn decode(packed: &[u8]) -> impl Iterator<Item = f32> {
    let (codes, trailer) = packed.split_at(packed.len() - INT8_TRAILER);
    let [scale, bias] = [0, 1].map(|n| f32::from_le_bytes(trailer.as_chunks().0[n]));
    codes.iter().map(move |&code| f32::from(code).mul_add(scale, bias))
}

pub const INT8_TRAILER: usize = 8;

/// Evaluates `$body` with `$T` standing for the element type of `$array`.
macro_rules! with_type {
    ($array:expr, $T:ident: floats => $body:expr) => {
        with_type!(&*$array.dtype, $T: ["f16" half::f16, "bf16" half::bf16, "f32" f32, "f64" f64] => $body)
    };
    ($array:expr, $T:ident: numbers => $body:expr) => {
        match &*$array.dtype {
            "i32" | "i64" => with_type!($array, $T: ids => $body),
            _ => with_type!($array, $T: floats => $body),
        }
    };
    ($array:expr, $T:ident: ids => $body:expr) => {
        with_type!(&*$array.dtype, $T: ["i32" i32, "i64" i64] => $body)
    };
    // For loops that only move elements.
    ($array:expr, $T:ident: sizes => $body:expr) => {
        with_type!($array.element_size(), $T: [2 half::f16, 4 i32, 8 i64] => $body)
    };
    ($key:expr, $T:ident: [$($case:literal $type:ty),*] => $body:expr) => {
        match $key {
            $($case => {
                type $T = $type;
                $body
            })*
            other => panic!("no loop takes {other}"),
        }
    };
}

pub(crate) use with_type;
