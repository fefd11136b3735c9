//! Computing flat values: from other values, and from ranges.

use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{broadcast_shapes, ensure, operation, range_len, range_value};
use tensor_core::{
    Backend, Element, ErrorKind, Number, Parallel, Result, Tensor, TryAsView, vectorize,
};

use crate::splits::scan::{ROW_COST, fill_pieces, splits_from_lengths};
use crate::splits::valid::Splits;
use crate::tensor::operand::MaybeRagged;
use crate::tensor::owned::{RaggedTensor, on_tensor_and_view};

on_tensor_and_view!(
    /// Applies `function` to each element, in no set order. TensorFlow's `map_flat_values`.
    ///
    /// ```
    /// use tensor_ragged::ragged;
    ///
    /// assert_eq!(ragged![[1, 2], [3]].map_values(|x| x * 10)?, ragged![[10, 20], [30]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the result cannot be allocated.
    #[doc(alias = "map_flat_values")]
    #[expect(clippy::disallowed_methods)]
    pub fn map_values<U: Element>(
        &self,
        function: impl Fn(T) -> U + Sync,
    ) -> Result<RaggedTensor<U>> {
        MapValues::new(function).run(&Parallel::new(), self)
    }

    /// Converts each element as [`Tensor::cast`] does.
    ///
    /// # Errors
    ///
    /// If the result cannot be allocated.
    #[expect(clippy::disallowed_methods)]
    pub fn cast<U: Element>(&self) -> Result<RaggedTensor<U>> {
        operation("cast", || self.map_values(tensor_core::kernel::cast))
    }
);

/// [`RaggedTensor::map_values`] on a backend.
///
/// ```
/// use tensor_ragged::{MapValues, Sequential, ragged};
///
/// let odd = MapValues::new(|x: i32| x % 2 == 1).run(&Sequential, ragged![[1, 2], []])?;
/// assert_eq!(odd, ragged![[true, false], []]);
/// # Ok::<(), tensor_ragged::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct MapValues<F> {
    function: F,
}

impl<F> MapValues<F> {
    /// Maps with `function`.
    pub fn new(function: F) -> Self {
        Self { function }
    }

    /// Runs [`RaggedTensor::map_values`] on `backend`.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::map_values`].
    pub fn run<T: Element, U: Element>(
        &self,
        backend: &dyn Backend,
        input: impl MaybeRagged<T>,
    ) -> Result<RaggedTensor<U>>
    where
        F: Fn(T) -> U + Sync,
    {
        let function = &self.function;
        operation("map_values", || {
            let input = input.open_rows(backend)?;
            let input = input.view();
            let values = input.as_slice();
            input.with_flat_values(Tensor::build(input.flat_values().shape(), |out| {
                let parts = Parts::even(backend, values.len(), size_of::<T>() + size_of::<U>());
                work::run(backend, &parts, out, |own, out| {
                    let values = &values[own];
                    vectorize!(for (slot, &value) in out.iter_mut().zip(values) {
                        *slot = function(value);
                    });
                });
                Ok(())
            })?)
        })
    }
}

impl<T: Number> RaggedTensor<T> {
    /// Row `i` is [`Tensor::arange`] of `starts[i]`, `stops[i]` and `steps[i]`. A scalar serves every
    /// row. TensorFlow's `ragged.range`.
    ///
    /// ```
    /// use tensor_ragged::{RaggedTensor, ragged};
    ///
    /// assert_eq!(RaggedTensor::range(0, [2, 0, 3], 1)?, ragged![[0, 1], [], [0, 1, 2]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless the arguments broadcast to one list, or as for [`Tensor::arange`].
    #[expect(clippy::disallowed_methods)]
    pub fn range(
        starts: impl TryAsView<T>,
        stops: impl TryAsView<T>,
        steps: impl TryAsView<T>,
    ) -> Result<Self> {
        RaggedRange::new().run(&Parallel::new(), starts, stops, steps)
    }
}

/// [`RaggedTensor::range`] on a backend.
///
/// ```
/// use tensor_ragged::{RaggedRange, Sequential, ragged};
///
/// assert_eq!(RaggedRange::new().run(&Sequential, 0, [2, 0, 1], 1)?, ragged![[0, 1], [], [0]]);
/// # Ok::<(), tensor_ragged::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct RaggedRange(());

impl RaggedRange {
    /// The default options.
    pub fn new() -> Self {
        Self(())
    }

    /// Runs [`RaggedTensor::range`] on `backend`.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::range`].
    pub fn run<T: Number>(
        &self,
        backend: &dyn Backend,
        starts: impl TryAsView<T>,
        stops: impl TryAsView<T>,
        steps: impl TryAsView<T>,
    ) -> Result<RaggedTensor<T>> {
        operation("range", || {
            let lists = [starts.try_as_view()?, stops.try_as_view()?, steps.try_as_view()?];
            let shape = lists
                .iter()
                .try_fold([1][..].into(), |shape: tensor_core::kernel::Shape, list| {
                    broadcast_shapes(&shape, list.shape())
                })?;
            ensure(shape.len() == 1, ErrorKind::Shape, || {
                format!("the arguments are scalars or lists, but have shape {shape:?}")
            })?;
            let [starts, stops, steps] = lists.map(|list| list.contiguous(backend));
            let lists = [starts?, stops?, steps?];
            let of_row = |row: usize| lists.each_ref().map(|list| list[row.min(list.len() - 1)]);
            let splits =
                splits_from_lengths(backend, shape[0], ROW_COST, (), |rows, lengths, ()| {
                    rows.zip(lengths).try_for_each(|(row, slot)| {
                        let [start, stop, step] = of_row(row);
                        let len = range_len(start, stop, step)
                            .map_err(|error| error.context(format_args!("row {row}")))?;
                        *slot = len.try_into().unwrap_or(i64::MAX);
                        Ok(())
                    })
                })?;
            let rows = Splits::trusted(splits.as_slice());
            let values = fill_pieces(backend, rows, 1, [ROW_COST, SCALAR_STEP], &|piece, out| {
                for (row, part, out) in piece.rows(out, 1) {
                    let [start, _, step] = of_row(row);
                    out.iter_mut()
                        .zip(part)
                        .for_each(|(slot, n)| *slot = range_value(start, step, n));
                }
                Ok(())
            })?;
            RaggedTensor::from_trusted(Tensor::from_buffer(values, &[rows.items()])?, vec![splits])
        })
    }
}

impl Default for RaggedRange {
    fn default() -> Self {
        Self::new()
    }
}
