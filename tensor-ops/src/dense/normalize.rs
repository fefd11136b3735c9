//! Operations that rescale the elements along an axis by a statistic of them all.

use tensor_core::kernel::{operation, resolve_axis};
use tensor_core::{
    AsViewMut, Backend, Float, Parallel, Result, Tensor, TensorView, TensorViewMut, TryAsView,
};

use crate::segments::bounds::Segments;
use crate::segments::scaling::Scaling;

fn run<T: Float>(
    scaling: Scaling<T>,
    backend: &dyn Backend,
    x: &dyn TryAsView<T>,
    axis: isize,
) -> Result<Tensor<T>> {
    operation(scaling.name, || {
        let x = &x.try_as_view()?;
        let axis = resolve_axis(axis, x.rank())?;
        Tensor::build(x.shape(), |out| write(&scaling, backend, x, axis, out))
    })
}

fn run_into<T: Float>(
    scaling: Scaling<T>,
    backend: &dyn Backend,
    x: &dyn TryAsView<T>,
    axis: isize,
    out: Result<TensorViewMut<'_, T>>,
) -> Result<()> {
    operation(scaling.name, || {
        let x = &x.try_as_view()?;
        let axis = resolve_axis(axis, x.rank())?;
        out?.into_output(x.shape())?
            .with_slice(backend, |out| write(&scaling, backend, x, axis, out))
    })
}

fn write<T: Float>(
    scaling: &Scaling<T>,
    backend: &dyn Backend,
    x: &TensorView<'_, T>,
    axis: usize,
    out: &mut [T],
) -> Result<()> {
    scaling.apply(backend, Segments::dense(&x.contiguous(backend)?, x.shape(), axis), out)
}

/// Lists the operations, which differ in their docs.
macro_rules! normalizations {
    ($($(#[$doc:meta])* $name:ident: $scaling:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct $name {
            pub(crate) axis: isize,
        }

        impl $name {
            /// Works along `axis`.
            pub fn along(axis: isize) -> Self {
                Self { axis }
            }

            /// Rescales `x`. The result has its shape.
            ///
            /// # Errors
            ///
            /// If the axis does not exist.
            pub fn run<T: Float>(
                &self,
                backend: &dyn Backend,
                x: impl TryAsView<T>,
            ) -> Result<Tensor<T>> {
                run(Scaling::$scaling(), backend, &x, self.axis)
            }

            /// [`run`](Self::run) into memory of yours.
            ///
            /// # Errors
            ///
            /// If the axis does not exist, or `out` does not have the shape of `x`.
            pub fn run_into<T: Float>(
                &self,
                backend: &dyn Backend,
                x: impl TryAsView<T>,
                mut out: impl AsViewMut<T>,
            ) -> Result<()> {
                run_into(Scaling::$scaling(), backend, &x, self.axis, out.as_view_mut())
            }
        }
    )*};
}

normalizations! {
    /// `exp(x) / sum(exp(x))` along an axis: `tf.nn.softmax`, `torch.softmax`.
    ///
    /// The maximum is subtracted first, so nothing overflows, and -infinity gives exactly 0. A row
    /// that is all -infinity, or holds +infinity or NaN, gives NaN throughout. `f16` and `bf16`
    /// compute in `f32` and round once.
    ///
    /// ```
    /// use tensor_ops::{Sequential, Softmax, tensor};
    ///
    /// let weights = Softmax::along(-1).run(&Sequential, [1000.0, f32::NEG_INFINITY, 1000.0])?;
    /// assert_eq!(weights, tensor![0.5, 0.0, 0.5]);
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    Softmax: softmax;

    /// The logarithm of [`Softmax`], which stays finite where that underflows to 0:
    /// `tf.nn.log_softmax`, `torch.log_softmax`. It has the same rules, and is used the same way.
    LogSoftmax: log_softmax;

    /// `x / max(norm, 1e-12)` with the L2 norm along an axis: `torch.nn.functional.normalize`.
    ///
    /// Zeros stay zeros. `tf.math.l2_normalize` puts its floor on the squared norm, so it differs
    /// for norms below 1e-6. Values whose squares overflow still come out at unit length. `f16` and
    /// `bf16` compute in `f32` and round once.
    ///
    /// ```
    /// use tensor_ops::{L2Normalize, Sequential, tensor};
    ///
    /// let unit = L2Normalize::along(1).run(&Sequential, [[3.0, 4.0], [0.0, 0.0]])?;
    /// assert_eq!(unit, tensor![[0.6, 0.8], [0.0, 0.0]]);
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    L2Normalize: l2_normalize;
}

/// The softmax along `axis`. See [`Softmax`] for the rules.
///
/// ```
/// # use tensor_ops::{softmax, tensor};
/// assert_eq!(softmax([[1.0, 1.0], [7.0, 7.0]], -1)?, tensor![[0.5, 0.5], [0.5, 0.5]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist.
#[expect(clippy::disallowed_methods)]
pub fn softmax<T: Float>(x: impl TryAsView<T>, axis: isize) -> Result<Tensor<T>> {
    Softmax::along(axis).run(&Parallel::new(), x)
}

/// The logarithm of the softmax along `axis`. See [`LogSoftmax`] for the rules.
///
/// ```
/// # use tensor_ops::{log_softmax, tensor};
/// assert_eq!(log_softmax([0.0, -1000.0], 0)?, tensor![0.0, -1000.0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist.
#[expect(clippy::disallowed_methods)]
pub fn log_softmax<T: Float>(x: impl TryAsView<T>, axis: isize) -> Result<Tensor<T>> {
    LogSoftmax::along(axis).run(&Parallel::new(), x)
}

/// `x` scaled to unit length along `axis`. See [`L2Normalize`] for the rules.
///
/// ```
/// # use tensor_ops::{l2_normalize, tensor};
/// assert_eq!(l2_normalize([3.0, 4.0], 0)?, tensor![0.6, 0.8]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist.
#[doc(alias = "normalize")]
#[expect(clippy::disallowed_methods)]
pub fn l2_normalize<T: Float>(x: impl TryAsView<T>, axis: isize) -> Result<Tensor<T>> {
    L2Normalize::along(axis).run(&Parallel::new(), x)
}
