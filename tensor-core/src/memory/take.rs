//! Copying the rows or the single elements that a list of ids names.

use super::cache_sizes::cache_sizes;
use super::row_list::{RowList, Traffic};
use super::rows::{Rows, RowsMut};
use super::simd::{LINE, PLACES_AHEAD, prefetch_far};
use crate::element::Element;
use crate::exec::work;
use crate::index::indices::{INDEX_BLOCK, Indices};

/// Single elements within this many times a core's cache arrive sooner than they can be prefetched.
const NEAR_CACHES: usize = 4;

/// Fills `out` with the rows that `ids` name, and says whether all exist.
pub fn take_rows<T: Element>(
    rows: Rows<'_, T>,
    ids: Indices<'_>,
    mut out: RowsMut<'_, T>,
    traffic: Traffic,
) -> bool {
    if let (1, Some(values), Some(out)) = (rows.width(), rows.as_slice(), out.as_mut_slice()) {
        return take_elements(values, ids, out);
    }
    let mut list = RowList::new(rows.width());
    let ahead = list.ahead(traffic);
    work::blocks(0..out.count(), INDEX_BLOCK).all(|block| {
        let all_exist = list.find(rows, ids.range(block.start..ids.len().min(block.end + ahead)));
        list.copy_to(out.range(block), traffic);
        all_exist
    })
}

/// [`take_rows`] for single elements.
#[inline]
pub fn take_elements<T: Element>(values: &[T], ids: Indices<'_>, out: &mut [T]) -> bool {
    // A negative id then reads as one past the end.
    let reachable = &values[..values.len().min(i32::MAX as usize + 1)];
    let taken = match ids {
        Indices::I32(ids) => take::<T, u32>(reachable, bytemuck::cast_slice(ids), out),
        Indices::U32(ids) => take(values, ids, out),
        Indices::I64(ids) => take::<T, u64>(values, bytemuck::cast_slice(ids), out),
        Indices::U64(ids) => take(values, ids, out),
    };
    taken.is_some()
}

#[inline(never)]
fn take<T: Element, I: Copy + Into<u64>>(values: &[T], ids: &[I], out: &mut [T]) -> Option<()> {
    let place = |id: I| usize::try_from(id.into()).unwrap_or(usize::MAX);
    let get = |id: I| values.get(place(id)).copied();
    let ((groups, rest), (fours, last_ids)) = (out.as_chunks_mut::<4>(), ids.as_chunks());
    let is_far = size_of_val(values) > LINE * PLACES_AHEAD
        && size_of_val(values) > NEAR_CACHES * cache_sizes().own
        && !creeps(ids, LINE / size_of::<T>());
    let later = if is_far { fours.get(PLACES_AHEAD / 4..).unwrap_or(&[]) } else { &[] };
    for (n, (out, &[a, b, c, d])) in groups.iter_mut().zip(fours).enumerate() {
        if let Some(later) = later.get(n) {
            later.iter().for_each(|&id| prefetch_far(values.as_ptr().wrapping_add(place(id))));
        }
        *out = [get(a)?, get(b)?, get(c)?, get(d)?];
    }
    rest.iter_mut().zip(last_ids).try_for_each(|(cell, &id)| get(id).map(|value| *cell = value))
}

/// Whether the ids seem to rise by no more than `step` at a time, which the hardware follows.
fn creeps<I: Copy + Into<u64>>(ids: &[I], step: usize) -> bool {
    let first = &ids[..ids.len().min(16)];
    first.is_sorted_by_key(|&id| id.into())
        && first
            .first()
            .zip(first.last())
            .is_some_and(|(&a, &b)| b.into() - a.into() <= (16 * step) as u64)
}
