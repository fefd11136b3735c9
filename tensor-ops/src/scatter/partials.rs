//! Many updates to few rows, by a reduction that is exact in any order.
//!
//! Each task applies a stretch of the updates to rows of its own, and those are then applied to the
//! destination. So no task reads the whole index.

use tensor_core::kernel::simd::LINE;
use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Buffer, RowsMut, TableMut, cache_sizes};
use tensor_core::{Backend, Element};

use super::job::{Updates, cost};
use super::reduce::Rule;
use super::source::Source;
use super::supply::{RowPiece, Supply};

/// Each task must have this many updates for each row, or merging costs what sharing gains.
const UPDATES_PER_ROW: usize = 4;

/// Scatters this way if it suits, and says whether it did.
pub(super) fn scatter<T: Element, W: Element>(
    backend: &dyn Backend,
    rule: Rule,
    updates: Updates<'_, T>,
    dest: &mut TableMut<'_, W>,
) -> bool {
    let (rows, width, count) = (dest.count(), dest.width(), updates.targets.len());
    let row_bytes = width * size_of::<W>();
    let tasks =
        work::useful_threads(backend, cost(count, row_bytes)).min(count / UPDATES_PER_ROW / rows);
    let suits = tasks > 1
        && rule.include_self
        && rule.is_associative::<W>()
        && rows * row_bytes <= 2 * cache_sizes().own;
    // Tasks that share a pair of cache lines take them from each other.
    let each = rows * width + 2 * LINE;
    let room = || Option::zip(Buffer::scratch(tasks * each).ok(), Buffer::scratch(rows).ok());
    let Some(((mut partials, mut every_row), identity)) =
        suits.then(room).flatten().zip(rule.identity())
    else {
        return false;
    };
    let stretches = Parts::equal(count, tasks);
    work::for_each(
        backend,
        stretches.ranges().zip(partials.chunks_mut(each)),
        |(positions, own)| {
            own.fill(identity);
            let dest = TableMut::Matrix(RowsMut::new(&mut own[..rows * width], rows, width));
            let supply = Supply::of(updates.targets, positions);
            rule.apply(&mut RowPiece::<T, W> { dest, supply, source: updates.source }, &mut []);
        },
    );
    every_row.iter_mut().enumerate().for_each(|(row, slot)| *slot = row);
    for own in partials.chunks_mut(each) {
        let own = RowsMut::new(&mut own[..rows * width], rows, width);
        let (supply, source) =
            (Supply::of((&*every_row).into(), 0..rows), Source::Rows(own.as_rows()));
        rule.apply(&mut RowPiece::<W, W> { dest: dest.reborrow(), supply, source }, &mut []);
    }
    true
}
