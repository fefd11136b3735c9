//! The borrowed ragged tensor.

use std::ops::{Range, RangeBounds};

use tensor_core::kernel::{Rows, Shape, join_shapes, operation, resolve_rows};
use tensor_core::{Backend, Element, Error, ErrorKind, Result, Tensor, TensorView, s};

use super::operand::MaybeRagged;
use crate::splits::checks::check_nesting;
use crate::splits::valid::{Levels, Splits};

/// A borrowed ragged tensor: a whole one, a range of its rows, or your own slices.
///
/// It has all of [`RaggedTensor`](crate::RaggedTensor)'s methods for reading and rearranging.
///
/// ```
/// use tensor_ragged::{RaggedView, ragged};
///
/// let (values, splits) = ([0, 1, 2, 3, 4], [1, 3, 3, 4]);
/// assert_eq!(RaggedView::from_row_splits(&values, &splits)?, ragged![[1, 2], [], [3]]);
/// # Ok::<(), tensor_ragged::Error>(())
/// ```
// Invariants: there is at least one level. Each level's items are exactly the rows of the next, and
// the last level's are exactly the first axis of `flat_shape`, which holds `values`.
#[derive(Clone)]
pub struct RaggedView<'a, T> {
    values: &'a [T],
    flat_shape: Shape,
    levels: Levels<'a>,
    /// The flat values and levels that this view lies in, if a tensor owns them, so that results
    /// can share them.
    owner: Option<(&'a Tensor<T>, &'a [Tensor<i64>])>,
}

/// Anything that can be read as a ragged tensor, without a copy: a
/// [`RaggedTensor`](crate::RaggedTensor), a [`RaggedView`], or a reference to either. Sealed.
pub trait AsRagged<T: Element>: MaybeRagged<T> + Sealed {
    /// Borrows the values and the splits.
    fn as_ragged(&self) -> RaggedView<'_, T>;
}

pub trait Sealed {}

impl<T> Sealed for RaggedView<'_, T> {}
impl<A: Sealed> Sealed for &A {}

impl<T: Element> AsRagged<T> for RaggedView<'_, T> {
    fn as_ragged(&self) -> RaggedView<'_, T> {
        self.clone()
    }
}

impl<T: Element, A: AsRagged<T>> AsRagged<T> for &A {
    fn as_ragged(&self) -> RaggedView<'_, T> {
        (**self).as_ragged()
    }
}

impl<'a, T: Element> RaggedView<'a, T> {
    /// Sees row `i` as `values[row_splits[i]..row_splits[i + 1]]`. The splits may start and end
    /// anywhere inside `values`.
    ///
    /// # Errors
    ///
    /// If the splits are empty, negative, decreasing, or reach past the values.
    pub fn from_row_splits(values: &'a [T], row_splits: &'a [i64]) -> Result<Self> {
        operation("from_row_splits", || Self::from_nested_row_splits(values, &[row_splits]))
    }

    /// Makes one ragged dimension from each list of splits, outermost first. Each list may start
    /// and end anywhere among the items below it. The axes of `flat_values` after its first are the
    /// inner shape.
    ///
    /// ```
    /// use tensor_ragged::{RaggedView, TensorView};
    ///
    /// let points = TensorView::from_slice(&[0, 1, 2, 3, 4, 5], [3, 2])?;
    /// let shapes = RaggedView::from_nested_row_splits(points, &[&[0, 2], &[0, 1, 3]])?;
    /// assert_eq!(shapes.to_string(), "[[[[0, 1]], [[2, 3], [4, 5]]]]");
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the values are a scalar or strided, there is no list, or a list is empty, negative,
    /// decreasing, or reaches past the items below it.
    pub fn from_nested_row_splits(
        flat_values: impl Into<TensorView<'a, T>>,
        nested_row_splits: &[&'a [i64]],
    ) -> Result<Self> {
        let flat = flat_values.into();
        operation("from_nested_row_splits", || {
            let mut levels = check_nesting(nested_row_splits, flat.shape(), |splits, items| {
                Splits::window(splits)?.within(items)
            })?;
            let values = flat.as_slice().ok_or_else(|| {
                Error::new(ErrorKind::Shape, "the values are strided; `to_tensor()` copies them")
            })?;
            let mut items = 0..levels[0].nrows();
            for level in levels.iter_mut() {
                *level = level.range(items);
                let first = level.as_slice()[0] as usize;
                items = first..first + level.items();
            }
            let flat_shape = Shape::from_slice(flat.shape());
            Ok(Self { values, flat_shape, levels, owner: None }.keep_items(items))
        })
    }

    /// For parts that pass `check_levels`.
    #[inline]
    pub(crate) fn of_owner(flat_values: &'a Tensor<T>, levels: &'a [Tensor<i64>]) -> Self {
        Self {
            values: flat_values.as_slice(),
            flat_shape: Shape::from_slice(flat_values.shape()),
            levels: levels.iter().map(|level| Splits::trusted(level.as_slice())).collect(),
            owner: Some((flat_values, levels)),
        }
    }

    /// For `values` of `flat_shape`, whose first axis `splits` cover.
    pub(super) fn of_rows(values: &'a [T], flat_shape: &[usize], splits: Splits<'a>) -> Self {
        Self { values, flat_shape: flat_shape.into(), levels: Levels::One(splits), owner: None }
    }

    /// The number of rows.
    #[inline]
    pub fn nrows(&self) -> usize {
        self.levels[0].nrows()
    }

    /// The number of ragged dimensions: at least 1.
    #[inline]
    pub fn ragged_rank(&self) -> usize {
        self.levels.len()
    }

    /// The number of dimensions: the rows, the ragged ones, and the uniform inner ones.
    #[inline]
    pub fn rank(&self) -> usize {
        self.levels.len() + self.flat_shape.len()
    }

    /// The uniform dimensions that follow the ragged ones.
    #[inline]
    pub fn inner_shape(&self) -> &[usize] {
        &self.flat_shape[1..]
    }

    /// Every element, row after row.
    #[inline]
    pub fn as_slice(&self) -> &'a [T] {
        self.values
    }

    /// The values without any ragged dimension: one item after another, each of the inner shape.
    #[inline]
    pub fn flat_values(&self) -> TensorView<'a, T> {
        TensorView::from_slice(self.values, &self.flat_shape).expect("the shape holds the values")
    }

    /// Where each row starts, and where the last one ends. A view's splits need not start at 0.
    #[inline]
    pub fn row_splits(&self) -> &'a [i64] {
        self.levels[0].as_slice()
    }

    /// A range of the rows.
    ///
    /// # Errors
    ///
    /// If the range reaches past the rows.
    pub fn slice_rows(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        Ok(self.window(0, operation("slice_rows", || resolve_rows(range, self.nrows()))?))
    }

    /// The view whose rows are the given rows of level `depth`.
    pub(crate) fn window(&self, depth: usize, mut rows: Range<usize>) -> Self {
        let levels = self.levels[depth..].iter().copied().collect();
        let mut window = Self { levels, flat_shape: self.flat_shape.clone(), ..*self };
        for level in window.levels.iter_mut() {
            (*level, rows) = (level.range(rows.clone()), level.span(rows));
        }
        window.keep_items(rows)
    }

    fn keep_items(mut self, items: Range<usize>) -> Self {
        let width = self.flat_rows().width();
        self.values = &self.values[items.start * width..items.end * width];
        self.flat_shape[0] = items.len();
        self
    }

    /// The positions on axis `axis + 1` that lie under `position` on `axis`. Both are counted
    /// across the whole tensor.
    #[inline]
    pub(crate) fn children(&self, axis: usize, position: usize) -> Range<usize> {
        match self.levels.get(axis) {
            Some(level) => level.row(position),
            None => {
                let dim = self.inner_shape()[axis - self.levels.len()];
                position * dim..(position + 1) * dim
            }
        }
    }

    /// A range of the flat items as a tensor, which shares them if a tensor owns them.
    pub(crate) fn owned_items(
        &self,
        backend: &dyn Backend,
        items: Range<usize>,
    ) -> Result<Tensor<T>> {
        let width = self.flat_rows().width();
        match self.owner {
            Some((owner, _)) if width > 0 => {
                let bytes = self.values.as_ptr().addr() - owner.as_slice().as_ptr().addr();
                let first = bytes / size_of::<T>() / width;
                owner.slice_rows(first + items.start..first + items.end)
            }
            _ => Tensor::copy_of(backend, &self.flat_values().slice(s![items])?),
        }
    }

    /// Level `depth`, moved to start at 0. It is shared if it is all of a tensor's level.
    pub fn owned_level(&self, depth: usize) -> Result<Tensor<i64>> {
        let splits = self.levels[depth].as_slice();
        let owned = self.owner.map_or(&[][..], |(_, levels)| levels);
        match owned.iter().find(|level| std::ptr::eq(level.as_slice(), splits)) {
            Some(level) => Ok(level.clone()),
            None => self.levels[depth].to_tensor(),
        }
    }
}

/// Shared with the sibling crates. Not part of the API.
#[doc(hidden)]
impl<'a, T: Element> RaggedView<'a, T> {
    /// The splits of each ragged dimension, outermost first.
    #[inline]
    pub fn levels(&self) -> &[Splits<'a>] {
        &self.levels
    }

    /// The flat values as a matrix with a row for each item.
    #[inline]
    pub fn flat_rows(&self) -> Rows<'a, T> {
        Rows::new(self.values, self.flat_shape[0], self.inner_shape().iter().product())
    }

    /// The first `count` levels, moved to start at 0. Those of a whole tensor are shared.
    pub fn owned_levels(&self, count: usize) -> Result<Vec<Tensor<i64>>> {
        (0..count).map(|depth| self.owned_level(depth)).collect()
    }

    /// The position of flat item `item` on each axis up to the last ragged one.
    pub fn coordinates(&self, mut item: usize) -> Shape {
        let mut inner = Shape::new();
        for level in self.levels.iter().rev() {
            let row = level.row_of(item);
            inner.insert(0, item - level.start(row));
            item = row;
        }
        join_shapes(&[&[item], &inner])
    }
}
