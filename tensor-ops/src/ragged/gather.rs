//! Gathering from ragged tensors, and by ragged indices.

use tensor_core::kernel::{PackedIndices, ensure, join_shapes, operation, resolve_axis, unravel};
use tensor_core::{Backend, Element, Error, ErrorKind, Index, Parallel, Result, Tensor};
use tensor_ragged::kernel::Form;
use tensor_ragged::{DenseOrRagged, MaybeRagged, RaggedGather, RaggedTensor, RaggedView};

use crate::gather::{Gather, GatherNd, Nonzero};

impl Gather {
    /// Gathers where `params`, `indices` or both are ragged. Each index is replaced by its item.
    ///
    /// | Axis | `batch_dims` | Indices | An index `i` gives |
    /// |---|---|---|---|
    /// | 0 | 0 | any | `params[i]` |
    /// | n, ragged | n | of rank n + 1 | `params[row][i]`, from its own row |
    /// | 1, ragged | 0 | a list | `params[row][i]`, from every row |
    /// | uniform, after the ragged ones | 0 | dense | what it does in a dense tensor |
    ///
    /// # Errors
    ///
    /// If the call is not in this table, the batch axes differ, an index is outside its axis or its
    /// row, or the result cannot be allocated.
    pub fn run_ragged<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        params: impl MaybeRagged<T>,
        indices: impl MaybeRagged<I>,
    ) -> Result<RaggedTensor<T>> {
        operation("gather", || {
            let axis = resolve_axis(self.axis, params.form().rank())?;
            if let (0, 0, Form::Ragged(indices)) = (axis, self.batch_dims, indices.form()) {
                return by_ragged(backend, params.form(), &indices);
            }
            let (params, moves) = (params.open_rows(backend)?, RaggedGather::new());
            let (params, rank) = (params.view(), indices.form().rank());
            match (axis, self.batch_dims, indices.form()) {
                (0, 0, Form::Dense(indices)) => moves.run_rows(backend, params, indices),
                (_, batch_dims, _) if axis == batch_dims && rank == axis + 1 => {
                    moves.run_within(backend, params, &indices)
                }
                (1, 0, Form::Dense(list)) if rank == 1 => {
                    let each = list.broadcast_to([params.nrows(), list.len()])?;
                    moves.run_within(backend, params, each)
                }
                (_, 0, Form::Dense(indices)) if axis > params.ragged_rank() => {
                    let inner = Self::along((axis - params.ragged_rank()) as isize);
                    params.with_flat_values(inner.run(backend, params.flat_values(), indices)?)
                }
                (_, batch_dims, _) => {
                    let call = format!("axis {axis} with {batch_dims} batch axes");
                    let message =
                        format!("indices of rank {rank} cannot gather ragged rows on {call}");
                    Err(Error::new(ErrorKind::Shape, message))
                }
            }
        })
    }
}

fn by_ragged<T: Element, I: Index>(
    backend: &dyn Backend,
    params: Form<'_, T>,
    indices: &RaggedView<'_, I>,
) -> Result<RaggedTensor<T>> {
    let flat = indices.flat_values();
    let (rows, items): (_, Result<DenseOrRagged<T>>) = match params {
        Form::Dense(params) => {
            (params.shape()[0], Gather::along(0).run(backend, &params, &flat).map(Into::into))
        }
        Form::Ragged(params) => {
            (params.nrows(), RaggedGather::new().run_rows(backend, &params, &flat).map(Into::into))
        }
    };
    // That error would name a place among the flat indices, which the caller never saw.
    if items.is_err()
        && let packed = PackedIndices::new(backend, &flat)?
        && let Some(position) = packed.indices().first_outside(backend, rows)
    {
        let (index, within) = (indices.as_slice()[position], unravel(position, flat.shape()));
        let at = join_shapes(&[&indices.coordinates(within[0]), &within[1..]]);
        let message = format!("index {index} (at {at:?}) is outside the tensor's {rows} rows");
        return Err(Error::new(ErrorKind::OutOfRange, message));
    }
    indices.with_flat_values(items?)
}

impl GatherNd {
    /// Gathers where `params`, `indices` or both are ragged. The last axis of `indices` is uniform,
    /// and each coordinate is checked against its own row.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), or if there are batch axes and an argument is ragged.
    pub fn run_ragged<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        params: impl MaybeRagged<T>,
        indices: impl MaybeRagged<I>,
    ) -> Result<DenseOrRagged<T>> {
        operation("gather_nd", || {
            let (params, indices) = (params.form(), indices.form());
            let is_dense = matches!((&params, &indices), (Form::Dense(_), Form::Dense(_)));
            ensure(is_dense || self.batch_dims == 0, ErrorKind::InvalidArgument, || {
                format!("batch_dims is {}, but must be 0 for ragged arguments", self.batch_dims)
            })?;
            let pick = |coordinates| match &params {
                Form::Dense(params) => self.run(backend, params, coordinates).map(Into::into),
                Form::Ragged(params) => RaggedGather::new().run_nd(backend, params, coordinates),
            };
            match &indices {
                Form::Dense(indices) => pick(indices.clone()),
                Form::Ragged(indices) => {
                    ensure(!indices.inner_shape().is_empty(), ErrorKind::Shape, || {
                        "the last axis of the indices holds coordinates, and cannot be ragged"
                            .into()
                    })?;
                    indices.with_flat_values::<T>(pick(indices.flat_values())?).map(Into::into)
                }
            }
        })
    }
}

impl Nonzero {
    /// The coordinates of the elements of a ragged tensor that are not zero, in row-major order.
    ///
    /// # Errors
    ///
    /// If the result cannot be allocated.
    pub fn run_ragged<T: Element>(
        &self,
        backend: &dyn Backend,
        x: impl MaybeRagged<T>,
    ) -> Result<Tensor<i64>> {
        operation("nonzero", || {
            let x = match x.form() {
                Form::Dense(x) => return self.run(backend, x),
                Form::Ragged(x) => x,
            };
            let (flat, depth) = (self.run(backend, x.flat_values())?, x.ragged_rank());
            Tensor::build(&[flat.shape()[0], x.rank()], |out| {
                // The elements come in order, so each level's row only moves forward.
                let mut rows = vec![0; depth];
                for (found, out) in flat.rows().zip(out.chunks_exact_mut(x.rank())) {
                    out[depth..].copy_from_slice(found);
                    for (axis, (level, row)) in x.levels().iter().zip(&mut rows).enumerate().rev() {
                        while level.start(*row + 1) as i64 <= out[axis + 1] {
                            *row += 1;
                        }
                        out[axis + 1] -= level.start(*row) as i64;
                        out[axis] = *row as i64;
                    }
                }
                Ok(())
            })
        })
    }
}

/// The slices of `params` along `axis` that `indices` name, where either may be ragged. See
/// [`Gather::run_ragged`], which also takes batch axes.
///
/// ```
/// # use tensor_ops::ragged;
/// assert_eq!(tensor_ops::gather_ragged([10, 20, 30], ragged![[2, 0], [], [1]], 0)?, ragged![[30, 10], [], [20]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Gather::run_ragged`].
#[expect(clippy::disallowed_methods)]
pub fn gather_ragged<T: Element, I: Index>(
    params: impl MaybeRagged<T>,
    indices: impl MaybeRagged<I>,
    axis: isize,
) -> Result<RaggedTensor<T>> {
    Gather::along(axis).run_ragged(&Parallel::new(), params, indices)
}

/// What lies at each list of coordinates in the last axis of `indices`. See [`GatherNd`].
///
/// ```
/// # use tensor_ops::{ragged, tensor};
/// assert_eq!(tensor_ops::gather_nd_ragged(ragged![[1], [2, 3]], [[1, 1], [0, 0]])?, tensor![3, 1]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`GatherNd::run_ragged`].
#[expect(clippy::disallowed_methods)]
pub fn gather_nd_ragged<T: Element, I: Index>(
    params: impl MaybeRagged<T>,
    indices: impl MaybeRagged<I>,
) -> Result<DenseOrRagged<T>> {
    GatherNd::new().run_ragged(&Parallel::new(), params, indices)
}

/// The coordinates of the elements that are not zero, a row for each.
///
/// ```
/// # use tensor_ops::ragged;
/// assert_eq!(tensor_ops::nonzero_ragged(ragged![[0, 7], [], [3]])?, [[0, 1], [2, 0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the result cannot be allocated.
#[expect(clippy::disallowed_methods)]
pub fn nonzero_ragged<T: Element>(x: impl MaybeRagged<T>) -> Result<Tensor<i64>> {
    Nonzero::new().run_ragged(&Parallel::new(), x)
}
