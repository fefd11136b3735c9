//! Which source row wins each cell of a scatter of maxima or minima.

use tensor_core::kernel::work::{self, Parts, RANDOM_ACCESS, SCALAR_STEP};
use tensor_core::kernel::{RowsMut, join_shapes, operation};
use tensor_core::{AsViewMut, Backend, Element, Index, Parallel, Result, Tensor, TryAsView};

use super::contest::Contest;
use super::rows::checked_rows;
use super::softmax::check_one_each;
use crate::rank::order::Order;
use crate::top_k::Selection;

/// For each cell of a scatter of rows, the source row whose value is best: the second result of
/// torch_scatter's `scatter_max` and `scatter_min`.
///
/// Values rank as in [`ArgBest`](crate::ArgBest): NaN is above infinity, the zeros tie, and of equal
/// values the lowest row wins. A cell that is sent nothing gets -1.
///
/// ```
/// use tensor_ops::{Order, ScatterArg, Sequential};
///
/// let least = ScatterArg::new(3).order(Order::Smallest);
/// assert_eq!(least.run(&Sequential, [2, 0, 2], [5, 6, 4])?, [1, -1, 2]);
/// assert_eq!(least.run_with_values(&Sequential, [2, 0, 2], [5, 6, 4])?.values, [6, 0, 4]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias("scatter_max", "scatter_min"))]
#[must_use]
pub struct ScatterArg {
    rows: usize,
    order: Order,
}

impl ScatterArg {
    /// The largest values, for a destination of `rows` rows.
    pub fn new(rows: usize) -> Self {
        Self { rows, order: Order::Largest }
    }

    /// Whether the largest or the smallest value wins.
    pub fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// The winners, in rows shaped like those of `src`.
    ///
    /// # Errors
    ///
    /// Unless `index` is a list with one target for each row of `src`, and each is inside the rows.
    pub fn run<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        index: impl TryAsView<I>,
        src: impl TryAsView<T>,
    ) -> Result<Tensor<i64>> {
        operation("scatter_arg", || {
            let src = src.try_as_view()?;
            let shape = join_shapes(&[&[self.rows], src.shape().get(1..).unwrap_or(&[])]);
            Tensor::build_view(&shape, |out| self.run_into(backend, index, &src, out))
        })
    }

    /// [`run`](Self::run) into memory of yours.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), or if `out` does not have the result's shape.
    pub fn run_into<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        index: impl TryAsView<I>,
        src: impl TryAsView<T>,
        mut out: impl AsViewMut<i64>,
    ) -> Result<()> {
        operation("scatter_arg", || {
            let (index, src) = (index.try_as_view()?, src.try_as_view()?);
            check_one_each(index.shape(), src.shape())?;
            let (targets, _) = checked_rows(backend, &index, self.rows)?;
            let (targets, values) = (targets.indices(), src.packed(backend, 1)?);
            let contest = Contest { targets, values: values.rows(), order: self.order };
            let shape = join_shapes(&[&[self.rows], &src.shape()[1..]]);
            out.as_view_mut()?.into_output(&shape)?.with_rows(backend, 1, |out| {
                if const { size_of::<T>() <= 4 } && i32::try_from(targets.len()).is_ok() {
                    contest.decide::<i32>(backend, out)
                } else {
                    contest.decide::<i64>(backend, out)
                }
            })
        })
    }

    /// The winners with their values, which are zero where nothing was sent.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub fn run_with_values<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        index: impl TryAsView<I>,
        src: impl TryAsView<T>,
    ) -> Result<Selection<T>> {
        operation("scatter_arg", || {
            let src = src.try_as_view()?;
            let (indices, src) = (self.run(backend, index, &src)?, src.packed(backend, 1)?);
            let (winners, src) = (indices.as_rows(), src.rows());
            let values = Tensor::build(indices.shape(), |out| {
                let parts =
                    Parts::even(backend, self.rows, RANDOM_ACCESS + src.width() * SCALAR_STEP);
                work::run(
                    backend,
                    &parts,
                    RowsMut::new(out, self.rows, src.width()),
                    |rows, mut out| {
                        for (out, winners) in out.iter_mut().zip(winners.range(rows).iter()) {
                            for (column, (slot, &row)) in out.iter_mut().zip(winners).enumerate() {
                                *slot = usize::try_from(row)
                                    .map_or(T::default(), |row| src.row(row)[column]);
                            }
                        }
                    },
                );
                Ok(())
            })?;
            Ok(Selection { values, indices })
        })
    }
}

/// For each of `rows` rows, by column, the row of `src` that sends it the largest value, or -1. See
/// [`ScatterArg`] for the rules.
///
/// ```
/// assert_eq!(tensor_ops::scatter_argmax([1, 1, 1], [5, 9, 9], 2)?, [-1, 1]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`ScatterArg::run`].
#[expect(clippy::disallowed_methods)]
pub fn scatter_argmax<T: Element, I: Index>(
    index: impl TryAsView<I>,
    src: impl TryAsView<T>,
    rows: usize,
) -> Result<Tensor<i64>> {
    ScatterArg::new(rows).run(&Parallel::new(), index, src)
}

/// [`scatter_argmax`] for the smallest value.
///
/// ```
/// assert_eq!(tensor_ops::scatter_argmin([1, 1, 1], [5, 9, 9], 2)?, [-1, 0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`ScatterArg::run`].
#[expect(clippy::disallowed_methods)]
pub fn scatter_argmin<T: Element, I: Index>(
    index: impl TryAsView<I>,
    src: impl TryAsView<T>,
    rows: usize,
) -> Result<Tensor<i64>> {
    ScatterArg::new(rows).order(Order::Smallest).run(&Parallel::new(), index, src)
}
