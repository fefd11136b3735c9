//! Selection within each row of a ragged tensor, and within filtered rows of a dense one.

use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Buffer, Rows, element_count, join_shapes, resolve_axis};
use tensor_core::{Backend, Element, ErrorKind, Result, Tensor};
use tensor_ragged::RaggedView;
use tensor_ragged::kernel::{RaggedRowsMut, Splits, splits_of};

use super::keys::Ranked;
use super::line::{Selector, selection_cost};
use super::select::TopK;
use super::winners::take_values;
use crate::crew::Crew;
use crate::rank::filter::Checked;
use crate::room::Room;
use crate::segments::bounds::across_rows;

/// Shorter rows are never worth sharing among threads, so their cost is not even worked out.
const LONG_ROW: usize = 1 << 12;

/// The flat values and indices of the winners, and the levels above them.
pub(super) struct FlatWinners<T> {
    pub(super) values: Tensor<T>,
    pub(super) indices: Tensor<i64>,
    pub(super) levels: Vec<Tensor<i64>>,
}

/// Whether to fill in the values too, or leave them empty.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Indices,
    Both,
}

/// Which axis of the flat values `axis` is. The last ragged axis is their first.
pub(super) fn flat_axis<T: Element>(x: &RaggedView<'_, T>, axis: isize) -> Result<usize> {
    let last = x.ragged_rank();
    resolve_axis(axis, x.rank())?
        .checked_sub(last)
        .ok_or_else(|| across_rows(ErrorKind::Shape, axis, last))
}

/// The best `k` along the last ragged axis or a later one, or all of a shorter row.
pub(super) fn select_ragged<T: Element>(
    backend: &dyn Backend,
    x: &RaggedView<'_, T>,
    options: &TopK,
    wanted: Wanted,
) -> Result<FlatWinners<T>> {
    let (axis, depth, flat) = (flat_axis(x, options.axis)?, x.ragged_rank(), x.flat_values());
    if axis > 0 {
        let k = options.k.min(flat.shape()[axis]);
        let best = TopK { k, axis: axis as isize, ..*options }.run(backend, &flat)?;
        return Ok(FlatWinners {
            values: best.values,
            indices: best.indices,
            levels: x.owned_levels(depth)?,
        });
    }
    let (rows, mut levels) = (x.levels()[depth - 1], x.owned_levels(depth - 1)?);
    let winners = |row| rows.row(row).len().min(options.k);
    if x.inner_shape().is_empty() {
        let (row, start) = (&|row| &x.as_slice()[rows.row(row)], &|row| rows.start(row));
        let lines = Lines { count: rows.nrows(), row, start, filter: None };
        let best = lines.select(backend, &winners, options, wanted)?;
        levels.extend(best.levels);
        return Ok(FlatWinners { levels, ..best });
    }

    // Each column of each row is a line. Transposed, the lines lie one after another.
    let (count, items, width) = (rows.nrows().max(1), rows.items(), x.flat_rows().width());
    let columns = flat.reshape([items, width])?.transpose([1, 0])?.contiguous(backend)?;
    let start = &|line| line / count * items + rows.start(line % count);
    let row = &|line| &columns[start(line)..start(line + 1)];
    let lines = Lines { count: element_count(&[rows.nrows(), width])?, row, start, filter: None };
    let best = lines.select(backend, &|line| winners(line % count), options, Wanted::Both)?;
    let splits = splits_of(backend, rows.nrows(), &winners)?;
    let shape = join_shapes(&[&[Splits::trusted(splits.as_slice()).items()], x.inner_shape()]);
    levels.push(splits);
    let values = from_columns(backend, &best.values, &shape)?;
    Ok(FlatWinners { values, indices: from_columns(backend, &best.indices, &shape)?, levels })
}

/// The tensor of `shape` whose columns lie one after another in `columns`.
fn from_columns<T: Element>(
    backend: &dyn Backend,
    columns: &Tensor<T>,
    shape: &[usize],
) -> Result<Tensor<T>> {
    let columns = columns.reshape([shape[1..].iter().product(), shape[0]])?;
    Tensor::copy_of(backend, &columns.transpose([1, 0])?)?.reshape(shape)
}

/// The best `k` of each of `rows` that `filter` lets through.
pub(super) fn select_filtered<T: Element>(
    backend: &dyn Backend,
    rows: Rows<'_, T>,
    filter: &Checked<'_>,
    options: &TopK,
) -> Result<FlatWinners<T>> {
    let (row, start) = (&|row| rows.row(row), &|row| row * rows.width());
    let lines = Lines { count: rows.count(), row, start, filter: Some(filter) };
    let allowed = filter.allowed_count();
    let winners = |row| options.k.min(allowed - filter.excluded(row).len());
    // Excluded items are dropped from a longer selection, which must be in order.
    lines.select(backend, &winners, &options.clone().sorted(true), Wanted::Both)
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
        options: &TopK,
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
        self.fill(backend, options, out)?;
        let values = Tensor::from_buffer(values, &[total * width])?;
        Ok(FlatWinners {
            values,
            indices: Tensor::from_buffer(indices, &[total])?,
            levels: vec![splits],
        })
    }

    fn fill(
        &self,
        backend: &dyn Backend,
        &TopK { order, sorted, .. }: &TopK,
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
            let mut selector = Selector { unsorted: !sorted, ..Selector::default() };
            let mut room = Room::<i64>::default();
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
