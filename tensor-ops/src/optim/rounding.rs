//! Stochastic rounding. A step that is small next to an `f16` or `bf16` value would be rounded away every
//! time. Rounded up with a chance of its share of the gap, it is right on average.

use tensor_core::kernel::SplitMix64;
use tensor_core::{DType, Element};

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

    /// Moves each value of row `id` to one of the two nearest that `T` holds, unless it is one.
    #[inline(always)]
    pub(super) fn round<T: Element>(self, id: usize, row: &mut [f32]) {
        let mut draw = self.0.at(id as u64) as u32;
        for value in row {
            let (magnitude, sign) = (value.abs(), value.to_bits() & 1 << 31);
            let rounded = if T::DTYPE == DType::BF16 {
                drop_bits(magnitude, 16, draw)
            } else {
                // Just above the least normal value, the spacing is that of all below it.
                let lift = if magnitude < LEAST_NORMAL { LEAST_NORMAL } else { 0.0 };
                drop_bits(magnitude + lift, 13, draw) - lift
            };
            *value =
                if magnitude.is_nan() { *value } else { f32::from_bits(rounded.to_bits() | sign) };
            draw = draw.wrapping_add(STRIDE);
        }
    }
}

#[inline(always)]
fn drop_bits(magnitude: f32, count: u32, draw: u32) -> f32 {
    f32::from_bits(magnitude.to_bits().wrapping_add(draw >> (32 - count)) & !0 << count)
}
