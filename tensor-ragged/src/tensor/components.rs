//! Reading a ragged tensor's parts, and putting other values under its rows.

use tensor_core::kernel::{ensure, operation};
use tensor_core::{Backend, Element, ErrorKind, Index, Parallel, Result, Tensor};

use super::dense_or_ragged::DenseOrRagged;
use super::owned::{RaggedTensor, on_tensor_and_view};
use super::view::{AsRagged, RaggedView};
use crate::splits::scan::{ROW_COST, fill_pieces};
use crate::splits::valid::Splits;

on_tensor_and_view!(
    /// The rows joined end to end, which removes the outermost ragged dimension. Values that a
    /// tensor owns are shared, and your own slices are copied.
    ///
    /// ```
    /// use tensor_ragged::{ragged, tensor};
    ///
    /// assert_eq!(ragged![[1, 2], [], [3]].values()?, tensor![1, 2, 3]);
    /// assert_eq!(ragged![[[1], [2]], [[3, 4]]].values()?, ragged![[1], [2], [3, 4]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a view's copy cannot be allocated.
    #[expect(clippy::disallowed_methods)]
    pub fn values(&self) -> Result<DenseOrRagged<T>> {
        operation("values", || self.as_ragged().owned_from(&Parallel::new(), 1))
    }

    /// The length of each row.
    ///
    /// ```
    /// assert_eq!(tensor_ragged::ragged![[1, 2], [], [3]].row_lengths(), [2, 0, 1]);
    /// ```
    pub fn row_lengths(&self) -> Vec<i64> {
        lengths(self.as_ragged().levels()[0])
    }

    /// The row lengths of each ragged dimension, outermost first.
    pub fn nested_row_lengths(&self) -> Vec<Vec<i64>> {
        self.as_ragged().levels().iter().copied().map(lengths).collect()
    }

    /// Where each row starts: all [`row_splits`](Self::row_splits) but the last.
    pub fn row_starts(&self) -> &[i64] {
        &self.row_splits()[..self.nrows()]
    }

    /// Where each row ends: all [`row_splits`](Self::row_splits) but the first.
    pub fn row_limits(&self) -> &[i64] {
        &self.row_splits()[1..]
    }

    /// The row splits in another index type, and from 0: with `i32`, Arrow's offsets and
    /// FlashAttention's `cu_seqlens`.
    ///
    /// ```
    /// assert_eq!(tensor_ragged::ragged![[1, 2], [], [3]].offsets::<i32>()?, [0, 2, 2, 3]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the last does not fit `I`.
    #[doc(alias("cu_seqlens", "indptr"))]
    pub fn offsets<I: Index>(&self) -> Result<Tensor<I>> {
        operation("offsets", || {
            let splits = self.as_ragged().levels()[0];
            let end = splits.items() as u64;
            ensure(end.cast::<I>().cast::<u64>() == end, ErrorKind::OutOfRange, || {
                format!("the rows end at {end}, which does not fit {}", I::DTYPE)
            })?;
            Tensor::from_fn([splits.nrows() + 1], |row| splits.start(row).cast())
        })
    }

    /// The row that each of the [`values`](Self::values) belongs to.
    ///
    /// ```
    /// assert_eq!(tensor_ragged::ragged![[1, 2], [], [3]].value_rowids()?, [0, 0, 2]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the ids cannot be allocated: they can be far larger than the values.
    #[expect(clippy::disallowed_methods)]
    pub fn value_rowids(&self) -> Result<Tensor<i64>> {
        operation("value_rowids", || rowids(&Parallel::new(), self.as_ragged().levels()[0]))
    }

    /// The size of each axis, with `None` for a ragged one.
    ///
    /// ```
    /// assert_eq!(tensor_ragged::ragged![[1, 2], [], [3]].shape(), [Some(3), None]);
    /// ```
    pub fn shape(&self) -> Vec<Option<usize>> {
        let inner = self.inner_shape().iter().copied().map(Some);
        let ragged = std::iter::repeat_n(None, self.ragged_rank());
        [Some(self.nrows())].into_iter().chain(ragged).chain(inner).collect()
    }

    /// The smallest dense shape that holds the tensor.
    ///
    /// ```
    /// assert_eq!(tensor_ragged::ragged![[1, 2], [], [3]].bounding_shape(), [3, 2]);
    /// ```
    pub fn bounding_shape(&self) -> Vec<usize> {
        let view = self.as_ragged();
        let longest = view.levels().iter().map(|level| level.longest());
        let inner = view.inner_shape().iter().copied();
        [view.nrows()].into_iter().chain(longest).chain(inner).collect()
    }

    /// The same rows over other [`values`](Self::values), dense or ragged, without copying them.
    ///
    /// ```
    /// use tensor_ragged::ragged;
    ///
    /// let rt = ragged![[1, 2], [3]];
    /// assert_eq!(rt.with_values(vec![0.5, 1.5, 2.5])?, ragged![[0.5, 1.5], [2.5]]);
    /// assert_eq!(rt.with_values(ragged![[7], [], [8]])?, ragged![[[7], []], [[8]]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the first axis of `values` has another size than that of the old values.
    pub fn with_values<U: Element>(
        &self,
        values: impl Into<DenseOrRagged<U>>,
    ) -> Result<RaggedTensor<U>> {
        operation("with_values", || self.as_ragged().replace_below(1, values.into()))
    }

    /// The same ragged dimensions over other flat values, of any type and inner shape, without
    /// copying them.
    ///
    /// ```
    /// use tensor_ragged::ragged;
    ///
    /// let flags = ragged![[[1], [2]], []].with_flat_values(vec![true, false])?;
    /// assert_eq!(flags, ragged![[[true], [false]], []]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the first axis of `flat_values` has another size than that of the old ones.
    pub fn with_flat_values<U: Element>(
        &self,
        flat_values: impl Into<DenseOrRagged<U>>,
    ) -> Result<RaggedTensor<U>> {
        let view = self.as_ragged();
        operation("with_flat_values", || view.replace_below(view.ragged_rank(), flat_values.into()))
    }
);

impl<'a, T: Element> RaggedView<'a, T> {
    /// The row splits of each ragged dimension, outermost first. They need not start at 0.
    pub fn nested_row_splits(&self) -> Vec<&'a [i64]> {
        self.levels().iter().map(|level| level.as_slice()).collect()
    }

    /// Copies the view to a tensor of its own.
    ///
    /// # Errors
    ///
    /// If the copy cannot be allocated.
    #[expect(clippy::disallowed_methods)]
    pub fn to_ragged(&self) -> Result<RaggedTensor<T>> {
        operation("to_ragged", || self.with_flat_values(self.flat_values().to_tensor()?))
    }

    /// The tensor without its first `depth` levels, sharing what can be shared.
    pub(crate) fn owned_from(
        &self,
        backend: &dyn Backend,
        depth: usize,
    ) -> Result<DenseOrRagged<T>> {
        let levels = (depth..self.ragged_rank()).map(|depth| self.owned_level(depth));
        let flat_values = self.owned_items(backend, 0..self.flat_rows().count())?;
        DenseOrRagged::from_trusted(flat_values, levels.collect::<Result<_>>()?)
    }

    fn replace_below<U: Element>(
        &self,
        depth: usize,
        values: DenseOrRagged<U>,
    ) -> Result<RaggedTensor<U>> {
        let (due, given) = (self.levels()[depth - 1].items(), values.nrows()?);
        ensure(due == given, ErrorKind::Shape, || {
            format!("the rows hold {due} values, but {given} were given")
        })?;
        values.under(self.owned_levels(depth)?)
    }
}

fn lengths(splits: Splits<'_>) -> Vec<i64> {
    splits.iter().map(|row| row.len() as i64).collect()
}

/// The row of each item.
pub fn rowids(backend: &dyn Backend, splits: Splits<'_>) -> Result<Tensor<i64>> {
    let ids = fill_pieces(backend, splits, 1, [ROW_COST, size_of::<i64>()], &|piece, out| {
        piece.rows(out, 1).for_each(|(row, _, out)| out.fill(row as i64));
        Ok(())
    })?;
    Tensor::from_buffer(ids, &[splits.items()])
}
