//! Drawing positions by weight from running totals, which suits many draws from a short row.

use tensor_core::kernel::cast;
use tensor_core::{Element, Result};

use super::lines::fraction;
use super::wheel::refusal;
use crate::room::Room;

/// Up to this many totals, counting those below a target is quicker than searching.
const COUNTED: usize = 16;
/// Summing anew takes about as long as a draw for every this many weights.
const WEIGHTS_PER_DRAW: usize = 8;
/// Weights that need more fresh sums than this are too uneven for this way.
const MOST_ROUNDS: usize = 8;

/// Weights, none of them negative, and the sum of each with those before it.
pub(super) struct Totals<'a> {
    pub(super) weights: &'a mut [f64],
    sums: &'a mut [f64],
}

impl<'a> Totals<'a> {
    /// `row` is what errors call the weights.
    pub(super) fn new<T: Element>(
        given: &[T],
        row: usize,
        room: &'a mut Room<f64>,
    ) -> Result<Self> {
        let (weights, sums) = room.take(2 * given.len())?.split_at_mut(given.len());
        let (mut total, mut is_valid) = (0.0, true);
        for ((weight, sum), &given) in weights.iter_mut().zip(&mut *sums).zip(given) {
            let own: f64 = cast(given);
            (total, is_valid) = (total + own, is_valid & (own >= 0.0));
            (*weight, *sum) = (own, total);
        }
        if is_valid && total.is_finite() {
            Ok(Self { weights, sums })
        } else {
            Err(refusal(given, Some(row)))
        }
    }

    pub(super) fn total(&self) -> f64 {
        self.sums.last().copied().unwrap_or(0.0)
    }

    /// The position that `draw` stands for. The total is not zero.
    #[inline(always)]
    pub(super) fn position(&self, draw: u64) -> usize {
        let total = self.total();
        let target = fraction(draw) * total;
        // Only a subnormal total can be rounded up to.
        let target = if target < total { target } else { 0.0 };
        match self.sums.len() {
            ..=COUNTED => self.sums.iter().filter(|&&sum| sum <= target).count(),
            _ => self.sums.partition_point(|&sum| sum <= target),
        }
    }

    /// Draws without replacement, by drawing again after a repeat, and sets the weights that it takes to
    /// zero. Returns how much of `out` it filled before it ran out of weight or gave up.
    pub(super) fn take(&mut self, mut draws: impl FnMut() -> u64, out: &mut [i64]) -> usize {
        let mut count = 0;
        for _ in 0..MOST_ROUNDS {
            let mut patience = self.weights.len() / WEIGHTS_PER_DRAW + 4;
            while count < out.len() && patience > 0 && self.total() > 0.0 {
                let position = self.position(draws());
                let is_new = std::mem::take(&mut self.weights[position]) > 0.0;
                out[count] = position as i64;
                (count, patience) = (count + usize::from(is_new), patience - usize::from(!is_new));
            }
            if patience > 0 {
                break;
            }
            self.sums.iter_mut().zip(&*self.weights).fold(0.0, |total, (sum, weight)| {
                *sum = total + weight;
                *sum
            });
        }
        count
    }
}
