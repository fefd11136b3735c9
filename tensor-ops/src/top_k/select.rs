//! `top_k`.

use tensor_core::kernel::{Shape, ensure, operation, resolve_axis};
use tensor_core::{
    AsViewMut, Backend, Element, ErrorKind, Parallel, Result, Tensor, TensorView, TryAsView,
};
use tensor_ragged::{MaybeRagged, RaggedTensor};

use super::dense;
use super::ragged::{FlatWinners, Wanted, select_filtered, select_ragged};
use crate::rank::filter::Filter;
use crate::rank::order::Order;

/// The values that a selection picked, and where they were.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Selection<T: Element> {
    /// The values, bit for bit as in the input.
    pub values: Tensor<T>,
    /// Their positions along the axis.
    pub indices: Tensor<i64>,
}

/// A [`Selection`] in which rows may have different numbers of results.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RaggedSelection<T: Element> {
    /// The values, bit for bit as in the input.
    pub values: RaggedTensor<T>,
    /// Their positions, counted from the start of their row.
    pub indices: RaggedTensor<i64>,
}

impl<T: Element> RaggedSelection<T> {
    pub(super) fn new(FlatWinners { values, indices, levels }: FlatWinners<T>) -> Result<Self> {
        let values = RaggedTensor::from_trusted(values, levels.clone())?;
        Ok(Self { values, indices: RaggedTensor::from_trusted(indices, levels)? })
    }
}

/// The `k` largest values along the last axis, largest first. [`TopK`] has the options and the rules.
///
/// ```
/// use tensor_ops::{tensor, top_k};
///
/// let best = top_k([[1, 9, 4, 9], [7, 3, 8, 2]], 2)?;
/// assert_eq!(best.values, tensor![[9, 9], [8, 7]]);
/// assert_eq!(best.indices, tensor![[1, 3], [2, 0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If `x` is a scalar, or its last axis is shorter than `k`.
#[doc(alias = "topk")]
#[expect(clippy::disallowed_methods)]
pub fn top_k<T: Element>(x: impl TryAsView<T>, k: usize) -> Result<Selection<T>> {
    TopK::new(k).run(&Parallel::new(), x)
}

/// Selects the best `k` along an axis: `torch.topk` and `tf.math.top_k`.
///
/// Every NaN, of either sign, ranks above infinity, and -0.0 ties with 0.0. Of equal values the
/// lowest index comes first, so the answer for `k` is a prefix of the answer for `k + 1`. The time
/// hardly depends on the order of the input, and a single long row uses all threads.
///
/// ```
/// use tensor_ops::{Order, Sequential, TopK, tensor};
///
/// let x = tensor![[1.0, f32::NAN], [0.5, 7.0], [3.0, 2.0]];
/// let least = TopK::new(1).axis(0).order(Order::Smallest).run(&Sequential, &x)?;
/// assert_eq!(least.values, tensor![[0.5, 2.0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct TopK {
    pub(crate) k: usize,
    pub(crate) axis: isize,
    pub(super) order: Order,
    pub(super) sorted: bool,
}

impl TopK {
    /// The `k` largest along the last axis, largest first.
    pub fn new(k: usize) -> Self {
        Self { k, axis: -1, order: Order::Largest, sorted: true }
    }

    /// The axis to select along. A negative one counts from the end.
    pub fn axis(self, axis: isize) -> Self {
        Self { axis, ..self }
    }

    /// Whether the largest or the smallest values are the best.
    #[doc(alias = "largest")]
    pub fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// With `false`, the same results may come in any order, though in the same one on every backend.
    /// That spares the sort where `k` is a large share of the row. A few results cost nothing to sort.
    pub fn sorted(self, sorted: bool) -> Self {
        Self { sorted, ..self }
    }

    /// Selects from a dense tensor. The results have its shape, with `k` on the axis.
    ///
    /// # Errors
    ///
    /// If the axis does not exist, or is shorter than `k`.
    pub fn run<T: Element>(
        &self,
        backend: &dyn Backend,
        x: impl TryAsView<T>,
    ) -> Result<Selection<T>> {
        operation("top_k", || self.select(backend, &x.try_as_view()?))
    }

    /// [`run`](Self::run) into the caller's memory. A small call along the last axis allocates nothing
    /// once its thread has made one like it.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if an output has the wrong shape or is shared.
    pub fn run_into<T: Element>(
        &self,
        backend: &dyn Backend,
        x: impl TryAsView<T>,
        mut values: impl AsViewMut<T>,
        mut indices: impl AsViewMut<i64>,
    ) -> Result<()> {
        operation("top_k", || {
            let x = x.try_as_view()?;
            let (axis, shape) = self.result_shape(x.shape())?;
            let values = values.as_view_mut()?.into_output(&shape)?;
            let indices = indices.as_view_mut()?.into_output(&shape)?;
            dense::select(backend, &x, axis, self, values, indices)
        })
    }

    /// Selects within each innermost row of a ragged tensor, each column of its items by itself, or
    /// along an axis of those items. A row gives `min(k, length)` results.
    ///
    /// # Errors
    ///
    /// If the axis does not exist, or comes before the last ragged one.
    pub fn run_ragged<T: Element>(
        &self,
        backend: &dyn Backend,
        x: impl MaybeRagged<T>,
    ) -> Result<RaggedSelection<T>> {
        operation("top_k", || {
            RaggedSelection::new(select_ragged(
                backend,
                &x.open_rows(backend)?.view(),
                self,
                Wanted::Both,
            )?)
        })
    }

    /// Selects within each row of a matrix, among the items that `filter` lets through. A row with
    /// fewer than `k` of those gives fewer results. A vector is one row.
    ///
    /// # Errors
    ///
    /// Unless `x` has rank 1 or 2 and the axis is its last, or if `filter` does not fit its shape.
    pub fn run_filtered<T: Element>(
        &self,
        backend: &dyn Backend,
        x: impl TryAsView<T>,
        filter: &Filter<'_>,
    ) -> Result<RaggedSelection<T>> {
        operation("top_k", || {
            let x = x.try_as_view()?;
            self.require_last_axis(x.rank())?;
            ensure(x.rank() <= 2, ErrorKind::Shape, || {
                format!("a filter applies to a vector or a matrix, not to shape {:?}", x.shape())
            })?;
            let packed = x.packed(backend, x.rank() - 1)?;
            let rows = packed.rows();
            let filter = filter.check(backend, rows.count(), rows.width())?;
            RaggedSelection::new(select_filtered(backend, rows, &filter, self)?)
        })
    }

    /// The axis, and the shape of the results for an input of `shape`.
    fn result_shape(&self, shape: &[usize]) -> Result<(usize, Shape)> {
        let axis = resolve_axis(self.axis, shape.len())?;
        ensure(self.k <= shape[axis], ErrorKind::InvalidArgument, || {
            format!("k is {}, but axis {axis} has only {} elements", self.k, shape[axis])
        })?;
        let mut result = Shape::from_slice(shape);
        result[axis] = self.k;
        Ok((axis, result))
    }

    fn select<T: Element>(
        &self,
        backend: &dyn Backend,
        x: &TensorView<'_, T>,
    ) -> Result<Selection<T>> {
        let (axis, shape) = self.result_shape(x.shape())?;
        let mut values = Tensor::build(&shape, |_| Ok(()))?;
        let indices = Tensor::build_view(&shape, |indices| {
            dense::select(backend, x, axis, self, values.view_mut()?, indices)
        })?;
        Ok(Selection { values, indices })
    }

    fn require_last_axis(&self, rank: usize) -> Result<()> {
        ensure(resolve_axis(self.axis, rank)? == rank - 1, ErrorKind::Shape, || {
            format!("this form works along the last axis, not along axis {}", self.axis)
        })
    }
}
