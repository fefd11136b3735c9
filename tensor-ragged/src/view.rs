//! The borrowed ragged tensor.

use std::ops::RangeBounds;

use smallvec::SmallVec;
use tensor_core::kernel::{
    Buffer, Rows, Shape, check_rank, ensure, join_shapes, operation, resolve_rows,
};
use tensor_core::{Element, ErrorKind, Result, Tensor, TensorView};

use crate::splits::Splits;

/// A borrowed ragged tensor: a whole one, a range of its rows, or your own slices.
// Invariants: there is at least one level. Each level's items are exactly the rows of the next, and
// the last level's are exactly the first axis of `flat_shape`, which holds `values`.
#[derive(Clone, Debug)]
pub struct RaggedView<'a, T> {
    values: &'a [T],
    flat_shape: Shape,
    levels: SmallVec<[Splits<'a>; 2]>,
}

/// Anything that can be read as a ragged tensor, without a copy: a
/// [`RaggedTensor`](crate::RaggedTensor), a [`RaggedView`], or a reference to either. Sealed.
pub trait AsRagged<T: Element>: Sealed {
    /// Borrows the values and the splits.
    fn as_ragged(&self) -> RaggedView<'_, T>;
}

pub trait Sealed {}

impl<T> Sealed for RaggedView<'_, T> {}
impl<A: Sealed> Sealed for &A {}

impl<T: Element> AsRagged<T> for RaggedView<'_, T> {
    fn as_ragged(&self) -> RaggedView<'_, T> {
        let levels = self.levels.iter().copied();
        RaggedView::from_parts(self.values, &self.flat_shape, levels)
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
        let splits =
            operation("from_row_splits", || Splits::window(row_splits)?.within(values.len()))?;
        let values = &values[row_splits[0] as usize..][..splits.items()];
        Ok(Self::from_parts(values, &[values.len()], [splits]))
    }

    /// For parts that keep the type's invariants.
    #[inline]
    pub(crate) fn from_parts(
        values: &'a [T],
        flat_shape: &[usize],
        levels: impl IntoIterator<Item = Splits<'a>>,
    ) -> Self {
        let flat_shape = Shape::from_slice(flat_shape);
        Self { values, flat_shape, levels: levels.into_iter().collect() }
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
        let mut range = operation("slice_rows", || resolve_rows(range, self.nrows()))?;
        let mut sliced = self.clone();
        for level in &mut sliced.levels {
            (*level, range) = (level.range(range.clone()), level.span(range));
        }
        let width = self.flat_rows().width();
        sliced.values = &self.values[range.start * width..range.end * width];
        sliced.flat_shape[0] = range.len();
        Ok(sliced)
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

    /// Copies of the first `count` levels, moved to start at 0.
    pub fn owned_levels(&self, count: usize) -> Result<Vec<Tensor<i64>>> {
        let own = |level: &Splits<'_>| {
            let splits = level.as_slice();
            let mut owned = Buffer::scratch(splits.len())?;
            owned.iter_mut().zip(splits).for_each(|(slot, split)| *slot = split - splits[0]);
            Tensor::from_buffer(owned, &[splits.len()])
        };
        self.levels[..count].iter().map(own).collect()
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

/// Checks that `levels`, outermost first, divide the first axis of values of `flat_shape`.
pub(crate) fn check_levels(levels: &[Tensor<i64>], flat_shape: &[usize]) -> Result<()> {
    ensure(!flat_shape.is_empty(), ErrorKind::Shape, || "the values cannot be a scalar".into())?;
    ensure(!levels.is_empty(), ErrorKind::Splits, || "there must be a level of row splits".into())?;
    check_rank(levels.len() + flat_shape.len())?;
    for (depth, level) in levels.iter().enumerate() {
        ensure(level.rank() == 1, ErrorKind::Shape, || {
            format!("row splits are a list, but these have shape {:?}", level.shape())
        })?;
        let items =
            levels.get(depth + 1).map_or(flat_shape[0], |next| next.len().saturating_sub(1));
        Splits::covering(level.as_slice(), items).map_err(|error| match levels.len() {
            1 => error,
            _ => error.context(format_args!("ragged dimension {}", depth + 1)),
        })?;
    }
    Ok(())
}
