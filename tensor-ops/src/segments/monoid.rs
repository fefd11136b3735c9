//! The operations that segments are reduced with.

use tensor_core::Number;
use tensor_core::kernel::{Arithmetic, cast};

/// An associative operation, with the value that it leaves others unchanged by.
pub(super) trait Monoid {
    /// What combines this one's partial totals.
    type Totals: Monoid;
    /// Whether floats are rounded, so that the order of combining them shows.
    const ROUNDS: bool = true;

    fn identity<W: Number>() -> W;
    fn combine<W: Number>(a: W, b: W) -> W;

    /// What an element contributes. The identity contributes itself.
    #[inline(always)]
    fn term<W: Number>(value: W) -> W {
        value
    }
}

macro_rules! monoids {
    ($($(#[$doc:meta])* $name:ident: $identity:ident, $rounds:literal, |$a:ident, $b:ident| $combine:expr;)*) => {$(
        $(#[$doc])*
        pub(super) struct $name;

        impl Monoid for $name {
            type Totals = Self;
            const ROUNDS: bool = $rounds;

            #[inline(always)]
            fn identity<W: Number>() -> W {
                W::$identity
            }

            #[inline(always)]
            fn combine<W: Number>($a: W, $b: W) -> W {
                $combine
            }
        }
    )*};
}

monoids! {
    Sum: ADD_IDENTITY, true, |a, b| a.plus(b);
    Prod: MUL_IDENTITY, true, |a, b| a.times(b);
    Min: MIN_IDENTITY, false, |a, b| a.least(b);
    Max: MAX_IDENTITY, false, |a, b| a.greatest(b);
    /// The maximum in one instruction, which may miss a NaN and take either zero.
    Peak: MAX_IDENTITY, false, |a, b| if a > b { a } else { b };
    /// The logarithm of the sum of exponentials.
    LogSum: MAX_IDENTITY, true, |a, b| cast(log_sum(cast(a), cast(b)));
}

fn log_sum(a: f64, b: f64) -> f64 {
    let most = a.greatest(b);
    if most.is_finite() { most + (a.least(b) - most).exp().ln_1p() } else { most }
}

pub(super) struct SumOfSquares;

impl Monoid for SumOfSquares {
    type Totals = Sum;

    #[inline(always)]
    fn identity<W: Number>() -> W {
        W::ADD_IDENTITY
    }

    #[inline(always)]
    fn combine<W: Number>(a: W, b: W) -> W {
        a.plus(b)
    }

    #[inline(always)]
    fn term<W: Number>(value: W) -> W {
        value.times(value)
    }
}

/// Whether the order in which `M` combines values of `T` shows in no result.
pub(super) const fn any_order<M: Monoid, T: Number>() -> bool {
    !(M::ROUNDS && T::DTYPE.is_float())
}
