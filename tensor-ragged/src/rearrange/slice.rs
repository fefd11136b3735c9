//! Indexing by positions and ranges, and reversing.

use std::ops::Range;

use tensor_core::kernel::{Steps, ensure, operation, resolve_axis, resolve_position};
use tensor_core::{Backend, Element, Error, ErrorKind, Parallel, Result, Selector, Tensor, s};

use super::runs::Runs;
use crate::tensor::dense_or_ragged::DenseOrRagged;
use crate::tensor::operand::MaybeRagged;
use crate::tensor::owned::{RaggedTensor, on_tensor_and_view};
use crate::tensor::view::RaggedView;

const ALL: Selector = Selector::Range { start: None, stop: None, step: 1 };

on_tensor_and_view!(
    /// One row with its structure: TensorFlow's `rt[row]`. A negative `row` counts from the end.
    /// [`ragged_row`](Self::ragged_row) and [`dense_row`](Self::dense_row) give it as a view.
    ///
    /// ```
    /// use tensor_ragged::{ragged, tensor};
    ///
    /// assert_eq!(ragged![[[1]], [[2, 3], [4]]].at(-1)?, ragged![[2, 3], [4]]);
    /// assert_eq!(ragged![[1], [2, 3]].at(1)?, tensor![2, 3]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there is no such row.
    #[expect(clippy::disallowed_methods)]
    pub fn at(&self, row: isize) -> Result<DenseOrRagged<T>> {
        operation("at", || self.slice([Selector::At(row)]))
    }

    /// The positions and ranges that [`s!`](crate::s) lists, as on Python's nested lists: a range on
    /// a ragged axis is resolved against each row. A row or a range of rows shares a tensor's values.
    /// [`slice_rows`](Self::slice_rows) and [`dense_row`](Self::dense_row) give views.
    ///
    /// ```
    /// use tensor_ragged::{ragged, s, tensor};
    ///
    /// let rt = ragged![[1, 2], [3, 4, 5], [6], []];
    /// assert_eq!(rt.slice(s![1, ..;-1])?, tensor![5, 4, 3]);
    /// assert_eq!(rt.slice(s![1.., -2..])?, ragged![[4, 5], [6], []]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there are more selectors than axes, a position is outside its row, a step is 0, or a
    /// position on a ragged axis follows a range, as in `s![.., 2]`.
    #[expect(clippy::disallowed_methods)]
    pub fn slice(&self, selectors: impl AsRef<[Selector]>) -> Result<DenseOrRagged<T>> {
        RaggedSlice::new(selectors).run(&Parallel::new(), self)
    }

    /// Reverses the order along `axis`: of the rows for 0, and within each row for 1.
    ///
    /// ```
    /// use tensor_ragged::ragged;
    ///
    /// assert_eq!(ragged![[1, 2], [3]].reverse(1)?, ragged![[2, 1], [3]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there is no such axis.
    #[doc(alias = "flip")]
    #[expect(clippy::disallowed_methods)]
    pub fn reverse(&self, axis: isize) -> Result<RaggedTensor<T>> {
        RaggedReverse::along(axis).run(&Parallel::new(), self)
    }
);

/// [`RaggedTensor::slice`] on a backend.
///
/// ```
/// use tensor_ragged::{RaggedSlice, Sequential, ragged, s};
///
/// let heads = RaggedSlice::new(s![.., ..1]).run(&Sequential, ragged![[1, 2], []])?;
/// assert_eq!(heads.into_ragged()?, ragged![[1], []]);
/// # Ok::<(), tensor_ragged::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct RaggedSlice {
    selectors: Vec<Selector>,
}

impl RaggedSlice {
    /// Takes what [`s!`](crate::s) lists.
    pub fn new(selectors: impl AsRef<[Selector]>) -> Self {
        Self { selectors: selectors.as_ref().to_vec() }
    }

    /// Runs [`RaggedTensor::slice`] on `backend`.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::slice`].
    pub fn run<T: Element>(
        &self,
        backend: &dyn Backend,
        input: impl MaybeRagged<T>,
    ) -> Result<DenseOrRagged<T>> {
        operation("slice", || select(backend, &input.open_rows(backend)?.view(), &self.selectors))
    }
}

/// [`RaggedTensor::reverse`] on a backend.
///
/// ```
/// use tensor_ragged::{RaggedReverse, Sequential, ragged};
///
/// assert_eq!(RaggedReverse::along(1).run(&Sequential, ragged![[1, 2], []])?, ragged![[2, 1], []]);
/// # Ok::<(), tensor_ragged::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct RaggedReverse {
    axis: isize,
}

impl RaggedReverse {
    /// Reverses `axis`.
    pub fn along(axis: isize) -> Self {
        Self { axis }
    }

    /// Runs [`RaggedTensor::reverse`] on `backend`.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::reverse`].
    pub fn run<T: Element>(
        &self,
        backend: &dyn Backend,
        input: impl MaybeRagged<T>,
    ) -> Result<RaggedTensor<T>> {
        operation("reverse", || {
            let input = input.open_rows(backend)?;
            let input = input.view();
            let mut selectors = vec![ALL; resolve_axis(self.axis, input.rank())?];
            selectors.extend(s![..;-1]);
            select(backend, &input, &selectors)?.into_ragged()
        })
    }
}

/// A range whose step is not 0.
#[derive(Clone, Copy)]
struct Stride(Option<isize>, Option<isize>, isize);

impl Stride {
    fn new(selector: Selector, axis: usize) -> Result<Self> {
        let Selector::Range { start, stop, step } = selector else {
            let message = format!("a position on ragged axis {axis} cannot follow a range");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        };
        Steps::new(start, stop, step, 0).map(|_| Self(start, stop, step))
    }

    /// The first position that it picks from `row`, and how many it picks.
    #[inline(always)]
    fn of(self, row: Range<usize>) -> (usize, usize) {
        let steps = Steps::with_valid_step(self.0, self.1, self.2, row.end - row.start);
        (row.start + steps.first, steps.count)
    }
}

fn select<T: Element>(
    backend: &dyn Backend,
    input: &RaggedView<'_, T>,
    mut selectors: &[Selector],
) -> Result<DenseOrRagged<T>> {
    let (depth, rank) = (input.ragged_rank(), input.rank());
    ensure(selectors.len() <= rank, ErrorKind::Shape, || {
        format!("{} axes were selected from a tensor of rank {rank}", selectors.len())
    })?;
    while let [rest @ .., ALL] = selectors {
        selectors = rest;
    }
    let (outer, inner) = selectors.split_at(selectors.len().min(depth + 1));
    let (mut axis, mut positions) = (0, 0..input.nrows());
    while let Some(&Selector::At(position)) = outer.get(axis) {
        let len = positions.len();
        let at = positions.start
            + resolve_position(position, len).ok_or_else(|| {
                let message = format!("position {position} is outside axis {axis} of size {len}");
                Error::new(ErrorKind::OutOfRange, message)
            })?;
        if axis == depth {
            let item = input.owned_items(backend, at..at + 1)?.squeeze(0)?;
            return slice_dense(backend, item, inner).map(Into::into);
        }
        (positions, axis) = (input.children(axis, at), axis + 1);
    }
    let strides = (axis..outer.len()).map(|axis| Stride::new(outer[axis], axis));
    let picked =
        take_strides(backend, input, axis, positions, &strides.collect::<Result<Vec<_>>>()?)?;
    if inner.is_empty() {
        return Ok(picked);
    }
    let values = slice_dense(backend, picked.flat_values().clone(), &[&[ALL], inner].concat())?;
    DenseOrRagged::from_trusted(values, picked.nested_row_splits().to_vec())
}

/// Applies the first stride to `positions` on `axis`, and each further one to the next axis.
fn take_strides<T: Element>(
    backend: &dyn Backend,
    input: &RaggedView<'_, T>,
    axis: usize,
    positions: Range<usize>,
    strides: &[Stride],
) -> Result<DenseOrRagged<T>> {
    let (&stride, deeper) = strides.split_first().unwrap_or((&Stride(None, None, 1), &[]));
    let ((first, count), step) = (stride.of(positions), stride.2);
    if stride.2 == 1 && deeper.is_empty() {
        return match axis == input.ragged_rank() {
            true => input.owned_items(backend, first..first + count).map(Into::into),
            false => input.window(axis, first..first + count).owned_from(backend, 0),
        };
    }
    let (mut runs, mut levels) = (Runs::new(backend, 1, stride.2, |_| (first, count))?, Vec::new());
    for (stride, level) in deeper.iter().zip(&input.levels()[axis..]) {
        // The first rows follow from their stride, and need no list.
        let listed = (!levels.is_empty()).then(|| runs.positions(backend)).transpose()?;
        let (listed, len) = (listed.as_deref(), runs.ends().items());
        let (stride, level) = (*stride, *level);
        runs = match (listed, stride.2) {
            // With its step known, the usual slice compiles to a few instructions a row.
            (None, 1) if step == 1 => Runs::new(backend, len, 1, move |n| {
                Stride(stride.0, stride.1, 1).of(level.row(first + n))
            }),
            _ => Runs::new(backend, len, stride.2, move |n| {
                let stepped = first.wrapping_add_signed((n as isize).wrapping_mul(step));
                stride.of(level.row(listed.map_or(stepped, |rows| rows[n])))
            }),
        }?;
        levels.push(runs.splits.clone());
    }
    runs.take(backend, std::slice::from_ref(input), axis + deeper.len(), levels)
}

fn slice_dense<T: Element>(
    backend: &dyn Backend,
    dense: Tensor<T>,
    selectors: &[Selector],
) -> Result<Tensor<T>> {
    if selectors.is_empty() {
        Ok(dense)
    } else {
        Tensor::copy_of(backend, &dense.slice(selectors)?)
    }
}
