//! Replacing rows that each get many updates. Only a row's last one shows, so no other is read.

use tensor_core::kernel::simd::LINE;
use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Buffer, INDEX_BLOCK, IndexWords, Indices, TableMut};
use tensor_core::{Backend, Element};

use super::burst::Burst;
use super::job::Updates;
use super::reduce::{Reduce, Rule};
use super::sharing::cost;
use super::supply::{RowPiece, Supply};

/// Finding a row's last update takes about as long as writing this many bytes.
const FINDING: usize = LINE;
/// The ends of runs that are this long on average are quicker searched for than walked to.
const SEARCHED_RUN: usize = 64;

/// Scatters this way if it suits, and says whether it did.
pub(super) fn scatter<T: Element, W: Element>(
    backend: &dyn Backend,
    rule: Rule,
    updates: Updates<'_, T>,
    dest: &mut TableMut<'_, W>,
) -> bool {
    let (rows, count, row_bytes) =
        (dest.count(), updates.targets.len(), dest.width() * size_of::<W>());
    let suits = rule.reduce == Reduce::Replace
        && count.saturating_mul(row_bytes) >= rows.saturating_mul(row_bytes + FINDING)
        && u32::try_from(count).is_ok();
    let Some(mut ends) = suits.then(|| Buffer::scratch(rows).ok()).flatten() else { return false };
    match updates.targets.words() {
        _ if updates.ascending && count / SEARCHED_RUN >= rows => {
            search_last(updates.targets, &mut ends)
        }
        IndexWords::Narrow(targets) => find_last(targets, &mut ends),
        IndexWords::Wide(targets) => find_last(targets, &mut ends),
    }
    work::run(
        backend,
        &Parts::even(backend, rows, cost(1, row_bytes)),
        dest.reborrow(),
        |own, dest| {
            let bursts = |visit: &mut dyn FnMut(Burst<'_>)| {
                let (mut rows, mut origins) = ([0; INDEX_BLOCK], [0; INDEX_BLOCK]);
                for block in work::blocks(own.clone(), INDEX_BLOCK) {
                    let mut len = 0;
                    for (row, &end) in block.clone().zip(&ends[block]) {
                        (rows[len], origins[len]) =
                            (row - own.start, (end as usize).wrapping_sub(1));
                        len += usize::from(end > 0);
                    }
                    visit(Burst::listed(&rows[..len], &origins[..len]));
                }
            };
            let (supply, source) = (Supply::Computed(own.len(), &bursts), updates.source);
            rule.apply(&mut RowPiece::<T, W> { dest, supply, source }, &mut []);
        },
    );
    true
}

/// Sets each of `ends` to the position after its row's last update, or to 0 if there is none.
fn find_last<I: Copy + Into<u64>>(targets: &[I], ends: &mut [u32]) {
    let mut missing = ends.len();
    ends.fill(0);
    for (position, &row) in targets.iter().enumerate().rev() {
        let end = &mut ends[row.into() as usize];
        if *end == 0 {
            (*end, missing) = (position as u32 + 1, missing - 1);
            if missing == 0 {
                return;
            }
        }
    }
}

/// [`find_last`] for targets that ascend.
fn search_last(targets: Indices<'_>, ends: &mut [u32]) {
    let mut start = 0;
    for (row, slot) in ends.iter_mut().enumerate() {
        let is_past = |at: usize| at >= targets.len() || targets.get(at) > row;
        let mut reach = SEARCHED_RUN;
        while !is_past(start + reach) {
            reach *= 2;
        }
        let end = work::first_where(start..start + reach, is_past);
        (*slot, start) = (if end > start { end as u32 } else { 0 }, end);
    }
}
