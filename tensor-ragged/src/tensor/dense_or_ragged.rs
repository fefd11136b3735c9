//! The result of an operation that may remove the last ragged dimension.

use std::fmt;

use tensor_core::kernel::MaybeDense;
use tensor_core::{Element, Error, ErrorKind, Result, Tensor, TensorView, TryAsView};

use super::owned::RaggedTensor;

/// A result that is ragged if a ragged dimension is left, and dense if none is.
///
/// It can be passed on as it is, as a [`MaybeRagged`](crate::MaybeRagged) or, if it is dense, as a
/// [`TryAsView`]. It compares equal to a [`Tensor`] or a [`RaggedTensor`], and prints as the one it holds.
///
/// ```
/// use tensor_ragged::{ragged, tensor};
///
/// let values = ragged![[[1], [2, 3]], []].values()?;
/// assert_eq!(values, ragged![[1], [2, 3]]);
/// assert_eq!(values.into_ragged()?.values()?.into_dense()?, tensor![1, 2, 3]);
/// # Ok::<(), tensor_ragged::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum DenseOrRagged<T: Element> {
    /// No dimension is ragged.
    Dense(Tensor<T>),
    /// At least one dimension is ragged.
    Ragged(RaggedTensor<T>),
}

impl<T: Element> DenseOrRagged<T> {
    /// For splits that a kernel made valid, of which there may be none. Shared with the sibling
    /// crates, and not part of the API.
    #[doc(hidden)]
    pub fn from_trusted(flat_values: Tensor<T>, levels: Vec<Tensor<i64>>) -> Result<Self> {
        if levels.is_empty() {
            return Ok(Self::Dense(flat_values));
        }
        RaggedTensor::from_trusted(flat_values, levels).map(Self::Ragged)
    }

    /// The dense tensor, if this is one.
    pub fn as_dense(&self) -> Option<&Tensor<T>> {
        match self {
            Self::Dense(dense) => Some(dense),
            Self::Ragged(_) => None,
        }
    }

    /// The ragged tensor, if this is one.
    pub fn as_ragged(&self) -> Option<&RaggedTensor<T>> {
        match self {
            Self::Dense(_) => None,
            Self::Ragged(ragged) => Some(ragged),
        }
    }

    /// The dense tensor.
    ///
    /// # Errors
    ///
    /// If this is a ragged one. Nothing is padded.
    pub fn into_dense(self) -> Result<Tensor<T>> {
        match self {
            Self::Dense(dense) => Ok(dense),
            Self::Ragged(ragged) => {
                let message = format!("the tensor is ragged, with {} rows", ragged.nrows());
                Err(Error::new(ErrorKind::Type, message).during("into_dense"))
            }
        }
    }

    /// The ragged tensor.
    ///
    /// # Errors
    ///
    /// If this is a dense one.
    pub fn into_ragged(self) -> Result<RaggedTensor<T>> {
        match self {
            Self::Dense(dense) => {
                let message = format!("the tensor is dense, with shape {:?}", dense.shape());
                Err(Error::new(ErrorKind::Type, message).during("into_ragged"))
            }
            Self::Ragged(ragged) => Ok(ragged),
        }
    }

    /// The dense tensor, or the ragged one's flat values.
    pub fn flat_values(&self) -> &Tensor<T> {
        match self {
            Self::Dense(dense) => dense,
            Self::Ragged(ragged) => ragged.flat_values(),
        }
    }

    /// The row splits of each ragged dimension, outermost first. A dense tensor has none.
    pub fn nested_row_splits(&self) -> &[Tensor<i64>] {
        self.as_ragged().map_or(&[], RaggedTensor::nested_row_splits)
    }

    /// The size of the first axis.
    pub(crate) fn nrows(&self) -> Result<usize> {
        match self {
            Self::Dense(dense) => crate::splits::checks::item_count(dense.shape()),
            Self::Ragged(ragged) => Ok(ragged.nrows()),
        }
    }

    /// These values under further levels, which must be valid for them.
    pub(crate) fn under(self, mut levels: Vec<Tensor<i64>>) -> Result<RaggedTensor<T>> {
        levels.extend_from_slice(self.nested_row_splits());
        RaggedTensor::from_trusted(self.flat_values().clone(), levels)
    }
}

impl<T: Element> MaybeDense for DenseOrRagged<T> {}

impl<T: Element> TryAsView<T> for DenseOrRagged<T> {
    fn try_as_view(&self) -> Result<TensorView<'_, T>> {
        match self {
            Self::Dense(dense) => Ok(dense.view()),
            Self::Ragged(ragged) => {
                let rows = ragged.nrows();
                let message = format!("an argument is ragged, with {rows} rows, but must be dense");
                Err(Error::new(ErrorKind::Type, message))
            }
        }
    }
}

impl<T: Element> From<Tensor<T>> for DenseOrRagged<T> {
    fn from(dense: Tensor<T>) -> Self {
        Self::Dense(dense)
    }
}

impl<T: Element> From<Vec<T>> for DenseOrRagged<T> {
    fn from(values: Vec<T>) -> Self {
        Self::Dense(values.into())
    }
}

impl<T: Element> From<RaggedTensor<T>> for DenseOrRagged<T> {
    fn from(ragged: RaggedTensor<T>) -> Self {
        Self::Ragged(ragged)
    }
}

impl<T: Element> PartialEq<Tensor<T>> for DenseOrRagged<T> {
    fn eq(&self, other: &Tensor<T>) -> bool {
        self.as_dense() == Some(other)
    }
}

impl<T: Element> PartialEq<RaggedTensor<T>> for DenseOrRagged<T> {
    fn eq(&self, other: &RaggedTensor<T>) -> bool {
        self.as_ragged() == Some(other)
    }
}

impl<T: Element> fmt::Display for DenseOrRagged<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dense(dense) => dense.fmt(f),
            Self::Ragged(ragged) => ragged.fmt(f),
        }
    }
}
