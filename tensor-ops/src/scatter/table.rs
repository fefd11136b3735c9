//! Scattering rows into a table of any kind, or into a copy of one.

use tensor_core::kernel::simd::{LINE, Simd, cast8, prefetch_row, rows_ahead};
use tensor_core::kernel::work::{self, Parts, Split};
use tensor_core::kernel::{
    Buffer, Groups, INDEX_BLOCK, PlainCodec, RowCodec, RowsMut, TableMut, copy_view,
};
use tensor_core::{Backend, Element, Result, TensorView, TensorViewMut, vectorize};

use super::burst::Burst;
use super::job::{Job, Updates};
use super::reduce::{Rule, is_half};
use super::supply::{RowPiece, Supply};
use super::{latest, partials, sharing};
use crate::table::AsTableMut;

/// With more than this many rows for each update, only those that are updated are worked on.
pub(super) const ROWS_PER_UPDATE: usize = 4;
/// Finding out which those are takes as long, for each update, as widening this many halves.
const GROUPING: usize = 32;
/// How many values of a sparse destination are widened at a time. They stay in the L1 cache.
const BATCH_VALUES: usize = 4096;

/// Whether a destination of halves is better widened only where it is updated.
pub(super) fn is_sparse([rows, width]: [usize; 2], updates: usize) -> bool {
    rows / (ROWS_PER_UPDATE + GROUPING / width) > updates
}

pub(super) fn scatter_table<T: Element>(
    backend: &dyn Backend,
    rule: Rule,
    dest: &mut dyn AsTableMut<T>,
    updates: Updates<'_, T>,
) -> Result<()> {
    dest.update(backend, updates.targets, &mut |dest, renumbered| {
        let updates = renumbered.map_or(updates, |targets| updates.sent_to(targets));
        match updates.targets.is_empty() || dest.width() == 0 {
            true => Ok(()),
            false if const { is_half::<T>() } && rule.widens::<T>() => {
                widened(backend, rule, updates, dest)
            }
            false => in_place(backend, rule, updates, dest),
        }
    })
}

fn in_place<T: Element, W: Element>(
    backend: &dyn Backend,
    rule: Rule,
    updates: Updates<'_, T>,
    mut dest: TableMut<'_, W>,
) -> Result<()> {
    let Updates { targets, source, .. } = updates;
    let size = [targets.len(), sharing::cost(targets.len(), dest.width() * size_of::<W>())];
    let apply = |positions, dest: RowsMut<'_, W>| {
        let (dest, supply) = (TableMut::Matrix(dest), Supply::of(targets, positions));
        rule.apply(&mut RowPiece { dest, supply, source }, &mut []);
    };
    // Ascending targets are cut by rows, which needs no copies, unless one row has too many.
    let threads = work::useful_threads(backend, size[1]);
    let is_cut = updates.ascending
        && threads > 1
        && sharing::even_ends(targets, dest.count(), threads).is_some();
    if latest::scatter(backend, rule, updates, &mut dest)
        || (!is_cut && partials::scatter(backend, rule, size, dest.reborrow(), &apply))
    {
        return Ok(());
    }
    let shape = [dest.count(), dest.width(), size_of::<W>()];
    Job::new(backend, rule, updates, shape).map(|job| job.apply(backend, updates, dest))
}

/// Scatters into an `f32` copy of the rows, and rounds those once.
fn widened<T: Element>(
    backend: &dyn Backend,
    rule: Rule,
    updates: Updates<'_, T>,
    mut dest: TableMut<'_, T>,
) -> Result<()> {
    let (rows, width) = (dest.count(), dest.width());
    if is_sparse([rows, width], updates.targets.len()) {
        return widened_in_batches(backend, rule, updates, dest);
    }
    let mut wide = Buffer::<f32>::scratch(rows * width)?;
    let mut wide = RowsMut::new(&mut wide, rows, width);
    let parts = Parts::even(backend, rows, work::SCALAR_STEP + 6 * width);
    let convert = |direction: Direction, both: (TableMut<'_, T>, RowsMut<'_, f32>)| {
        work::run(backend, &parts, both, |_, (mut dest, mut wide)| {
            vectorize!(@256 simd => match (dest.as_mut_slice(), wide.as_mut_slice()) {
                (Some(dest), Some(wide)) => direction.cast(simd, dest, wide),
                _ => for (row, wide) in wide.iter_mut().enumerate() {
                    direction.cast(simd, dest.row(row), wide);
                },
            });
        });
    };
    convert(Direction::Widen, (dest.reborrow(), wide.reborrow()));
    in_place(backend, rule, updates, TableMut::Matrix(wide.reborrow()))?;
    convert(Direction::Narrow, (dest, wide));
    Ok(())
}

/// Groups the updates by row. A batch of those rows is then widened, updated and rounded in cache.
fn widened_in_batches<T: Element>(
    backend: &dyn Backend,
    rule: Rule,
    Updates { targets, source, .. }: Updates<'_, T>,
    dest: TableMut<'_, T>,
) -> Result<()> {
    let (groups, width) = (Groups::new(backend, targets, dest.count())?, dest.width());
    let (keys, splits, positions) = (&*groups.keys, &*groups.splits, &*groups.positions);
    let cost_before = |group| sharing::cost(splits[group] + 2 * group, width * size_of::<f32>());
    let parts = Parts::by_cost(backend, keys.len(), cost_before);
    let batch = (BATCH_VALUES / width).clamp(1, keys.len());
    // Tasks that share a pair of cache lines take them from each other.
    let (wide_each, room_each) = (batch * width + LINE, rule.room(batch, targets.len()) + LINE);
    let mut wide = Buffer::<f32>::scratch(parts.count().saturating_mul(wide_each))?;
    let mut room = Buffer::scratch(parts.count() * room_each)?;
    let (mut rest, mut done) = (Some(dest), 0);
    let rooms = wide.chunks_mut(wide_each).zip(room.chunks_mut(room_each));
    let tasks = parts.ranges().zip(rooms).map(|(own, rooms)| {
        let (first, end) = (done, keys[own.end - 1] + 1);
        let (dest, tail) = rest.take().expect("a rest is always left").split(end - first);
        (rest, done) = (Some(tail), end);
        (own, first, dest, rooms)
    });
    let ahead = rows_ahead(width * size_of::<T>());
    work::for_each(backend, tasks, |(own, first, mut dest, (wide, room))| {
        for groups in work::blocks(own.clone(), batch) {
            let mut wide = RowsMut::new(&mut wide[..groups.len() * width], groups.len(), width);
            let mut convert = |direction: Direction, mut wide: RowsMut<'_, f32>| {
                vectorize!(@256 simd => for (group, wide) in groups.clone().zip(wide.iter_mut()) {
                    if matches!(direction, Direction::Widen) && group + ahead < own.end {
                        prefetch_row(dest.row(keys[group + ahead] - first));
                    }
                    direction.cast(simd, dest.row(keys[group] - first), wide);
                });
            };
            let (updates, ends) =
                (splits[groups.start]..splits[groups.end], &splits[groups.start + 1..]);
            let bursts = |visit: &mut dyn FnMut(Burst<'_>)| {
                let (mut rows, mut row) = ([0; INDEX_BLOCK], 0);
                for block in work::blocks(updates.clone(), INDEX_BLOCK) {
                    for (slot, at) in rows.iter_mut().zip(block.clone()) {
                        row += usize::from(at == ends[row]);
                        *slot = row;
                    }
                    visit(Burst::listed(&rows[..block.len()], &positions[block]));
                }
            };
            convert(Direction::Widen, wide.reborrow());
            let supply = Supply::Computed(updates.len(), &bursts);
            rule.apply(
                &mut RowPiece { dest: TableMut::Matrix(wide.reborrow()), supply, source },
                room,
            );
            convert(Direction::Narrow, wide);
        }
    });
    Ok(())
}

#[derive(Clone, Copy)]
enum Direction {
    Widen,
    Narrow,
}

impl Direction {
    #[inline(always)]
    fn cast<T: Element>(self, simd: impl Simd, halves: &mut [T], wide: &mut [f32]) {
        match (self, halves, wide) {
            (Self::Widen, [half], [wide]) => *wide = cast8(simd, &[*half; 8])[0],
            (Self::Narrow, [half], [wide]) => *half = cast8(simd, &[*wide; 8])[0],
            (Self::Widen, halves, wide) => PlainCodec::decode_row(simd, halves, wide),
            (Self::Narrow, halves, wide) => PlainCodec::decode_row(simd, wide, halves),
        }
    }
}

/// `out`, holding a copy of `dest`.
pub(super) fn copied<'a, T: Element>(
    backend: &dyn Backend,
    dest: &TensorView<'_, T>,
    out: TensorViewMut<'a, T>,
) -> Result<TensorViewMut<'a, T>> {
    let mut out = out.into_output(dest.shape())?;
    copy_view(backend, dest, &mut out);
    Ok(out)
}
