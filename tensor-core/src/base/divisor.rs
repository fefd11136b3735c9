//! Division by a number that is known before the loop.
#![doc(hidden)]

/// Divides by multiplying with a reciprocal, which is exact while both numbers fit in 31 bits.
#[derive(Clone, Copy, Debug)]
pub struct Divisor {
    pub value: usize,
    /// `2^shift / value` rounded up, unless the numbers are too large for it.
    reciprocal: Option<u32>,
    shift: u32,
}

impl Divisor {
    /// For dividends below `bound`. Division by zero gives zero.
    #[inline]
    pub fn new(value: usize, bound: usize) -> Self {
        let shift = 31 + usize::BITS - value.saturating_sub(1).leading_zeros();
        let reciprocal = match value {
            0 => Some(0),
            _ => {
                (value.max(bound) < 1 << 31).then(|| (1u64 << shift).div_ceil(value as u64) as u32)
            }
        };
        Self { value, reciprocal, shift }
    }

    #[inline(always)]
    pub fn divide(self, dividend: usize) -> usize {
        match self.as_narrow() {
            Some(divide) => divide(dividend as u32) as usize,
            None => dividend / self.value,
        }
    }

    /// [`divide`](Self::divide) in a form that vectorises, if the numbers are small enough.
    #[inline(always)]
    pub fn as_narrow(self) -> Option<impl Fn(u32) -> u32 + Copy> {
        let reciprocal = u64::from(self.reciprocal?);
        Some(move |dividend: u32| ((u64::from(dividend) * reciprocal) >> self.shift) as u32)
    }
}
