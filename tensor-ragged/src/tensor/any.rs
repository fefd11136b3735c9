//! A ragged tensor whose element type is known only at run time.

use std::fmt;
use std::ops::RangeBounds;

use tensor_core::kernel::{operation, resolve_rows};
use tensor_core::{AnyTensor, DType, Element, Result, Tensor, with_dtype};

use super::owned::RaggedTensor;
use crate::splits::checks::check_levels;
use crate::splits::valid::Splits;

/// A [`RaggedTensor`] of any element type, as read from a file. Converting either way copies nothing.
///
/// ```
/// use tensor_ragged::{AnyRagged, DType, ragged};
///
/// let any = AnyRagged::from(ragged![[1u8], [2, 3]]);
/// assert_eq!((any.dtype(), any.ragged_rank()), (DType::U8, 1));
/// assert_eq!(any.slice_rows(1..)?.downcast::<u8>()?, ragged![[2, 3]]);
/// # Ok::<(), tensor_ragged::Error>(())
/// ```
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

    /// The number of ragged dimensions: at least 1.
    pub fn ragged_rank(&self) -> usize {
        self.levels.len()
    }

    /// The number of dimensions: the rows, the ragged ones, and the uniform inner ones.
    pub fn rank(&self) -> usize {
        self.levels.len() + self.flat_values.shape().len()
    }

    /// Where each row starts, and where the last one ends.
    pub fn row_splits(&self) -> &[i64] {
        self.levels[0].as_slice()
    }

    /// As [`RaggedTensor::bounding_shape`].
    pub fn bounding_shape(&self) -> Vec<usize> {
        let longest = self.levels.iter().map(|level| Splits::trusted(level.as_slice()).longest());
        let inner = self.flat_values.shape()[1..].iter().copied();
        [self.nrows()].into_iter().chain(longest).chain(inner).collect()
    }

    /// A range of the rows. It shares the values, and has its own splits.
    ///
    /// # Errors
    ///
    /// If the range reaches past the rows.
    pub fn slice_rows(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        operation("slice_rows", || {
            let mut rows = resolve_rows(range, self.nrows())?;
            let mut levels = Vec::with_capacity(self.levels.len());
            for level in self.levels.iter().map(|level| Splits::trusted(level.as_slice())) {
                levels.push(level.range(rows.clone()).to_tensor()?);
                rows = level.span(rows);
            }
            Ok(Self { flat_values: self.flat_values.slice_rows(rows)?, levels })
        })
    }

    /// Converts the elements as [`Tensor::cast`] does, or shares them if they are of type `T`.
    ///
    /// # Errors
    ///
    /// If the result cannot be allocated.
    #[expect(clippy::disallowed_methods)]
    pub fn cast<T: Element>(&self) -> Result<RaggedTensor<T>> {
        RaggedTensor::from_trusted(self.flat_values.cast()?, self.levels.clone())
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

impl fmt::Display for AnyRagged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        with_dtype!(self.dtype(), T => self.clone().downcast::<T>().map_err(|_| fmt::Error)?.fmt(f))
    }
}
