//! Making a ragged tensor one row at a time.

use tensor_core::kernel::{Shape, element_count, ensure, join_shapes, operation};
use tensor_core::{Element, Error, ErrorKind, Result, Tensor, TryAsView};

use crate::tensor::owned::RaggedTensor;

/// Appends rows, and then becomes a [`RaggedTensor`] without a copy.
///
/// ```
/// use tensor_ragged::{RaggedBuilder, ragged};
///
/// let mut builder = RaggedBuilder::new();
/// builder.push_row([1, 2])?;
/// builder.push_row(vec![3])?;
/// assert_eq!(builder.finish(), ragged![[1, 2], [3]]);
/// # Ok::<(), tensor_ragged::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RaggedBuilder<T> {
    values: Vec<T>,
    splits: Vec<i64>,
    /// The shape of `values`, once the inner shape is known.
    flat_shape: Option<Shape>,
}

impl<T: Element> RaggedBuilder<T> {
    /// A builder with no rows. The first row sets the inner shape.
    pub fn new() -> Self {
        Self { values: Vec::new(), splits: vec![0], flat_shape: None }
    }

    /// A builder whose items have this shape, even if no row follows.
    ///
    /// # Errors
    ///
    /// If the shape is too large.
    pub fn with_inner_shape(inner_shape: impl AsRef<[usize]>) -> Result<Self> {
        let flat_shape = join_shapes(&[&[0], inner_shape.as_ref()]);
        operation("with_inner_shape", || check_flat_shape(&flat_shape))?;
        Ok(Self { flat_shape: Some(flat_shape), ..Self::new() })
    }

    /// The number of rows so far.
    pub fn nrows(&self) -> usize {
        self.splits.len() - 1
    }

    /// Makes room for this many more rows and elements.
    ///
    /// # Errors
    ///
    /// If the room cannot be allocated.
    pub fn reserve(&mut self, rows: usize, elements: usize) -> Result<()> {
        self.splits.try_reserve(rows).and(self.values.try_reserve(elements)).map_err(|_| {
            let message = format!("cannot allocate {rows} more rows of {elements} elements in all");
            Error::new(ErrorKind::OutOfMemory, message).during("reserve")
        })
    }

    /// Appends a copy of `row`, whose first axis is the ragged one.
    ///
    /// # Errors
    ///
    /// If `row` is a scalar, has another inner shape than the rows before it, or cannot be
    /// allocated. The builder is then unchanged.
    pub fn push_row(&mut self, row: impl TryAsView<T>) -> Result<()> {
        let (row, number) = (row.try_as_view()?, self.nrows());
        operation("push_row", || {
            ensure(row.rank() > 0, ErrorKind::Shape, || format!("row {number} is a scalar"))?;
            let mut flat_shape = Shape::from_slice(row.shape());
            if let Some(before) = &self.flat_shape {
                let (own, due) = (&row.shape()[1..], &before[1..]);
                ensure(own == due, ErrorKind::Shape, || {
                    format!("row {number} has items of shape {own:?}, not {due:?}")
                })?;
                flat_shape[0] += before[0];
            }
            check_flat_shape(&flat_shape)?;
            self.reserve(1, row.len())?;
            match row.as_slice() {
                Some(values) => self.values.extend_from_slice(values),
                None => self.values.extend(row.iter()),
            }
            self.splits.push(flat_shape[0] as i64);
            self.flat_shape = Some(flat_shape);
            Ok(())
        })
    }

    /// The tensor of all rows.
    pub fn finish(self) -> RaggedTensor<T> {
        Tensor::from_vec(self.values, self.flat_shape.as_deref().unwrap_or(&[0]))
            .and_then(|values| RaggedTensor::from_trusted(values, vec![self.splits.into()]))
            .expect("the shape was checked with each row")
    }
}

fn check_flat_shape(flat_shape: &[usize]) -> Result<()> {
    tensor_core::kernel::check_rank(flat_shape.len() + 1)?;
    element_count(flat_shape).map(drop)
}

impl<T: Element> Default for RaggedBuilder<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Element> RaggedTensor<T> {
    /// Copies rows that are slices, `Vec`s, tensors or views. A row's first axis is the ragged one,
    /// and the others are the inner shape. Rows that are iterators can be `collect`ed instead.
    ///
    /// ```
    /// use tensor_ragged::{RaggedTensor, ragged};
    ///
    /// let words = RaggedTensor::from_rows("a bc".split(' ').map(str::as_bytes))?;
    /// assert_eq!(words, ragged![[97], [98, 99]]);
    /// let counts: RaggedTensor<i32> = (0..3).map(|n| 0..n).collect();
    /// assert_eq!(counts, ragged![[], [0], [0, 1]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a row is a scalar, the rows' inner shapes differ, or the copy cannot be allocated.
    pub fn from_rows(rows: impl IntoIterator<Item: TryAsView<T>>) -> Result<Self> {
        let mut builder = RaggedBuilder::new();
        operation("from_rows", || rows.into_iter().try_for_each(|row| builder.push_row(row)))?;
        Ok(builder.finish())
    }
}

impl<T: Element, Row: IntoIterator<Item = T>> FromIterator<Row> for RaggedTensor<T> {
    fn from_iter<I: IntoIterator<Item = Row>>(rows: I) -> Self {
        let RaggedBuilder { mut values, mut splits, .. } = RaggedBuilder::new();
        for row in rows {
            values.extend(row);
            splits.push(values.len() as i64);
        }
        Self::from_trusted(values.into(), vec![splits.into()]).expect("the rank is 2")
    }
}

impl<T: Element> From<Vec<Vec<T>>> for RaggedTensor<T> {
    fn from(rows: Vec<Vec<T>>) -> Self {
        rows.into_iter().collect()
    }
}

/// A tensor of no rows.
impl<T: Element> Default for RaggedTensor<T> {
    fn default() -> Self {
        RaggedBuilder::new().finish()
    }
}
