//! How a stored row becomes values.

use std::marker::PhantomData;

use tensor_core::Element;
use tensor_core::kernel::simd::{LINE, Simd, cast8, prefetch_far};
use tensor_core::kernel::{Int8Row, cast, same_type};

/// A way of storing rows. Its functions are inlined into vectorised loops.
pub trait Codec: Send + Sync + 'static {
    /// What a stored row is a slice of.
    type Stored: Element;
    /// What it decodes to.
    type Value: Element;

    /// The `N` values from `column` on, cast to `U`, or `None` if the row is too short for them.
    fn decode<S: Simd, U: Element, const N: usize>(
        simd: S,
        row: &[Self::Stored],
        column: usize,
    ) -> Option<[U; N]>;

    /// Asks for what [`decode`](Self::decode) will read of `row`, which need not exist.
    fn prefetch<const N: usize>(row: *const [Self::Stored], column: usize);

    /// The stored elements themselves, if they need no decoding to be `U`s.
    fn as_values<U: Element>(stored: &[Self::Stored]) -> Option<&[U]>;

    /// Decodes a whole row, of which `out` has the width.
    #[inline(always)]
    fn decode_row<S: Simd, U: Element>(simd: S, row: &[Self::Stored], out: &mut [U]) {
        let (groups, rest) = out.as_chunks_mut::<8>();
        let whole = groups.len() * 8;
        for (group, out) in groups.iter_mut().enumerate() {
            *out = Self::decode(simd, row, group * 8).expect("the row is as wide as `out`");
        }
        for (column, out) in (whole..).zip(rest) {
            [*out] = Self::decode(simd, row, column).expect("the row is as wide as `out`");
        }
    }
}

/// Rows that hold their values as they are.
pub struct Plain<T>(PhantomData<T>);

/// The rows of an [`Int8Table`](tensor_core::Int8Table).
pub struct Int8;

impl<T: Element> Codec for Plain<T> {
    type Stored = T;
    type Value = T;

    #[inline(always)]
    fn decode<S: Simd, U: Element, const N: usize>(
        simd: S,
        row: &[T],
        column: usize,
    ) -> Option<[U; N]> {
        let (groups, rest) = row.get(column..column + N)?.as_chunks::<8>();
        let mut values = [U::default(); N];
        for (group, stored) in groups.iter().enumerate() {
            values[group * 8..][..8].copy_from_slice(&cast8(simd, stored));
        }
        for (lane, &stored) in rest.iter().enumerate() {
            values[N / 8 * 8 + lane] = cast(stored);
        }
        Some(values)
    }

    #[inline(always)]
    fn prefetch<const N: usize>(row: *const [T], column: usize) {
        prefetch_bytes(row.cast::<T>().wrapping_add(column).cast(), N * size_of::<T>());
    }

    #[inline(always)]
    fn as_values<U: Element>(stored: &[T]) -> Option<&[U]> {
        same_type(stored)
    }
}

impl Codec for Int8 {
    type Stored = u8;
    type Value = f32;

    #[inline(always)]
    fn decode<S: Simd, U: Element, const N: usize>(
        _: S,
        row: &[u8],
        column: usize,
    ) -> Option<[U; N]> {
        if row.len() < column + N + Int8Row::TRAILER {
            return None;
        }
        let row = Int8Row::new(row);
        let mut values = [U::default(); N];
        for (value, &code) in values.iter_mut().zip(&row.codes[column..][..N]) {
            *value = cast(row.decode(code));
        }
        Some(values)
    }

    #[inline(always)]
    fn prefetch<const N: usize>(row: *const [u8], column: usize) {
        prefetch_bytes(row.cast::<u8>().wrapping_add(column), N);
        prefetch_far(row.cast::<u8>().wrapping_add(row.len()).wrapping_sub(1));
    }

    #[inline(always)]
    fn as_values<U: Element>(_: &[u8]) -> Option<&[U]> {
        None
    }
}

#[inline(always)]
fn prefetch_bytes(start: *const u8, len: usize) {
    for line in 0..len.div_ceil(LINE) {
        prefetch_far(start.wrapping_add(line * LINE));
    }
    // Data that does not start on a line reaches into one more.
    prefetch_far(start.wrapping_add(len - 1));
}
