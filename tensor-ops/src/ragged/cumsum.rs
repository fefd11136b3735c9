//! Running totals within ragged rows.

use tensor_core::kernel::operation;
use tensor_core::{Backend, Number, Parallel, Result};
use tensor_ragged::{MaybeRagged, RaggedTensor};

use super::axis::map_segments;
use crate::dense::Cumsum;

impl Cumsum {
    /// The running totals of `x`, in rows of the same lengths.
    ///
    /// # Errors
    ///
    /// If the axis does not exist, or comes before the last ragged one.
    pub fn run_ragged<T: Number>(
        &self,
        backend: &dyn Backend,
        x: impl MaybeRagged<T>,
    ) -> Result<RaggedTensor<T>> {
        operation("cumsum", || {
            map_segments(&x.open_rows(backend)?.view(), self.axis, &|x, out| {
                self.scan.apply(backend, x, out)
            })
        })
    }
}

/// The running total along `axis`. See [`Cumsum`] for the rules.
///
/// ```
/// # use tensor_ops::ragged;
/// assert_eq!(ragged::cumsum(ragged![[1, 2, 3], [], [4]], 1)?, ragged![[1, 3, 6], [], [4]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist, or comes before the last ragged one.
#[doc(alias("cumulative_sum", "prefix_sum"))]
#[expect(clippy::disallowed_methods)]
pub fn cumsum<T: Number>(x: impl MaybeRagged<T>, axis: isize) -> Result<RaggedTensor<T>> {
    Cumsum::along(axis).run_ragged(&Parallel::new(), x)
}
