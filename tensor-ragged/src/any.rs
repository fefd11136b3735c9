//! A ragged tensor whose element type is known only at run time.

use tensor_core::kernel::operation;
use tensor_core::{AnyTensor, DType, Element, Result, Tensor};

use crate::tensor::RaggedTensor;
use crate::view::check_levels;

/// A [`RaggedTensor`] of any element type, as read from a file. Converting either way copies nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct AnyRagged {
    /// With `levels`, passes `check_levels`.
    flat_values: AnyTensor,
    levels: Vec<Tensor<i64>>,
}

impl AnyRagged {
    /// As [`RaggedTensor::from_nested_row_splits`].
    ///
    /// # Errors
    ///
    /// Unless each list starts at 0, never decreases, and ends at the number of items below it.
    pub fn from_nested_row_splits(
        flat_values: impl Into<AnyTensor>,
        nested_row_splits: impl IntoIterator<Item: Into<Tensor<i64>>>,
    ) -> Result<Self> {
        let flat_values = flat_values.into();
        let levels = Vec::from_iter(nested_row_splits.into_iter().map(Into::into));
        operation("from_nested_row_splits", || check_levels(&levels, flat_values.shape()))?;
        Ok(Self { flat_values, levels })
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.flat_values.dtype()
    }

    /// The number of rows.
    pub fn nrows(&self) -> usize {
        self.levels[0].len() - 1
    }

    /// The values without any ragged dimension.
    pub fn flat_values(&self) -> &AnyTensor {
        &self.flat_values
    }

    /// The row splits of each ragged dimension, outermost first.
    pub fn nested_row_splits(&self) -> &[Tensor<i64>] {
        &self.levels
    }

    /// The typed tensor.
    ///
    /// # Errors
    ///
    /// If the elements are not of type `T`.
    pub fn downcast<T: Element>(self) -> Result<RaggedTensor<T>> {
        RaggedTensor::from_trusted(self.flat_values.downcast()?, self.levels)
    }
}

impl<T: Element> From<RaggedTensor<T>> for AnyRagged {
    fn from(tensor: RaggedTensor<T>) -> Self {
        let (flat_values, levels) = tensor.into_parts();
        Self { flat_values: flat_values.into(), levels }
    }
}
