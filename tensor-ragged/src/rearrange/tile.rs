//! Repeating along each axis.

use tensor_core::kernel::{Shape, element_count, ensure, lists, operation};
use tensor_core::{Backend, Element, ErrorKind, Parallel, Result, Tensor, TensorView};

use super::runs::Runs;
use crate::splits::scan::splits_of;
use crate::splits::valid::Splits;
use crate::tensor::operand::MaybeRagged;
use crate::tensor::owned::{RaggedTensor, on_tensor_and_view};
use crate::tensor::view::RaggedView;

on_tensor_and_view!(
    /// Repeats each axis `multiples[axis]` times. On a ragged axis each row repeats itself.
    ///
    /// ```
    /// use tensor_ragged::ragged;
    ///
    /// assert_eq!(ragged![[1, 2], [3]].tile([1, 2])?, ragged![[1, 2, 1, 2], [3, 3]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless there is one multiple for each axis, and the result can be allocated.
    #[expect(clippy::disallowed_methods)]
    pub fn tile(&self, multiples: impl AsRef<[usize]>) -> Result<RaggedTensor<T>> {
        RaggedTile::new(multiples).run(&Parallel::new(), self)
    }
);

/// [`RaggedTensor::tile`] on a backend.
///
/// ```
/// use tensor_ragged::{RaggedTile, Sequential, ragged};
///
/// assert_eq!(RaggedTile::new([2, 1]).run(&Sequential, ragged![[1, 2]])?, ragged![[1, 2], [1, 2]]);
/// # Ok::<(), tensor_ragged::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct RaggedTile {
    multiples: Shape,
}

impl RaggedTile {
    /// Repeats each axis this many times.
    pub fn new(multiples: impl AsRef<[usize]>) -> Self {
        Self { multiples: Shape::from_slice(multiples.as_ref()) }
    }

    /// Runs [`RaggedTensor::tile`] on `backend`.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::tile`].
    pub fn run<T: Element>(
        &self,
        backend: &dyn Backend,
        input: impl MaybeRagged<T>,
    ) -> Result<RaggedTensor<T>> {
        operation("tile", || {
            let (input, multiples) = (input.open_rows(backend)?, &self.multiples);
            let input = input.view();
            ensure(multiples.len() == input.rank(), ErrorKind::Shape, || {
                format!("{multiples:?} is not one multiple for each of the {} axes", input.rank())
            })?;
            // Emptying comes first, so that no step is larger than the result. Then inner axes do,
            // so that the large steps copy long runs.
            let emptied = (0..input.rank()).filter(|&axis| multiples[axis] == 0);
            let repeated = (0..input.rank()).rev().filter(|&axis| multiples[axis] > 1);
            let mut tiled: Option<RaggedTensor<T>> = None;
            for axis in emptied.chain(repeated) {
                let view = tiled.as_ref().map_or_else(|| input.clone(), RaggedTensor::view);
                tiled = Some(repeat(backend, &view, axis, multiples[axis])?);
            }
            tiled.map_or_else(
                || input.with_flat_values(Tensor::copy_of(backend, &input.flat_values())?),
                Ok,
            )
        })
    }
}

fn repeat<T: Element>(
    backend: &dyn Backend,
    input: &RaggedView<'_, T>,
    axis: usize,
    times: usize,
) -> Result<RaggedTensor<T>> {
    if let Some(inner @ 1..) = axis.checked_sub(input.ragged_rank()) {
        let mut shape = Shape::from_slice(input.flat_values().shape());
        let (outer, rest) = (shape[..inner].iter().product(), shape[inner..].iter().product());
        shape[inner] = shape[inner].saturating_mul(times);
        if element_count(&shape)? == 0 {
            return input.with_flat_values(Tensor::zeros(shape)?);
        }
        let blocks = TensorView::from_slice(input.as_slice(), [outer, 1, rest])?;
        let values = Tensor::copy_of(backend, &blocks.broadcast_to([outer, times, rest])?)?;
        return input.with_flat_values(values.reshape(shape)?);
    }
    let all = [0, input.nrows() as i64];
    let above = axis.checked_sub(1);
    let rows = above.map_or(Splits::trusted(&all), |above| input.levels()[above]);
    // Empty rows get no runs, of which there could be far more than the result has items.
    let filled = lists::collect((0..rows.nrows()).filter(|&row| !rows.row(row).is_empty()))?;
    let count = filled.len().saturating_mul(times);
    let runs = Runs::of_ranges(backend, count, |run| rows.row(filled[run / times]))?;
    let mut levels = input.owned_levels(above.unwrap_or(0))?;
    if above.is_some() {
        levels.push(splits_of(backend, rows.nrows(), &|row| rows.row(row).len() * times)?);
    }
    runs.take(backend, std::slice::from_ref(input), axis, levels)?.into_ragged()
}
