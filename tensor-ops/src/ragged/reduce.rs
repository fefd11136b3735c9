//! Reductions along any axis of a ragged tensor.

use tensor_core::kernel::{Shape, operation, resolve_axis};
use tensor_core::{Backend, Element, Float, Number, Parallel, Result, Tensor};
use tensor_ragged::kernel::Form;
use tensor_ragged::{DenseOrRagged, MaybeRagged};

use super::overlay::Overlay;
use crate::dense::reduce::Reduction;
use crate::dense::{
    ReduceAll, ReduceAny, ReduceLogSumExp, ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSum,
};
use crate::segments::bounds::Segments;
use crate::segments::fold::{Fold, Reducer};
use crate::segments::logsumexp::Exponentials;
use crate::segments::truth::Truth;

fn reduce<T: Element>(
    reduction @ Reduction { axis, keepdims }: Reduction,
    reducer: &dyn Overlay<T>,
    backend: &dyn Backend,
    x: Form<'_, T>,
) -> Result<DenseOrRagged<T>> {
    let x = match &x {
        Form::Dense(x) => return reduction.run(reducer, backend, x).map(Into::into),
        Form::Ragged(x) => x,
    };
    let axis = resolve_axis(axis, x.rank())?;
    let Some(flat_axis) = axis.checked_sub(x.ragged_rank()) else {
        let (values, after) = reducer.overlay(backend, x, axis)?;
        let mut levels = x.owned_levels(axis.saturating_sub(1))?;
        if keepdims && axis > 0 {
            levels.push(Tensor::from_fn(after[0].shape(), |row| row as i64)?);
        }
        // Reducing axis 0 leaves a single row, whose items become the rows unless the axis is kept.
        levels.extend(after.into_iter().skip(usize::from(axis == 0 && !keepdims)));
        return DenseOrRagged::from_trusted(values, levels);
    };
    let segments = Segments::ragged(x, axis);
    let (mut shape, mut levels) = (Shape::from_slice(x.flat_values().shape()), x.ragged_rank());
    if flat_axis == 0 {
        (shape[0], levels) = (segments.count(), levels - 1);
    } else {
        shape.remove(flat_axis);
    }
    if keepdims {
        shape.insert(flat_axis.max(1), 1);
    }
    let values = Tensor::build(&shape, |out| reducer.reduce(backend, segments, out))?;
    DenseOrRagged::from_trusted(values, x.owned_levels(levels)?)
}

macro_rules! reductions {
    ($($name:ident[$($generics:tt)*]: $element:ty, $reducer:expr;)*) => {$(
        impl $name {
            /// Reduces a ragged tensor. The result is dense if no ragged axis is left.
            ///
            /// Along the last ragged axis, a row gives the same bits as the same dense row. Along
            /// an earlier axis, rows are aligned at their starts, and each position reduces those
            /// that reach it, as in TensorFlow.
            ///
            /// # Errors
            ///
            /// If the axis does not exist.
            pub fn run_ragged<$($generics)*>(
                &self,
                backend: &dyn Backend,
                x: impl MaybeRagged<$element>,
            ) -> Result<DenseOrRagged<$element>> {
                let reducer = $reducer;
                operation(Reducer::<$element>::name(&reducer), || reduce(self.0, &reducer, backend, x.form()))
            }
        }
    )*};
}

reductions! {
    ReduceSum[T: Number]: T, Fold::sum();
    ReduceProd[T: Number]: T, Fold::prod();
    ReduceMean[T: Float]: T, Fold::mean();
    ReduceMin[T: Number]: T, Fold::min();
    ReduceMax[T: Number]: T, Fold::max();
    ReduceLogSumExp[T: Float]: T, Exponentials;
    ReduceAny[]: bool, Truth::Any;
    ReduceAll[]: bool, Truth::All;
}

/// The sum along `axis`. See [`ReduceSum`] and its [`run_ragged`](ReduceSum::run_ragged).
///
/// ```
/// # use tensor_ops::{ragged, tensor};
/// assert_eq!(ragged::sum(ragged![[1, 2], [], [3]], 1)?, tensor![3, 0, 3]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist.
#[doc(alias("reduce_sum", "segment_sum"))]
#[expect(clippy::disallowed_methods)]
pub fn sum<T: Number>(x: impl MaybeRagged<T>, axis: isize) -> Result<DenseOrRagged<T>> {
    ReduceSum::along(axis).run_ragged(&Parallel::new(), x)
}

/// The product along `axis`. See [`ReduceProd`] and its [`run_ragged`](ReduceProd::run_ragged).
///
/// ```
/// # use tensor_ops::{ragged, tensor};
/// assert_eq!(ragged::prod(ragged![[1, 2], [], [3]], 1)?, tensor![2, 1, 3]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist.
#[doc(alias("reduce_prod", "segment_prod"))]
#[expect(clippy::disallowed_methods)]
pub fn prod<T: Number>(x: impl MaybeRagged<T>, axis: isize) -> Result<DenseOrRagged<T>> {
    ReduceProd::along(axis).run_ragged(&Parallel::new(), x)
}

/// The mean along `axis`. See [`ReduceMean`] and its [`run_ragged`](ReduceMean::run_ragged).
///
/// ```
/// # use tensor_ops::{ragged, tensor};
/// assert_eq!(ragged::mean(ragged![[1.0, 5.0], [3.0]], 0)?, tensor![2.0, 5.0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist.
#[doc(alias("reduce_mean", "segment_mean"))]
#[expect(clippy::disallowed_methods)]
pub fn mean<T: Float>(x: impl MaybeRagged<T>, axis: isize) -> Result<DenseOrRagged<T>> {
    ReduceMean::along(axis).run_ragged(&Parallel::new(), x)
}

/// The minimum along `axis`. See [`ReduceMin`] and its [`run_ragged`](ReduceMin::run_ragged).
///
/// ```
/// # use tensor_ops::{ragged, tensor};
/// assert_eq!(ragged::min(ragged![[1, 2], [], [3]], 1)?, tensor![1, i32::MAX, 3]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist.
#[doc(alias("reduce_min", "segment_min"))]
#[expect(clippy::disallowed_methods)]
pub fn min<T: Number>(x: impl MaybeRagged<T>, axis: isize) -> Result<DenseOrRagged<T>> {
    ReduceMin::along(axis).run_ragged(&Parallel::new(), x)
}

/// The maximum along `axis`. See [`ReduceMax`] and its [`run_ragged`](ReduceMax::run_ragged).
///
/// ```
/// # use tensor_ops::{ragged, tensor};
/// assert_eq!(ragged::max(ragged![[1, 2], [], [3]], 0)?, tensor![3, 2]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist.
#[doc(alias("reduce_max", "segment_max"))]
#[expect(clippy::disallowed_methods)]
pub fn max<T: Number>(x: impl MaybeRagged<T>, axis: isize) -> Result<DenseOrRagged<T>> {
    ReduceMax::along(axis).run_ragged(&Parallel::new(), x)
}

/// `ln(sum(exp(x)))` along `axis`.
/// See [`ReduceLogSumExp`] and its [`run_ragged`](ReduceLogSumExp::run_ragged).
///
/// ```
/// # use tensor_ops::{ragged, tensor};
/// assert_eq!(ragged::logsumexp(ragged![[1000.0, 0.0], []], 1)?, tensor![1000.0, f64::NEG_INFINITY]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist.
#[doc(alias = "reduce_logsumexp")]
#[expect(clippy::disallowed_methods)]
pub fn logsumexp<T: Float>(x: impl MaybeRagged<T>, axis: isize) -> Result<DenseOrRagged<T>> {
    ReduceLogSumExp::along(axis).run_ragged(&Parallel::new(), x)
}

/// Whether any flag along `axis` is set.
/// See [`ReduceAny`] and its [`run_ragged`](ReduceAny::run_ragged).
///
/// ```
/// # use tensor_ops::{ragged, tensor};
/// assert_eq!(ragged::reduce_any(ragged![[true, false], []], 1)?, tensor![true, false]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist.
#[doc(alias = "any")]
#[expect(clippy::disallowed_methods)]
pub fn reduce_any(x: impl MaybeRagged<bool>, axis: isize) -> Result<DenseOrRagged<bool>> {
    ReduceAny::along(axis).run_ragged(&Parallel::new(), x)
}

/// Whether all flags along `axis` are set.
/// See [`ReduceAll`] and its [`run_ragged`](ReduceAll::run_ragged).
///
/// ```
/// # use tensor_ops::{ragged, tensor};
/// assert_eq!(ragged::reduce_all(ragged![[true, false], []], 1)?, tensor![false, true]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist.
#[doc(alias = "all")]
#[expect(clippy::disallowed_methods)]
pub fn reduce_all(x: impl MaybeRagged<bool>, axis: isize) -> Result<DenseOrRagged<bool>> {
    ReduceAll::along(axis).run_ragged(&Parallel::new(), x)
}
