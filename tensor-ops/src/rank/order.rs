//! How values rank.
//!
//! Each value maps to an integer key that is lower the earlier the value comes. All else in a
//! selection works on keys, so it is compiled for two types and not for every element type.

use std::ops::{BitAnd, BitOr, BitXor, Shl, Shr};

use fearless_simd::{i32x8, i64x8, prelude::*};
use tensor_core::kernel::{as_bytes, as_bytes_mut, as_words, cast};
use tensor_core::{DType, Element, Number};

/// Which values come first. Either way every NaN counts as larger than infinity, -0.0 ties with
/// 0.0, and of equal values the one at the lower index comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Order {
    /// The largest first: descending.
    #[doc(alias = "Descending")]
    Largest,
    /// The smallest first: ascending.
    #[doc(alias = "Ascending")]
    Smallest,
}

/// A signed integer. A value has the same key in every such type that is at least as wide as it is.
pub(crate) trait Key:
    Number
    + bytemuck::Pod
    + Ord
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    const FIRST: Self = Self::MAX_IDENTITY;
    const LAST: Self = Self::MIN_IDENTITY;
    const BITS: u32 = 8 * size_of::<Self>() as u32;
}

impl Key for i8 {}
impl Key for i16 {}
impl Key for i32 {}
impl Key for i64 {}

/// A bit for each of `keys` that is at most `bound`. Compilers do not find this instruction themselves.
#[inline(always)]
pub(crate) fn at_most<S: Simd, K: Key>(simd: S, keys: &[K; 8], bound: K) -> u8 {
    let above = if const { K::BITS == 32 } {
        i32x8::from_slice(simd, bytemuck::cast_slice(keys))
            .simd_gt(cast::<K, i32>(bound))
            .to_bitmask()
    } else {
        i64x8::from_slice(simd, bytemuck::cast_slice(keys))
            .simd_gt(cast::<K, i64>(bound))
            .to_bitmask()
    };
    !above as u8
}

/// An [`Order`] as the bits to flip in an ascending key.
#[derive(Clone, Copy)]
pub(crate) struct Ranking<K>(K);

impl<K: Key> Ranking<K> {
    #[inline]
    pub(crate) fn new(order: Order) -> Self {
        Self(cast(if order == Order::Largest { -1 } else { 0 }))
    }

    /// The key of a value that is no wider than `K`. It has no branch, so loops over it vectorise.
    #[inline]
    pub(crate) fn key<T: Element>(self, value: T) -> K {
        let ascending = if const { T::DTYPE.is_float() } {
            // Sign and magnitude as two's complement, which also makes the two zeros one.
            let (bits, largest) = (cast::<_, K>(as_words(&[value])[0]), cast(Bits::<T>::SIGN - 1));
            let magnitude = bits & largest;
            let signed = if bits == magnitude { magnitude } else { K::default().minus(magnitude) };
            if magnitude > cast(Bits::<T>::INFINITY) { largest } else { signed }
        } else {
            cast::<T, K>(value).minus(cast(Bits::<T>::BIAS))
        };
        ascending ^ self.0
    }

    /// A value with this key. Only one that [`shares_key`] may not come back as it was.
    #[inline]
    pub(crate) fn value<T: Element>(self, key: K) -> T {
        let ascending = key ^ self.0;
        if const { !T::DTYPE.is_float() } {
            return cast(ascending.plus(cast(Bits::<T>::BIAS)));
        }
        let negated = K::default().minus(ascending) | cast(Bits::<T>::SIGN);
        from_word(cast(if ascending < K::default() { negated } else { ascending }))
    }
}

/// The float that has these bits.
#[inline]
pub(crate) fn from_word<T: Element>(bits: T::Word) -> T {
    let mut value = [T::default()];
    as_bytes_mut(&mut value).expect("any bits are a float").copy_from_slice(as_bytes(&[bits]));
    value[0]
}

/// Whether `value` is a NaN or -0.0, whose keys stand for other bits too.
#[inline]
pub(crate) fn shares_key<T: Element, K: Key>(value: T) -> bool {
    let bits = cast::<_, K>(as_words(&[value])[0]);
    let is_nan = bits & cast(Bits::<T>::SIGN - 1) > cast(Bits::<T>::INFINITY);
    T::DTYPE.is_float() & (is_nan | (bits == cast(Bits::<T>::SIGN)))
}

/// Bit patterns of `T`.
struct Bits<T>(T);

impl<T: Element> Bits<T> {
    const SIGN: u64 = 1 << (8 * size_of::<T>() - 1);
    /// What centres an integer's range on zero.
    const BIAS: u64 = if T::DTYPE.is_signed() { 0 } else { Self::SIGN };
    const INFINITY: u64 = match T::DTYPE {
        DType::F16 => 0x7c00,
        DType::BF16 => 0x7f80,
        DType::F32 => f32::INFINITY.to_bits() as u64,
        _ => f64::INFINITY.to_bits(),
    };
}
