//! The owned ragged tensor.

use std::ops::RangeBounds;

use tensor_core::kernel::{check_rank, operation};
use tensor_core::{Element, Result, Tensor};

use super::view::{AsRagged, RaggedView, Sealed};
use crate::splits::checks::check_levels;

/// A tensor whose rows have different lengths. Cheap to clone.
///
/// It holds its values flat, and for each ragged dimension the offsets at which rows start:
///
/// ```text
/// [[1, 2], [3, 4, 5], [6], [], [7]]      values      [1, 2, 3, 4, 5, 6, 7]
///                                        row_splits  [0, 2, 5, 6, 6, 7]
/// ```
///
/// Axis 0 is the rows, the next [`ragged_rank`](Self::ragged_rank) axes are ragged, and the rest
/// are uniform. One position on the last ragged axis is called an *item*.
///
/// ```
/// use tensor_ragged::ragged;
///
/// let rt = ragged![[1, 2], [3, 4, 5], [6], [], [7]];
/// assert_eq!(rt.row_splits(), [0, 2, 5, 6, 6, 7]);
/// assert_eq!(rt[1], [3, 4, 5]);
/// assert_eq!(rt[[1, 2]], 5);
/// ```
///
/// Above rank 2, `rt[1]` and [`to_vecs`](Self::to_vecs) give a row's elements flat. To keep its
/// structure, as TensorFlow does, use [`at`](Self::at) and [`to_nested`](Self::to_nested):
///
/// ```
/// use tensor_ragged::ragged;
///
/// let rt = ragged![[[1]], [[2, 3], [4]]];
/// assert_eq!(rt[1], [2, 3, 4]);
/// assert_eq!(rt.at(1)?, ragged![[2, 3], [4]]);
/// # Ok::<(), tensor_ragged::Error>(())
/// ```
#[derive(Clone)]
pub struct RaggedTensor<T: Element> {
    /// With `levels`, passes `check_levels`.
    flat_values: Tensor<T>,
    levels: Vec<Tensor<i64>>,
}

/// Gives the same methods to [`RaggedTensor`] and to [`RaggedView`]. They read `self.as_ragged()`.
macro_rules! on_tensor_and_view {
    ($($method:item)*) => {
        impl<T: tensor_core::Element> $crate::RaggedTensor<T> { $($method)* }
        impl<T: tensor_core::Element> $crate::RaggedView<'_, T> { $($method)* }
    };
}

pub(crate) use on_tensor_and_view;

impl<T: Element> RaggedTensor<T> {
    /// Makes one ragged dimension from each list of splits, outermost first, without copying.
    ///
    /// ```
    /// use tensor_ragged::{RaggedTensor, ragged};
    ///
    /// let rt = RaggedTensor::from_nested_row_splits(vec![1, 2, 3], [vec![0, 2, 2], vec![0, 1, 3]])?;
    /// assert_eq!(rt, ragged![[[1], [2, 3]], []]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless each list starts at 0, never decreases, and ends at the number of items below it.
    pub fn from_nested_row_splits(
        flat_values: impl Into<Tensor<T>>,
        nested_row_splits: impl IntoIterator<Item: Into<Tensor<i64>>>,
    ) -> Result<Self> {
        let flat_values = flat_values.into();
        let levels = Vec::from_iter(nested_row_splits.into_iter().map(Into::into));
        operation("from_nested_row_splits", || check_levels(&levels, flat_values.shape()))?;
        Ok(Self { flat_values, levels })
    }

    /// For splits that a kernel made valid. Shared with the sibling crates, and not part of the API.
    #[doc(hidden)]
    pub fn from_trusted(flat_values: Tensor<T>, levels: Vec<Tensor<i64>>) -> Result<Self> {
        check_rank(levels.len() + flat_values.rank())?;
        debug_assert_eq!(
            check_levels(&levels, flat_values.shape()).map_err(|e| e.to_string()),
            Ok(())
        );
        Ok(Self { flat_values, levels })
    }

    /// Borrows the whole tensor.
    #[inline]
    pub fn view(&self) -> RaggedView<'_, T> {
        RaggedView::of_owner(&self.flat_values, &self.levels)
    }

    /// The number of rows.
    pub fn nrows(&self) -> usize {
        self.row_splits().len() - 1
    }

    /// The number of ragged dimensions: at least 1.
    pub fn ragged_rank(&self) -> usize {
        self.levels.len()
    }

    /// The number of dimensions: the rows, the ragged ones, and the uniform inner ones.
    pub fn rank(&self) -> usize {
        self.levels.len() + self.flat_values.rank()
    }

    /// The uniform dimensions that follow the ragged ones.
    pub fn inner_shape(&self) -> &[usize] {
        &self.flat_values.shape()[1..]
    }

    /// Every element, row after row.
    pub fn as_slice(&self) -> &[T] {
        self.flat_values.as_slice()
    }

    /// Every element, row after row, for writing.
    ///
    /// # Errors
    ///
    /// If the values are shared or read-only. See [`make_unique`](Self::make_unique).
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        self.flat_values.as_mut_slice()
    }

    /// Copies the values if they are shared or read-only, so that they can be written.
    ///
    /// # Errors
    ///
    /// If the copy cannot be allocated.
    #[expect(clippy::disallowed_methods)]
    pub fn make_unique(&mut self) -> Result<()> {
        self.flat_values.make_unique()
    }

    /// A view of a range of the rows.
    ///
    /// ```
    /// use tensor_ragged::ragged;
    ///
    /// assert_eq!(ragged![[1], [2, 3], []].slice_rows(1..)?, ragged![[2, 3], []]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the range reaches past the rows.
    pub fn slice_rows(&self, range: impl RangeBounds<usize>) -> Result<RaggedView<'_, T>> {
        self.view().slice_rows(range)
    }

    /// The values without any ragged dimension: one item after another, each of the inner shape.
    pub fn flat_values(&self) -> &Tensor<T> {
        &self.flat_values
    }

    /// Where each row starts, and where the last one ends.
    pub fn row_splits(&self) -> &[i64] {
        self.levels[0].as_slice()
    }

    /// The row splits of each ragged dimension, outermost first.
    pub fn nested_row_splits(&self) -> &[Tensor<i64>] {
        &self.levels
    }

    /// The flat values, which are writable if nothing else shares them.
    pub fn into_flat_values(self) -> Tensor<T> {
        self.flat_values
    }

    pub(crate) fn into_parts(self) -> (Tensor<T>, Vec<Tensor<i64>>) {
        (self.flat_values, self.levels)
    }

    pub(crate) fn parts_mut(&mut self) -> Result<(&mut [T], &[Tensor<i64>])> {
        Ok((self.flat_values.as_mut_slice()?, &self.levels))
    }
}

impl<T: Element> Sealed for RaggedTensor<T> {}

impl<T: Element> AsRagged<T> for RaggedTensor<T> {
    #[inline]
    fn as_ragged(&self) -> RaggedView<'_, T> {
        self.view()
    }
}

/// Equal ragged ranks, row lengths, inner shapes and elements.
impl<T: Element, Other: AsRagged<T>> PartialEq<Other> for RaggedView<'_, T> {
    fn eq(&self, other: &Other) -> bool {
        let other = other.as_ragged();
        self.ragged_rank() == other.ragged_rank()
            && self.levels().iter().zip(other.levels()).all(|(own, other)| own.same_rows(*other))
            && self.flat_values() == other.flat_values()
    }
}

/// Equal ragged ranks, row lengths, inner shapes and elements.
impl<T: Element, Other: AsRagged<T>> PartialEq<Other> for RaggedTensor<T> {
    fn eq(&self, other: &Other) -> bool {
        self.view() == other
    }
}

impl<T: Element + Eq> Eq for RaggedView<'_, T> {}
impl<T: Element + Eq> Eq for RaggedTensor<T> {}
