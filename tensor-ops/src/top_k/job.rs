//! What the strategies for a dense selection share: its settings, and what a line costs.

use tensor_core::Backend;

use super::lanes::{LANES, MAX_K};
use super::line::{Line, selection_cost};
use crate::rank::order::{Key, Ranking};

/// Up to this length, lanes beat a line at a time.
const SHORT_LINE: usize = 512;

#[derive(Clone, Copy)]
pub(super) struct Job<'a, K> {
    pub(super) backend: &'a dyn Backend,
    pub(super) k: usize,
    pub(super) ranking: Ranking<K>,
}

impl<K: Key> Job<'_, K> {
    pub(super) fn suits_lanes(self, len: usize) -> bool {
        self.k <= MAX_K && len <= SHORT_LINE
    }

    pub(super) fn line_cost<T>(self, len: usize) -> usize {
        match self.suits_lanes(len) {
            true => len.next_multiple_of(LANES) * (2 * self.k + 8),
            false => selection_cost::<T>(len, self.k),
        }
    }

    pub(super) fn line<T>(self, values: &[T]) -> Line<'_, T, K> {
        Line { values, allowed: None, ranking: self.ranking }
    }
}
