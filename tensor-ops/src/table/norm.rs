//! Norms of `f64` values, whose squares can overflow or vanish. Those of narrower types cannot, since
//! they are summed in `f64` too.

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
