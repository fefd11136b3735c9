//! Flattening a range of axes into one.

use tensor_core::kernel::{ensure, join_shapes, operation, resolve_axis};
use tensor_core::{Backend, Element, ErrorKind, Parallel, Result, Tensor};

use crate::tensor::dense_or_ragged::DenseOrRagged;
use crate::tensor::owned::on_tensor_and_view;
use crate::tensor::view::{AsRagged, RaggedView};

on_tensor_and_view!(
    /// Flattens the axes `outer..=inner` into one. Values that a tensor owns are shared.
    ///
    /// ```
    /// use tensor_ragged::{ragged, tensor};
    ///
    /// let rt = ragged![[[1], [2, 3]], [[4]]];
    /// assert_eq!(rt.merge_dims(1, 2)?, ragged![[1, 2, 3], [4]]);
    /// assert_eq!(rt.merge_dims(0, -1)?, tensor![1, 2, 3, 4]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If an axis does not exist, or `outer` comes after `inner`.
    #[doc(alias = "flatten")]
    #[expect(clippy::disallowed_methods)]
    pub fn merge_dims(&self, outer: isize, inner: isize) -> Result<DenseOrRagged<T>> {
        operation("merge_dims", || merge(&Parallel::new(), &self.as_ragged(), outer, inner))
    }
);

fn merge<T: Element>(
    backend: &dyn Backend,
    input: &RaggedView<'_, T>,
    outer: isize,
    inner: isize,
) -> Result<DenseOrRagged<T>> {
    let (outer, inner) = (resolve_axis(outer, input.rank())?, resolve_axis(inner, input.rank())?);
    ensure(outer <= inner, ErrorKind::InvalidArgument, || {
        format!("axis {outer} comes after axis {inner}")
    })?;
    let (depth, values) =
        (input.ragged_rank(), input.owned_items(backend, 0..input.flat_rows().count())?);
    let (shape, flat) =
        (values.shape(), outer.saturating_sub(depth)..inner.saturating_sub(depth) + 1);
    let merged = shape[flat.clone()].iter().product();
    let new_shape = join_shapes(&[&shape[..flat.start], &[merged], &shape[flat.end..]]);
    let mut levels = input.owned_levels(outer.saturating_sub(1).min(depth))?;
    if (1..=depth).contains(&outer) {
        let chain = &input.levels()[outer - 1..inner.min(depth)];
        let factor: usize = shape[1..flat.end].iter().product();
        levels.push(Tensor::from_fn([chain[0].nrows() + 1], |row| {
            (chain.iter().fold(row, |at, level| level.start(at)) * factor) as i64
        })?);
    }
    for below in inner..depth {
        levels.push(input.owned_level(below)?);
    }
    DenseOrRagged::from_trusted(values.reshape(new_shape)?, levels)
}
