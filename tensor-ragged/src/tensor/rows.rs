//! Reading and writing a ragged tensor row by row.

use std::fmt;
use std::iter::FusedIterator;
use std::ops::{Index, Range};

use tensor_core::kernel::{ensure, join_shapes, operation};
use tensor_core::{Element, ErrorKind, Result, Tensor, TensorView};

use super::owned::RaggedTensor;
use super::view::RaggedView;
use crate::splits::valid::Splits;

impl<'a, T: Element> RaggedView<'a, T> {
    /// As [`RaggedTensor::row`].
    ///
    /// # Errors
    ///
    /// If there is no such row.
    #[inline]
    pub fn row(&self, row: usize) -> Result<&'a [T]> {
        operation("row", || check_row(row, self.nrows()))?;
        Ok(self.elements(row))
    }

    /// As [`RaggedTensor::rows`].
    pub fn rows(&self) -> RowIter<'a, T> {
        RowIter { rows: 0..self.nrows(), view: self.clone() }
    }

    /// As [`RaggedTensor::dense_row`].
    ///
    /// # Errors
    ///
    /// If there is no such row, or there are several ragged dimensions.
    pub fn dense_row(&self, row: usize) -> Result<TensorView<'a, T>> {
        operation("dense_row", || {
            self.check_dense_rows()?;
            check_row(row, self.nrows())?;
            Ok(self.shaped_row(row))
        })
    }

    /// As [`RaggedTensor::dense_rows`].
    ///
    /// # Errors
    ///
    /// If there are several ragged dimensions.
    pub fn dense_rows(
        &self,
    ) -> Result<impl ExactSizeIterator<Item = TensorView<'a, T>> + Clone + use<'a, T>> {
        operation("dense_rows", || self.check_dense_rows())?;
        let view = self.clone();
        Ok((0..self.nrows()).map(move |row| view.shaped_row(row)))
    }

    /// As [`RaggedTensor::ragged_row`].
    ///
    /// # Errors
    ///
    /// If there is no such row, or only one ragged dimension.
    pub fn ragged_row(&self, row: usize) -> Result<Self> {
        operation("ragged_row", || {
            ensure(self.ragged_rank() > 1, ErrorKind::Type, || {
                "the rows are dense; `dense_row` gives them".into()
            })?;
            check_row(row, self.nrows())?;
            Ok(self.window(1, self.children(0, row)))
        })
    }

    /// As [`RaggedTensor::get`].
    pub fn get(&self, coordinates: impl AsRef<[usize]>) -> Option<&'a T> {
        self.as_slice().get(self.offset(coordinates.as_ref())?)
    }

    /// Where the element at `coordinates` lies among all elements, if there is one.
    pub(crate) fn offset(&self, coordinates: &[usize]) -> Option<usize> {
        let (last, outer) =
            coordinates.split_last().filter(|_| coordinates.len() == self.rank())?;
        let mut positions = 0..self.nrows();
        for (axis, &at) in outer.iter().enumerate() {
            positions = self.children(axis, positions.nth(at)?);
        }
        positions.nth(*last)
    }

    /// Where the elements of `row` lie among all elements.
    #[inline]
    pub(crate) fn element_offsets(&self, row: usize) -> Range<usize> {
        let items = self.levels().iter().fold(row..row + 1, |rows, level| level.span(rows));
        let width: usize = self.inner_shape().iter().product();
        items.start * width..items.end * width
    }

    #[inline]
    fn elements(&self, row: usize) -> &'a [T] {
        &self.as_slice()[self.element_offsets(row)]
    }

    fn shaped_row(&self, row: usize) -> TensorView<'a, T> {
        let shape = join_shapes(&[&[self.children(0, row).len()], self.inner_shape()]);
        TensorView::from_slice(self.elements(row), shape).expect("the shape holds the row")
    }

    fn check_dense_rows(&self) -> Result<()> {
        ensure(self.ragged_rank() == 1, ErrorKind::Type, || {
            "the rows are ragged themselves; `ragged_row` gives them".into()
        })
    }

    #[track_caller]
    fn row_or_panic(&self, row: usize) -> &'a [T] {
        assert!(row < self.nrows(), "row {row} is outside the tensor's {} rows", self.nrows());
        self.elements(row)
    }

    #[track_caller]
    fn get_or_panic(&self, coordinates: &[usize]) -> &'a T {
        let Some(element) = self.get(coordinates) else {
            panic!(
                "{coordinates:?} is not an element of this ragged tensor of rank {}",
                self.rank()
            )
        };
        element
    }
}

impl<T: Element> RaggedTensor<T> {
    /// All elements of one row, flat: the checked form of `rt[row]`.
    ///
    /// Above rank 2, [`at`](Self::at) keeps the row's structure, as TensorFlow's `rt[row]` does.
    ///
    /// # Errors
    ///
    /// If there is no such row.
    #[inline]
    pub fn row(&self, row: usize) -> Result<&[T]> {
        operation("row", || check_row(row, self.nrows()))?;
        Ok(&self[row])
    }

    /// All elements of one row, flat, for writing.
    ///
    /// # Errors
    ///
    /// If there is no such row, or the values are shared or read-only.
    pub fn row_mut(&mut self, row: usize) -> Result<&mut [T]> {
        operation("row_mut", || {
            check_row(row, self.nrows())?;
            let elements = element_range(self.nested_row_splits(), self.width(), row);
            Ok(&mut self.as_mut_slice()?[elements])
        })
    }

    /// The elements of each row, flat. Above rank 2, [`dense_rows`](Self::dense_rows) and
    /// [`at`](Self::at) keep their structure.
    ///
    /// ```
    /// let rt = tensor_ragged::ragged![[1, 2], [], [3]];
    /// assert_eq!(Vec::from_iter(rt.rows().map(|row| row.iter().sum::<i32>())), [3, 0, 3]);
    /// ```
    pub fn rows(&self) -> RowIter<'_, T> {
        self.view().rows()
    }

    /// The elements of each row, flat, for writing.
    ///
    /// ```
    /// use tensor_ragged::ragged;
    ///
    /// let mut rt = ragged![[2, 1], [5, 4, 3]];
    /// rt.rows_mut()?.for_each(<[i32]>::sort);
    /// assert_eq!(rt, ragged![[1, 2], [3, 4, 5]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the values are shared or read-only. See [`make_unique`](Self::make_unique).
    pub fn rows_mut(&mut self) -> Result<RowIterMut<'_, T>> {
        let (rows, width) = (0..self.nrows(), self.width());
        let (values, levels) = operation("rows_mut", || self.parts_mut())?;
        Ok(RowIterMut { values, levels, width, rows })
    }

    /// One row of a tensor with one ragged dimension, as a view that has the inner shape.
    ///
    /// ```
    /// use tensor_ragged::{RaggedTensor, tensor};
    ///
    /// let points = RaggedTensor::from_row_lengths(tensor![[0, 1], [2, 3], [4, 5]], [1, 2])?;
    /// assert_eq!(points.dense_row(1)?, [[2, 3], [4, 5]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there is no such row, or there are several ragged dimensions.
    pub fn dense_row(&self, row: usize) -> Result<TensorView<'_, T>> {
        self.view().dense_row(row)
    }

    /// Each [`dense_row`](Self::dense_row). TensorFlow's `numpy()` gives the same arrays.
    ///
    /// # Errors
    ///
    /// If there are several ragged dimensions.
    pub fn dense_rows(&self) -> Result<impl ExactSizeIterator<Item = TensorView<'_, T>> + Clone> {
        self.view().dense_rows()
    }

    /// One row of a tensor with several ragged dimensions, as a view.
    ///
    /// ```
    /// use tensor_ragged::ragged;
    ///
    /// assert_eq!(ragged![[[1]], [[2, 3], []]].ragged_row(1)?, ragged![[2, 3], []]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there is no such row, or only one ragged dimension.
    pub fn ragged_row(&self, row: usize) -> Result<RaggedView<'_, T>> {
        self.view().ragged_row(row)
    }

    /// The element at `coordinates`, or `None` if there is none: the checked form of `rt[[i, j]]`.
    pub fn get(&self, coordinates: impl AsRef<[usize]>) -> Option<&T> {
        self.view().get(coordinates)
    }

    #[inline]
    fn width(&self) -> usize {
        self.inner_shape().iter().product()
    }
}

#[inline]
fn check_row(row: usize, rows: usize) -> Result<()> {
    ensure(row < rows, ErrorKind::OutOfRange, || {
        format!("row {row} is outside the tensor's {rows} rows")
    })
}

#[inline]
fn element_range(levels: &[Tensor<i64>], width: usize, row: usize) -> Range<usize> {
    let span = |rows, level: &Tensor<i64>| Splits::trusted(level.as_slice()).span(rows);
    let items = levels.iter().fold(row..row + 1, span);
    items.start * width..items.end * width
}

/// All elements of a row, flat: above rank 2, [`RaggedTensor::at`] keeps its structure. Panics if
/// there is no such row. [`RaggedTensor::row`] does not.
impl<T: Element> Index<usize> for RaggedTensor<T> {
    type Output = [T];

    #[inline]
    #[track_caller]
    fn index(&self, row: usize) -> &[T] {
        assert!(row < self.nrows(), "row {row} is outside the tensor's {} rows", self.nrows());
        &self.as_slice()[element_range(self.nested_row_splits(), self.width(), row)]
    }
}

/// All elements of a row, flat: above rank 2, [`RaggedView::at`] keeps its structure. Panics if there
/// is no such row. [`RaggedView::row`] does not.
impl<T: Element> Index<usize> for RaggedView<'_, T> {
    type Output = [T];

    #[inline]
    #[track_caller]
    fn index(&self, row: usize) -> &[T] {
        self.row_or_panic(row)
    }
}

/// Panics if there is no such element. [`RaggedTensor::get`] does not.
impl<T: Element, const N: usize> Index<[usize; N]> for RaggedTensor<T> {
    type Output = T;

    #[track_caller]
    fn index(&self, coordinates: [usize; N]) -> &T {
        self.view().get_or_panic(&coordinates)
    }
}

/// Panics if there is no such element. [`RaggedView::get`] does not.
impl<T: Element, const N: usize> Index<[usize; N]> for RaggedView<'_, T> {
    type Output = T;

    #[track_caller]
    fn index(&self, coordinates: [usize; N]) -> &T {
        self.get_or_panic(&coordinates)
    }
}

/// The elements of each row of a ragged tensor.
#[derive(Clone)]
pub struct RowIter<'a, T> {
    view: RaggedView<'a, T>,
    rows: Range<usize>,
}

impl<'a, T: Element> Iterator for RowIter<'a, T> {
    type Item = &'a [T];

    #[inline]
    fn next(&mut self) -> Option<&'a [T]> {
        self.rows.next().map(|row| self.view.elements(row))
    }

    fn nth(&mut self, n: usize) -> Option<&'a [T]> {
        self.rows.nth(n).map(|row| self.view.elements(row))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.rows.size_hint()
    }
}

impl<T: Element> DoubleEndedIterator for RowIter<'_, T> {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.rows.next_back().map(|row| self.view.elements(row))
    }
}

impl<T: Element> ExactSizeIterator for RowIter<'_, T> {}
impl<T: Element> FusedIterator for RowIter<'_, T> {}

impl<T> fmt::Debug for RowIter<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RowIter").field("rows", &self.rows).finish_non_exhaustive()
    }
}

/// The elements of each row of a ragged tensor, for writing.
pub struct RowIterMut<'a, T> {
    /// The elements of `rows`.
    values: &'a mut [T],
    levels: &'a [Tensor<i64>],
    width: usize,
    rows: Range<usize>,
}

impl<'a, T: Element> Iterator for RowIterMut<'a, T> {
    type Item = &'a mut [T];

    #[inline]
    fn next(&mut self) -> Option<&'a mut [T]> {
        let len = element_range(self.levels, self.width, self.rows.next()?).len();
        self.values.split_off_mut(..len)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.rows.size_hint()
    }
}

impl<T: Element> DoubleEndedIterator for RowIterMut<'_, T> {
    fn next_back(&mut self) -> Option<Self::Item> {
        let len = element_range(self.levels, self.width, self.rows.next_back()?).len();
        self.values.split_off_mut(self.values.len() - len..)
    }
}

impl<T: Element> ExactSizeIterator for RowIterMut<'_, T> {}
impl<T: Element> FusedIterator for RowIterMut<'_, T> {}

impl<T> fmt::Debug for RowIterMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RowIterMut").field("rows", &self.rows).finish_non_exhaustive()
    }
}

impl<'a, T: Element> IntoIterator for &'a RaggedTensor<T> {
    type Item = &'a [T];
    type IntoIter = RowIter<'a, T>;

    fn into_iter(self) -> RowIter<'a, T> {
        self.rows()
    }
}

impl<'a, T: Element> IntoIterator for &RaggedView<'a, T> {
    type Item = &'a [T];
    type IntoIter = RowIter<'a, T>;

    fn into_iter(self) -> RowIter<'a, T> {
        self.rows()
    }
}
