//! Multiplying every item of a ragged tensor by one matrix.

use tensor_core::kernel::{ensure, operation};
use tensor_core::{Backend, ErrorKind, Float, Parallel, Result, TryAsView};
use tensor_ragged::{MaybeRagged, RaggedTensor};

use crate::dense::Matmul;

impl Matmul {
    /// The product of each item of `a` with `b`, a matrix or a vector: a linear layer over ragged
    /// rows. For a matrix for each row, see [`GroupedMatmul`](crate::GroupedMatmul).
    ///
    /// # Errors
    ///
    /// If the last axis of `a` is ragged, `b` has batch axes, or the inner dimensions differ.
    pub fn run_ragged<T: Float>(
        &self,
        backend: &dyn Backend,
        a: impl MaybeRagged<T>,
        b: impl TryAsView<T>,
    ) -> Result<RaggedTensor<T>> {
        operation("matmul", || {
            let (a, b) = (a.open_rows(backend)?, b.try_as_view()?);
            let a = a.view();
            ensure(!a.inner_shape().is_empty() && b.rank() <= 2, ErrorKind::Shape, || {
                let (items, b) = (a.inner_shape(), b.shape());
                format!("ragged items of shape {items:?} cannot be multiplied by shape {b:?}")
            })?;
            a.with_flat_values(self.run(backend, a.flat_values(), b)?)
        })
    }
}

/// The product of each item of `a` with `b`. See [`Matmul::run_ragged`].
///
/// ```
/// # use tensor_ops::{RaggedTensor, ragged, tensor};
/// let words = RaggedTensor::from_row_lengths(tensor![[1.0, 2.0], [3.0, 4.0]], [2, 0])?;
/// assert_eq!(tensor_ops::matmul_ragged(&words, [1.0, 10.0])?, ragged![[21.0, 43.0], []]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Matmul::run_ragged`].
#[expect(clippy::disallowed_methods)]
pub fn matmul_ragged<T: Float>(
    a: impl MaybeRagged<T>,
    b: impl TryAsView<T>,
) -> Result<RaggedTensor<T>> {
    Matmul::new().run_ragged(&Parallel::new(), a, b)
}
