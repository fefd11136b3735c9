//! `gather_nd`: slices by their coordinates.

use std::ops::Range;

use tensor_core::kernel::{PackedIndices, Shape, join_shapes, operation};
use tensor_core::{AsViewMut, Backend, Element, Index, Parallel, Result, Tensor, TryAsView};

use super::along::{check_batch, gather_directly};
use crate::address::coordinates::{Coordinates, split_depth};
use crate::address::slots::{self, Slots, runs};

/// The elements or slices of `params` at the coordinates on the last axis of `indices`:
/// `tf.gather_nd`. [`GatherNd`] has the rules and the options.
///
/// ```
/// use tensor_ops::{gather_nd, tensor};
///
/// let x = tensor![[1, 2], [3, 4]];
/// assert_eq!(gather_nd(&x, [[1, 0], [0, 1]])?, tensor![3, 2]);
/// assert_eq!(gather_nd(&x, [[1]])?, tensor![[3, 4]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`GatherNd::run`].
#[expect(clippy::disallowed_methods)]
pub fn gather_nd<T: Element, I: Index>(
    params: impl TryAsView<T>,
    indices: impl TryAsView<I>,
) -> Result<Tensor<T>> {
    GatherNd::new().run(&Parallel::new(), params, indices)
}

/// The options of [`gather_nd`].
///
/// The result has the shape of `indices` without its last axis, followed by the axes of `params`
/// that the coordinates leave over. With no coordinates, the input is repeated. Each coordinate is
/// checked against its own axis, even if the result is empty, and a negative one is an error.
///
/// ```
/// use tensor_ops::{GatherNd, Sequential, tensor};
///
/// let x = tensor![[1, 2], [3, 4]];
/// assert_eq!(GatherNd::new().batch_dims(1).run(&Sequential, &x, [[1], [0]])?, tensor![2, 3]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct GatherNd {
    pub(crate) batch_dims: usize,
}

impl Default for GatherNd {
    fn default() -> Self {
        Self::new()
    }
}

impl GatherNd {
    /// Gathers without batch axes.
    pub fn new() -> Self {
        Self { batch_dims: 0 }
    }

    /// How many leading axes `params` and `indices` share. The coordinates start after them.
    pub fn batch_dims(self, batch_dims: usize) -> Self {
        Self { batch_dims }
    }

    /// Gathers into a new tensor.
    ///
    /// # Errors
    ///
    /// If `indices` has no axis of coordinates, there are more coordinates than axes, the batch
    /// axes differ, a coordinate is outside its axis, or the result cannot be allocated.
    pub fn run<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        params: impl TryAsView<T>,
        indices: impl TryAsView<I>,
    ) -> Result<Tensor<T>> {
        operation("gather_nd", || {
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
        operation("gather_nd", || {
            let (params, indices) = (params.try_as_view()?, indices.try_as_view()?);
            let (depth, shape) = self.resolve(params.shape(), indices.shape())?;
            let mut out = out.as_view_mut()?.into_output(&shape)?;
            let packed = PackedIndices::new(backend, &indices)?;
            let (first_axis, list_rank) = (self.batch_dims, indices.rank() - 1);
            let bounds = &params.shape()[first_axis..][..depth];
            let coordinates = Coordinates {
                indices: packed.indices(),
                shape: indices.shape(),
                bounds,
                first_axis,
            };
            if shape.contains(&0) {
                let count = indices.len().checked_div(depth).unwrap_or(0);
                let check = |range, slots: &mut [usize]| coordinates.number(range, slots);
                return slots::list(backend, count, &check).map(drop);
            }
            let items_per_batch = shape[first_axis..list_rank].iter().product();
            let slots_per_batch: usize = bounds.iter().product();
            let numbering = |range: Range<usize>, slots: &mut [usize]| {
                coordinates.number(range.clone(), slots)?;
                for run in runs(range, items_per_batch).filter(|run| run.row > 0) {
                    slots[run.span].iter_mut().for_each(|slot| *slot += run.row * slots_per_batch);
                }
                Ok(())
            };
            out.with_rows(backend, list_rank, |mut out| {
                if (first_axis, depth) == (0, 1)
                    && gather_directly(backend, &params, 0..1, packed.indices(), out.reborrow())
                {
                    return Ok(());
                }
                let slots = Slots::new(backend, &params, first_axis + depth, out.count())?;
                slots.gather(backend, &numbering, out)
            })
        })
    }

    /// The number of coordinates in an item, and the shape of the result.
    fn resolve(&self, params: &[usize], indices: &[usize]) -> Result<(usize, Shape)> {
        let (list, depth) = split_depth(indices, params.len().saturating_sub(self.batch_dims))?;
        check_batch(params, list, self.batch_dims)?;
        Ok((depth, join_shapes(&[list, &params[self.batch_dims + depth..]])))
    }
}
