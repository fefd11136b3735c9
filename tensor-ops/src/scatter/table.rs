//! Scattering rows into a table of any kind, or into a copy of one.

use tensor_core::kernel::work::{self, Parts, Split};
use tensor_core::kernel::{
    Buffer, Groups, Indices, PlainCodec, RowCodec, RowsMut, TableMut, copy_view,
};
use tensor_core::{Backend, Element, Result, TensorView, TensorViewMut, vectorize};

use super::job::{Job, Updates};
use super::reduce::{Rule, is_half};
use super::supply::{RowPiece, Supply};
use super::{latest, partials, sharing};
use crate::table::AsTableMut;

/// A destination with more than this many rows for each update is widened only where it is updated.
pub(super) const ROWS_PER_UPDATE: usize = 4;
/// Copies of up to this many rows take no time to speak of.
const FEW_ROWS: usize = 1024;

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
    // Ascending targets are cut by rows, which needs no copies, unless there are very few.
    let is_cut = updates.ascending && dest.count() > FEW_ROWS;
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
    let (mut touched, mut updates) = (None, updates);
    let targets;
    if rows / ROWS_PER_UPDATE > updates.targets.len() {
        let groups = touched.insert(Groups::new(backend, updates.targets, rows)?);
        targets = groups.inverse()?;
        updates = updates.sent_to(Indices::from(&*targets));
    }
    let touched = touched.as_ref().map(|groups| &*groups.keys);
    let count = touched.map_or(rows, <[_]>::len);
    let mut wide = Buffer::<f32>::scratch(count * width)?;
    let mut wide = RowsMut::new(&mut wide, count, width);
    convert(backend, Direction::Widen, touched, dest.reborrow(), wide.reborrow());
    in_place(backend, rule, updates, TableMut::Matrix(wide.reborrow()))?;
    convert(backend, Direction::Narrow, touched, dest, wide);
    Ok(())
}

#[derive(Clone, Copy)]
enum Direction {
    Widen,
    Narrow,
}

/// Casts between the rows of `wide` and those of `dest`: all, or the ascending `touched`.
fn convert<T: Element>(
    backend: &dyn Backend,
    direction: Direction,
    touched: Option<&[usize]>,
    dest: TableMut<'_, T>,
    wide: RowsMut<'_, f32>,
) {
    let (count, row_of) = (wide.count(), |n: usize| touched.map_or(n, |touched| touched[n]));
    let parts = Parts::even(backend, count, work::SCALAR_STEP + 6 * wide.width());
    let (mut rest, mut done) = (Some(dest), 0);
    let pieces = parts.cut(wide).map(|(own, wide)| {
        let (first, end) = (done, row_of(own.end - 1) + 1);
        let (dest, tail) = rest.take().expect("a rest is always left").split(end - first);
        (rest, done) = (Some(tail), end);
        (own, first, dest, wide)
    });
    work::for_each(backend, pieces, |(own, first, mut dest, mut wide)| {
        let cast = |dest: &mut [T], wide: &mut [f32]| match direction {
            Direction::Widen => vectorize!(@256 simd => PlainCodec::decode_row(simd, dest, wide)),
            Direction::Narrow => vectorize!(@256 simd => PlainCodec::decode_row(simd, wide, dest)),
        };
        match (touched, dest.as_mut_slice(), wide.as_mut_slice()) {
            (None, Some(dest), Some(wide)) => cast(dest, wide),
            _ => own
                .zip(wide.iter_mut())
                .for_each(|(n, wide)| cast(dest.row(row_of(n) - first), wide)),
        }
    });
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
