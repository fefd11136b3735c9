//! `gather`: whole slices along one axis.

use std::ops::Range;

use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{
    Indices, PackedIndices, RowsMut, Shape, Traffic, ensure, join_shapes, operation, resolve_axis,
    take_rows,
};
use tensor_core::{
    AsViewMut, Backend, Element, ErrorKind, Index, Parallel, Result, Tensor, TensorView, TryAsView,
};

use super::columns;
use crate::address::coordinates::axis_name;
use crate::address::slots::{Slots, runs};

/// The slices of `params` along `axis` that `indices` names: `tf.gather`, `torch.index_select` and
/// `numpy.take`. [`Gather`] has the rules and the options.
///
/// ```
/// use tensor_ops::{gather, tensor};
///
/// let x = tensor![[1, 2, 3], [4, 5, 6]];
/// assert_eq!(gather(&x, [2, 0], 1)?, tensor![[3, 1], [6, 4]]);
/// assert_eq!(gather(&x, 1, 0)?, tensor![4, 5, 6]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Gather::run`].
#[doc(alias = "index_select", alias = "take")]
#[expect(clippy::disallowed_methods)]
pub fn gather<T: Element, I: Index>(
    params: impl TryAsView<T>,
    indices: impl TryAsView<I>,
    axis: isize,
) -> Result<Tensor<T>> {
    Gather::along(axis).run(&Parallel::new(), params, indices)
}

/// The options of [`gather`].
///
/// The result has the shape of `params` with the axis replaced by the shape of `indices`, less its
/// batch axes. A negative index is an error, and every index is checked even if the result is empty.
/// For `torch.gather`, see [`GatherElements`](crate::GatherElements).
///
/// ```
/// use tensor_ops::{Gather, Sequential, tensor};
///
/// let x = tensor![[1, 2, 3], [4, 5, 6]];
/// let per_row = Gather::along(1).batch_dims(1).run(&Sequential, &x, [[2, 2], [0, 1]])?;
/// assert_eq!(per_row, tensor![[3, 3], [4, 5]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias = "batch_gather")]
#[must_use]
pub struct Gather {
    pub(crate) axis: isize,
    pub(crate) batch_dims: usize,
}

impl Gather {
    /// Gathers along `axis`. A negative one counts from the end.
    pub fn along(axis: isize) -> Self {
        Self { axis, batch_dims: 0 }
    }

    /// How many leading axes `params` and `indices` share, so that each batch has its own indices.
    /// The default is 0.
    pub fn batch_dims(self, batch_dims: usize) -> Self {
        Self { batch_dims, ..self }
    }

    /// Gathers into a new tensor.
    ///
    /// # Errors
    ///
    /// If the axis does not exist or is a batch axis, the batch axes differ, an index is outside
    /// the axis, or the result cannot be allocated.
    pub fn run<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        params: impl TryAsView<T>,
        indices: impl TryAsView<I>,
    ) -> Result<Tensor<T>> {
        operation("gather", || {
            let (_, shape) =
                self.resolve(params.try_as_view()?.shape(), indices.try_as_view()?.shape())?;
            Tensor::build_view(&shape, |out| self.run_into(backend, params, indices, out))
        })
    }

    /// Gathers into `out`, which has the result's shape or is a slice of its length.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `out` has another shape.
    pub fn run_into<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        params: impl TryAsView<T>,
        indices: impl TryAsView<I>,
        mut out: impl AsViewMut<T>,
    ) -> Result<()> {
        operation("gather", || {
            let (params, indices) = (params.try_as_view()?, indices.try_as_view()?);
            let (axis, shape) = self.resolve(params.shape(), indices.shape())?;
            let mut out = out.as_view_mut()?.into_output(&shape)?;
            let packed = PackedIndices::new(backend, &indices)?;
            let (list, size) = (packed.indices(), params.shape()[axis]);
            out.with_rows(backend, axis + indices.rank() - self.batch_dims, |mut out| {
                if self.batch_dims == 0
                    && gather_directly(backend, &params, axis..axis + 1, list, out.reborrow())
                {
                    return Ok(());
                }
                list.check(backend, indices.shape(), size, || axis_name(axis, size))?;
                gather_slices(backend, &params, self.batch_dims, axis..axis + 1, list, out)
            })
        })
    }

    /// The axis, and the shape of the result.
    fn resolve(&self, params: &[usize], indices: &[usize]) -> Result<(usize, Shape)> {
        let (axis, batch_dims) = (resolve_axis(self.axis, params.len())?, self.batch_dims);
        ensure(batch_dims <= axis, ErrorKind::Shape, || {
            format!("axis {axis} is one of the {batch_dims} batch axes")
        })?;
        check_batch(params, indices, batch_dims)?;
        Ok((axis, join_shapes(&[&params[..axis], &indices[batch_dims..], &params[axis + 1..]])))
    }
}

/// Fails unless both shapes start with the same `batch_dims` dimensions.
pub(super) fn check_batch(params: &[usize], indices: &[usize], batch_dims: usize) -> Result<()> {
    let shared = params.get(..batch_dims).is_some_and(|batch| indices.starts_with(batch));
    ensure(shared, ErrorKind::Shape, || {
        format!(
            "the input {params:?} and the indices {indices:?} do not share {batch_dims} batch axes"
        )
    })
}

/// Fills `out`, which has a row for each slice, from checked indices that count through `axes`.
pub(super) fn gather_slices<T: Element>(
    backend: &dyn Backend,
    params: &TensorView<'_, T>,
    batch_dims: usize,
    axes: Range<usize>,
    indices: Indices<'_>,
    out: RowsMut<'_, T>,
) -> Result<()> {
    if out.count() == 0 || out.width() == 0 {
        return Ok(());
    }
    let shape = params.shape();
    let batches: usize = shape[..batch_dims].iter().product();
    let lines_per_batch: usize = shape[batch_dims..axes.start].iter().product();
    let size: usize = shape[axes.clone()].iter().product();
    let per_line = indices.len() / batches;
    let numbering = |range: Range<usize>, slots: &mut [usize]| {
        let mut batch = range.start / per_line / lines_per_batch;
        for run in runs(range, per_line) {
            batch += usize::from(run.row == (batch + 1) * lines_per_batch);
            let first = batch * per_line + run.column;
            let own = indices.range(first..first + run.span.len());
            for (position, slot) in slots[run.span].iter_mut().enumerate() {
                *slot = run.row * size + own.get(position);
            }
        }
        Ok(())
    };
    Slots::new(backend, params, axes.end, out.count())?.gather(backend, &numbering, out)
}

/// The usual gathers, in which `indices` are used as they are and checked on the way: along the
/// first axes, and of single elements along the last. It says whether it has written all of `out`.
pub(super) fn gather_directly<T: Element>(
    backend: &dyn Backend,
    params: &TensorView<'_, T>,
    axes: Range<usize>,
    indices: Indices<'_>,
    mut out: RowsMut<'_, T>,
) -> bool {
    let (count, width) = (out.count(), out.width());
    if count == 0 || width == 0 {
        return false;
    }
    if count == indices.len()
        && let Some(rows) = params.as_rows(axes.end)
    {
        let row_bytes = width * size_of::<T>();
        let traffic = Traffic::new(
            rows.count().saturating_mul(row_bytes),
            count * row_bytes,
            count * row_bytes,
        );
        let parts = Parts::even(backend, count, work::SCALAR_STEP + 2 * row_bytes);
        let take = |(own, out)| take_rows(rows, indices.range(own), out, traffic);
        return work::map(backend, parts.cut(out), take).into_iter().all(|found| found);
    }
    match (width, params.as_rows(axes.start), out.as_mut_slice()) {
        (1, Some(lines), Some(out)) => columns::gather(
            backend,
            lines,
            indices,
            RowsMut::new(out, lines.count(), indices.len()),
        ),
        _ => false,
    }
}
