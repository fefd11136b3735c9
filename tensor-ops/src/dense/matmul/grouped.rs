//! A matrix product for each group of rows.

use tensor_core::kernel::simd::LINE;
use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Arithmetic, Grid, Rows, RowsMut, ensure, operation};
use tensor_core::{
    AsViewMut, Backend, ErrorKind, Float, Parallel, Result, Tensor, TensorView, TryAsView, s,
};
use tensor_ragged::kernel::RaggedRowsMut;
use tensor_ragged::{MaybeRagged, RaggedTensor, RaggedView};

use super::thin;
use super::tiles::{self, ENOUGH_TILES};
use crate::crew::Crew;
use crate::dense::Cast;
use crate::room::Room;
use crate::segments::fold::in_wide;

/// Multiplies each group of rows by a matrix of its own, as the experts of a layer do: JAX's
/// `ragged_dot`, PyTorch Geometric's `segment_matmul`.
///
/// The rows have shape `[groups, (rows), in]` and the weights `[groups, in, out]`, with any strides.
/// The weights of an empty group are not read. Rounding is as for [`Matmul`](crate::Matmul).
///
/// ```
/// use tensor_ops::{GroupedMatmul, RaggedTensor, Sequential, tensor};
///
/// let tokens = RaggedTensor::group_by_rowids(tensor![[1.0], [2.0], [3.0]], [1, 0, 1], 2)?;
/// let products = GroupedMatmul::new().run(&Sequential, &tokens, [[[10.0]], [[-1.0]]])?;
/// assert_eq!(products.flat_values(), &[[20.0], [-1.0], [-3.0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct GroupedMatmul(());

impl GroupedMatmul {
    /// The plain products.
    pub fn new() -> Self {
        Self(())
    }

    /// The products, in groups of the same sizes.
    ///
    /// # Errors
    ///
    /// Unless the items of `x` are vectors, and `weights` has a matrix as high for each group.
    pub fn run<T: Float>(
        &self,
        backend: &dyn Backend,
        x: impl MaybeRagged<T>,
        weights: impl TryAsView<T>,
    ) -> Result<RaggedTensor<T>> {
        operation("grouped_matmul", || {
            let (x, weights) = (x.open_rows(backend)?, weights.try_as_view()?);
            let (x, weights) = (&x.view(), &weights);
            let shape = flat_shape(x, weights.shape())?;
            x.with_flat_values(Tensor::build(&shape, |out| write(backend, x, weights, out))?)
        })
    }

    /// Writes the flat values of [`run`](Self::run)'s result to `out`.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), or if `out` does not have their shape.
    pub fn run_into<T: Float>(
        &self,
        backend: &dyn Backend,
        x: impl MaybeRagged<T>,
        weights: impl TryAsView<T>,
        mut out: impl AsViewMut<T>,
    ) -> Result<()> {
        operation("grouped_matmul", || {
            let (x, weights) = (x.open_rows(backend)?, weights.try_as_view()?);
            let (x, weights) = (&x.view(), &weights);
            let mut out = out.as_view_mut()?.into_output(&flat_shape(x, weights.shape())?)?;
            out.with_slice(backend, |out| write(backend, x, weights, out))
        })
    }
}

/// The rows of group `i` times `weights[i]`. See [`GroupedMatmul`] for the rules.
///
/// ```
/// # use tensor_ops::{RaggedTensor, grouped_matmul, tensor};
/// let tokens = RaggedTensor::from_row_lengths(tensor![[1.0, 2.0]], [0, 1])?;
/// let products = grouped_matmul(&tokens, [[[0.0], [0.0]], [[1.0], [10.0]]])?;
/// assert_eq!(products.flat_values(), &[[21.0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`GroupedMatmul::run`].
#[doc(alias("ragged_dot", "segment_matmul", "grouped_mm", "gmm"))]
#[expect(clippy::disallowed_methods)]
pub fn grouped_matmul<T: Float>(
    x: impl MaybeRagged<T>,
    weights: impl TryAsView<T>,
) -> Result<RaggedTensor<T>> {
    GroupedMatmul::new().run(&Parallel::new(), x, weights)
}

fn flat_shape<T: Float>(x: &RaggedView<'_, T>, weights: &[usize]) -> Result<[usize; 2]> {
    let (groups, depth, inner) = (x.nrows(), x.ragged_rank(), x.inner_shape());
    ensure(depth == 1 && inner.len() == 1, ErrorKind::Shape, || {
        format!("the groups must hold vectors, but have {depth} ragged axes over shape {inner:?}")
    })?;
    ensure(weights.len() == 3 && weights[..2] == [groups, inner[0]], ErrorKind::Shape, || {
        let wanted = format!("{groups} groups of width {0} need [{groups}, {0}, _]", inner[0]);
        format!("the weights have shape {weights:?}, but {wanted}")
    })?;
    Ok([x.levels()[0].items(), weights[2]])
}

fn write<T: Float>(
    backend: &dyn Backend,
    x: &RaggedView<'_, T>,
    weights: &TensorView<'_, T>,
    values: &mut [T],
) -> Result<()> {
    if values.is_empty() {
        return Ok(());
    }
    let (splits, depth, width) = (x.levels()[0], weights.shape()[1], weights.shape()[2]);
    let (group_cost, row_cost) = (tiles::cost::<T::Wide>([0, width], depth), depth * width / 2);
    let cost = |groups: usize, rows: usize| {
        groups.saturating_mul(group_cost).saturating_add(rows.saturating_mul(row_cost))
    };
    let parts = Parts::by_cost(backend, x.nrows(), |group| cost(group, splits.start(group)));
    let total = cost(x.nrows(), splits.items());
    let matrices = weights.as_rows(2);
    work::try_run(backend, &parts, RaggedRowsMut { values, splits, width }, |groups, mut out| {
        let mut rooms = Default::default();
        for (n, group) in groups.enumerate().filter(|&(_, group)| !splits.row(group).is_empty()) {
            let (rows, out) = (splits.row(group), out.row(n));
            // Threads that have run out of groups help with the last large ones.
            let crew = Crew::for_line(backend, cost(1, rows.len()), total / 4);
            if let Some(matrices) = matrices.filter(|_| rows.len() <= thin::MOST_ROWS) {
                let (a, b) = (
                    x.flat_rows().range(rows.clone()),
                    matrices.range(group * depth..(group + 1) * depth),
                );
                multiply_thin(crew, [a, b], &mut rooms, RowsMut::new(out, rows.len(), width))?;
                continue;
            }
            let tiles = (ENOUGH_TILES * rows.len()).div_ceil(splits.items());
            let (a, b) = (x.flat_values().slice(s![rows])?, weights.slice(s![group])?);
            multiply(crew.backend(), [a, b], tiles, out)?;
        }
        Ok(())
    })
}

fn multiply_thin<T: Float>(
    crew: Crew<'_>,
    [a, b]: [Rows<'_, T>; 2],
    rooms: &mut [Room<T::Wide>; 3],
    out: RowsMut<'_, T>,
) -> Result<()> {
    let Crew::Shared(backend) = crew else { return thin::multiply([a, b], rooms, out) };
    let tasks = crew.threads(tiles::cost::<T::Wide>([a.count(), b.width()], a.width()));
    let grid = Grid::new(&mut [(0..a.count(), tasks)].into_iter(), b.width(), LINE);
    work::try_for_each(backend, grid.cut(out), |(cell, out)| {
        thin::multiply([a, b.columns(cell.columns.clone())], &mut Default::default(), out)
    })
}

fn multiply<T: Float>(
    backend: &dyn Backend,
    [a, b]: [TensorView<'_, T>; 2],
    tiles: usize,
    out: &mut [T],
) -> Result<()> {
    let (rows, width) = (a.shape()[0], b.shape()[1]);
    in_wide(backend, out, &mut |out| {
        let out = RowsMut::new(out, rows, width);
        if let (Some(a), Some(b)) = (a.same_type(), b.same_type()) {
            return tiles::multiply(backend, [&a, &b], &[], tiles, out);
        }
        let widen = |x| Cast::<<T as Arithmetic>::Wide>::new().run(backend, x);
        tiles::multiply(backend, [&widen(&a)?.view(), &widen(&b)?.view()], &[], tiles, out)
    })
}
