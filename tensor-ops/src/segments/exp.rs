//! The exponential of a number that is not positive.
//!
//! It has no branch and no fused multiply-add, so loops over it vectorise and every instruction set
//! gives the same bits. With `x = n ln 2 + r`, the result is `2^n` times a Taylor series in `r`.

use std::f64::consts::{LN_2, LOG2_E};

use tensor_core::kernel::simd::{LINE, prefetch_far};
use tensor_core::kernel::{Real, cast};
use tensor_core::{DType, vectorize};

/// `ln 2` to so few bits that multiplying it by any `n` is exact in `f32`.
const LN_2_HIGH: f64 = 355.0 / 512.0;
/// The rest of `ln 2`. The last term is what the `f64` constant lacks.
const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;
/// `2^n` is built this many doublings too large, so that it is normal where the result is not.
const HEADROOM: u32 = 64;

/// `1 / k!`.
const TAYLOR: [f64; 14] = {
    let (mut terms, mut k) = ([1.0; 14], 2);
    while k < terms.len() {
        terms[k] = terms[k - 1] / k as f64;
        k += 1;
    }
    terms
};

/// Values that are computed together, since each is a long chain of dependent steps.
const STEP: usize = 32;

/// Sets `out` to `e^(value - shift)`. Arithmetic leaves memory idle, so meanwhile it asks for as many
/// values from `upcoming` on.
pub(super) fn exponentials<W: Real>(values: &[W], shift: W, out: &mut [W], upcoming: *const W) {
    let Some(last) = out.len().checked_sub(STEP) else {
        let (mut padded, mut results) = ([shift; STEP], [shift; STEP]);
        padded[..out.len()].copy_from_slice(&values[..out.len()]);
        exponentials(&padded, shift, &mut results, upcoming);
        return out.copy_from_slice(&results[..out.len()]);
    };
    vectorize!({
        let (values, shift, out, upcoming) = (values, shift, &mut *out, upcoming);
        // The last step may overlap the one before it.
        for at in (0..out.len().div_ceil(STEP)).map(|step| last.min(step * STEP)) {
            for line in 0..STEP * size_of::<W>() / LINE {
                prefetch_far(upcoming.wrapping_add(at).wrapping_byte_add(line * LINE));
            }
            let mut step = *values[at..].first_chunk::<STEP>().expect("a step fits");
            for value in &mut step {
                *value = exp(*value - shift);
            }
            out[at..at + STEP].copy_from_slice(&step);
        }
    });
}

/// `e^x` for `x <= 0`, within two units in the last place. NaN gives NaN.
#[inline(always)]
fn exp<W: Real>(x: W) -> W {
    let double = W::DTYPE == DType::F64;
    let (underflow, degree, fraction_bits) =
        if double { (-746.0, 13, 52) } else { (-104.0, 7, 23) };
    // Computing with 0 instead keeps masked-out elements clear of slow subnormal arithmetic.
    let vanishes = x < cast(underflow);
    let x = if vanishes { W::ADD_IDENTITY } else { x };

    // Adding this rounds to an integer, and leaves that in the low bits of the sum.
    let rounder: W = cast(3u64 << (fraction_bits - 1));
    let shifted = x * cast(LOG2_E) + rounder;
    let n = shifted - rounder;
    let r = x - n * cast(LN_2_HIGH) - n * cast(LN_2_LOW);
    // The odd and the even terms are two chains that the CPU overlaps. The largest go in last.
    let square = r * r;
    let (mut even, mut odd): (W, W) = (cast(TAYLOR[degree - 1]), cast(TAYLOR[degree]));
    for k in (1..degree / 2).rev() {
        even = even * square + cast(TAYLOR[2 * k]);
        odd = odd * square + cast(TAYLOR[2 * k + 1]);
    }
    let series = (odd * r + even) * square + r + W::MUL_IDENTITY;

    let power: W = if double {
        let exponent = cast::<W, f64>(shifted).to_bits().wrapping_add(u64::from(1023 + HEADROOM));
        cast(f64::from_bits(exponent << fraction_bits))
    } else {
        let exponent = cast::<W, f32>(shifted).to_bits().wrapping_add(127 + HEADROOM);
        cast(f32::from_bits(exponent << 23))
    };
    let result = series * power * cast(1.0 / (1u128 << HEADROOM) as f64);
    if vanishes { W::ADD_IDENTITY } else { result }
}
