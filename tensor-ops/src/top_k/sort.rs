//! `sort` and `argsort`: the selection of everything.

use tensor_core::kernel::{operation, resolve_axis};
use tensor_core::{
    AsViewMut, Backend, Element, Parallel, Result, Tensor, TensorView, TensorViewMut, TryAsView,
};
use tensor_ragged::{MaybeRagged, RaggedTensor};

use super::dense;
use super::ragged::{Wanted, flat_axis, select_ragged};
use super::select::TopK;
use super::sorted::sort_segments;
use super::winners::unwanted;
use crate::rank::order::Order;
use crate::segments::bounds::{Bounds, Segments};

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
#[expect(clippy::disallowed_methods)]
pub fn sort<T: Element>(x: impl TryAsView<T>, axis: isize) -> Result<Tensor<T>> {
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
#[expect(clippy::disallowed_methods)]
pub fn argsort<T: Element>(x: impl TryAsView<T>, axis: isize) -> Result<Tensor<i64>> {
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
    pub fn run<T: Element>(
        &self,
        backend: &dyn Backend,
        x: impl TryAsView<T>,
    ) -> Result<Tensor<T>> {
        operation("sort", || {
            let x = x.try_as_view()?;
            Tensor::build_view(x.shape(), |out| self.write(backend, &x, out))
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
        x: impl TryAsView<T>,
        mut out: impl AsViewMut<T>,
    ) -> Result<()> {
        operation("sort", || {
            let x = x.try_as_view()?;
            resolve_axis(self.axis, x.rank())?;
            self.write(backend, &x, out.as_view_mut()?.into_output(x.shape())?)
        })
    }

    /// Sorts each innermost row of a ragged tensor.
    ///
    /// # Errors
    ///
    /// If the axis does not exist, or comes before the last ragged one.
    pub fn run_ragged<T: Element>(
        &self,
        backend: &dyn Backend,
        x: impl MaybeRagged<T>,
    ) -> Result<RaggedTensor<T>> {
        operation("sort", || {
            let x = x.open_rows(backend)?;
            let x = x.view();
            if flat_axis(&x, self.axis)? > 0 || !x.inner_shape().is_empty() {
                let all = select_ragged(backend, &x, &self.best(usize::MAX), Wanted::Both)?;
                return RaggedTensor::from_trusted(all.values, all.levels);
            }
            let (values, bounds) = (x.as_slice(), Bounds::Ragged(x.levels()[x.ragged_rank() - 1]));
            let sorted = Tensor::build(&[values.len()], |out| {
                sort_segments(backend, Segments { values, bounds, width: 1 }, self.order, out)
            })?;
            RaggedTensor::from_trusted(sorted, x.owned_levels(x.ragged_rank())?)
        })
    }

    fn write<T: Element>(
        &self,
        backend: &dyn Backend,
        x: &TensorView<'_, T>,
        out: TensorViewMut<'_, T>,
    ) -> Result<()> {
        let axes = dense::moved_last(resolve_axis(self.axis, x.rank())?, x.rank());
        let lines = x.transpose(&axes)?;
        let values = lines.contiguous(backend)?;
        let segments = Segments::dense(&values, lines.shape(), x.rank() - 1);
        out.into_transposed(&axes)?
            .with_slice(backend, |out| sort_segments(backend, segments, self.order, out))
    }

    fn best(&self, k: usize) -> TopK {
        TopK::new(k).axis(self.axis).order(self.order)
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
    pub fn run<T: Element>(
        &self,
        backend: &dyn Backend,
        x: impl TryAsView<T>,
    ) -> Result<Tensor<i64>> {
        operation("argsort", || {
            let x = x.try_as_view()?;
            Tensor::build_view(x.shape(), |out| self.run_into(backend, &x, out))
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
        x: impl TryAsView<T>,
        mut out: impl AsViewMut<i64>,
    ) -> Result<()> {
        operation("argsort", || {
            let x = x.try_as_view()?;
            let axis = resolve_axis(self.0.axis, x.rank())?;
            let (all, out) =
                (self.0.best(x.shape()[axis]), out.as_view_mut()?.into_output(x.shape())?);
            dense::select(backend, &x, axis, &all, unwanted(x.shape(), axis)?, out)
        })
    }

    /// The positions that sort each innermost row of a ragged tensor, counted from the row's start.
    ///
    /// # Errors
    ///
    /// If the axis does not exist, or comes before the last ragged one.
    pub fn run_ragged<T: Element>(
        &self,
        backend: &dyn Backend,
        x: impl MaybeRagged<T>,
    ) -> Result<RaggedTensor<i64>> {
        operation("argsort", || {
            let (x, options) = (x.open_rows(backend)?, self.0.best(usize::MAX));
            let all = select_ragged(backend, &x.view(), &options, Wanted::Indices)?;
            RaggedTensor::from_trusted(all.indices, all.levels)
        })
    }
}
