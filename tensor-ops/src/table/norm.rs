//! Norms of rows. The squares of `f64` values can overflow or vanish. Those of narrower types cannot
//! where they are summed in `f64` too.

use tensor_core::kernel::Real;

/// Below this, a sum may have lost digits in squares that were subnormal.
const LEAST_SQUARES: f64 = f64::MIN_POSITIVE / f64::EPSILON;

/// Whether a sum of squares can be trusted. A NaN can, since only a NaN gives one.
#[inline(always)]
pub(crate) fn is_sound(squares: f64) -> bool {
    !(squares < LEAST_SQUARES || squares == f64::INFINITY)
}

/// The L2 norm of values whose plain sum of squares is not sound, as two factors: their greatest
/// magnitude, and the norm of the values over that. Where that cannot divide, the second is 1.
#[cold]
pub(crate) fn factored(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let greatest = values.clone().fold(0.0, |greatest, value| value.abs().max(greatest));
    if greatest == 0.0 || greatest == f64::INFINITY {
        return (greatest, 1.0);
    }
    (greatest, values.map(|value| (value / greatest) * (value / greatest)).sum::<f64>().sqrt())
}

/// The sum of `product` over the columns of two rows, in the same lanes on any CPU.
#[inline(always)]
pub(crate) fn sum_of_products<W: Real>(a: &[W], b: &[W], product: impl Fn(W, W) -> W) -> W {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    // Two chains of additions overlap.
    let (mut lanes, mut others) = ([W::ADD_IDENTITY; 8], [W::ADD_IDENTITY; 8]);
    for (a, b) in a.iter().zip(b) {
        for lane in 0..8 {
            lanes[lane] = lanes[lane] + product(a[lane], b[lane]);
        }
        (lanes, others) = (others, lanes);
    }
    // Else the compiler narrows the loop's vectors to suit what follows.
    let lanes: [W; 8] =
        std::hint::black_box(std::array::from_fn(|lane| lanes[lane] + others[lane]));
    let four: [W; 4] = std::array::from_fn(|lane| lanes[lane] + lanes[lane + 4]);
    let rest = a_rest.iter().zip(b_rest).fold(W::ADD_IDENTITY, |sum, (&a, &b)| sum + product(a, b));
    (four[0] + four[2]) + (four[1] + four[3]) + rest
}
