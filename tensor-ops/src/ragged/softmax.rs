//! Softmax and its kin within ragged rows.

use tensor_core::kernel::operation;
use tensor_core::{Backend, Float, Parallel, Result};
use tensor_ragged::{MaybeRagged, RaggedTensor};

use super::axis::map_segments;
use crate::dense::{L2Normalize, LogSoftmax, Softmax};
use crate::segments::scaling::Scaling;

macro_rules! normalizations {
    ($($name:ident: $scaling:ident),*) => {$(
        impl $name {
            /// Rescales a ragged tensor. A row gives the same bits as the same dense row.
            ///
            /// # Errors
            ///
            /// If the axis does not exist, or comes before the last ragged one.
            pub fn run_ragged<T: Float>(
                &self,
                backend: &dyn Backend,
                x: impl MaybeRagged<T>,
            ) -> Result<RaggedTensor<T>> {
                let scaling = Scaling::$scaling();
                operation(scaling.name, || {
                    map_segments(&x.open_rows(backend)?.view(), self.axis, &|x, out| scaling.apply(backend, x, out))
                })
            }
        }
    )*};
}

normalizations!(Softmax: softmax, LogSoftmax: log_softmax, L2Normalize: l2_normalize);

/// The softmax along `axis`. See [`Softmax`] for the rules.
///
/// ```
/// # use tensor_ops::ragged;
/// assert_eq!(ragged::softmax(ragged![[2.0, 2.0], [], [7.0]], 1)?, ragged![[0.5, 0.5], [], [1.0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist, or comes before the last ragged one.
#[expect(clippy::disallowed_methods)]
pub fn softmax<T: Float>(x: impl MaybeRagged<T>, axis: isize) -> Result<RaggedTensor<T>> {
    Softmax::along(axis).run_ragged(&Parallel::new(), x)
}

/// The logarithm of the softmax along `axis`. See [`LogSoftmax`] for the rules.
///
/// ```
/// # use tensor_ops::ragged;
/// assert_eq!(ragged::log_softmax(ragged![[0.0, -1e3], [7.0]], 1)?, ragged![[0.0, -1e3], [0.0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist, or comes before the last ragged one.
#[expect(clippy::disallowed_methods)]
pub fn log_softmax<T: Float>(x: impl MaybeRagged<T>, axis: isize) -> Result<RaggedTensor<T>> {
    LogSoftmax::along(axis).run_ragged(&Parallel::new(), x)
}

/// `x` scaled to unit length along `axis`. See [`L2Normalize`] for the rules.
///
/// ```
/// # use tensor_ops::ragged;
/// assert_eq!(ragged::l2_normalize(ragged![[3.0, 4.0], [-2.0]], 1)?, ragged![[0.6, 0.8], [-1.0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist, or comes before the last ragged one.
#[expect(clippy::disallowed_methods)]
pub fn l2_normalize<T: Float>(x: impl MaybeRagged<T>, axis: isize) -> Result<RaggedTensor<T>> {
    L2Normalize::along(axis).run_ragged(&Parallel::new(), x)
}
