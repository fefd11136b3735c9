//! Picking rows, and positions within rows.

use tensor_core::kernel::work::{self, Parts, RANDOM_ACCESS, SCALAR_STEP};
use tensor_core::kernel::{
    Buffer, Indices, PackedIndices, ensure, join_shapes, operation, take_elements,
};
use tensor_core::{Backend, Element, Error, ErrorKind, Index, Parallel, Result, Tensor, TryAsView};

use super::runs::{take_items, take_positions};
use crate::splits::checks::check_same_rows;
use crate::splits::scan::{ROW_COST, fill_pieces, uniform_splits};
use crate::splits::valid::Splits;
use crate::tensor::dense_or_ragged::DenseOrRagged;
use crate::tensor::operand::MaybeRagged;
use crate::tensor::owned::{RaggedTensor, on_tensor_and_view};
use crate::tensor::view::RaggedView;

on_tensor_and_view!(
    /// The rows that `indices` name, packed. They may repeat and come in any order. Indices of a
    /// rank above 1 add ragged dimensions in front. TensorFlow's `gather`.
    ///
    /// ```
    /// use tensor_ragged::ragged;
    ///
    /// assert_eq!(ragged![[1, 2], [], [3]].gather_rows([2, 0, 2])?, ragged![[3], [1, 2], [3]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `indices` is a scalar, an index is not a row, or the result cannot be allocated.
    #[doc(alias = "gather", alias = "take")]
    #[expect(clippy::disallowed_methods)]
    pub fn gather_rows<I: Index>(&self, indices: impl TryAsView<I>) -> Result<RaggedTensor<T>> {
        RaggedGather::new().run_rows(&Parallel::new(), self, indices)
    }

    /// For each row, the positions that the same row of `indices` names. Indices with `n` ragged
    /// dimensions pick on axis `n`. TensorFlow's `gather` with `batch_dims`.
    ///
    /// ```
    /// use tensor_ragged::ragged;
    ///
    /// let picked = ragged![[1, 2], [3, 4, 5]].gather_within(ragged![[1], [2, 0]])?;
    /// assert_eq!(picked, ragged![[2], [5, 3]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the axes before the last of `indices` differ from the tensor's, that axis is not ragged in
    /// both, or an index is outside its own row. (TensorFlow then reads the next row.)
    #[doc(alias = "batch_gather")]
    #[expect(clippy::disallowed_methods)]
    pub fn gather_within<I: Index>(&self, indices: impl MaybeRagged<I>) -> Result<RaggedTensor<T>> {
        RaggedGather::new().run_within(&Parallel::new(), self, indices)
    }
);

/// [`RaggedTensor::gather_rows`] and [`RaggedTensor::gather_within`] on a backend.
///
/// ```
/// use tensor_ragged::{RaggedGather, Sequential, ragged};
///
/// let (rt, gather) = (ragged![[1, 2], [3]], RaggedGather::new());
/// assert_eq!(gather.run_rows(&Sequential, &rt, [1, 1])?, ragged![[3], [3]]);
/// assert_eq!(gather.run_within(&Sequential, &rt, ragged![[1], [0]])?, ragged![[2], [3]]);
/// # Ok::<(), tensor_ragged::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct RaggedGather(());

impl RaggedGather {
    /// The default options.
    pub fn new() -> Self {
        Self(())
    }

    /// Runs [`RaggedTensor::gather_rows`] on `backend`.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::gather_rows`].
    pub fn run_rows<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        input: impl MaybeRagged<T>,
        indices: impl TryAsView<I>,
    ) -> Result<RaggedTensor<T>> {
        operation("gather_rows", || {
            let indices = indices.try_as_view()?;
            let packed = PackedIndices::new(backend, &indices)?;
            gather_rows(
                backend,
                &input.open_rows(backend)?.view(),
                packed.indices(),
                indices.shape(),
            )
        })
    }

    /// Runs [`RaggedTensor::gather_within`] on `backend`.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::gather_within`].
    pub fn run_within<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        input: impl MaybeRagged<T>,
        indices: impl MaybeRagged<I>,
    ) -> Result<RaggedTensor<T>> {
        operation("gather_within", || {
            let (input, indices) = (input.open_rows(backend)?, indices.open_rows(backend)?);
            let (input, indices) = (input.view(), indices.view());
            let axis = indices.rank() - 1;
            ensure(
                axis <= input.ragged_rank().min(indices.ragged_rank()),
                ErrorKind::Shape,
                || format!("axis {axis} must be ragged in both the tensor and the indices"),
            )?;
            check_same_rows(input.levels(), indices.levels(), axis - 1, "the index tensor")?;
            let (rows, picks) = (input.levels()[axis - 1], indices.levels()[axis - 1]);
            let packed = PackedIndices::new(backend, &indices.flat_values())?;
            let levels = indices.owned_levels(axis)?;
            if axis + 1 == input.rank() {
                let values = take_within(backend, input.as_slice(), rows, picks, packed.indices())?;
                return RaggedTensor::from_trusted(values, levels);
            }
            let positions = locate(backend, rows, picks, packed.indices())?;
            take_positions(backend, &input, axis, (&*positions).into(), levels)?.into_ragged()
        })
    }

    /// What lies at each list of coordinates in the last axis of `indices`: TensorFlow's `gather_nd`.
    ///
    /// ```
    /// use tensor_ragged::{RaggedGather, Sequential, ragged, tensor};
    ///
    /// let picked = RaggedGather::new().run_nd(&Sequential, ragged![[1], [2, 3]], [[1, 1], [0, 0]])?;
    /// assert_eq!(picked, tensor![3, 1]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless each list has from one coordinate to one for each axis, and each lies in its own row.
    pub fn run_nd<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        input: impl MaybeRagged<T>,
        indices: impl TryAsView<I>,
    ) -> Result<DenseOrRagged<T>> {
        operation("gather_nd", || {
            let (input, indices) = (input.open_rows(backend)?, indices.try_as_view()?);
            let packed = PackedIndices::new(backend, &indices)?;
            gather_nd(backend, &input.view(), packed.indices(), indices.shape())
        })
    }
}

fn gather_nd<T: Element>(
    backend: &dyn Backend,
    input: &RaggedView<'_, T>,
    indices: Indices<'_>,
    shape: &[usize],
) -> Result<DenseOrRagged<T>> {
    let (&depth, list) = shape.split_last().unwrap_or((&0, &[]));
    ensure((1..=input.rank()).contains(&depth), ErrorKind::Shape, || {
        format!(
            "indices of shape {shape:?} hold no coordinates of a tensor of rank {}",
            input.rank()
        )
    })?;
    let mut positions = Buffer::<usize>::scratch(indices.len() / depth)?;
    let parts = Parts::even(backend, positions.len(), depth * RANDOM_ACCESS);
    work::try_run(backend, &parts, &mut *positions, |items, out| {
        for (first, slot) in items.map(|item| item * depth).zip(out) {
            for axis in 0..depth {
                let mut row = axis
                    .checked_sub(1)
                    .map_or(0..input.nrows(), |above| input.children(above, *slot));
                let len = row.len();
                *slot = row.nth(indices.get(first + axis)).ok_or_else(|| {
                    indices.outside(
                        first + axis,
                        shape,
                        &format!("axis {axis}, of size {len} there"),
                    )
                })?;
            }
        }
        Ok(())
    })?;
    let positions = Indices::from(&*positions);
    let Some(inner) = (depth - 1).checked_sub(input.ragged_rank()) else {
        let picked = take_positions(backend, input, depth - 1, positions, uniform_levels(list)?)?;
        return if list.is_empty() {
            picked.into_ragged()?.view().owned_from(backend, 1)
        } else {
            Ok(picked)
        };
    };
    let (items, rest) =
        (input.flat_values().packed(backend, inner + 1)?, &input.inner_shape()[inner..]);
    Ok(take_items(backend, items.rows(), rest, positions)?
        .reshape(join_shapes(&[list, rest]))?
        .into())
}

/// The axes of `shape` after its first, as ragged ones.
fn uniform_levels(shape: &[usize]) -> Result<Vec<Tensor<i64>>> {
    (1..shape.len())
        .map(|axis| uniform_splits(shape[..axis].iter().product(), shape[axis]))
        .collect()
}

fn gather_rows<T: Element>(
    backend: &dyn Backend,
    input: &RaggedView<'_, T>,
    indices: Indices<'_>,
    shape: &[usize],
) -> Result<RaggedTensor<T>> {
    ensure(!shape.is_empty(), ErrorKind::Shape, || "the indices cannot be a scalar".into())?;
    let rows = input.nrows();
    indices.check(backend, shape, rows, || format!("the tensor's {rows} rows"))?;
    take_positions(backend, input, 0, indices, uniform_levels(shape)?)?.into_ragged()
}

/// Turns `indices`, which `picks` deals to `rows`, into positions among all the rows' items.
fn locate(
    backend: &dyn Backend,
    rows: Splits<'_>,
    picks: Splits<'_>,
    indices: Indices<'_>,
) -> Result<Buffer<usize>> {
    fill_pieces(backend, picks, 1, [ROW_COST, SCALAR_STEP], &|piece, out| {
        for (row, part, out) in piece.rows(out, 1) {
            let (items, first) = (rows.row(row), picks.start(row));
            for (slot, n) in out.iter_mut().zip(part) {
                let index = indices.get(first + n);
                if index >= items.len() {
                    return Err(outside_row(picks, indices, row, items.len()));
                }
                *slot = items.start + index;
            }
        }
        Ok(())
    })
}

/// The `values` that [`locate`] would find, without listing their positions.
fn take_within<T: Element>(
    backend: &dyn Backend,
    values: &[T],
    rows: Splits<'_>,
    picks: Splits<'_>,
    indices: Indices<'_>,
) -> Result<Tensor<T>> {
    let taken = fill_pieces(backend, picks, 1, [ROW_COST, SCALAR_STEP], &|piece, out| {
        for (row, part, out) in piece.rows(out, 1) {
            let (values, first) = (&values[rows.row(row)], picks.start(row));
            if !take_elements(values, indices.range(first + part.start..first + part.end), out) {
                return Err(outside_row(picks, indices, row, values.len()));
            }
        }
        Ok(())
    })?;
    Tensor::from_buffer(taken, &[picks.items()])
}

/// Names the first index of `row` that is not below `len`.
#[cold]
fn outside_row(picks: Splits<'_>, indices: Indices<'_>, row: usize, len: usize) -> Error {
    let own = indices.range(picks.row(row));
    let n = (0..own.len()).take_while(|&n| own.get(n) < len).count();
    let index = own.value(n);
    let message =
        format!("index {index} (row {row}, position {n}) is outside the row's {len} items");
    Error::new(ErrorKind::OutOfRange, message)
}

impl Default for RaggedGather {
    fn default() -> Self {
        Self::new()
    }
}
