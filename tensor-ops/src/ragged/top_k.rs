//! Selection and sorting within rows. The kernels are the dense ones, in `top_k`.

use tensor_core::{Element, Parallel, Result};
use tensor_ragged::{DenseOrRagged, MaybeRagged, RaggedTensor};

use crate::rank::order::Order;
use crate::top_k::{ArgBest, ArgSort, RaggedSelection, Sort, TopK};

/// The `k` largest values along the last axis, largest first, or all of a shorter row.
///
/// ```
/// use tensor_ops::ragged;
///
/// let best = ragged::top_k(ragged![[1, 9, 4], [], [7]], 2)?;
/// assert_eq!(best.indices, ragged![[1, 2], [], [0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If `x` is dense and has no rows, or the result cannot be allocated.
#[expect(clippy::disallowed_methods)]
pub fn top_k<T: Element>(x: impl MaybeRagged<T>, k: usize) -> Result<RaggedSelection<T>> {
    TopK::new(k).run_ragged(&Parallel::new(), x)
}

/// The position of the first largest value in each innermost row.
///
/// ```
/// use tensor_ops::ragged;
///
/// assert_eq!(ragged::argmax(ragged![[1, 5, 2], [7]], -1)?.into_dense()?, [1, 0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist or comes before the last ragged one, or a row is empty.
#[expect(clippy::disallowed_methods)]
pub fn argmax<T: Element>(x: impl MaybeRagged<T>, axis: isize) -> Result<DenseOrRagged<i64>> {
    ArgBest::along(axis).run_ragged(&Parallel::new(), x)
}

/// The position of the first smallest value in each innermost row.
///
/// ```
/// use tensor_ops::ragged;
///
/// assert_eq!(ragged::argmin(ragged![[3, 5, 2], [7]], -1)?.into_dense()?, [2, 0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist or comes before the last ragged one, or a row is empty.
#[expect(clippy::disallowed_methods)]
pub fn argmin<T: Element>(x: impl MaybeRagged<T>, axis: isize) -> Result<DenseOrRagged<i64>> {
    ArgBest::along(axis).order(Order::Smallest).run_ragged(&Parallel::new(), x)
}

/// Sorts each innermost row ascending.
///
/// ```
/// use tensor_ops::ragged;
///
/// assert_eq!(ragged::sort(ragged![[3, 1, 2], [], [5, 4]], -1)?, ragged![[1, 2, 3], [], [4, 5]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist, or comes before the last ragged one.
#[expect(clippy::disallowed_methods)]
pub fn sort<T: Element>(x: impl MaybeRagged<T>, axis: isize) -> Result<RaggedTensor<T>> {
    Sort::along(axis).run_ragged(&Parallel::new(), x)
}

/// The positions that sort each innermost row ascending, counted from the row's start.
///
/// ```
/// use tensor_ops::ragged;
///
/// assert_eq!(ragged::argsort(ragged![[3, 1, 2], [5, 4]], -1)?, ragged![[1, 2, 0], [1, 0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist, or comes before the last ragged one.
#[expect(clippy::disallowed_methods)]
pub fn argsort<T: Element>(x: impl MaybeRagged<T>, axis: isize) -> Result<RaggedTensor<i64>> {
    ArgSort::along(axis).run_ragged(&Parallel::new(), x)
}
