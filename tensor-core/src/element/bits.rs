//! Elements seen as plain bits, so that code which only moves data is compiled once per size.
#![allow(unsafe_code)]

use half::{bf16, f16};

use super::convert::Convert;

/// An unsigned integer that stands in for every element type of its size.
pub trait Word: Bits<Word = Self> + Convert + bytemuck::Pod + Default + Ord + Send + Sync {}

impl Word for u8 {}
impl Word for u16 {}
impl Word for u32 {}
impl Word for u64 {}

/// The seal of [`Element`](super::Element).
///
/// # Safety
///
/// `Word` has the size and alignment of `Self`, which has no padding and for which zero bits are a
/// value. If `ANY_BITS`, all bit patterns are values.
pub unsafe trait Bits: Copy + 'static {
    #[doc(hidden)]
    type Word: Word;
    #[doc(hidden)]
    const ANY_BITS: bool = true;
}

macro_rules! bits {
    ($($word:ty: $($type:ty),*;)*) => {$($(
        // SAFETY: a primitive number of the word's size, or a transparent wrapper of one.
        unsafe impl Bits for $type { type Word = $word; }
    )*)*};
}

bits! { u8: u8, i8; u16: u16, i16, f16, bf16; u32: u32, i32, f32; u64: u64, i64, f64; }
#[cfg(target_pointer_width = "64")]
bits! { u64: usize; }
#[cfg(target_pointer_width = "32")]
bits! { u32: usize; }

// SAFETY: a bool is one byte, and zero is `false`.
unsafe impl Bits for bool {
    type Word = u8;
    const ANY_BITS: bool = false;
}

/// The same memory as unsigned integers.
#[inline(always)]
pub fn as_words<T: Bits>(values: &[T]) -> &[T::Word] {
    // SAFETY: the layouts agree (see `Bits`), and any initialised bits are a word.
    unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), values.len()) }
}

/// The same memory as bytes, in the machine's byte order.
#[inline(always)]
pub fn as_bytes<T: Bits>(values: &[T]) -> &[u8] {
    bytemuck::cast_slice(as_words(values))
}

/// The same memory as writable bytes, or `None` for `bool`, which not every byte is.
#[inline(always)]
pub fn as_bytes_mut<T: Bits>(values: &mut [T]) -> Option<&mut [u8]> {
    let (start, len) = (values.as_mut_ptr().cast(), size_of_val(values));
    // SAFETY: the range is the slice's own, and whatever is written to it is a valid `T`.
    T::ANY_BITS.then(|| unsafe { std::slice::from_raw_parts_mut(start, len) })
}
