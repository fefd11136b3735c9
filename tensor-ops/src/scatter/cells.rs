//! The loop that updates single elements.

use tensor_core::Element;
use tensor_core::kernel::simd::{PLACES_AHEAD, prefetch_far};
use tensor_core::kernel::{INDEX_BLOCK, IndexWords, Indices, cache_sizes, cast};

/// How many single elements are located before any of them is written. Taken one at a time,
/// each load can end up waiting for the address of the store before it.
pub(super) const TOGETHER: usize = 4;
/// Updates to one cell that come this many in a row are quicker kept in a register.
const LONG_RUN: usize = 6;

/// Combines each of `values` into the cell that its place names, counted from `first`. Any places
/// beyond the values are only prefetched.
#[inline(always)]
pub(super) fn update_cells<W: Element>(
    cells: &mut [W],
    (places, first): (Indices<'_>, usize),
    values: &[W],
    combine: impl Fn(W, W) -> W,
) {
    match places.words() {
        IndexWords::Narrow(places) => update(cells, (places, first), values, combine),
        IndexWords::Wide(places) => update(cells, (places, first), values, combine),
    }
}

#[inline(never)]
fn update<W: Element, P: Element>(
    cells: &mut [W],
    (places, first): (&[P], usize),
    values: &[W],
    combine: impl Fn(W, W) -> W,
) {
    let cell = |place: P| cast::<P, usize>(place) - first;
    let is_far = size_of_val(cells) > cache_sizes().own;
    if is_far {
        places
            .iter()
            .take(PLACES_AHEAD)
            .for_each(|&place| prefetch_far(cells.as_ptr().wrapping_add(cell(place))));
    }
    for (block, values) in values.chunks(INDEX_BLOCK).enumerate() {
        let onward = &places[block * INDEX_BLOCK..];
        let places = &onward[..values.len()];
        if has_long_runs(places) {
            let mut at = cell(places[0]);
            let mut total = cells[at];
            for (&place, &value) in places.iter().zip(values) {
                if cell(place) != at {
                    cells[at] = total;
                    at = cell(place);
                    total = cells[at];
                }
                total = combine(total, value);
            }
            cells[at] = total;
            continue;
        }
        let later =
            onward.get(PLACES_AHEAD..).filter(|_| is_far).unwrap_or(&[]).as_chunks::<TOGETHER>().0;
        let ((groups, rest), (values, last_values)) =
            (places.as_chunks::<TOGETHER>(), values.as_chunks::<TOGETHER>());
        for (n, (&places, &values)) in groups.iter().zip(values).enumerate() {
            if let Some(later) = later.get(n) {
                later
                    .iter()
                    .for_each(|&place| prefetch_far(cells.as_ptr().wrapping_add(cell(place))));
            }
            for (at, value) in places.map(cell).into_iter().zip(values) {
                cells[at] = combine(cells[at], value);
            }
        }
        for (&place, &value) in rest.iter().zip(last_values) {
            cells[cell(place)] = combine(cells[cell(place)], value);
        }
    }
}

/// A guess, from a few samples.
#[inline(always)]
fn has_long_runs<P: Element>(places: &[P]) -> bool {
    let step = places.len() / 5;
    step > LONG_RUN
        && (0..4).filter(|n| places[n * step] == places[n * step + LONG_RUN]).count() >= 3
}
