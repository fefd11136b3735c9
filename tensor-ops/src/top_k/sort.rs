//! `sort` and `argsort`: the selection of everything.

use tensor_core::kernel::{operation, resolve_axis};
use tensor_core::{AsView, AsViewMut, Backend, Element, Parallel, Result, Tensor, TensorView};
use tensor_ragged::{AsRagged, RaggedTensor};

use super::dense;
use super::ragged::Wanted;
use super::select::TopK;
use super::winners::unwanted;
use crate::rank::order::Order;

/// Sorts ascending along `axis`. [`Sort`] has the options and the rules.
///
/// ```
/// assert_eq!(tensor_ops::sort([3, 1, 2], 0)?, [1, 2, 3]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist.
pub fn sort<T: Element>(x: impl AsView<T>, axis: isize) -> Result<Tensor<T>> {
    Sort::along(axis).run(&Parallel::new(), x)
}

/// The positions that sort `x` ascending along `axis`. [`ArgSort`] has the options.
///
/// ```
/// assert_eq!(tensor_ops::argsort([3, 1, 2, 1], 0)?, [1, 3, 2, 0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist.
pub fn argsort<T: Element>(x: impl AsView<T>, axis: isize) -> Result<Tensor<i64>> {
    ArgSort::along(axis).run(&Parallel::new(), x)
}

/// Sorts along an axis, stably and by the ranking of [`TopK`]: `torch.sort` and `tf.sort`.
///
/// For the values together with their positions, use [`TopK`] with the axis's length as `k`.
///
/// ```
/// use tensor_ops::{Order, Sequential, Sort, tensor};
///
/// let sorted = Sort::along(0).order(Order::Largest).run(&Sequential, [[1, 4], [3, 2]])?;
/// assert_eq!(sorted, tensor![[3, 4], [1, 2]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Sort {
    pub(crate) axis: isize,
    order: Order,
}

impl Sort {
    /// Ascending along `axis`. A negative one counts from the end.
    pub fn along(axis: isize) -> Self {
        Self { axis, order: Order::Smallest }
    }

    /// Whether the smallest or the largest values come first.
    #[doc(alias("descending", "direction"))]
    pub fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// Sorts a dense tensor.
    ///
    /// # Errors
    ///
    /// If the axis does not exist.
    pub fn run<T: Element>(&self, backend: &dyn Backend, x: impl AsView<T>) -> Result<Tensor<T>> {
        let x = x.as_view();
        operation("sort", || Ok(self.of_all(&x)?.select(backend, &x, Wanted::Values)?.values))
    }

    /// [`run`](Self::run) into the caller's memory.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `out` has the wrong shape or is shared.
    pub fn run_into<T: Element>(
        &self,
        backend: &dyn Backend,
        x: impl AsView<T>,
        mut out: impl AsViewMut<T>,
    ) -> Result<()> {
        operation("sort", || {
            let x = x.as_view();
            let (how, out) = (self.whole_axis(&x)?, out.as_view_mut()?.into_output(x.shape())?);
            dense::select(backend, &x, how, out, unwanted(x.shape(), how.0)?)
        })
    }

    /// Sorts each innermost row of a ragged tensor.
    ///
    /// # Errors
    ///
    /// Unless the axis is the last, and ragged.
    pub fn run_ragged<T: Element>(
        &self,
        backend: &dyn Backend,
        x: impl AsRagged<T>,
    ) -> Result<RaggedTensor<T>> {
        operation("sort", || {
            let (winners, outer) =
                self.best(usize::MAX).select_ragged(backend, x, Wanted::Values)?;
            winners.nest(&winners.values, &outer)
        })
    }

    fn best(&self, k: usize) -> TopK {
        TopK::new(k).axis(self.axis).order(self.order)
    }

    fn of_all<T: Element>(&self, x: &TensorView<'_, T>) -> Result<TopK> {
        Ok(self.best(self.whole_axis(x)?.1))
    }

    fn whole_axis<T: Element>(&self, x: &TensorView<'_, T>) -> Result<(usize, usize, Order)> {
        let axis = resolve_axis(self.axis, x.rank())?;
        Ok((axis, x.shape()[axis], self.order))
    }
}

/// The positions that [`Sort`] takes its values from: `torch.argsort` and `tf.argsort`.
///
/// ```
/// use tensor_ops::{ArgSort, Order, Sequential};
///
/// assert_eq!(ArgSort::along(0).order(Order::Largest).run(&Sequential, [1, 3, 3])?, [1, 2, 0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ArgSort(pub(crate) Sort);

impl ArgSort {
    /// Ascending along `axis`. A negative one counts from the end.
    pub fn along(axis: isize) -> Self {
        Self(Sort::along(axis))
    }

    /// Whether the smallest or the largest values come first.
    pub fn order(self, order: Order) -> Self {
        Self(self.0.order(order))
    }

    /// The positions that sort a dense tensor.
    ///
    /// # Errors
    ///
    /// If the axis does not exist.
    pub fn run<T: Element>(&self, backend: &dyn Backend, x: impl AsView<T>) -> Result<Tensor<i64>> {
        let x = x.as_view();
        operation("argsort", || {
            Ok(self.0.of_all(&x)?.select(backend, &x, Wanted::Indices)?.indices)
        })
    }

    /// [`run`](Self::run) into the caller's memory.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `out` has the wrong shape or is shared.
    pub fn run_into<T: Element>(
        &self,
        backend: &dyn Backend,
        x: impl AsView<T>,
        mut out: impl AsViewMut<i64>,
    ) -> Result<()> {
        operation("argsort", || {
            let x = x.as_view();
            let (how, out) = (self.0.whole_axis(&x)?, out.as_view_mut()?.into_output(x.shape())?);
            dense::select(backend, &x, how, unwanted(x.shape(), how.0)?, out)
        })
    }

    /// The positions that sort each innermost row of a ragged tensor, counted from the row's start.
    ///
    /// # Errors
    ///
    /// Unless the axis is the last, and ragged.
    pub fn run_ragged<T: Element>(
        &self,
        backend: &dyn Backend,
        x: impl AsRagged<T>,
    ) -> Result<RaggedTensor<i64>> {
        operation("argsort", || {
            let (winners, outer) =
                self.0.best(usize::MAX).select_ragged(backend, x, Wanted::Indices)?;
            winners.nest(&winners.indices, &outer)
        })
    }
}
