//! How a table's rows are stored: as a value for files, and as a type for kernels.
#![doc(hidden)]

use std::marker::PhantomData;

use crate::base::error::{ErrorKind, Result, ensure};
use crate::element::{Element, convert::cast, number::Arithmetic, same_type::same_type};
use crate::memory::simd::{Simd, cast8};

/// A way of storing rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowFormat {
    /// The values as they are.
    Plain,
    /// A byte for each value, then a scale and a bias. See [`Int8Table`](super::Int8Table).
    Int8,
}

impl RowFormat {
    /// How many elements a row of `width` values is stored in.
    #[inline]
    pub const fn stored_width(self, width: usize) -> usize {
        match self {
            Self::Plain => width,
            Self::Int8 => width.saturating_add(Int8Row::TRAILER),
        }
    }

    /// How many values a row of `stored` elements holds, or `None` if no row is that long.
    #[inline]
    pub const fn width(self, stored: usize) -> Option<usize> {
        match self {
            Self::Plain => Some(stored),
            Self::Int8 => stored.checked_sub(Int8Row::TRAILER),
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

    /// Stores the `values` of row `id`, or fails if the format cannot hold them.
    fn encode(id: usize, values: &[f32], row: &mut [Self::Stored]) -> Result<()>;

    /// The stored elements that hold the values, without what else the row has.
    fn codes(row: &[Self::Stored]) -> &[Self::Stored];

    /// The value of one of the codes of `row`, cast to `U`.
    fn decode<U: Element>(row: &[Self::Stored], code: Self::Stored) -> U;

    /// [`decode`](Self::decode) for eight codes.
    fn decode8<S: Simd, U: Element>(
        simd: S,
        row: &[Self::Stored],
        codes: &[Self::Stored; 8],
    ) -> [U; 8];

    /// The stored elements themselves, if they need no decoding to be `U`s.
    fn as_values<U: Element>(row: &[Self::Stored]) -> Option<&[U]>;

    /// Decodes a whole row, of which `out` has the width.
    #[inline(always)]
    fn decode_row<S: Simd, U: Element>(simd: S, row: &[Self::Stored], out: &mut [U]) {
        by_eights(
            Self::codes(row),
            out,
            #[inline(always)]
            |codes| Self::decode8(simd, row, codes),
            |code| Self::decode(row, code),
        );
    }
}

/// Fills `out` from as many `codes`. The last eight may overlap those before.
#[inline(always)]
fn by_eights<T: Copy, U>(
    codes: &[T],
    out: &mut [U],
    eight: impl Fn(&[T; 8]) -> [U; 8],
    one: impl Fn(T) -> U,
) {
    let codes = &codes[..out.len()];
    let (Some(last_codes), Some(last)) = (codes.last_chunk(), out.last_chunk_mut()) else {
        return out.iter_mut().zip(codes).for_each(|(out, &code)| *out = one(code));
    };
    *last = eight(last_codes);
    let whole = (out.len() - 1) / 8;
    let (steps, rest) = out.as_chunks_mut().0[..whole].as_chunks_mut::<4>();
    let (code_steps, last_codes) = codes.as_chunks().0[..whole].as_chunks::<4>();
    for (out, codes) in steps.iter_mut().zip(code_steps) {
        for group in 0..4 {
            out[group] = eight(&codes[group]);
        }
        // Keeps the compiler from vectorising across steps, with a shuffle for every element.
        std::hint::black_box(());
    }
    for (out, codes) in rest.iter_mut().zip(last_codes) {
        *out = eight(codes);
        std::hint::black_box(());
    }
}

/// [`RowFormat::Plain`] for values of type `T`.
pub struct PlainCodec<T>(PhantomData<T>);

impl<T: Element> RowCodec for PlainCodec<T> {
    const FORMAT: RowFormat = RowFormat::Plain;
    type Stored = T;
    type Value = T;

    #[inline(always)]
    fn encode(_: usize, values: &[f32], row: &mut [T]) -> Result<()> {
        row.iter_mut().zip(values).for_each(|(stored, &value)| *stored = cast(value));
        Ok(())
    }

    #[inline(always)]
    fn codes(row: &[T]) -> &[T] {
        row
    }

    #[inline(always)]
    fn decode<U: Element>(_: &[T], code: T) -> U {
        cast(code)
    }

    #[inline(always)]
    fn decode8<S: Simd, U: Element>(simd: S, _: &[T], codes: &[T; 8]) -> [U; 8] {
        cast8(simd, codes)
    }

    #[inline(always)]
    fn as_values<U: Element>(row: &[T]) -> Option<&[U]> {
        same_type(row)
    }
}

/// [`RowFormat::Int8`].
pub struct Int8Codec;

impl RowCodec for Int8Codec {
    const FORMAT: RowFormat = RowFormat::Int8;
    type Stored = u8;
    type Value = f32;

    #[inline(always)]
    fn encode(id: usize, values: &[f32], row: &mut [u8]) -> Result<()> {
        let first = values.first().copied().unwrap_or(0.0);
        let (min, max) =
            values.iter().fold((first, first), |(min, max), &x| (min.least(x), max.greatest(x)));
        let range = max - min;
        ensure(range.is_finite(), ErrorKind::InvalidArgument, || {
            format!("row {id} spans {min:e} to {max:e}, which is not a finite range")
        })?;
        let (codes, trailer) = row.split_at_mut(values.len());
        let inverse_scale = 255.0 / (range + 1e-8);
        for (code, &value) in codes.iter_mut().zip(values) {
            *code = ((value - min) * inverse_scale).round_ties_even() as u8;
        }
        trailer.copy_from_slice([range / 255.0, min].map(f32::to_le_bytes).as_flattened());
        Ok(())
    }

    #[inline(always)]
    fn codes(row: &[u8]) -> &[u8] {
        Int8Row::new(row).codes
    }

    #[inline(always)]
    fn decode<U: Element>(row: &[u8], code: u8) -> U {
        cast(Int8Row::new(row).decode(code))
    }

    #[inline(always)]
    fn decode8<S: Simd, U: Element>(simd: S, row: &[u8], codes: &[u8; 8]) -> [U; 8] {
        cast8(simd, &Int8Row::new(row).decode8(codes))
    }

    #[inline(always)]
    fn decode_row<S: Simd, U: Element>(simd: S, row: &[u8], out: &mut [U]) {
        let row = Int8Row::new(row);
        by_eights(
            row.codes,
            out,
            #[inline(always)]
            move |codes| cast8(simd, &row.decode8(codes)),
            move |code| cast(row.decode(code)),
        );
    }

    #[inline(always)]
    fn as_values<U: Element>(_: &[u8]) -> Option<&[U]> {
        None
    }
}

/// One stored row, taken apart.
#[derive(Clone, Copy, Debug)]
pub struct Int8Row<'a> {
    pub codes: &'a [u8],
    pub scale: f32,
    pub bias: f32,
}

impl<'a> Int8Row<'a> {
    /// The bytes that follow a row's codes.
    pub const TRAILER: usize = 8;

    #[inline(always)]
    pub fn new(packed: &'a [u8]) -> Self {
        let (rest, bias) = packed.split_last_chunk().expect("a packed row ends in a bias");
        let (codes, scale) = rest.split_last_chunk().expect("a packed row has a scale");
        Self { codes, scale: f32::from_le_bytes(*scale), bias: f32::from_le_bytes(*bias) }
    }

    #[inline(always)]
    pub fn decode(self, code: u8) -> f32 {
        f32::from(code).mul_add(self.scale, self.bias)
    }

    #[inline(always)]
    fn decode8(self, codes: &[u8; 8]) -> [f32; 8] {
        let mut values = [0.0; 8];
        for lane in 0..8 {
            values[lane] = self.decode(codes[lane]);
        }
        values
    }
}
