//! How a table's rows are stored: as a value for files, and as a type for kernels.
#![doc(hidden)]

use std::marker::PhantomData;

use crate::base::error::Result;
use crate::element::{Element, convert::cast, same_type::same_type};
use crate::memory::simd::{Simd, cast8};

/// A way of storing rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowFormat {
    /// The values as they are.
    Plain,
    /// A byte for each value, then a scale and a bias. See [`Int8Table`](super::Int8Table).
    Int8,
    /// A byte for two values, then a scale and a bias. See [`Int4Table`](super::Int4Table).
    Int4,
}

impl RowFormat {
    /// How many values share a stored element. A row is cut only at multiples of this.
    #[inline(always)]
    pub const fn packing(self) -> usize {
        if matches!(self, Self::Int4) { 2 } else { 1 }
    }

    /// How many stored elements follow a row's codes.
    #[inline(always)]
    pub const fn trailer(self) -> usize {
        match self {
            Self::Plain => 0,
            Self::Int8 => 8,
            Self::Int4 => 4,
        }
    }

    /// How many elements a row of `width` values is stored in.
    #[inline]
    pub const fn stored_width(self, width: usize) -> usize {
        (width / self.packing()).saturating_add(self.trailer())
    }

    /// How many values a row of `stored` elements holds, or `None` if no row is that long.
    #[inline]
    pub const fn width(self, stored: usize) -> Option<usize> {
        match stored.checked_sub(self.trailer()) {
            Some(codes) => codes.checked_mul(self.packing()),
            None => None,
        }
    }
}

/// The code of a [`RowFormat`]. Its functions are inlined into vectorised loops.
pub trait RowCodec: Send + Sync + 'static {
    const FORMAT: RowFormat;
    /// What a stored row is a slice of.
    type Stored: Element;
    /// What it decodes to.
    type Value: Element;
    /// The codes of eight values.
    type Group;

    /// Stores the `values` of row `id`, or fails if the format cannot hold them.
    fn encode(id: usize, values: &[Self::Value], row: &mut [Self::Stored]) -> Result<()>;

    /// As many whole groups as some `codes` start with.
    fn groups(codes: &[Self::Stored]) -> &[Self::Group];

    /// Value number `n` among some `codes` of `row`, cast to `U`.
    fn decode<U: Element>(row: &[Self::Stored], codes: &[Self::Stored], n: usize) -> U;

    /// [`decode`](Self::decode) for eight values.
    fn decode8<S: Simd, U: Element>(simd: S, row: &[Self::Stored], codes: &Self::Group) -> [U; 8];

    /// The stored elements that hold the values, without what else the row has.
    #[inline(always)]
    fn codes(row: &[Self::Stored]) -> &[Self::Stored] {
        &row[..row.len() - Self::FORMAT.trailer()]
    }

    /// The group that ends where `codes` do.
    #[inline(always)]
    fn last_group(codes: &[Self::Stored]) -> Option<&Self::Group> {
        Self::groups(&codes[codes.len().checked_sub(8 / Self::FORMAT.packing())?..]).first()
    }

    /// The values of a row from column `first` on, one at a time.
    #[inline(always)]
    fn values<U: Element>(row: &[Self::Stored], first: usize) -> impl Iterator<Item = U> + Clone {
        let codes = Self::codes(row);
        (first..codes.len() * Self::FORMAT.packing()).map(move |n| Self::decode(row, codes, n))
    }

    /// The stored elements themselves, if they need no decoding to be `U`s.
    #[inline(always)]
    fn as_values<U: Element>(row: &[Self::Stored]) -> Option<&[U]> {
        same_type(row).filter(|_| Self::FORMAT == RowFormat::Plain)
    }

    /// Decodes a whole row, of which `out` has the width. The last eight may overlap those before.
    #[inline(always)]
    fn decode_row<S: Simd, U: Element>(simd: S, row: &[Self::Stored], out: &mut [U]) {
        let codes = &row[..out.len() / Self::FORMAT.packing()];
        // In a copy, the compiler knows that writing to `out` does not change the scale and bias.
        let mut trailer = [Self::Stored::default(); 8];
        let trailer = &mut trailer[..Self::FORMAT.trailer()];
        let (half, stored) = (trailer.len() / 2, &row[row.len() - trailer.len()..]);
        trailer[..half].copy_from_slice(&stored[..half]);
        trailer[half..].copy_from_slice(&stored[half..]);
        let (Some(last_codes), Some(last)) = (Self::last_group(codes), out.last_chunk_mut()) else {
            return (0..out.len()).for_each(|n| out[n] = Self::decode(trailer, codes, n));
        };
        *last = Self::decode8(simd, trailer, last_codes);
        let whole = (out.len() - 1) / 8;
        let (steps, rest) = out.as_chunks_mut().0[..whole].as_chunks_mut::<4>();
        let (code_steps, last_codes) = Self::groups(codes)[..whole].as_chunks::<4>();
        for (out, codes) in steps.iter_mut().zip(code_steps) {
            for group in 0..4 {
                out[group] = Self::decode8(simd, trailer, &codes[group]);
            }
            // Keeps the compiler from vectorising across steps, with a shuffle for every element.
            std::hint::black_box(());
        }
        for (out, codes) in rest.iter_mut().zip(last_codes) {
            *out = Self::decode8(simd, trailer, codes);
            std::hint::black_box(());
        }
    }
}

/// [`RowFormat::Plain`] for values of type `T`.
pub struct PlainCodec<T>(PhantomData<T>);

impl<T: Element> RowCodec for PlainCodec<T> {
    const FORMAT: RowFormat = RowFormat::Plain;
    type Stored = T;
    type Value = T;
    type Group = [T; 8];

    #[inline(always)]
    fn encode(_: usize, values: &[T], row: &mut [T]) -> Result<()> {
        row.copy_from_slice(values);
        Ok(())
    }

    #[inline(always)]
    fn groups(codes: &[T]) -> &[[T; 8]] {
        codes.as_chunks().0
    }

    #[inline(always)]
    fn decode<U: Element>(_: &[T], codes: &[T], n: usize) -> U {
        cast(codes[n])
    }

    #[inline(always)]
    fn decode8<S: Simd, U: Element>(simd: S, _: &[T], codes: &[T; 8]) -> [U; 8] {
        cast8(simd, codes)
    }
}
