//! `gather_elements`: one element for each element of the index.

use tensor_core::kernel::{PackedIndices, operation, resolve_axis};
use tensor_core::{AsViewMut, Backend, Element, Index, Parallel, Result, Tensor, TryAsView};

use super::columns;
use crate::address::picks::{Picks, check_fit};
use crate::address::slots::Slots;

/// The elements of `x` that `index` picks along `axis`: `torch.gather`, and ONNX's
/// `GatherElements`. [`GatherElements`] has the rules.
///
/// ```
/// use tensor_ops::{gather_elements, tensor};
///
/// let x = tensor![[1, 2], [3, 4]];
/// assert_eq!(gather_elements(&x, [[0, 0], [1, 0]], 1)?, tensor![[1, 1], [4, 3]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`GatherElements::run`].
#[doc(alias = "take_along_axis", alias = "take_along_dim")]
#[expect(clippy::disallowed_methods)]
pub fn gather_elements<T: Element, I: Index>(
    x: impl TryAsView<T>,
    index: impl TryAsView<I>,
    axis: isize,
) -> Result<Tensor<T>> {
    GatherElements::along(axis).run(&Parallel::new(), x, index)
}

/// [`gather_elements`] on a backend of your choice.
///
/// Along axis 1, `out[i][j][k] = x[i][index[i][j][k]][k]`, so the result has the shape of `index`.
/// That has the rank of `x` and is no larger on any other axis, unless it is empty. A negative
/// index is an error.
///
/// ```
/// use tensor_ops::{GatherElements, Sequential};
///
/// let mut out = [0; 2];
/// GatherElements::along(0).run_into(&Sequential, [[1, 2], [3, 4]], [[1, 0]], &mut out)?;
/// assert_eq!(out, [3, 2]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct GatherElements {
    axis: isize,
}

impl GatherElements {
    /// Picks along `axis`. A negative one counts from the end.
    pub fn along(axis: isize) -> Self {
        Self { axis }
    }

    /// Gathers into a new tensor.
    ///
    /// # Errors
    ///
    /// If the axis does not exist, the index does not fit `x`, an index is outside the axis, or the
    /// result cannot be allocated.
    pub fn run<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        x: impl TryAsView<T>,
        index: impl TryAsView<I>,
    ) -> Result<Tensor<T>> {
        let index = index.try_as_view()?;
        operation("gather_elements", || {
            Tensor::build_view(index.shape(), |out| self.run_into(backend, x, &index, out))
        })
    }

    /// Gathers into `out`, which has the shape of `index` or is a slice of its length.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `out` has another shape.
    pub fn run_into<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        x: impl TryAsView<T>,
        index: impl TryAsView<I>,
        mut out: impl AsViewMut<T>,
    ) -> Result<()> {
        operation("gather_elements", || {
            let (x, index) = (x.try_as_view()?, index.try_as_view()?);
            let axis = resolve_axis(self.axis, x.rank())?;
            let mut out = out.as_view_mut()?.into_output(index.shape())?;
            if index.is_empty() {
                return Ok(());
            }
            check_fit(index.shape(), "input", x.shape(), Some(axis))?;
            let packed = PackedIndices::new(backend, &index)?;
            if axis + 1 == x.rank()
                && index.shape()[axis] >= columns::LEAST_OWN
                && index.shape()[..axis] == x.shape()[..axis]
                && let (Some(rows), Some(out)) = (x.as_rows(axis), out.as_rows_mut(axis))
                && columns::gather(backend, rows, packed.indices(), out)
            {
                return Ok(());
            }
            let picks = Picks::new(packed.indices(), index.shape(), axis, x.shape());
            let slots = Slots::new(backend, &x, x.rank(), index.len())?;
            out.with_rows(backend, index.rank(), |out| {
                slots.gather(backend, &|range, slots| picks.number(range, slots), out)
            })
        })
    }
}
