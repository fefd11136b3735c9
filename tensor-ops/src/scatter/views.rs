//! Scattering rows into a view of any layout, or into a copy of one.

use tensor_core::kernel::{Buffer, Indices, RowsMut, copy_view};
use tensor_core::{Backend, Element, Result, Sequential, TensorView, TensorViewMut};

use super::job::{Job, Updates};
use super::reduce::Rule;
use crate::address::slots::{self, Slots};

/// Applies `updates` to `dest`, whose rows are the positions on its first `depth` axes.
pub(super) fn scatter_slots<T: Element>(
    backend: &dyn Backend,
    rule: Rule,
    dest: &mut TensorViewMut<'_, T>,
    depth: usize,
    updates: Updates<'_, T>,
) -> Result<()> {
    if slots::is_visited_in_place(&dest.view(), depth, updates.targets.len()) {
        return scatter_few(backend, rule, dest, depth, updates);
    }
    dest.with_rows(backend, depth, |rows| {
        Job::new(backend, rule, updates, rows.count(), rows.width())?.apply(backend, updates, rows);
        Ok(())
    })
}

/// For a large strided destination: packs only the rows that are touched, and puts them back.
fn scatter_few<T: Element>(
    backend: &dyn Backend,
    rule: Rule,
    dest: &mut TensorViewMut<'_, T>,
    depth: usize,
    updates: Updates<'_, T>,
) -> Result<()> {
    let mut targets = Buffer::scratch(updates.targets.len())?;
    updates.targets.widen_into(&mut targets);
    let touched = distinct(&targets)?;
    for target in targets.iter_mut() {
        *target = touched.partition_point(|slot| slot < target);
    }

    let width = dest.shape()[depth..].iter().product();
    let mut packed = Buffer::scratch(touched.len() * width)?;
    let mut rows = RowsMut::new(&mut packed, touched.len(), width);
    Slots::Strided { view: dest.view(), depth }.copy(&touched, rows.reborrow());
    let updates = Updates { targets: Indices::from(&*targets), groups: None, ..updates };
    Job::new(backend, rule, updates, touched.len(), width)?.apply(backend, updates, rows);

    for (&slot, row) in touched.iter().zip(packed.chunks(width)) {
        let selectors = slots::select(slot, &dest.shape()[..depth]);
        let mut place = dest.slice_mut(selectors).expect("the slot exists");
        let row = TensorView::from_slice(row, place.shape()).expect("a row fills a slot");
        copy_view(&Sequential, &row, &mut place);
    }
    Ok(())
}

/// The values, in ascending order and once each.
fn distinct(values: &[usize]) -> Result<Buffer<usize>> {
    let mut sorted = Buffer::copy_of(values)?;
    sorted.sort_unstable();
    let mut count = 0;
    for next in 0..sorted.len() {
        if count == 0 || sorted[next] != sorted[count - 1] {
            sorted[count] = sorted[next];
            count += 1;
        }
    }
    sorted.truncate(count);
    Ok(sorted)
}

/// `out`, holding a copy of `dest`: what the forms that leave their destination alone work on.
pub(super) fn copied<'a, T: Element>(
    backend: &dyn Backend,
    dest: &TensorView<'_, T>,
    out: TensorViewMut<'a, T>,
) -> Result<TensorViewMut<'a, T>> {
    let mut out = out.into_output(dest.shape())?;
    copy_view(backend, dest, &mut out);
    Ok(out)
}
