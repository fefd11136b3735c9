//! The ragged tensor of strings.

use std::ops::{Index, RangeBounds};

use tensor_core::kernel::{ensure, lists, operation};
use tensor_core::{ErrorKind, Result, Tensor};

use super::dense::StringTensor;
use crate::tensor::owned::RaggedTensor;

/// A tensor of UTF-8 strings whose rows have different lengths. Cheap to clone.
///
/// It is a [`StringTensor`] under row splits, as a [`RaggedTensor`] is a [`Tensor`] under them.
///
/// ```
/// use tensor_ragged::ragged;
///
/// let words = ragged![["to", "be"], [], ["or"]];
/// assert_eq!(words.row_splits(), [0, 2, 2, 3]);
/// assert_eq!(words.flat_values(), &["to", "be", "or"]);
/// assert_eq!(&words[[2, 0]], "or");
/// ```
#[derive(Clone)]
pub struct RaggedStrings {
    flat_values: StringTensor,
    /// The flat values' `starts` under the row splits. It answers all questions of structure.
    outline: RaggedTensor<i64>,
}

impl RaggedStrings {
    /// Makes row `i` from `values[row_splits[i]..row_splits[i + 1]]`, without copying.
    ///
    /// ```
    /// use tensor_ragged::{RaggedStrings, StringTensor, ragged};
    ///
    /// let words = RaggedStrings::from_row_splits(StringTensor::new(["a", "b"])?, vec![0, 0, 2])?;
    /// assert_eq!(words, ragged![[], ["a", "b"]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless the splits start at 0, never decrease, and end at the number of values.
    pub fn from_row_splits(
        values: StringTensor,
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
        flat_values: StringTensor,
        nested_row_splits: impl IntoIterator<Item: Into<Tensor<i64>>>,
    ) -> Result<Self> {
        let outline =
            RaggedTensor::from_nested_row_splits(flat_values.starts()?, nested_row_splits)?;
        Ok(Self { flat_values, outline })
    }

    /// For splits that a kernel made valid. Shared with the sibling crates, and not part of the API.
    #[doc(hidden)]
    pub fn from_trusted(flat_values: StringTensor, levels: Vec<Tensor<i64>>) -> Result<Self> {
        let outline = RaggedTensor::from_trusted(flat_values.starts()?, levels)?;
        Ok(Self { flat_values, outline })
    }

    /// Copies a list of rows, each a list of `&str` or `String`.
    ///
    /// ```
    /// use tensor_ragged::{RaggedStrings, ragged};
    ///
    /// assert_eq!(RaggedStrings::from_rows(&[vec!["a", "b"], vec![]])?, ragged![["a", "b"], []]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the copy cannot be allocated.
    pub fn from_rows<S: AsRef<str>>(rows: &[impl AsRef<[S]>]) -> Result<Self> {
        operation("from_rows", || {
            let rows = lists::collect(rows.iter().map(AsRef::as_ref))?;
            let ends = rows.iter().scan(0, |end, row| {
                *end += row.len() as i64;
                Some(*end)
            });
            let splits = lists::collect([0].into_iter().chain(ends))?;
            Self::from_trusted(StringTensor::pack(rows.into_iter().flatten())?, vec![splits.into()])
        })
    }

    /// Takes each list on the last axis of `bytes` as a string, without copying.
    ///
    /// ```
    /// use tensor_ragged::{RaggedStrings, ragged};
    ///
    /// assert_eq!(RaggedStrings::from_utf8(ragged![[[b'a'], []], []])?, ragged![["a", ""], []]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless the last two axes of `bytes` are ragged, and each string is UTF-8. The error counts
    /// the strings from the first of the whole tensor.
    pub fn from_utf8(bytes: RaggedTensor<u8>) -> Result<Self> {
        operation("from_utf8", || {
            ensure(bytes.ragged_rank() > 1, ErrorKind::Shape, || {
                "the bytes need two ragged axes: one of strings, and one within each string".into()
            })?;
            let (values, mut levels) = bytes.into_parts();
            let strings = RaggedTensor::from_trusted(values, Vec::from_iter(levels.pop()))?;
            let count = strings.nrows();
            Self::from_trusted(StringTensor::from_utf8(strings, [count])?, levels)
        })
    }

    /// The number of rows.
    pub fn nrows(&self) -> usize {
        self.outline.nrows()
    }

    /// The number of ragged dimensions: at least 1.
    pub fn ragged_rank(&self) -> usize {
        self.outline.ragged_rank()
    }

    /// The number of dimensions: the rows, the ragged ones, and the uniform inner ones.
    pub fn rank(&self) -> usize {
        self.outline.rank()
    }

    /// The uniform dimensions that follow the ragged ones.
    pub fn inner_shape(&self) -> &[usize] {
        self.outline.inner_shape()
    }

    /// The dimensions, with `None` for each ragged one.
    pub fn shape(&self) -> Vec<Option<usize>> {
        self.outline.shape()
    }

    /// The smallest dense shape that holds the tensor.
    pub fn bounding_shape(&self) -> Vec<usize> {
        self.outline.bounding_shape()
    }

    /// The strings without any ragged dimension: one item after another, each of the inner shape.
    pub fn flat_values(&self) -> &StringTensor {
        &self.flat_values
    }

    /// Where each row starts, and where the last one ends.
    pub fn row_splits(&self) -> &[i64] {
        self.outline.row_splits()
    }

    /// The row splits of each ragged dimension, outermost first.
    pub fn nested_row_splits(&self) -> &[Tensor<i64>] {
        self.outline.nested_row_splits()
    }

    /// The length of each row.
    pub fn row_lengths(&self) -> Vec<i64> {
        self.outline.row_lengths()
    }

    /// The string at `coordinates`, or `None` if there is none: the checked form of `x[[i, j]]`.
    pub fn get(&self, coordinates: impl AsRef<[usize]>) -> Option<&str> {
        Some(self.flat_values.string(self.outline.view().offset(coordinates.as_ref())?))
    }

    /// The strings of each row. At a rank above 2 a row comes out flat.
    pub fn rows(&self) -> impl ExactSizeIterator<Item: ExactSizeIterator<Item = &str>> {
        let outline = self.outline.view();
        (0..self.nrows()).map(move |row| self.flat_values.strings(outline.element_offsets(row)))
    }

    /// A `Vec` for each of the [`rows`](Self::rows).
    ///
    /// ```
    /// assert_eq!(tensor_ragged::ragged![["a", "b"], []].to_vecs(), [vec!["a", "b"], vec![]]);
    /// ```
    pub fn to_vecs(&self) -> Vec<Vec<&str>> {
        self.rows().map(Iterator::collect).collect()
    }

    /// A range of the rows, as a tensor that shares the bytes.
    ///
    /// # Errors
    ///
    /// If the range reaches past the rows.
    pub fn slice_rows(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        operation("slice_rows", || {
            let rows = self.outline.slice_rows(range)?;
            let last = rows.levels()[rows.ragged_rank() - 1];
            let first = last.as_slice()[0] as usize;
            let flat_values = self.flat_values.slice_rows(first..first + last.items())?;
            Self::from_trusted(flat_values, rows.owned_levels(rows.ragged_rank())?)
        })
    }
}

/// Panics if there is no such string. [`RaggedStrings::get`] does not.
impl<const N: usize> Index<[usize; N]> for RaggedStrings {
    type Output = str;

    #[track_caller]
    fn index(&self, coordinates: [usize; N]) -> &str {
        let Some(string) = self.get(coordinates) else {
            panic!("{coordinates:?} is not a string of this ragged tensor of rank {}", self.rank())
        };
        string
    }
}
