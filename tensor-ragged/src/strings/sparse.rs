//! To and from the coordinates of each string.
#![expect(clippy::disallowed_methods, reason = "these are the plain forms")]

use tensor_core::kernel::operation;
use tensor_core::{Index, Parallel, Result, Tensor, TryAsView};

use super::argument::AsStrings;
use super::moves::MoveStrings;
use super::{RaggedStrings, StringTensor};
use crate::rearrange::SparseCoordinates;
use crate::tensor::owned::RaggedTensor;

/// [`SparseCoordinates`] for strings.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SparseStrings {
    /// Of shape `[strings, rank]`, in row-major order.
    pub indices: Tensor<i64>,
    /// Of shape `[strings]`.
    pub values: StringTensor,
    /// The bounding shape.
    pub dense_shape: Vec<usize>,
}

impl RaggedStrings {
    /// Each string with its coordinates. The bytes are shared.
    ///
    /// ```
    /// use tensor_ragged::{RaggedStrings, ragged};
    ///
    /// let words = ragged![["a"], [], ["b", "c"]];
    /// let sparse = words.to_sparse()?;
    /// assert_eq!(sparse.indices, [[0, 0], [2, 0], [2, 1]]);
    /// assert_eq!(RaggedStrings::from_sparse(&sparse.indices, &sparse.values, 3)?, words);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the coordinates cannot be allocated.
    pub fn to_sparse(&self) -> Result<SparseStrings> {
        operation("to_sparse", || {
            let flat = self.flat_values();
            let outline = RaggedTensor::from_trusted(
                Tensor::<bool>::zeros(flat.shape())?,
                self.nested_row_splits().to_vec(),
            )?;
            let SparseCoordinates { indices, dense_shape, .. } = outline.to_sparse()?;
            Ok(SparseStrings { indices, values: flat.reshape([flat.len()])?, dense_shape })
        })
    }

    /// Makes `nrows` rows from a list of strings and their coordinates.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::from_sparse`].
    pub fn from_sparse<I: Index>(
        indices: impl TryAsView<I>,
        values: impl AsStrings<LikeStrings = StringTensor>,
        nrows: usize,
    ) -> Result<Self> {
        let rows = |at: &Tensor<i64>| RaggedTensor::from_sparse(indices, at.clone(), nrows);
        operation("from_sparse", || {
            MoveStrings::new().run(&Parallel::new(), StringTensor::new(values)?, rows)
        })
    }
}
