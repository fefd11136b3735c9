//! Many updates to few rows, by a reduction that is exact in any order.
//!
//! Each task applies a stretch of the updates to rows of its own, and those are then applied to the
//! destination. So no task reads the whole index.

use std::ops::Range;

use tensor_core::kernel::simd::LINE;
use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Buffer, RowsMut, TableMut, cache_sizes};
use tensor_core::{Backend, Element};

use super::reduce::Rule;
use super::source::Source;
use super::supply::{RowPiece, Supply};

/// Each task must have this many updates for each row, or merging costs what sharing gains.
const UPDATES_PER_ROW: usize = 4;

/// Scatters this way if it suits, and says whether it did. There are `count` rows of updates, which
/// take this `cost`, and `apply` sends a range of them to a matrix of the destination's shape.
pub(super) fn scatter<W: Element>(
    backend: &dyn Backend,
    rule: Rule,
    [count, cost]: [usize; 2],
    mut dest: TableMut<'_, W>,
    apply: &(dyn Fn(Range<usize>, RowsMut<'_, W>) + Sync),
) -> bool {
    let (rows, width) = (dest.count(), dest.width());
    let row_bytes = width * size_of::<W>();
    let tasks = work::useful_threads(backend, cost).min(count / UPDATES_PER_ROW / rows);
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
            apply(positions, RowsMut::new(&mut own[..rows * width], rows, width));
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
