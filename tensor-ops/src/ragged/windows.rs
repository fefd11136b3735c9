//! Windows that slide along ragged rows.

use tensor_core::{Element, Parallel, Result};
use tensor_ragged::{MaybeRagged, RaggedTensor};

use crate::batching::SlidingWindows;

/// Windows of `size` along the last axis, one after every `step`. See [`SlidingWindows`] for the rules.
///
/// ```
/// # use tensor_ops::ragged;
/// let pairs = ragged::sliding_windows(ragged![[1, 2, 3], [4]], 2, 1)?;
/// assert_eq!(pairs.flat_values(), &[[1, 2], [2, 3]]);
/// assert_eq!(pairs.row_lengths(), [2, 0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`SlidingWindows::run_ragged`].
#[expect(clippy::disallowed_methods)]
pub fn sliding_windows<T: Element>(
    x: impl MaybeRagged<T>,
    size: usize,
    step: usize,
) -> Result<RaggedTensor<T>> {
    SlidingWindows::new(size).step(step).run_ragged(&Parallel::new(), x)
}
