//! Selection within each row of a ragged tensor, and within filtered rows of a dense one.

use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Buffer, Rows, ensure};
use tensor_core::{Backend, Element, ErrorKind, Result, Tensor};
use tensor_ragged::kernel::{RaggedRowsMut, Splits, splits_of};
use tensor_ragged::{RaggedTensor, RaggedView};

use super::keys::Ranked;
use super::line::{Selector, selection_cost};
use super::winners::take_values;
use crate::crew::Crew;
use crate::rank::filter::Checked;
use crate::rank::order::Order;
use crate::room::Room;

/// Shorter rows are never worth sharing among threads, so their cost is not even worked out.
const LONG_ROW: usize = 1 << 12;

/// The flat values and indices of each row's winners, and the splits that divide them.
pub(super) struct FlatWinners<T> {
    pub(super) values: Tensor<T>,
    pub(super) indices: Tensor<i64>,
    pub(super) splits: Tensor<i64>,
}

/// Whether to fill in the values too, or leave them empty.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Indices,
    Both,
}

impl<T: Element> FlatWinners<T> {
    /// The winners' values and indices as ragged tensors, with `outer` levels above their rows.
    pub(super) fn nest<U: Element>(
        &self,
        flat: &Tensor<U>,
        outer: &[Tensor<i64>],
    ) -> Result<RaggedTensor<U>> {
        RaggedTensor::from_trusted(
            flat.clone(),
            [outer, std::slice::from_ref(&self.splits)].concat(),
        )
    }
}

/// The innermost rows of `x`, which must be lists of scalars.
pub(super) fn innermost<'a, T: Element>(x: &RaggedView<'a, T>) -> Result<Splits<'a>> {
    ensure(x.inner_shape().is_empty(), ErrorKind::Shape, || {
        format!("the last axis must be ragged, but the items have shape {:?}", x.inner_shape())
    })?;
    Ok(x.levels()[x.ragged_rank() - 1])
}

/// The best `k` of each row that `splits` cuts from `values`, or all of a shorter row.
pub(super) fn select_ragged<T: Element>(
    backend: &dyn Backend,
    (values, splits): (&[T], Splits<'_>),
    (k, order): (usize, Order),
    wanted: Wanted,
) -> Result<FlatWinners<T>> {
    let row = &|row| &values[splits.row(row)];
    let lines = Lines { count: splits.nrows(), row, start: &|row| splits.start(row), filter: None };
    lines.select(backend, &|row| splits.row(row).len().min(k), order, wanted)
}

/// The best `k` of each of `rows` that `filter` lets through.
pub(super) fn select_filtered<T: Element>(
    backend: &dyn Backend,
    rows: Rows<'_, T>,
    filter: &Checked<'_>,
    (k, order): (usize, Order),
) -> Result<FlatWinners<T>> {
    let (row, start) = (&|row| rows.row(row), &|row| row * rows.width());
    let lines = Lines { count: rows.count(), row, start, filter: Some(filter) };
    let allowed = filter.allowed_count();
    lines.select(backend, &|row| k.min(allowed - filter.excluded(row).len()), order, Wanted::Both)
}

struct Lines<'a, T> {
    count: usize,
    row: &'a (dyn Fn(usize) -> &'a [T] + Sync),
    /// The number of values before a row.
    start: &'a (dyn Fn(usize) -> usize + Sync),
    filter: Option<&'a Checked<'a>>,
}

impl<T: Element> Lines<'_, T> {
    fn select(
        &self,
        backend: &dyn Backend,
        winners: &(dyn Fn(usize) -> usize + Sync),
        order: Order,
        wanted: Wanted,
    ) -> Result<FlatWinners<T>> {
        let splits = splits_of(backend, self.count, winners)?;
        let kept = Splits::trusted(splits.as_slice());
        let total = kept.items();
        let width = usize::from(wanted == Wanted::Both);
        let (mut values, mut indices) = (Buffer::scratch(total * width)?, Buffer::scratch(total)?);
        let out = (
            RaggedRowsMut { values: &mut values, splits: kept, width },
            RaggedRowsMut { values: &mut indices, splits: kept, width: 1 },
        );
        self.fill(backend, order, out)?;
        let values = Tensor::from_buffer(values, &[total * width])?;
        Ok(FlatWinners { values, indices: Tensor::from_buffer(indices, &[total])?, splits })
    }

    fn fill(
        &self,
        backend: &dyn Backend,
        order: Order,
        out: (RaggedRowsMut<'_, T>, RaggedRowsMut<'_, i64>),
    ) -> Result<()> {
        let kept = out.0.splits;
        let cost_before: &dyn Fn(usize) -> usize = &|row| {
            (row * 32 + kept.start(row) * 4) * work::SCALAR_STEP
                + (self.start)(row) * size_of::<T>()
        };
        let (parts, total) =
            (Parts::by_cost(backend, self.count, cost_before), cost_before(self.count));
        let allowed = self.filter.and_then(Checked::allowed);
        work::try_run(backend, &parts, out, |rows, (mut values, mut indices)| {
            let (mut selector, mut room) = (Selector::default(), Room::<i64>::default());
            for (n, row) in rows.enumerate() {
                let (line, indices) = ((self.row)(row), indices.row(n));
                let (ranked, k) = (Ranked::line(line, order), indices.len());
                let excluded = self.filter.map_or(&[][..], |filter| filter.excluded(row));
                let crew = match line.len() {
                    ..LONG_ROW => Crew::Alone,
                    len => Crew::for_line(backend, selection_cost(len, k, size_of::<T>()), total),
                };
                if excluded.is_empty() || k == 0 {
                    selector.select_line(crew, ranked.keys(), allowed, indices)?;
                } else {
                    // Selecting as many more as are excluded leaves at least k.
                    let best = room.take(k + excluded.len())?;
                    selector.select_line(crew, ranked.keys(), allowed, best)?;
                    let best =
                        best.iter().filter(|&&at| excluded.binary_search(&(at as usize)).is_err());
                    indices.iter_mut().zip(best).for_each(|(slot, &position)| *slot = position);
                }
                take_values(crew, line, indices, values.row(n));
            }
            Ok(())
        })
    }
}
