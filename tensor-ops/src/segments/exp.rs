//! The exponential of a number that is not positive, and the logarithm.
//!
//! They have no branch and no fused multiply-add, so loops over them vectorise and every instruction set
//! gives the same bits. With `x = n ln 2 + r`, the result is `2^n` times a Taylor series in `r`.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use tensor_core::kernel::simd::{LINE, prefetch_far};
use tensor_core::kernel::{Real, cast, work};
use tensor_core::vectorize;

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
const STEPS_TOGETHER: usize = 4;

/// Sets `out` to `e^(value - shift)`. Arithmetic leaves memory idle, so meanwhile it asks for as many
/// values from `upcoming` on.
pub(crate) fn exponentials<W: Real>(values: &[W], shift: W, out: &mut [W], upcoming: *const W) {
    let Some(last) = out.len().checked_sub(STEP) else {
        let (mut padded, mut results) = ([shift; STEP], [shift; STEP]);
        padded[..out.len()].copy_from_slice(&values[..out.len()]);
        exponentials(&padded, shift, &mut results, upcoming);
        return out.copy_from_slice(&results[..out.len()]);
    };
    // The last step may overlap the one before it.
    let (steps, start) = (out.len().div_ceil(STEP), move |step: usize| last.min(step * STEP));
    let normal = vectorize!({
        let (values, shift, out, upcoming) = (values, shift, &mut *out, upcoming);
        let mut reduced = [[[W::ADD_IDENTITY; STEP]; 2]; STEPS_TOGETHER];
        // Two short chains of dependent instructions overlap better than one long one.
        for together in work::blocks(0..steps, STEPS_TOGETHER) {
            let mut all_normal = true;
            for ([rests, powers], at) in reduced.iter_mut().zip(together.clone().map(start)) {
                for line in 0..STEP * size_of::<W>() / LINE {
                    prefetch_far(upcoming.wrapping_add(at).wrapping_byte_add(line * LINE));
                }
                let step = *values[at..].first_chunk::<STEP>().expect("a step fits");
                for lane in 0..STEP {
                    let x = step[lane] - shift;
                    all_normal &= x >= cast(Format::<W>::LEAST_NORMAL);
                    (rests[lane], powers[lane]) = reduce(x);
                }
            }
            if !all_normal {
                return together.start;
            }
            for (&[mut step, powers], at) in reduced.iter().zip(together.map(start)) {
                for lane in 0..STEP {
                    step[lane] = doubled(series(step[lane]), powers[lane]);
                }
                out[at..at + STEP].copy_from_slice(&step);
            }
        }
        steps
    });
    // From the first masked-out value or NaN on, the rest takes the form that handles those.
    vectorize!(@256 _simd => for at in (normal..steps).map(start) {
        let mut step = *values[at..].first_chunk::<STEP>().expect("a step fits");
        for value in &mut step {
            *value = exp(*value - shift);
        }
        out[at..at + STEP].copy_from_slice(&step);
    });
}

/// What differs between `f32` and `f64`.
struct Format<W>(W);

impl<W: Real> Format<W> {
    const DOUBLE: bool = size_of::<W>() == size_of::<f64>();
    const DEGREE: usize = if Self::DOUBLE { 13 } else { 7 };
    const FRACTION_BITS: u32 = if Self::DOUBLE { 52 } else { 23 };
    /// The exponential of this is still a normal number.
    const LEAST_NORMAL: f64 = if Self::DOUBLE { -700.0 } else { -86.0 };
    /// That of anything below this rounds to zero.
    const UNDERFLOW: f64 = if Self::DOUBLE { -746.0 } else { -104.0 };
}

/// `e^x` for `x <= 0`, within two units in the last place. NaN gives NaN.
#[inline(always)]
fn exp<W: Real>(x: W) -> W {
    // Computing with 0 instead keeps masked-out elements clear of slow subnormal arithmetic.
    let vanishes = x < cast(Format::<W>::UNDERFLOW);
    let (r, n) = reduce(if vanishes { W::ADD_IDENTITY } else { x });
    let headroom = (1u128 << HEADROOM) as f64;
    let result = series(r) * doubled(cast(headroom), n) * cast(1.0 / headroom);
    if vanishes { W::ADD_IDENTITY } else { result }
}

/// `r`, and a number whose low bits are `n`.
#[inline(always)]
fn reduce<W: Real>(x: W) -> (W, W) {
    // Adding this rounds to an integer, and leaves that in the low bits of the sum.
    let rounder: W = cast(3u64 << (Format::<W>::FRACTION_BITS - 1));
    let shifted = x * cast(LOG2_E) + rounder;
    let n = shifted - rounder;
    (x - n * cast(LN_2_HIGH) - n * cast(LN_2_LOW), shifted)
}

/// `e^r`. The odd and the even terms are two chains that the CPU overlaps. The largest go in last.
#[inline(always)]
fn series<W: Real>(r: W) -> W {
    let (square, degree) = (r * r, Format::<W>::DEGREE);
    let (mut even, mut odd): (W, W) = (cast(TAYLOR[degree - 1]), cast(TAYLOR[degree]));
    for k in (1..degree / 2).rev() {
        even = even * square + cast(TAYLOR[2 * k]);
        odd = odd * square + cast(TAYLOR[2 * k + 1]);
    }
    (odd * r + even) * square + r + W::MUL_IDENTITY
}

/// `value * 2^n` for the `n` of [`reduce`], if that is a normal number.
#[inline(always)]
fn doubled<W: Real>(value: W, n: W) -> W {
    let bits = Format::<W>::FRACTION_BITS;
    if const { Format::<W>::DOUBLE } {
        let (value, n): (f64, f64) = (cast(value), cast(n));
        cast(f64::from_bits(value.to_bits().wrapping_add(n.to_bits() << bits)))
    } else {
        let (value, n): (f32, f32) = (cast(value), cast(n));
        cast(f32::from_bits(value.to_bits().wrapping_add(n.to_bits() << bits)))
    }
}

/// The natural logarithm of a positive, normal number, within three units in the last place. With
/// `x = 2^n * m`, it is `n ln 2` plus a series in `(m - 1) / (m + 1)`.
#[inline(always)]
pub(crate) fn ln<W: Real>(x: W) -> W {
    macro_rules! split {
        ($float:ty) => {{
            let (bits, least) = (Format::<W>::FRACTION_BITS, (FRAC_1_SQRT_2 as $float).to_bits());
            // This carries into the exponent if `m` would be above the root of 2.
            let shifted =
                cast::<W, $float>(x).to_bits().wrapping_add(<$float>::to_bits(1.0) - least);
            let integers = (1u64 << bits) as $float;
            let n = <$float>::from_bits(integers.to_bits() | shifted >> bits) - integers;
            let m = <$float>::from_bits((shifted & ((1 << bits) - 1)) + least);
            (cast(n - (<$float>::MAX_EXP - 1) as $float), cast(m))
        }};
    }
    let (n, m): (W, W) = if const { Format::<W>::DOUBLE } { split!(f64) } else { split!(f32) };
    let s = (m - W::MUL_IDENTITY) / (m + W::MUL_IDENTITY);
    let mut series = W::ADD_IDENTITY;
    for k in (1..if Format::<W>::DOUBLE { 10 } else { 5 }).rev() {
        series = (series + cast(2.0 / f64::from(2 * k + 1))) * (s * s);
    }
    n * cast(LN_2_HIGH) + (s + s + (s * series + n * cast(LN_2_LOW)))
}
