//! Selection within each row of a ragged tensor, and within filtered rows of a dense one.

use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Buffer, Rows, ensure};
use tensor_core::{Backend, Element, ErrorKind, Result, Tensor};
use tensor_ragged::kernel::{RaggedRowsMut, Splits, splits_of};
use tensor_ragged::{RaggedTensor, RaggedView};

use super::line::{Line, Selector, inner_backend, selection_cost};
use super::winners::write_winners;
use crate::rank::filter::Checked;
use crate::rank::order::{Key, Order, Ranking, is_narrow};

/// Shorter rows are never worth sharing among threads, so their cost is not even worked out.
const LONG_ROW: usize = 1 << 12;

/// The flat values and indices of each row's winners, and the splits that divide them.
pub(super) struct FlatWinners<T> {
    pub(super) values: Tensor<T>,
    pub(super) indices: Tensor<i64>,
    pub(super) splits: Tensor<i64>,
}

/// Which of the two outputs to fill. The other is left empty.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Values,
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
        let widths = [Wanted::Indices, Wanted::Values].map(|other| usize::from(wanted != other));
        let mut values = Buffer::scratch(total * widths[0])?;
        let mut indices = Buffer::scratch(total * widths[1])?;
        let out = (
            RaggedRowsMut { values: &mut values, splits: kept, width: widths[0] },
            RaggedRowsMut { values: &mut indices, splits: kept, width: widths[1] },
        );
        match is_narrow::<T>((self.start)(self.count)) {
            true => self.fill::<i32>(backend, Ranking::new(order), out),
            false => self.fill::<i64>(backend, Ranking::new(order), out),
        }
        let values = Tensor::from_buffer(values, &[total * widths[0]])?;
        Ok(FlatWinners {
            values,
            indices: Tensor::from_buffer(indices, &[total * widths[1]])?,
            splits,
        })
    }

    fn fill<K: Key>(
        &self,
        backend: &dyn Backend,
        ranking: Ranking<K>,
        out: (RaggedRowsMut<'_, T>, RaggedRowsMut<'_, i64>),
    ) {
        let kept = out.0.splits;
        let cost_before = |row| {
            (row * 8 + kept.start(row) * 16) * work::SCALAR_STEP
                + (self.start)(row) * size_of::<T>()
        };
        let (parts, total) =
            (Parts::by_cost(backend, self.count, cost_before), cost_before(self.count));
        let allowed = self.filter.and_then(Checked::allowed);
        work::run(backend, &parts, out, |rows, (mut values, mut indices)| {
            let mut selector = Selector::new();
            for (n, row) in rows.enumerate() {
                let (line, k) =
                    (Line { values: (self.row)(row), allowed, ranking }, kept.row(row).len());
                // Selecting as many more as are excluded leaves at least k.
                let excluded = self.filter.map_or(&[][..], |filter| filter.excluded(row));
                let wider = if k == 0 { 0 } else { k + excluded.len() };
                let inner = match parts.count() == 1 || line.values.len() >= LONG_ROW {
                    true => {
                        inner_backend(backend, selection_cost::<T>(line.values.len(), wider), total)
                    }
                    false => &tensor_core::Sequential,
                };
                let best =
                    selector.select(inner, line, wider).iter().map(|&entry| K::position(entry));
                let best = best.filter(|position| excluded.binary_search(position).is_err());
                write_winners(values.row(n), indices.row(n), best, |position| {
                    line.values[position]
                });
            }
        });
    }
}
