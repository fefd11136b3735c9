//! `argmax` and `argmin`: the selection of one.

use tensor_core::kernel::{Shape, ensure, operation, resolve_axis};
use tensor_core::{
    AsViewMut, Backend, Element, ErrorKind, Parallel, Result, Tensor, TensorView, TensorViewMut,
    TryAsView,
};
use tensor_ragged::kernel::Form;
use tensor_ragged::{DenseOrRagged, MaybeRagged};

use super::dense;
use super::ragged::{Wanted, flat_axis, select_ragged};
use super::select::TopK;
use super::winners::unwanted;
use crate::rank::order::Order;

/// The position of the first largest value along `axis`. A NaN is the largest.
///
/// ```
/// assert_eq!(tensor_ops::argmax([[1, 5, 5], [7, 0, 2]], -1)?, [1, 0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist, or is empty.
#[expect(clippy::disallowed_methods)]
pub fn argmax<T: Element>(x: impl TryAsView<T>, axis: isize) -> Result<Tensor<i64>> {
    ArgBest::along(axis).run(&Parallel::new(), x)
}

/// The position of the first smallest value along `axis`. It passes over NaN, which PyTorch's picks.
///
/// ```
/// assert_eq!(tensor_ops::argmin([[f32::NAN, 5.0, 2.0]], -1)?, [2]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist, or is empty.
#[expect(clippy::disallowed_methods)]
pub fn argmin<T: Element>(x: impl TryAsView<T>, axis: isize) -> Result<Tensor<i64>> {
    ArgBest::along(axis).order(Order::Smallest).run(&Parallel::new(), x)
}

/// [`argmax`] or [`argmin`] on a backend: [`TopK`]'s indices for `k = 1`, without the axis.
///
/// ```
/// use tensor_ops::{ArgBest, Order, Sequential};
///
/// assert_eq!(ArgBest::along(0).order(Order::Smallest).run(&Sequential, [[4, 1], [2, 3]])?, [1, 0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias("ArgMax", "ArgMin"))]
#[must_use]
pub struct ArgBest {
    pub(crate) axis: isize,
    order: Order,
}

impl ArgBest {
    /// The largest along `axis`. A negative one counts from the end.
    pub fn along(axis: isize) -> Self {
        Self { axis, order: Order::Largest }
    }

    /// Whether to find the largest or the smallest value.
    pub fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// Finds the positions in a dense tensor.
    ///
    /// # Errors
    ///
    /// If the axis does not exist, or is empty.
    pub fn run<T: Element>(
        &self,
        backend: &dyn Backend,
        x: impl TryAsView<T>,
    ) -> Result<Tensor<i64>> {
        operation(self.name(), || {
            let x = x.try_as_view()?;
            let (axis, shape) = self.result_shape(x.shape())?;
            Tensor::build_view(&shape, |out| self.write(backend, &x, axis, out))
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
        operation(self.name(), || {
            let x = x.try_as_view()?;
            let (axis, shape) = self.result_shape(x.shape())?;
            self.write(backend, &x, axis, out.as_view_mut()?.into_output(&shape)?)
        })
    }

    /// Finds the position in each innermost row of a ragged tensor, counted from the row's start.
    /// The result is dense if that was the only ragged axis.
    ///
    /// # Errors
    ///
    /// If the axis does not exist or comes before the last ragged one, or a row is empty.
    pub fn run_ragged<T: Element>(
        &self,
        backend: &dyn Backend,
        x: impl MaybeRagged<T>,
    ) -> Result<DenseOrRagged<i64>> {
        operation(self.name(), || {
            let x = match x.form() {
                Form::Dense(x) => return self.run(backend, x).map(Into::into),
                Form::Ragged(x) => x,
            };
            let (axis, depth) = (flat_axis(&x, self.axis)?, x.ragged_rank());
            if axis > 0 {
                let within = Self { axis: axis as isize, ..*self }.run(backend, x.flat_values())?;
                return DenseOrRagged::from_trusted(within, x.owned_levels(depth)?);
            }
            let mut best = select_ragged(backend, &x, &self.best(), Wanted::Indices)?;
            let rows = x.levels()[depth - 1];
            ensure(best.indices.shape()[0] == rows.nrows(), ErrorKind::Shape, || {
                format!("row {} is empty", rows.iter().take_while(|row| !row.is_empty()).count())
            })?;
            best.levels.pop();
            DenseOrRagged::from_trusted(best.indices, best.levels)
        })
    }

    pub(crate) fn name(&self) -> &'static str {
        if self.order == Order::Largest { "argmax" } else { "argmin" }
    }

    fn best(&self) -> TopK {
        TopK::new(1).axis(self.axis).order(self.order)
    }

    fn result_shape(&self, shape: &[usize]) -> Result<(usize, Shape)> {
        let (axis, mut result) = (resolve_axis(self.axis, shape.len())?, Shape::from_slice(shape));
        ensure(result.remove(axis) > 0, ErrorKind::Shape, || {
            format!("axis {axis} of shape {shape:?} is empty")
        })?;
        Ok((axis, result))
    }

    fn write<T: Element>(
        &self,
        backend: &dyn Backend,
        x: &TensorView<'_, T>,
        axis: usize,
        mut out: TensorViewMut<'_, i64>,
    ) -> Result<()> {
        let mut shape = Shape::from_slice(x.shape());
        shape[axis] = 1;
        out.with_slice(backend, |out| {
            let (values, indices) =
                (unwanted(&shape, axis)?, TensorViewMut::from_slice(out, &shape)?);
            dense::select(backend, x, axis, &self.best(), values, indices)
        })
    }
}
