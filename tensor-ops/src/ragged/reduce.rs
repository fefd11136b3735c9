//! Reductions along any axis of a ragged tensor.

use tensor_core::kernel::{Shape, operation, resolve_axis};
use tensor_core::{Backend, Float, Number, Parallel, Result, Tensor};
use tensor_ragged::{DenseOrRagged, MaybeRagged, RaggedView};

use super::{axis, overlay};
use crate::dense::reduce::Reduction;
use crate::dense::{ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSum};
use crate::segments::fold::Fold;

fn reduce<T: Number>(
    Reduction { axis, keepdims }: Reduction,
    fold: &Fold<T>,
    backend: &dyn Backend,
    x: &RaggedView<'_, T>,
) -> Result<DenseOrRagged<T>> {
    let axis = resolve_axis(axis, x.rank())?;
    let Some(flat_axis) = axis.checked_sub(x.ragged_rank()) else {
        let (values, after) = overlay::reduce(fold, backend, x, axis)?;
        let mut levels = x.owned_levels(axis.saturating_sub(1))?;
        if keepdims && axis > 0 {
            levels.push(Tensor::from_fn(after[0].shape(), |row| row as i64)?);
        }
        // Reducing axis 0 leaves a single row, whose items become the rows unless the axis is kept.
        levels.extend(after.into_iter().skip(usize::from(axis == 0 && !keepdims)));
        return DenseOrRagged::from_trusted(values, levels);
    };
    let segments = axis::segments(x, axis);
    let (mut shape, mut levels) = (Shape::from_slice(x.flat_values().shape()), x.ragged_rank());
    if flat_axis == 0 {
        (shape[0], levels) = (segments.count(), levels - 1);
    } else {
        shape.remove(flat_axis);
    }
    if keepdims {
        shape.insert(flat_axis.max(1), 1);
    }
    let values = Tensor::build(&shape, |out| fold.reduce(backend, segments, out))?;
    DenseOrRagged::from_trusted(values, x.owned_levels(levels)?)
}

macro_rules! reductions {
    ($($name:ident: $fold:ident, $bound:ident;)*) => {$(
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
            pub fn run_ragged<T: $bound>(
                &self,
                backend: &dyn Backend,
                x: impl MaybeRagged<T>,
            ) -> Result<DenseOrRagged<T>> {
                let fold = Fold::$fold();
                operation(fold.name, || reduce(self.0, &fold, backend, &x.open_rows(backend)?.view()))
            }
        }
    )*};
}

reductions! {
    ReduceSum: sum, Number;
    ReduceProd: prod, Number;
    ReduceMean: mean, Float;
    ReduceMin: min, Number;
    ReduceMax: max, Number;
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
