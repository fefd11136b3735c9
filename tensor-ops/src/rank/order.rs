//! How values rank.
//!
//! Each value maps to an integer key that is lower the earlier the value comes. A key and a position
//! pack into one entry, so that ties need no special case: the answer is the k lowest entries.

use std::cell::Cell;
use std::ops::{BitAnd, BitOr, BitXor, Neg, Not};
use std::thread::LocalKey;

use tensor_core::kernel::{as_words, cast};
use tensor_core::{DType, Element};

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

/// `i32` where that holds both the values and the positions, since it is twice as fast, else `i64`.
pub(crate) trait Key:
    Element
    + bytemuck::Pod
    + Ord
    + From<i32>
    + Neg<Output = Self>
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
{
    /// A key above a position.
    type Entry: Copy + Ord + Default + Send + Sync + 'static;

    const FIRST: Self;
    const LAST: Self;
    /// Comes after every entry of a real position.
    const NO_ENTRY: Self::Entry;
    /// Lists that this thread has used before, so that a warm call allocates nothing.
    const SPARE: &'static LocalKey<Cell<[Vec<Self::Entry>; 2]>>;

    fn at(self, position: usize) -> Self::Entry;
    fn of(entry: Self::Entry) -> Self;
    fn position(entry: Self::Entry) -> usize;
}

macro_rules! keys {
    ($($key:ty, $position:ty, $entry:ty, $spare:ident;)*) => {$(
        thread_local! {
            static $spare: Cell<[Vec<$entry>; 2]> = const { Cell::new([Vec::new(), Vec::new()]) };
        }

        impl Key for $key {
            type Entry = $entry;
            const FIRST: Self = Self::MIN;
            const LAST: Self = Self::MAX;
            const NO_ENTRY: $entry = <$entry>::MAX;
            const SPARE: &'static LocalKey<Cell<[Vec<$entry>; 2]>> = &$spare;

            #[inline(always)]
            fn at(self, position: usize) -> $entry {
                <$entry>::from(self) << Self::BITS | <$entry>::from(position as $position)
            }

            #[inline(always)]
            fn of(entry: $entry) -> Self {
                (entry >> Self::BITS) as Self
            }

            #[inline(always)]
            fn position(entry: $entry) -> usize {
                entry as $position as usize
            }
        }
    )*};
}

keys! {
    i32, u32, i64, NARROW_SPARE;
    i64, u64, i128, WIDE_SPARE;
}

/// Whether `i32` keys will do for lines of `len` values of `T`.
#[inline(always)]
pub(crate) fn is_narrow<T>(len: usize) -> bool {
    size_of::<T>() <= 4 && len <= i32::MAX as usize
}

/// An [`Order`] as the bits to flip in an ascending key.
#[derive(Clone, Copy)]
pub(crate) struct Ranking<K>(K);

impl<K: Key> Ranking<K> {
    pub(crate) fn new(order: Order) -> Self {
        Self(K::from(if order == Order::Largest { -1 } else { 0 }))
    }

    #[inline(always)]
    pub(crate) fn order(self) -> Order {
        if self.0 == K::from(0) { Order::Smallest } else { Order::Largest }
    }

    /// Sets the first of `keys` to those of `values`.
    #[inline(always)]
    pub(crate) fn write_keys<T: Element>(self, values: &[T], keys: &mut [K]) {
        for (key, &value) in keys.iter_mut().zip(values) {
            *key = self.key(value);
        }
    }

    /// The key of a value that is no wider than `K`. It has no branch, so loops over it vectorise.
    #[inline(always)]
    pub(crate) fn key<T: Element>(self, value: T) -> K {
        let ascending = match T::DTYPE {
            DType::F16 => float_key(value, 0x7c00),
            DType::BF16 => float_key(value, 0x7f80),
            DType::F32 => float_key(value, f32::INFINITY.to_bits().into()),
            DType::F64 => float_key(value, f64::INFINITY.to_bits()),
            dtype if !dtype.is_signed() && size_of::<T>() == size_of::<K>() => {
                cast::<T, K>(value) ^ K::FIRST
            }
            _ => cast(value),
        };
        ascending ^ self.0
    }
}

/// Sign and magnitude as two's complement, which also makes the two zeros one.
#[inline(always)]
fn float_key<T: Element, K: Key>(value: T, infinity: u64) -> K {
    let bits: K = cast(as_words(&[value])[0]);
    let magnitude = bits & cast(u64::MAX >> (65 - 8 * size_of::<T>()));
    let signed = if bits == magnitude { magnitude } else { -magnitude };
    if magnitude > cast(infinity) { K::LAST } else { signed }
}
