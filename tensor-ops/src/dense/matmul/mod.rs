//! Batched matrix multiplication.

mod gemm;
mod grouped;
mod thin;
mod tiles;

use tensor_core::kernel::{RowsMut, Shape, broadcast_shapes, ensure, join_shapes, operation};
use tensor_core::{
    AsViewMut, Backend, ErrorKind, Float, Parallel, Result, Tensor, TensorView, TensorViewMut,
    TryAsView,
};

use super::elementwise::Cast;
use crate::segments::fold::in_wide;
pub use grouped::{GroupedMatmul, grouped_matmul};
use tiles::ENOUGH_TILES;

/// The matrix product, by NumPy's rules: `tf.matmul`, `torch.matmul`.
///
/// The last two axes are multiplied, and those before them broadcast. A first operand of rank 1 is
/// a row and a second one a column, and the result does not have that axis. Transposed and sliced
/// views are read in place. `f16` and `bf16` are multiplied as `f32` copies, and round once.
///
/// Every backend gives the same bits. Another CPU, or another layout of the same values, may round
/// differently.
///
/// ```
/// use tensor_ops::{Matmul, Sequential, tensor};
///
/// let items = tensor![[1.0f32, 0.0], [1.0, 1.0], [0.0, 2.0]];
/// let scores = Matmul::new().run(&Sequential, [[3.0, 4.0]], items.transpose([1, 0])?)?;
/// assert_eq!(scores, tensor![[3.0, 7.0, 8.0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub struct Matmul {}

impl Default for Matmul {
    fn default() -> Self {
        Self::new()
    }
}

impl Matmul {
    /// The plain product.
    pub fn new() -> Self {
        Self {}
    }

    /// The product of `a` and `b`.
    ///
    /// # Errors
    ///
    /// If an operand is a scalar, the inner dimensions differ, or the batches do not broadcast.
    pub fn run<T: Float>(
        &self,
        backend: &dyn Backend,
        a: impl TryAsView<T>,
        b: impl TryAsView<T>,
    ) -> Result<Tensor<T>> {
        operation("matmul", || {
            let product = Product::new(a.try_as_view()?, b.try_as_view()?)?;
            Tensor::build_view(&product.shape, |out| product.write(backend, out))
        })
    }

    /// [`run`](Self::run) into memory of yours.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), or if `out` does not have the result's shape.
    pub fn run_into<T: Float>(
        &self,
        backend: &dyn Backend,
        a: impl TryAsView<T>,
        b: impl TryAsView<T>,
        mut out: impl AsViewMut<T>,
    ) -> Result<()> {
        operation("matmul", || {
            let product = Product::new(a.try_as_view()?, b.try_as_view()?)?;
            product.write(backend, out.as_view_mut()?.into_output(&product.shape)?)
        })
    }
}

/// The matrix product of `a` and `b`. See [`Matmul`] for the rules.
///
/// ```
/// # use tensor_ops::{matmul, tensor};
/// assert_eq!(matmul([[1.0, 2.0], [3.0, 4.0]], [1.0, 10.0])?, tensor![21.0, 43.0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If an operand is a scalar, the inner dimensions differ, or the batches do not broadcast.
#[doc(alias("dot", "mm", "bmm", "gemm"))]
#[expect(clippy::disallowed_methods)]
pub fn matmul<T: Float>(a: impl TryAsView<T>, b: impl TryAsView<T>) -> Result<Tensor<T>> {
    Matmul::new().run(&Parallel::new(), a, b)
}

/// Operands of rank 2 or more that are known to fit together.
struct Product<'a, T> {
    a: TensorView<'a, T>,
    b: TensorView<'a, T>,
    batch: Shape,
    shape: Shape,
}

impl<'a, T: Float> Product<'a, T> {
    fn new(a: TensorView<'a, T>, b: TensorView<'a, T>) -> Result<Self> {
        let refusal = |reason: &str| {
            format!("shapes {:?} and {:?} cannot be multiplied: {reason}", a.shape(), b.shape())
        };
        ensure(a.rank() > 0 && b.rank() > 0, ErrorKind::Shape, || refusal("one is a scalar"))?;
        let (a_batch, a_matrix) = a.shape().split_at(a.rank().saturating_sub(2));
        let (b_batch, b_matrix) = b.shape().split_at(b.rank().saturating_sub(2));
        let ((rows, width), (height, columns)) =
            (a_matrix.split_at(a_matrix.len() - 1), b_matrix.split_at(1));
        ensure(width == height, ErrorKind::Shape, || {
            refusal(&format!("the inner dimensions are {} and {}", width[0], height[0]))
        })?;
        let batch = broadcast_shapes(a_batch, b_batch);
        ensure(batch.is_ok(), ErrorKind::Shape, || refusal("the batches do not broadcast"))?;
        let batch = batch?;
        let shape = join_shapes(&[&batch, rows, columns]);
        let a = if a.rank() == 1 { a.unsqueeze(0)? } else { a };
        let b = if b.rank() == 1 { b.unsqueeze(1)? } else { b };
        Ok(Self { a, b, batch, shape })
    }

    fn write(&self, backend: &dyn Backend, mut out: TensorViewMut<'_, T>) -> Result<()> {
        if self.shape.contains(&0) {
            return Ok(());
        }
        let columns = self.b.shape()[self.b.rank() - 1];
        if const { size_of::<T>() < size_of::<f32>() } {
            let widen = |x| Cast::<T::Wide>::new().run(backend, x);
            let (a, b) = (widen(&self.a)?, widen(&self.b)?);
            return out.with_slice(backend, |out| {
                in_wide(backend, out, &mut |out| {
                    let out = RowsMut::new(out, out.len() / columns, columns);
                    tiles::multiply(backend, [&a.view(), &b.view()], &self.batch, ENOUGH_TILES, out)
                })
            });
        }
        // faer picks its kernel for a single column by the output's stride, so that gets no gaps.
        let axis = if columns == 1 { 0 } else { self.shape.len() - 1 };
        out.with_rows(backend, axis, |mut rows| {
            let out = match columns {
                1 => {
                    let all = rows.row(0);
                    RowsMut::new(all, all.len(), 1)
                }
                _ => rows.reborrow(),
            };
            tiles::multiply(backend, [&self.a, &self.b], &self.batch, ENOUGH_TILES, out)
        })
    }
}
