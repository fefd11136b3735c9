//! Casts in the forms that vector instructions take.
#![allow(unsafe_code)]

use fearless_simd::Simd;
use half::f16;

use crate::element::convert::cast;
use crate::element::same_type::{same_type, same_type_mut};
use crate::element::{DType, Element};

/// [`cast`] on eight values. From `f16`, and from `f32` to `f16`, it uses the CPU's own instruction
/// where there is one.
#[inline(always)]
pub fn cast8<S: Simd, T: Element, U: Element>(simd: S, values: &[T; 8]) -> [U; 8] {
    let mut converted = [U::default(); 8];
    let halves = same_type::<T, f16>(values).and_then(|halves| halves.as_array());
    if let Some(same) = same_type(values) {
        converted.copy_from_slice(same);
    } else if let Some(singles) = halves.and_then(|halves| widen_f16(simd, halves)) {
        for lane in 0..8 {
            converted[lane] = cast(singles[lane]);
        }
    } else if let Some(out) = same_type_mut::<U, f16>(&mut converted)
        && let Some(singles) = same_type::<T, f32>(values).and_then(|singles| singles.as_array())
        && let Some(halves) = narrow_f16(simd, singles)
    {
        out.copy_from_slice(&halves);
    } else {
        for lane in 0..8 {
            converted[lane] = cast(values[lane]);
        }
    }
    converted
}

/// With AVX-512, casts between `f16` and `f32` in whole vectors. Returns how many values it cast.
#[inline(always)]
pub(super) fn cast_halves_by_16<T: Element, U: Element>(values: &[T], out: &mut [U]) -> usize {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = super::simd::level().as_avx512() {
        use std::arch::x86_64::*;
        let steps = out.as_chunks_mut::<16>().0.iter_mut().zip(values.as_chunks::<16>().0);
        let count = 16 * steps.len();
        simd.vectorize(
            #[inline(always)]
            || {
                for (out, step) in steps {
                    let (from, to) = (step.as_ptr(), out.as_mut_ptr());
                    // SAFETY: the token proves AVX-512. Each arm reads and writes sixteen of its types.
                    unsafe {
                        match (T::DTYPE, U::DTYPE) {
                            (DType::F32, DType::F16) => _mm256_storeu_si256(
                                to.cast(),
                                _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm512_loadu_ps(
                                    from.cast(),
                                )),
                            ),
                            (DType::F16, DType::F32) => _mm512_storeu_ps(
                                to.cast(),
                                _mm512_cvtph_ps(_mm256_loadu_si256(from.cast())),
                            ),
                            _ => unreachable!("one type is `f16`, and the other `f32`"),
                        }
                    }
                }
            },
        );
        return count;
    }
    let _ = (values, out);
    0
}

/// [`cast`] from a float to an integer of up to 32 bits, in a form that compilers vectorise.
#[inline(always)]
pub(super) fn truncate<T: Element, U: Element>(value: T) -> U {
    macro_rules! through {
        ($float:ty, $below_limit:expr) => {{
            let value: $float = cast(value);
            let (least, most): (U, U) = (cast(f32::MIN), cast(f32::MAX));
            let (low, high) = (cast::<U, $float>(least), cast::<U, $float>(most).min($below_limit));
            let number = if value.is_nan() { 0.0 } else { value };
            let raised = if number > low { number } else { low };
            let clamped = if raised < high { raised } else { high };
            // SAFETY: it is not NaN, no less than the least `U`, and below 2^31.
            let whole: i32 = unsafe { clamped.to_int_unchecked() };
            if size_of::<U>() == 4 && value > high { most } else { cast(whole) }
        }};
    }
    assert!(truncates_quickly::<T, U>());
    if size_of::<T>() == 8 {
        through!(f64, i32::MAX.into())
    } else {
        through!(f32, 2_147_483_520.0)
    }
}

/// Whether [`truncate`] takes these types.
pub(super) const fn truncates_quickly<T: Element, U: Element>() -> bool {
    use DType::{I8, I16, I32, U8, U16};
    T::DTYPE.is_float() && matches!(U::DTYPE, I8 | I16 | I32 | U8 | U16)
}

#[inline(always)]
fn widen_f16<S: Simd>(simd: S, halves: &[f16; 8]) -> Option<[f32; 8]> {
    #[cfg(target_arch = "x86_64")]
    if simd.level().as_avx2().is_some() {
        // SAFETY: the token proves the AVX2 level, which includes F16C.
        let singles = unsafe { std::arch::x86_64::_mm256_cvtph_ps(bytemuck::cast(*halves)) };
        return Some(bytemuck::cast(singles));
    }
    let _ = (simd, halves);
    None
}

#[inline(always)]
fn narrow_f16<S: Simd>(simd: S, singles: &[f32; 8]) -> Option<[f16; 8]> {
    #[cfg(target_arch = "x86_64")]
    if simd.level().as_avx2().is_some() {
        use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT, _mm256_cvtps_ph};
        // SAFETY: the token proves the AVX2 level, which includes F16C.
        let halves =
            unsafe { _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(bytemuck::cast(*singles)) };
        return Some(bytemuck::cast(halves));
    }
    let _ = (simd, singles);
    None
}
