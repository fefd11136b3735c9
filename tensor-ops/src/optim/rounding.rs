//! Stochastic rounding. A step that is small next to an `f16` or `bf16` value would be rounded away every
//! time. Rounded up with a chance of its share of the gap, it is right on average.

use fearless_simd::{f32x8, prelude::*, u32x8};
use tensor_core::kernel::SplitMix64;
use tensor_core::kernel::simd::cast8;
use tensor_core::{DType, Float, bf16};

/// The least normal `f16`.
const LEAST_NORMAL: f32 = 1.0 / 16384.0;
/// 2^32 over the golden ratio. Its multiples are spread evenly, so a row's errors nearly cancel.
const STRIDE: u32 = 0x9e37_79b9;

/// The draws of one step.
#[derive(Clone, Copy)]
pub(super) struct Rounding(SplitMix64);

impl Rounding {
    pub(super) fn new(seed: u64, step: u64) -> Self {
        Self(SplitMix64::new(seed).fork(SplitMix64::mix(step)))
    }

    /// Only a half-precision `T` has any.
    #[inline(always)]
    pub(super) fn of_row<T>(self, id: usize) -> Draws {
        Draws(if size_of::<T>() == 2 { self.0.at(id as u64) as u32 } else { 0 })
    }
}

/// The draws of one row.
#[derive(Clone, Copy, Default)]
pub(super) struct Draws(u32);

impl Draws {
    /// Each of the `values` from `column` on as one of the two nearest `T`s, unless it is one.
    #[inline(always)]
    pub(super) fn round<S: Simd, T: Float>(
        self,
        simd: S,
        column: usize,
        values: [T::Wide; 8],
    ) -> [T; 8] {
        if const { size_of::<T>() > 2 } {
            return cast8(simd, &values);
        }
        let (values, first) =
            (cast8::<S, _, f32>(simd, &values), (column as u32).wrapping_mul(STRIDE));
        let values = f32x8::load_array(simd, values);
        let draws = u32x8::from_fn(simd, |lane| (lane as u32).wrapping_mul(STRIDE))
            + self.0.wrapping_add(first);
        if const { matches!(T::DTYPE, DType::BF16) } {
            let rounded = values
                .simd_eq(values)
                .select(drop_bits(values, 16, draws), f32x8::splat(simd, f32::NAN));
            let (words, mut halves) =
                ((rounded.bitcast::<u32x8<S>>() >> 16).to_array(), [bf16::ZERO; 8]);
            for lane in 0..8 {
                halves[lane] = bf16::from_bits(words[lane] as u16);
            }
            return cast8(simd, &halves);
        }
        // Just above the least normal value, the spacing is that of all below it.
        let least = f32x8::splat(simd, LEAST_NORMAL);
        let lift = values.abs().simd_lt(least).select(least, f32x8::splat(simd, 0.0));
        let rounded = (drop_bits(values.abs() + lift, 13, draws) - lift).copysign(values);
        cast8(simd, &values.simd_eq(values).select(rounded, values).to_array())
    }
}

#[inline(always)]
fn drop_bits<S: Simd>(values: f32x8<S>, count: u32, draws: u32x8<S>) -> f32x8<S> {
    ((values.bitcast::<u32x8<S>>() + (draws >> (32 - count))) & (!0 << count)).bitcast()
}
