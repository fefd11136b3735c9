//! Reducing an axis that has a ragged one after it: rows of different lengths are laid over each
//! other from their starts, and the result is as long as the longest.

use std::ops::Range;

use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{Arithmetic, Buffer, RowsMut, cast, copy, join_shapes, lists};
use tensor_core::{Backend, Float, Number, Result, Tensor};
use tensor_ragged::RaggedView;
use tensor_ragged::kernel::{Splits, fill_pieces, splits_from_lengths};

use crate::dense::Cast;
use crate::segments::fold::{Fold, Reducer};
use crate::segments::logsumexp::Exponentials;
use crate::segments::truth::Truth;

/// The most rows that are combined one after another. Larger groups are reduced in several rounds,
/// which bounds the rounding error and lets threads share one group.
const ROUND: usize = 128;
/// How many totals are updated at a time, so that they stay in the L1 cache.
const STRIP: usize = 4096;

/// Which rows of one level are laid over each other.
struct Groups {
    splits: Tensor<i64>,
    /// The rows of each group, one group after another. `None` stands for all rows in order.
    members: Option<Tensor<usize>>,
}

/// Flat values, and the splits of each ragged axis after the one that was reduced.
type Overlaid<T> = (Tensor<T>, Vec<Tensor<i64>>);

/// A reduction that also works along an `axis` which has a ragged one after it.
pub(super) trait Overlay<T>: Reducer<T> {
    fn overlay(
        &self,
        backend: &dyn Backend,
        x: &RaggedView<'_, T>,
        axis: usize,
    ) -> Result<Overlaid<T>>;
}

impl<T: Number> Overlay<T> for Fold<T> {
    fn overlay(
        &self,
        backend: &dyn Backend,
        x: &RaggedView<'_, T>,
        axis: usize,
    ) -> Result<Overlaid<T>> {
        reduce(self, backend, x, axis)
    }
}

impl<T: Float> Overlay<T> for Exponentials {
    fn overlay(
        &self,
        backend: &dyn Backend,
        x: &RaggedView<'_, T>,
        axis: usize,
    ) -> Result<Overlaid<T>> {
        reduce(&Self::fold(), backend, x, axis)
    }
}

impl Overlay<bool> for Truth {
    fn overlay(
        &self,
        backend: &dyn Backend,
        x: &RaggedView<'_, bool>,
        axis: usize,
    ) -> Result<Overlaid<bool>> {
        let bytes = x.with_flat_values(Cast::<u8>::new().run(backend, x.flat_values())?)?;
        let (totals, levels) = reduce(&self.fold(), backend, &bytes.view(), axis)?;
        Ok((Cast::new().run(backend, totals)?, levels))
    }
}

fn reduce<T: Number>(
    fold: &Fold<T>,
    backend: &dyn Backend,
    x: &RaggedView<'_, T>,
    axis: usize,
) -> Result<Overlaid<T>> {
    let splits = match axis.checked_sub(1) {
        Some(level) => x.levels()[level].to_tensor()?,
        None => vec![0, x.nrows() as i64].into(),
    };
    let (mut groups, mut levels) = (Groups { splits, members: None }, Vec::new());
    let (&rows, above) = x.levels()[axis..].split_last().expect("a ragged axis follows");
    for &rows in above {
        let overlaid = groups.overlaid(backend, rows)?;
        groups = groups.descend(backend, rows, trusted(&overlaid))?;
        levels.push(overlaid);
    }

    let width = x.flat_rows().width();
    let (mut totals, overlaid) = groups.totals(fold, backend, x.as_slice(), rows, width)?;
    let items = trusted(&overlaid).items();
    if fold.is_mean && !totals.is_empty() {
        let depths = groups.depths(rows, trusted(&overlaid))?;
        let parts = Parts::even(backend, items, SCALAR_STEP + width * size_of::<T>());
        work::run(backend, &parts, RowsMut::new(&mut totals, items, width), |range, mut totals| {
            for (totals, &depth) in totals.iter_mut().zip(&depths[range]) {
                totals.iter_mut().for_each(|total| *total = total.over(cast(depth)));
            }
        });
    }
    let values = Tensor::build(&join_shapes(&[&[items], x.inner_shape()]), |out| {
        copy::cast_slice(backend, &totals, out);
        Ok(())
    })?;
    levels.push(overlaid);
    Ok((values, levels))
}

fn trusted(splits: &Tensor<i64>) -> Splits<'_> {
    Splits::trusted(splits.as_slice())
}

impl Groups {
    fn splits(&self) -> Splits<'_> {
        trusted(&self.splits)
    }

    /// The items of each of a group's members.
    #[inline(always)]
    fn rows(&self, group: usize, rows: Splits<'_>) -> impl Iterator<Item = Range<usize>> {
        let members = self.members.as_ref().map(Tensor::as_slice);
        self.splits().row(group).map(move |n| rows.row(members.map_or(n, |members| members[n])))
    }

    /// The average cost of visiting a group's members.
    fn cost(&self, per_member: usize) -> usize {
        (self.splits().items() / self.splits().nrows().max(1) + 1).saturating_mul(per_member)
    }

    /// Splits with a row for each group, as long as its longest member.
    fn overlaid(&self, backend: &dyn Backend, rows: Splits<'_>) -> Result<Tensor<i64>> {
        let (count, cost) = (self.splits().nrows(), self.cost(SCALAR_STEP));
        splits_from_lengths(backend, count, cost, (), |groups, lengths, ()| {
            for (group, len) in groups.zip(lengths) {
                *len = self.rows(group, rows).map(|row| row.len()).max().unwrap_or(0) as i64;
            }
            Ok(())
        })
    }

    /// How many members reach each item of `overlaid`.
    fn depths(&self, rows: Splits<'_>, overlaid: Splits<'_>) -> Result<Buffer<i64>> {
        let mut depths = Buffer::zeroed(overlaid.items())?;
        for (group, items) in overlaid.iter().enumerate() {
            let depths = &mut depths[items];
            for last in self.rows(group, rows).filter_map(|row| row.len().checked_sub(1)) {
                depths[last] += 1;
            }
            (1..depths.len()).rev().for_each(|item| depths[item - 1] += depths[item]);
        }
        Ok(depths)
    }

    /// The groups of the next level: one for each item of `overlaid`, of the items that lie on it.
    fn descend(
        &self,
        backend: &dyn Backend,
        rows: Splits<'_>,
        overlaid: Splits<'_>,
    ) -> Result<Self> {
        let mut next = self.depths(rows, overlaid)?;
        let splits =
            splits_from_lengths(backend, next.len(), SCALAR_STEP, (), |range, out, ()| {
                out.copy_from_slice(&next[range]);
                Ok(())
            })?;
        next.copy_from_slice(&splits.as_slice()[..overlaid.items()]);
        let members = Tensor::build(&[rows.items()], |members| {
            for (group, items) in overlaid.iter().enumerate() {
                for row in self.rows(group, rows) {
                    for (item, next) in row.zip(&mut next[items.clone()]) {
                        members[*next as usize] = item;
                        *next += 1;
                    }
                }
            }
            Ok(())
        })?;
        Ok(Self { splits, members: Some(members) })
    }

    /// The totals of each group, with their splits.
    fn totals<T: Number>(
        &self,
        fold: &Fold<T>,
        backend: &dyn Backend,
        values: &[T],
        rows: Splits<'_>,
        width: usize,
    ) -> Result<(Buffer<T::Wide>, Tensor<i64>)> {
        if self.splits().longest() > ROUND {
            let (first, rest) = self.rounds()?;
            let (totals, rows) = first.totals(fold, backend, values, rows, width)?;
            return rest.totals(&fold.of_totals(), backend, &totals, trusted(&rows), width);
        }
        let overlaid = self.overlaid(backend, rows)?;
        let read = size_of_val(values) / trusted(&overlaid).items().max(1);
        let costs = [self.cost(8 * SCALAR_STEP), read + width * size_of::<T>()];
        let totals = fill_pieces(backend, trusted(&overlaid), width, costs, &|piece, out| {
            for (group, items, out) in piece.rows(out, width) {
                for (strip, out) in out.chunks_mut(STRIP).enumerate() {
                    let skipped = items.start * width + strip * STRIP;
                    let rest = |row: Range<usize>| {
                        values.get(row.start * width + skipped..row.end * width)
                    };
                    fold.absorb(out, self.rows(group, rows).filter_map(rest));
                }
            }
            Ok(())
        })?;
        Ok((totals, overlaid))
    }

    /// Groups of at most [`ROUND`] members, and the groups of their totals that make up these.
    fn rounds(&self) -> Result<(Self, Self)> {
        let groups = self.splits().nrows();
        let mut first = lists::with_capacity(self.splits().items() / ROUND + groups + 1)?;
        let mut rest = lists::with_capacity(groups + 1)?;
        first.push(0);
        rest.push(0);
        for members in self.splits().iter() {
            first.extend(work::blocks(members, ROUND).map(|block| block.end as i64));
            rest.push(first.len() as i64 - 1);
        }
        let first = Self { splits: first.into(), members: self.members.clone() };
        Ok((first, Self { splits: rest.into(), members: None }))
    }
}
