//! Joining tensors along an axis, old or new.

use tensor_core::kernel::copy_view;
use tensor_core::kernel::{Divisor, Shape, ensure, lists, operation, resolve_axis};
use tensor_core::{Backend, Element, ErrorKind, Parallel, Result, Selector, Tensor, TensorView, s};

use super::runs::Runs;
use crate::splits::checks::check_same_rows;
use crate::splits::scan::uniform_splits;
use crate::tensor::operand::{MaybeRagged, OpenRows};
use crate::tensor::owned::RaggedTensor;
use crate::tensor::view::RaggedView;

impl<T: Element> RaggedTensor<T> {
    /// Joins tensors along `axis`. On axis 1, each row is the parts' rows end to end.
    ///
    /// ```
    /// use tensor_ragged::{RaggedTensor, ragged};
    ///
    /// let parts = [ragged![[1], [2]], ragged![[], [3]]];
    /// assert_eq!(RaggedTensor::concat(&parts, 0)?, ragged![[1], [2], [], [3]]);
    /// assert_eq!(RaggedTensor::concat(&parts, 1)?, ragged![[1], [2, 3]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there is no part or no such axis, or the parts differ in rank, in ragged rank, on an axis
    /// before `axis`, or on another inner axis.
    #[doc(alias = "cat")]
    #[expect(clippy::disallowed_methods)]
    pub fn concat(parts: &[impl MaybeRagged<T>], axis: isize) -> Result<Self> {
        RaggedConcat::along(axis).run(&Parallel::new(), parts)
    }

    /// Joins tensors along a new axis, which is `axis` of the result. TensorFlow's `ragged.stack`.
    ///
    /// ```
    /// use tensor_ragged::{RaggedTensor, ragged};
    ///
    /// let parts = [ragged![[1], [2]], ragged![[], [3]]];
    /// assert_eq!(RaggedTensor::stack(&parts, 1)?, ragged![[[1], []], [[2], [3]]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`concat`](Self::concat).
    #[expect(clippy::disallowed_methods)]
    pub fn stack(parts: &[impl MaybeRagged<T>], axis: isize) -> Result<Self> {
        RaggedStack::along(axis).run(&Parallel::new(), parts)
    }
}

/// [`RaggedTensor::concat`] on a backend.
///
/// ```
/// use tensor_ragged::{RaggedConcat, Sequential, ragged};
///
/// let parts = [ragged![[1], [2]], ragged![[], [3]]];
/// assert_eq!(RaggedConcat::along(1).run(&Sequential, &parts)?, ragged![[1], [2, 3]]);
/// # Ok::<(), tensor_ragged::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct RaggedConcat {
    axis: isize,
}

impl RaggedConcat {
    /// Joins along `axis`.
    pub fn along(axis: isize) -> Self {
        Self { axis }
    }

    /// Runs [`RaggedTensor::concat`] on `backend`.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::concat`].
    pub fn run<T: Element>(
        &self,
        backend: &dyn Backend,
        parts: &[impl MaybeRagged<T>],
    ) -> Result<RaggedTensor<T>> {
        operation("concat", || open_and_join(backend, parts, self.axis, Axis::Existing))
    }
}

/// [`RaggedTensor::stack`] on a backend.
///
/// ```
/// use tensor_ragged::{RaggedStack, Sequential, ragged};
///
/// let parts = [ragged![[1]], ragged![[], [3]]];
/// assert_eq!(RaggedStack::along(0).run(&Sequential, &parts)?, ragged![[[1]], [[], [3]]]);
/// # Ok::<(), tensor_ragged::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct RaggedStack {
    axis: isize,
}

impl RaggedStack {
    /// Makes `axis` the new axis.
    pub fn along(axis: isize) -> Self {
        Self { axis }
    }

    /// Runs [`RaggedTensor::stack`] on `backend`.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::stack`].
    pub fn run<T: Element>(
        &self,
        backend: &dyn Backend,
        parts: &[impl MaybeRagged<T>],
    ) -> Result<RaggedTensor<T>> {
        operation("stack", || open_and_join(backend, parts, self.axis, Axis::New))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Axis {
    Existing,
    New,
}

fn open_and_join<T: Element>(
    backend: &dyn Backend,
    parts: &[impl MaybeRagged<T>],
    axis: isize,
    kind: Axis,
) -> Result<RaggedTensor<T>> {
    let parts = lists::try_collect(parts.iter().map(|part| part.open_rows(backend)))?;
    join(backend, &lists::collect(parts.iter().map(OpenRows::view))?, axis, kind)
}

fn join<T: Element>(
    backend: &dyn Backend,
    parts: &[RaggedView<'_, T>],
    axis: isize,
    kind: Axis,
) -> Result<RaggedTensor<T>> {
    ensure(!parts.is_empty(), ErrorKind::InvalidArgument, || "there are no parts to join".into())?;
    let (first, count) = (&parts[0], parts.len());
    let axis = resolve_axis(axis, first.rank() + usize::from(kind == Axis::New))?;
    check_parts(parts, axis, kind)?;
    let depth = first.ragged_rank();
    if axis > depth {
        let flats = parts.iter().map(|part| match kind {
            Axis::Existing => Ok(part.flat_values()),
            Axis::New => part.flat_values().unsqueeze((axis - depth) as isize),
        });
        let flats = lists::try_collect(flats)?;
        return first.with_flat_values(concat_dense(backend, &flats, axis - depth)?);
    }
    let Some(above) = axis.checked_sub(1) else {
        let runs = Runs::of_ranges(backend, count, |part| 0..parts[part].nrows())?;
        let levels = Vec::from_iter((kind == Axis::New).then(|| runs.splits.clone()));
        return runs.take(backend, parts, 0, levels)?.into_ragged();
    };
    let rows = first.levels()[above].nrows();
    let splits = lists::collect(parts.iter().map(|part| part.levels()[above]))?;
    let (splits, by_count) = (&*splits, Divisor::new(count, rows.saturating_mul(count)));
    let runs = Runs::of_ranges(backend, rows.saturating_mul(count), move |run| {
        let row = by_count.divide(run);
        splits[run - row * count].row(row)
    })?;
    let mut levels = first.owned_levels(above)?;
    match kind {
        Axis::Existing => levels.push(Tensor::copy_of(backend, &runs.splits.slice(s![..;count])?)?),
        Axis::New => levels.extend([uniform_splits(rows, count)?, runs.splits.clone()]),
    }
    runs.take(backend, parts, axis, levels)?.into_ragged()
}

fn check_parts<T: Element>(parts: &[RaggedView<'_, T>], axis: usize, kind: Axis) -> Result<()> {
    let (first, depth) = (&parts[0], parts[0].ragged_rank());
    let free = axis.checked_sub(depth + 1).filter(|_| kind == Axis::Existing);
    for (number, part) in parts.iter().enumerate().skip(1) {
        ensure(part.ragged_rank() == depth, ErrorKind::Shape, || {
            format!("part {number} has ragged rank {}, not {depth}", part.ragged_rank())
        })?;
        let (own, due) = (part.inner_shape(), first.inner_shape());
        let fits =
            own.len() == due.len() && (0..own.len()).all(|n| own[n] == due[n] || free == Some(n));
        ensure(fits, ErrorKind::Shape, || {
            format!("part {number} has inner shape {own:?}, but part 0 has {due:?}")
        })?;
        if axis > 0 {
            check_same_rows(
                first.levels(),
                part.levels(),
                axis - 1,
                format_args!("part {number}"),
            )?;
        }
    }
    Ok(())
}

fn concat_dense<T: Element>(
    backend: &dyn Backend,
    parts: &[TensorView<'_, T>],
    axis: usize,
) -> Result<Tensor<T>> {
    let mut shape = Shape::from_slice(parts[0].shape());
    shape[axis] = parts.iter().fold(0, |sum, part| part.shape()[axis].saturating_add(sum));
    Tensor::build_view(&shape, |mut out| {
        let (mut selectors, mut start) = (vec![Selector::from(..); axis + 1], 0);
        for part in parts {
            let end = start + part.shape()[axis];
            (selectors[axis], start) = ((start..end).into(), end);
            copy_view(backend, part, &mut out.slice_mut(&selectors)?);
        }
        Ok(())
    })
}
