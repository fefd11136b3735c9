//! Rows as small integers, with a scale and a bias for each row.
#![doc(hidden)]

use fearless_simd::{f32x8, prelude::*};
use half::f16;

use super::format::{RowCodec, RowFormat};
use crate::base::error::{ErrorKind, Result, ensure};
use crate::element::{Element, convert::cast, number::Arithmetic};
use crate::memory::simd::cast8;

/// [`RowFormat::Int8`].
pub struct Int8Codec;

impl Int8Codec {
    #[inline(always)]
    fn scale_and_bias(row: &[u8]) -> [f32; 2] {
        let trailer: &[u8; 8] = row.last_chunk().expect("a row ends in a scale and a bias");
        let halves = trailer.as_chunks().0;
        [f32::from_le_bytes(halves[0]), f32::from_le_bytes(halves[1])]
    }
}

impl RowCodec for Int8Codec {
    const FORMAT: RowFormat = RowFormat::Int8;
    type Stored = u8;
    type Value = f32;
    type Group = [u8; 8];

    #[inline(always)]
    fn encode(id: usize, values: &[f32], row: &mut [u8]) -> Result<()> {
        let (min, max) = extremes(values);
        let range = max - min;
        ensure(range.is_finite(), ErrorKind::InvalidArgument, || {
            format!("row {id} spans {min:e} to {max:e}, which is not a finite range")
        })?;
        let (codes, trailer) = row.split_at_mut(values.len());
        let inverse_scale = 255.0 / (range + 1e-8);
        for (code, &value) in codes.iter_mut().zip(values) {
            *code = nearest((value - min) * inverse_scale, 255.0);
        }
        trailer.copy_from_slice([range / 255.0, min].map(f32::to_le_bytes).as_flattened());
        Ok(())
    }

    #[inline(always)]
    fn groups(codes: &[u8]) -> &[[u8; 8]] {
        codes.as_chunks().0
    }

    #[inline(always)]
    fn decode<U: Element>(row: &[u8], codes: &[u8], n: usize) -> U {
        let [scale, bias] = Self::scale_and_bias(row);
        cast(f32::from(codes[n]).mul_add(scale, bias))
    }

    #[inline(always)]
    fn decode8<S: Simd, U: Element>(simd: S, row: &[u8], codes: &[u8; 8]) -> [U; 8] {
        let ([scale, bias], mut values) = (Self::scale_and_bias(row), [0.0; 8]);
        for lane in 0..8 {
            values[lane] = f32::from(codes[lane]).mul_add(scale, bias);
        }
        cast8(simd, &values)
    }
}

/// [`RowFormat::Int4`]. A code times an `f16` is exact in `f32`, so fusing the two steps of a value
/// changes no bit.
pub struct Int4Codec;

impl Int4Codec {
    #[inline(always)]
    fn scale_and_bias(row: &[u8]) -> [f16; 2] {
        let trailer: [u8; 4] = *row.last_chunk().expect("a row ends in a scale and a bias");
        let [scale, bias] = bytemuck::cast(trailer);
        [f16::from_le_bytes(scale), f16::from_le_bytes(bias)]
    }
}

impl RowCodec for Int4Codec {
    const FORMAT: RowFormat = RowFormat::Int4;
    type Stored = u8;
    type Value = f32;
    type Group = [u8; 4];

    #[inline(always)]
    fn encode(id: usize, values: &[f32], row: &mut [u8]) -> Result<()> {
        let (min, max) = extremes(values);
        let bias: f16 = cast(min);
        let scale: f16 = cast((max - cast::<f16, f32>(bias)) / 15.0);
        ensure(scale.is_finite() && bias.is_finite(), ErrorKind::InvalidArgument, || {
            format!("row {id} spans {min:e} to {max:e}, so its scale or bias is not a finite f16")
        })?;
        let scale = if scale == f16::ZERO { f16::ONE } else { scale };
        let (least, inverse_scale) = (cast::<f16, f32>(bias), 1.0 / cast::<f16, f32>(scale));
        let code = |value: f32| nearest((value - least) * inverse_scale, 15.0);
        let (codes, trailer) = row.split_at_mut(values.len() / 2);
        for (pair, &[even, odd]) in codes.iter_mut().zip(values.as_chunks().0) {
            *pair = code(even) | code(odd) << 4;
        }
        trailer.copy_from_slice([scale, bias].map(f16::to_le_bytes).as_flattened());
        Ok(())
    }

    #[inline(always)]
    fn groups(codes: &[u8]) -> &[[u8; 4]] {
        codes.as_chunks().0
    }

    #[inline(always)]
    fn decode<U: Element>(row: &[u8], codes: &[u8], n: usize) -> U {
        let [scale, bias] = Self::scale_and_bias(row).map(cast::<f16, f32>);
        cast(f32::from(codes[n / 2] >> (n % 2 * 4) & 15) * scale + bias)
    }

    #[inline(always)]
    fn decode8<S: Simd, U: Element>(simd: S, row: &[u8], codes: &[u8; 4]) -> [U; 8] {
        let [scale, bias] = Self::scale_and_bias(row);
        let (scale, bias) = (cast8(simd, &[scale; 8]), cast8(simd, &[bias; 8]));
        let (word, mut codes) = (i32::from_le_bytes(*codes), [0.0; 8]);
        for (lane, code) in codes.iter_mut().enumerate() {
            *code = (word >> (4 * lane) & 15) as f32;
        }
        let vector = |lanes| f32x8::load_array(simd, lanes);
        cast8(simd, &vector(codes).mul_add(vector(scale), vector(bias)).to_array())
    }
}

/// The least and the greatest value, which are NaN if any is.
#[inline(always)]
fn extremes(values: &[f32]) -> (f32, f32) {
    let first = values.first().copied().unwrap_or(0.0);
    let ((groups, rest), mut lanes) = (values.as_chunks::<8>(), [[first; 8]; 2]);
    for group in groups {
        for (lane, &value) in group.iter().enumerate() {
            (lanes[0][lane], lanes[1][lane]) =
                (lanes[0][lane].least(value), lanes[1][lane].greatest(value));
        }
    }
    let min = lanes[0].iter().chain(rest).fold(first, |min, &value| min.least(value));
    (min, lanes[1].iter().chain(rest).fold(first, |max, &value| max.greatest(value)))
}

/// `value`, which is not NaN, rounded half to even and clamped to `0..=most`.
#[inline(always)]
fn nearest(value: f32, most: f32) -> u8 {
    let raised = if value > 0.0 { value } else { 0.0 };
    // Next to 2^23, `f32` has the spacing of integers, so the addition does the rounding.
    (if raised < most { raised } else { most } + 8_388_608.0).to_bits() as u8
}
