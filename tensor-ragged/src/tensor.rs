//! The owned ragged tensor.

use tensor_core::kernel::{check_rank, operation};
use tensor_core::{Element, Result, Tensor};

use crate::splits::Splits;
use crate::view::{AsRagged, RaggedView, Sealed, check_levels};

/// A tensor whose rows have different lengths. Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct RaggedTensor<T: Element> {
    /// With `levels`, passes `check_levels`.
    flat_values: Tensor<T>,
    levels: Vec<Tensor<i64>>,
}

impl<T: Element> RaggedTensor<T> {
    /// Makes row `i` from `values[row_splits[i]..row_splits[i + 1]]`, without copying.
    ///
    /// # Errors
    ///
    /// Unless the splits start at 0, never decrease, and end at the number of values.
    pub fn from_row_splits(
        values: impl Into<Tensor<T>>,
        row_splits: impl Into<Tensor<i64>>,
    ) -> Result<Self> {
        operation("from_row_splits", || Self::from_nested_row_splits(values, [row_splits]))
    }

    /// Makes one ragged dimension from each list of splits, outermost first, without copying.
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
        let levels = self.levels.iter().map(|level| Splits::trusted(level.as_slice()));
        RaggedView::from_parts(self.flat_values.as_slice(), self.flat_values.shape(), levels)
    }

    /// The number of rows.
    pub fn nrows(&self) -> usize {
        self.row_splits().len() - 1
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

    pub(crate) fn into_parts(self) -> (Tensor<T>, Vec<Tensor<i64>>) {
        (self.flat_values, self.levels)
    }
}

impl<T: Element> Sealed for RaggedTensor<T> {}

impl<T: Element> AsRagged<T> for RaggedTensor<T> {
    #[inline]
    fn as_ragged(&self) -> RaggedView<'_, T> {
        self.view()
    }
}
