//! The ways in which a row enters its bag's totals.

use tensor_core::kernel::cast;
use tensor_core::{DType, Number};

/// How one more value enters a total.
pub(super) trait Step {
    /// How many of a row's factors it uses.
    const FACTORS: usize = 0;
    /// Whether it is used too seldom to be compiled for wide tiles.
    const IS_RARE: bool = false;
    /// Whether it may take -0.0 over 0.0.
    const IS_HASTY: bool = false;

    fn identity<W: Number>() -> W {
        W::ADD_IDENTITY
    }

    fn step<W: Number>(total: W, value: W, factors: [W; 2]) -> W;
}

pub(super) struct Sum;
pub(super) struct WeightedSum;
pub(super) struct ScaledWeightedSum;
pub(super) struct Peak;
pub(super) struct ScaledMaximum;

impl Step for Sum {
    #[inline(always)]
    fn step<W: Number>(total: W, value: W, _: [W; 2]) -> W {
        total.plus(value)
    }
}

impl Step for WeightedSum {
    const FACTORS: usize = 1;

    #[inline(always)]
    fn step<W: Number>(total: W, value: W, [weight, _]: [W; 2]) -> W {
        total.plus(value.times(weight))
    }
}

impl Step for ScaledWeightedSum {
    const FACTORS: usize = 2;
    const IS_RARE: bool = true;

    #[inline(always)]
    fn step<W: Number>(total: W, value: W, [scale, weight]: [W; 2]) -> W {
        total.plus(value.times(scale).times(weight))
    }
}

impl Step for Peak {
    const IS_HASTY: bool = true;

    fn identity<W: Number>() -> W {
        W::MAX_IDENTITY
    }

    #[inline(always)]
    fn step<W: Number>(total: W, value: W, _: [W; 2]) -> W {
        // The CPU's own maximum keeps a total that is NaN, and all bits set make it one.
        let greater = if value > total { value } else { total };
        let unordered = if value.partial_cmp(&value).is_none() { !0 } else { 0u64 };
        match W::DTYPE {
            DType::F32 => {
                cast(f32::from_bits(cast::<W, f32>(greater).to_bits() | unordered as u32))
            }
            DType::F64 => cast(f64::from_bits(cast::<W, f64>(greater).to_bits() | unordered)),
            _ => greater,
        }
    }
}

impl Step for ScaledMaximum {
    const FACTORS: usize = 1;
    const IS_RARE: bool = true;

    fn identity<W: Number>() -> W {
        W::MAX_IDENTITY
    }

    #[inline(always)]
    fn step<W: Number>(total: W, value: W, [scale, _]: [W; 2]) -> W {
        total.greatest(value.times(scale))
    }
}
