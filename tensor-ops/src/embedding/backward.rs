//! The gradients that depend on the table's values: of a maximum, of `max_norm`, and of the weights.

use std::ops::{Mul, Range};

use tensor_core::kernel::work::{self, Parts, RANDOM_ACCESS, SCALAR_STEP};
use tensor_core::kernel::{Buffer, Grid, Indices, Packed, Real, RowCodec, Rows, RowsMut, cast};
use tensor_core::{Backend, Element, Result, vectorize};

use super::combiner::Combiner;
use super::ids::Ids;
use super::lookup::look_up;
use super::plan::BagPlan;
use super::rules::Rules;
use super::sums::RowSums;
use super::terms::group;
use super::weights::FlatWeights;
use crate::table::{Table, norm, norm::sum_of_products};

/// Rows are decoded into this much of the L1 cache.
const BLOCK_BYTES: usize = 16 << 10;
/// The winner of a column in a bag with no id.
const NOBODY: usize = usize::MAX;

/// A table of any format, so that what follows is compiled once.
pub(super) trait Decode<W>: Sync {
    /// Fills `out` with the rows of the ids from position `first` on.
    fn decode(&self, ids: &Ids<'_>, first: usize, out: RowsMut<'_, W>) -> Result<()>;
}

impl<C: RowCodec, W: Element> Decode<W> for Table<'_, C> {
    fn decode(&self, ids: &Ids<'_>, first: usize, out: RowsMut<'_, W>) -> Result<()> {
        look_up(self, ids, first, self.traffic(ids.list.len(), 0), out)
    }
}

/// The gradient of a table, given that of each bag's result.
pub(super) fn row_sums<'a, W: Real>(
    backend: &dyn Backend,
    plan: &BagPlan<'_>,
    table: &dyn Decode<W>,
    upstream: Packed<'a, W>,
) -> Result<RowSums<'a, W>> {
    let width = upstream.rows().width();
    let (ids, mut buffer) = match (plan.combiner, plan.ids.rules.max_norm) {
        (Combiner::Max, _) => to_winners(backend, plan, table, upstream.rows())?,
        (_, Some(_)) => RowSums::of_bags(backend, plan, upstream)?.into_parts(backend)?,
        (_, None) => return RowSums::of_bags(backend, plan, upstream),
    };
    let count = ids.len();
    if let Some(limit) = plan.ids.rules.max_norm {
        let used =
            Ids::new(Indices::from(&*ids), Rules::default(), plan.ids.rows, &|_| String::new());
        through_max_norm(backend, table, &used, limit, RowsMut::new(&mut buffer, count, width))?;
    }
    Ok(RowSums::summed(ids, Packed::Copied { buffer, count, width }))
}

/// Writes the gradient of each id's weight.
pub(super) fn weights_gradient<W: Real>(
    backend: &dyn Backend,
    plan: &BagPlan<'_>,
    table: &dyn Decode<W>,
    upstream: Rows<'_, W>,
    mut out: &mut [W],
) -> Result<()> {
    let (parts, bounds) = (parts::<W>(backend, plan, upstream.width()), plan.bags);
    let pieces = parts.ranges().map(|bags| {
        let len = bounds.start(bags.end) - bounds.start(bags.start);
        (bags, out.split_off_mut(..len).expect("there is a weight for each id"))
    });
    let weights = plan.weights.as_ref().map(FlatWeights::as_slice::<W>);
    work::try_for_each(backend, pieces, |(bags, out)| {
        let first = bounds.start(bags.start);
        out.fill(W::ADD_IDENTITY);
        for_each_row(table, plan, bags.clone(), upstream.width(), |bag, at, row| {
            out[at - first] = sum_of_products(upstream.row(bag), row, Mul::mul);
        })?;
        for bag in bags.filter(|_| plan.has_divisors()) {
            let own = bounds.start(bag)..bounds.start(bag + 1);
            let divisor = plan.divisor::<W>(own.clone());
            let kept = own.filter(|&at| matches!(plan.ids.resolve(at), Ok(Some(_))));
            let weight = |at: usize| weights.map_or(1.0, |weights| cast::<W, f64>(weights[at]));
            let product = |at: usize| weight(at) / divisor * cast::<W, f64>(out[at - first]);
            // The upstream row times the bag's result, which a larger divisor takes away from.
            let whole: f64 = kept.clone().map(product).sum();
            for at in kept {
                let share =
                    if plan.combiner == Combiner::SqrtN { weight(at) / divisor } else { 1.0 };
                let gradient = (cast::<W, f64>(out[at - first]) - whole * share) / divisor;
                out[at - first] = cast(if divisor == 0.0 { 0.0 } else { gradient });
            }
        }
        Ok(())
    })
}

/// The distinct ids, and for each the sum of the upstream cells whose maximum it was.
fn to_winners<W: Real>(
    backend: &dyn Backend,
    plan: &BagPlan<'_>,
    table: &dyn Decode<W>,
    upstream: Rows<'_, W>,
) -> Result<(Buffer<usize>, Buffer<W>)> {
    let (groups, count, width) =
        (group(backend, &plan.ids, None)?, upstream.count(), upstream.width());
    let (numbers, mut winners) = (groups.inverse()?, Buffer::scratch(count * width)?);
    let parts = parts::<W>(backend, plan, width);
    work::try_run(
        backend,
        &parts,
        RowsMut::new(&mut winners, count, width),
        |bags, mut winners| {
            let (mut best, mut open) = (Buffer::scratch(width)?, NOBODY);
            winners.iter_mut().for_each(|row| row.fill(NOBODY));
            for_each_row(table, plan, bags.clone(), width, |bag, at, row| {
                let is_first = std::mem::replace(&mut open, bag) != bag;
                let (cells, number) =
                    (best.iter_mut().zip(winners.row(bag - bags.start)), numbers[at]);
                for ((best, winner), &value) in cells.zip(row) {
                    let is_number = |value: W| value.partial_cmp(&value).is_some();
                    let wins = is_first | (value > *best) | (!is_number(value) & is_number(*best));
                    (*best, *winner) = if wins { (value, number) } else { (*best, *winner) };
                }
            })
        },
    )?;

    let (distinct, winners) = (groups.keys.len(), Rows::new(&winners, count, width));
    let mut sums = Buffer::<W>::zeroed(distinct.saturating_mul(width))?;
    let threads = work::useful_threads(backend, (count * width).saturating_mul(2 * SCALAR_STEP));
    let grid = Grid::new(&mut [(0..distinct, threads)].into_iter(), width, 16);
    work::for_each(
        backend,
        grid.cut(RowsMut::new(&mut sums, distinct, width)),
        |(cell, mut sums)| {
            let columns = || cell.columns.clone();
            for (winners, row) in
                winners.columns(columns()).iter().zip(upstream.columns(columns()).iter())
            {
                for (column, (&winner, &value)) in winners.iter().zip(row).enumerate() {
                    if winner != NOBODY {
                        let sum = &mut sums.row(winner)[column];
                        *sum = *sum + value;
                    }
                }
            }
        },
    );
    Ok((groups.keys, sums))
}

/// Turns gradients of rows that were scaled down to `limit` into those of the rows of `ids` themselves.
fn through_max_norm<W: Real>(
    backend: &dyn Backend,
    table: &dyn Decode<W>,
    ids: &Ids<'_>,
    limit: f64,
    gradients: RowsMut<'_, W>,
) -> Result<()> {
    let (plan, width) = (BagPlan::singles(*ids), gradients.width());
    let parts = Parts::even(backend, gradients.count(), RANDOM_ACCESS + width * 2 * SCALAR_STEP);
    work::try_run(backend, &parts, gradients, |own, mut gradients| {
        for_each_row(table, &plan, own.clone(), width, |_, at, row| {
            let values = row.iter().map(|&value| cast::<W, f64>(value));
            let squares: f64 = values.clone().map(|value| value * value).sum();
            let (greatest, rest) = if norm::is_sound(squares) {
                (squares.sqrt(), 1.0)
            } else {
                norm::factored(values.clone())
            };
            if greatest > limit / rest {
                // The row's own direction has no effect, and the others are scaled down with it.
                let (gradient, unit) =
                    (gradients.row(at - own.start), values.map(|x| x / greatest / rest));
                let along: f64 =
                    gradient.iter().zip(unit.clone()).map(|(&g, x)| cast::<W, f64>(g) * x).sum();
                for (g, x) in gradient.iter_mut().zip(unit) {
                    *g = cast((cast::<W, f64>(*g) - along * x) * (limit / rest / greatest));
                }
            }
        })
    })
}

fn parts<W>(backend: &dyn Backend, plan: &BagPlan<'_>, width: usize) -> Parts {
    let cost = width.saturating_mul(2 * size_of::<W>()).saturating_add(RANDOM_ACCESS);
    Parts::by_cost(backend, plan.bags.count(), |bag| {
        (plan.bags.start(bag) + bag).saturating_mul(cost)
    })
}

/// Calls `visit` with the bag, the position and the row of each id of `bags` that is not left out.
fn for_each_row<W: Real>(
    table: &dyn Decode<W>,
    plan: &BagPlan<'_>,
    bags: Range<usize>,
    width: usize,
    mut visit: impl FnMut(usize, usize, &[W]),
) -> Result<()> {
    let most = (BLOCK_BYTES / (width * size_of::<W>()).max(1)).max(1);
    let (mut block, mut bag) = (Buffer::scratch(most * width)?, bags.start);
    for own in work::blocks(plan.bags.start(bags.start)..plan.bags.start(bags.end), most) {
        let mut rows = RowsMut::new(&mut block[..own.len() * width], own.len(), width);
        table.decode(&plan.ids, own.start, rows.reborrow())?;
        vectorize!(@256 _simd => for (at, row) in own.clone().zip(rows.as_rows().iter()) {
            while plan.bags.start(bag + 1) <= at {
                bag += 1;
            }
            if matches!(plan.ids.resolve(at), Ok(Some(_))) {
                visit(bag, at, row);
            }
        });
    }
    Ok(())
}
