//! Reductions along an axis.

use tensor_core::kernel::{Shape, operation, resolve_axis};
use tensor_core::{
    AsViewMut, Backend, Float, Number, Parallel, Result, Tensor, TensorView, TensorViewMut,
    TryAsView,
};

use crate::segments::bounds::Segments;
use crate::segments::fold::Fold;

/// What the five public reductions are made of.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reduction {
    pub(crate) axis: isize,
    pub(crate) keepdims: bool,
}

impl Reduction {
    fn run<T: Number>(
        self,
        fold: Fold<T>,
        backend: &dyn Backend,
        x: &TensorView<'_, T>,
    ) -> Result<Tensor<T>> {
        operation(fold.name, || {
            let (axis, shape) = self.resolve(x.shape())?;
            Tensor::build(&shape, |out| write(&fold, backend, x, axis, out))
        })
    }

    fn run_into<T: Number>(
        self,
        fold: Fold<T>,
        backend: &dyn Backend,
        x: &TensorView<'_, T>,
        out: Result<TensorViewMut<'_, T>>,
    ) -> Result<()> {
        operation(fold.name, || {
            let (axis, shape) = self.resolve(x.shape())?;
            out?.into_output(&shape)?.with_slice(backend, |out| write(&fold, backend, x, axis, out))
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

fn write<T: Number>(
    fold: &Fold<T>,
    backend: &dyn Backend,
    x: &TensorView<'_, T>,
    axis: usize,
    out: &mut [T],
) -> Result<()> {
    fold.reduce(backend, Segments::dense(&x.contiguous(backend)?, x.shape(), axis), out)
}

/// Lists the reductions. They differ in their docs, and in the types that they take.
macro_rules! reductions {
    ($($(#[$doc:meta])* $name:ident: $fold:ident, $bound:ident;)*) => {$(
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
            pub fn run<T: $bound>(
                &self,
                backend: &dyn Backend,
                x: impl TryAsView<T>,
            ) -> Result<Tensor<T>> {
                self.0.run(Fold::$fold(), backend, &x.try_as_view()?)
            }

            /// [`run`](Self::run) into memory of yours.
            ///
            /// # Errors
            ///
            /// If the axis does not exist, or `out` does not have the result's shape.
            pub fn run_into<T: $bound>(
                &self,
                backend: &dyn Backend,
                x: impl TryAsView<T>,
                mut out: impl AsViewMut<T>,
            ) -> Result<()> {
                self.0.run_into(Fold::$fold(), backend, &x.try_as_view()?, out.as_view_mut())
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
    ReduceSum: sum, Number;

    /// The product along an axis: `tf.reduce_prod`, `torch.prod`. That of no elements is 1.
    ///
    /// It is computed, and used, as [`ReduceSum`] is.
    ReduceProd: prod, Number;

    /// The mean of floats along an axis: `tf.reduce_mean`, `torch.mean`. That of no elements is
    /// NaN.
    ///
    /// It is the total of [`ReduceSum`], divided before it is rounded to `f16` or `bf16`.
    ReduceMean: mean, Float;

    /// The minimum along an axis: `tf.reduce_min`, `torch.amin`. It is used as [`ReduceSum`] is.
    ///
    /// NaN propagates, and -0.0 is below 0.0. No elements give infinity, or the largest integer.
    ReduceMin: min, Number;

    /// The maximum along an axis: `tf.reduce_max`, `torch.amax`. It is used as [`ReduceSum`] is.
    ///
    /// NaN propagates, and 0.0 is above -0.0. No elements give -infinity, or the smallest integer.
    ReduceMax: max, Number;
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
