//! Reductions along an axis.

use tensor_core::kernel::{Shape, operation, resolve_axis};
use tensor_core::{
    AsViewMut, Backend, Element, Float, Number, Parallel, Result, Tensor, TensorView,
    TensorViewMut, TryAsView,
};

use crate::segments::bounds::Segments;
use crate::segments::fold::{Fold, Reducer};
use crate::segments::logsumexp::Exponentials;
use crate::segments::truth::Truth;

/// What the public reductions are made of.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reduction {
    pub(crate) axis: isize,
    pub(crate) keepdims: bool,
}

impl Reduction {
    pub(crate) fn run<T: Element>(
        self,
        reducer: &dyn Reducer<T>,
        backend: &dyn Backend,
        x: &dyn TryAsView<T>,
    ) -> Result<Tensor<T>> {
        operation(reducer.name(), || {
            let x = x.try_as_view()?;
            let (axis, shape) = self.resolve(x.shape())?;
            Tensor::build(&shape, |out| write(reducer, backend, &x, axis, out))
        })
    }

    fn run_into<T: Element>(
        self,
        reducer: &dyn Reducer<T>,
        backend: &dyn Backend,
        x: &dyn TryAsView<T>,
        out: Result<TensorViewMut<'_, T>>,
    ) -> Result<()> {
        operation(reducer.name(), || {
            let x = x.try_as_view()?;
            let (axis, shape) = self.resolve(x.shape())?;
            out?.into_output(&shape)?
                .with_slice(backend, |out| write(reducer, backend, &x, axis, out))
        })
    }

    /// The axis, and the result's shape.
    fn resolve(self, shape: &[usize]) -> Result<(usize, Shape)> {
        let (axis, mut shape) = (resolve_axis(self.axis, shape.len())?, Shape::from_slice(shape));
        if self.keepdims {
            shape[axis] = 1;
        } else {
            shape.remove(axis);
        }
        Ok((axis, shape))
    }
}

fn write<T: Element>(
    reducer: &dyn Reducer<T>,
    backend: &dyn Backend,
    x: &TensorView<'_, T>,
    axis: usize,
    out: &mut [T],
) -> Result<()> {
    reducer.reduce(backend, Segments::dense(&x.contiguous(backend)?, x.shape(), axis), out)
}

/// Lists the reductions. They differ in their docs, and in the types that they take.
macro_rules! reductions {
    ($($(#[$doc:meta])* $name:ident[$($generics:tt)*]: $element:ty, $reducer:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct $name(pub(crate) Reduction);

        impl $name {
            /// Reduces along `axis`, which the result does not have.
            pub fn along(axis: isize) -> Self {
                Self(Reduction { axis, keepdims: false })
            }

            /// Whether the axis stays, with size 1, so that the result broadcasts against the
            /// input.
            #[doc(alias = "keepdim")]
            pub fn keepdims(self, keepdims: bool) -> Self {
                Self(Reduction { keepdims, ..self.0 })
            }

            /// Reduces `x`.
            ///
            /// # Errors
            ///
            /// If the axis does not exist.
            pub fn run<$($generics)*>(
                &self,
                backend: &dyn Backend,
                x: impl TryAsView<$element>,
            ) -> Result<Tensor<$element>> {
                self.0.run(&$reducer, backend, &x)
            }

            /// [`run`](Self::run) into memory of yours.
            ///
            /// # Errors
            ///
            /// If the axis does not exist, or `out` does not have the result's shape.
            pub fn run_into<$($generics)*>(
                &self,
                backend: &dyn Backend,
                x: impl TryAsView<$element>,
                mut out: impl AsViewMut<$element>,
            ) -> Result<()> {
                self.0.run_into(&$reducer, backend, &x, out.as_view_mut())
            }
        }
    )*};
}

reductions! {
    /// The sum along an axis: `tf.reduce_sum`, `torch.sum`. That of no elements is 0.
    ///
    /// The result keeps the element type: integers wrap, and `f16` and `bf16` add up in `f32` and
    /// round once. Floats are added in fixed lanes and blocks, so the error grows with the
    /// logarithm of the length, and the same values give the same bits along any axis and in a
    /// ragged row.
    ///
    /// ```
    /// use tensor_ops::{ReduceSum, Sequential, tensor};
    ///
    /// let sums = ReduceSum::along(-1).keepdims(true).run(&Sequential, [[1, 2], [3, 4]])?;
    /// assert_eq!(sums, tensor![[3], [7]]);
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    ReduceSum[T: Number]: T, Fold::sum();

    /// The product along an axis: `tf.reduce_prod`, `torch.prod`. That of no elements is 1.
    ///
    /// It is computed, and used, as [`ReduceSum`] is.
    ReduceProd[T: Number]: T, Fold::prod();

    /// The mean of floats along an axis: `tf.reduce_mean`, `torch.mean`. That of no elements is
    /// NaN.
    ///
    /// It is the total of [`ReduceSum`], divided before it is rounded to `f16` or `bf16`.
    ReduceMean[T: Float]: T, Fold::mean();

    /// The minimum along an axis: `tf.reduce_min`, `torch.amin`. It is used as [`ReduceSum`] is.
    ///
    /// NaN propagates, and -0.0 is below 0.0. No elements give infinity, or the largest integer.
    ReduceMin[T: Number]: T, Fold::min();

    /// The maximum along an axis: `tf.reduce_max`, `torch.amax`. It is used as [`ReduceSum`] is.
    ///
    /// NaN propagates, and 0.0 is above -0.0. No elements give -infinity, or the smallest integer.
    ReduceMax[T: Number]: T, Fold::max();

    /// `ln(sum(exp(x)))` along an axis: `tf.reduce_logsumexp`, `torch.logsumexp`. It is used as
    /// [`ReduceSum`] is.
    ///
    /// The maximum is taken out first, so nothing overflows. Any NaN gives NaN, and failing that any
    /// +infinity gives +infinity. No elements, or only -infinity, give -infinity.
    ReduceLogSumExp[T: Float]: T, Exponentials;

    /// Whether any flag along an axis is set: `tf.reduce_any`, `torch.any`. Of no flags, none is. It is
    /// used as [`ReduceSum`] is.
    ReduceAny[]: bool, Truth::Any;

    /// Whether all flags along an axis are set: `tf.reduce_all`, `torch.all`. Of no flags, all are. It
    /// is used as [`ReduceSum`] is.
    ReduceAll[]: bool, Truth::All;
}

/// The sum along `axis`. See [`ReduceSum`] for the rules.
///
/// ```
/// # use tensor_ops::{sum, tensor};
/// assert_eq!(sum([[1, 2], [3, 4]], 0)?, tensor![4, 6]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist.
#[doc(alias("reduce_sum"))]
#[expect(clippy::disallowed_methods)]
pub fn sum<T: Number>(x: impl TryAsView<T>, axis: isize) -> Result<Tensor<T>> {
    ReduceSum::along(axis).run(&Parallel::new(), x)
}

/// The product along `axis`. See [`ReduceProd`] for the rules.
///
/// ```
/// # use tensor_ops::{prod, tensor};
/// assert_eq!(prod([[1, 2], [3, 4]], 1)?, tensor![2, 12]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist.
#[doc(alias("reduce_prod"))]
#[expect(clippy::disallowed_methods)]
pub fn prod<T: Number>(x: impl TryAsView<T>, axis: isize) -> Result<Tensor<T>> {
    ReduceProd::along(axis).run(&Parallel::new(), x)
}

/// The mean along `axis`. See [`ReduceMean`] for the rules.
///
/// ```
/// # use tensor_ops::{mean, tensor};
/// assert_eq!(mean([[1.0, 2.0], [3.0, 4.0]], -1)?, tensor![1.5, 3.5]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist.
#[doc(alias("reduce_mean"))]
#[expect(clippy::disallowed_methods)]
pub fn mean<T: Float>(x: impl TryAsView<T>, axis: isize) -> Result<Tensor<T>> {
    ReduceMean::along(axis).run(&Parallel::new(), x)
}

/// The minimum along `axis`. See [`ReduceMin`] for the rules.
///
/// ```
/// # use tensor_ops::{min, tensor};
/// assert_eq!(min([[1, 5], [3, 4]], 0)?, tensor![1, 4]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist.
#[doc(alias("reduce_min", "amin"))]
#[expect(clippy::disallowed_methods)]
pub fn min<T: Number>(x: impl TryAsView<T>, axis: isize) -> Result<Tensor<T>> {
    ReduceMin::along(axis).run(&Parallel::new(), x)
}

/// The maximum along `axis`. See [`ReduceMax`] for the rules.
///
/// ```
/// # use tensor_ops::{max, tensor};
/// assert_eq!(max([[1, 5], [3, 4]], 0)?, tensor![3, 5]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist.
#[doc(alias("reduce_max", "amax"))]
#[expect(clippy::disallowed_methods)]
pub fn max<T: Number>(x: impl TryAsView<T>, axis: isize) -> Result<Tensor<T>> {
    ReduceMax::along(axis).run(&Parallel::new(), x)
}

/// `ln(sum(exp(x)))` along `axis`. See [`ReduceLogSumExp`] for the rules.
///
/// ```
/// # use tensor_ops::{logsumexp, tensor};
/// assert_eq!(logsumexp([[1000.0, 0.0], [-7.0, -1000.0]], 1)?, tensor![1000.0, -7.0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist.
#[doc(alias = "reduce_logsumexp")]
#[expect(clippy::disallowed_methods)]
pub fn logsumexp<T: Float>(x: impl TryAsView<T>, axis: isize) -> Result<Tensor<T>> {
    ReduceLogSumExp::along(axis).run(&Parallel::new(), x)
}

/// Whether any flag along `axis` is set. See [`ReduceAny`] for the rules.
///
/// ```
/// # use tensor_ops::{reduce_any, tensor};
/// assert_eq!(reduce_any([[true, false], [false, false]], 1)?, tensor![true, false]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist.
#[doc(alias = "any")]
#[expect(clippy::disallowed_methods)]
pub fn reduce_any(x: impl TryAsView<bool>, axis: isize) -> Result<Tensor<bool>> {
    ReduceAny::along(axis).run(&Parallel::new(), x)
}

/// Whether all flags along `axis` are set. See [`ReduceAll`] for the rules.
///
/// ```
/// # use tensor_ops::{reduce_all, tensor};
/// assert_eq!(reduce_all([[true, false], [true, true]], 1)?, tensor![false, true]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist.
#[doc(alias = "all")]
#[expect(clippy::disallowed_methods)]
pub fn reduce_all(x: impl TryAsView<bool>, axis: isize) -> Result<Tensor<bool>> {
    ReduceAll::along(axis).run(&Parallel::new(), x)
}
