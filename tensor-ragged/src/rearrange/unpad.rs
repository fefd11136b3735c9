//! Stripping the padding from a dense tensor.

use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{Buffer, Indices, PackedIndices, Rows, ensure, operation};
use tensor_core::{Backend, Element, ErrorKind, Index, Parallel, Result, TensorView, TryAsView};

use super::pad::Side;
use super::runs::Runs;
use crate::build::rows_of_dense;
use crate::tensor::owned::RaggedTensor;

impl<T: Element> RaggedTensor<T> {
    /// The first `lengths[i]` items of each row `i`. TensorFlow's `from_tensor`.
    ///
    /// ```
    /// use tensor_ragged::{RaggedTensor, ragged};
    ///
    /// assert_eq!(RaggedTensor::from_padded([[1, 2], [3, 0]], [2, 1])?, ragged![[1, 2], [3]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the rank is below 2, there is not one length a row, or a length is outside the padded
    /// row. (TensorFlow clamps it.)
    #[doc(alias = "from_tensor", alias = "unpad_sequence")]
    #[expect(clippy::disallowed_methods)]
    pub fn from_padded<I: Index>(
        padded: impl TryAsView<T>,
        lengths: impl TryAsView<I>,
    ) -> Result<Self> {
        Unpad::new().run(&Parallel::new(), padded, lengths)
    }

    /// Each row without its trailing items that are all `value`. A NaN matches any NaN.
    ///
    /// ```
    /// use tensor_ragged::{RaggedTensor, ragged};
    ///
    /// assert_eq!(RaggedTensor::from_padded_by_value([[0, 2], [3, 0]], 0)?, ragged![[0, 2], [3]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the rank is below 2.
    #[expect(clippy::disallowed_methods)]
    pub fn from_padded_by_value(padded: impl TryAsView<T>, value: T) -> Result<Self> {
        Unpad::new().run_by_value(&Parallel::new(), padded, value)
    }
}

/// [`RaggedTensor::from_padded`] and [`RaggedTensor::from_padded_by_value`] with options.
///
/// ```
/// use tensor_ragged::{Sequential, Side, Unpad, ragged};
///
/// let (padded, unpad) = ([[0, 0, 7], [0, 8, 9]], Unpad::new().side(Side::Left));
/// assert_eq!(unpad.run(&Sequential, padded, [1, 2])?, ragged![[7], [8, 9]]);
/// assert_eq!(unpad.run_by_value(&Sequential, padded, 0)?, ragged![[7], [8, 9]]);
/// # Ok::<(), tensor_ragged::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Unpad {
    side: Side,
}

impl Unpad {
    /// Strips padding from the right.
    pub fn new() -> Self {
        Self { side: Side::Right }
    }

    /// Where the padding is.
    pub fn side(mut self, side: Side) -> Self {
        self.side = side;
        self
    }

    /// Runs [`RaggedTensor::from_padded`] on `backend`.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::from_padded`].
    pub fn run<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        padded: impl TryAsView<T>,
        lengths: impl TryAsView<I>,
    ) -> Result<RaggedTensor<T>> {
        operation("from_padded", || {
            let (padded, lengths) = (padded.try_as_view()?, lengths.try_as_view()?);
            let (rows, dim, _) = rows_of_dense(padded.shape())?;
            ensure(lengths.shape() == [rows], ErrorKind::Shape, || {
                format!("there are {rows} rows, but the lengths have shape {:?}", lengths.shape())
            })?;
            let packed = PackedIndices::new(backend, &lengths)?;
            let lengths = packed.indices();
            let culprit = lengths.first_outside(backend, dim + 1);
            ensure(culprit.is_none(), ErrorKind::OutOfRange, || {
                let row = culprit.unwrap_or_default();
                format!("row {row} has length {}, outside 0..={dim}", lengths.value(row))
            })?;
            self.strip(backend, &padded, &padded.contiguous(backend)?, lengths)
        })
    }

    /// Runs [`RaggedTensor::from_padded_by_value`] on `backend`.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::from_padded_by_value`].
    pub fn run_by_value<T: Element>(
        &self,
        backend: &dyn Backend,
        padded: impl TryAsView<T>,
        value: T,
    ) -> Result<RaggedTensor<T>> {
        operation("from_padded_by_value", || {
            let padded = padded.try_as_view()?;
            let (rows, dim, flat_shape) = rows_of_dense(padded.shape())?;
            let (values, width) =
                (padded.contiguous(backend)?, flat_shape[1..].iter().product::<usize>());
            let lines = Rows::new(&values, rows, dim * width);
            let is_nan = |x: &T| x.partial_cmp(x).is_none();
            let is_pad = |x: &&T| **x == value || (is_nan(x) && is_nan(&value));
            let length = |line: &[T]| {
                let pads = match self.side {
                    Side::Left => line.iter().take_while(is_pad).count(),
                    Side::Right => line.iter().rev().take_while(is_pad).count(),
                };
                (line.len() - pads).div_ceil(width.max(1))
            };
            let mut lengths = Buffer::scratch(rows)?;
            let parts = Parts::even(backend, rows, lines.width().saturating_mul(SCALAR_STEP));
            work::run(backend, &parts, &mut *lengths, |rows, lengths| {
                lengths.iter_mut().zip(rows).for_each(|(len, row)| *len = length(lines.row(row)));
            });
            self.strip(backend, &padded, &values, (&*lengths).into())
        })
    }

    fn strip<T: Element>(
        &self,
        backend: &dyn Backend,
        padded: &TensorView<'_, T>,
        values: &[T],
        lengths: Indices<'_>,
    ) -> Result<RaggedTensor<T>> {
        let (_, dim, flat_shape) = rows_of_dense(padded.shape())?;
        let runs = self.runs(backend, lengths, dim)?;
        let items = Rows::new(values, flat_shape[0], flat_shape[1..].iter().product());
        let values = runs.copy(backend, &[items], &flat_shape[1..])?;
        RaggedTensor::from_trusted(values, vec![runs.splits])
    }

    /// Where the items are, in rows of `dim`.
    fn runs(&self, backend: &dyn Backend, lengths: Indices<'_>, dim: usize) -> Result<Runs> {
        let side = self.side;
        Runs::new(backend, lengths.len(), 1, move |row| {
            let len = lengths.get(row);
            (row * dim + if side == Side::Left { dim - len } else { 0 }, len)
        })
    }
}

impl Default for Unpad {
    fn default() -> Self {
        Self::new()
    }
}
