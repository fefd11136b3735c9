//! The result of an operation on strings that may remove the last ragged dimension.

use tensor_core::{Error, ErrorKind, Result, Tensor};

use super::dense::StringTensor;
use super::ragged::RaggedStrings;

/// Strings that are ragged if a ragged dimension is left, and dense if none is.
///
/// They compare and print as the tensor that they hold, and any operation on strings takes them.
///
/// ```
/// use tensor_ragged::{DenseOrRaggedStrings, ragged};
///
/// let words = DenseOrRaggedStrings::Ragged(ragged![["a"], []]);
/// assert_eq!(words.into_ragged()?.row_lengths(), [1, 0]);
/// # Ok::<(), tensor_ragged::Error>(())
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub enum DenseOrRaggedStrings {
    /// No dimension is ragged.
    Dense(StringTensor),
    /// At least one dimension is ragged.
    Ragged(RaggedStrings),
}

impl DenseOrRaggedStrings {
    /// For splits that a kernel made valid, of which there may be none. Shared with the sibling
    /// crates, and not part of the API.
    #[doc(hidden)]
    pub fn from_trusted(flat_values: StringTensor, levels: Vec<Tensor<i64>>) -> Result<Self> {
        if levels.is_empty() {
            return Ok(Self::Dense(flat_values));
        }
        RaggedStrings::from_trusted(flat_values, levels).map(Self::Ragged)
    }

    /// The dense tensor.
    ///
    /// # Errors
    ///
    /// If this is a ragged one. Nothing is padded.
    pub fn into_dense(self) -> Result<StringTensor> {
        match self {
            Self::Dense(dense) => Ok(dense),
            Self::Ragged(ragged) => {
                let message = format!("the strings are ragged, with {} rows", ragged.nrows());
                Err(Error::new(ErrorKind::Type, message).during("into_dense"))
            }
        }
    }

    /// The ragged tensor.
    ///
    /// # Errors
    ///
    /// If this is a dense one.
    pub fn into_ragged(self) -> Result<RaggedStrings> {
        match self {
            Self::Dense(dense) => {
                let message = format!("the strings are dense, with shape {:?}", dense.shape());
                Err(Error::new(ErrorKind::Type, message).during("into_ragged"))
            }
            Self::Ragged(ragged) => Ok(ragged),
        }
    }

    /// The dense tensor, or the ragged one's flat values.
    pub fn flat_values(&self) -> &StringTensor {
        match self {
            Self::Dense(dense) => dense,
            Self::Ragged(ragged) => ragged.flat_values(),
        }
    }

    /// The row splits of each ragged dimension, outermost first. A dense tensor has none.
    pub fn nested_row_splits(&self) -> &[Tensor<i64>] {
        match self {
            Self::Dense(_) => &[],
            Self::Ragged(ragged) => ragged.nested_row_splits(),
        }
    }
}
