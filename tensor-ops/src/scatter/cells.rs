//! The loop that updates single elements, and rows of a few, which it takes as one cell each.

use tensor_core::Element;
use tensor_core::kernel::simd::{LINE, PLACES_AHEAD, prefetch, prefetch_far, prefetch_onward};
use tensor_core::kernel::{INDEX_BLOCK, IndexWords, Indices, cache_sizes, cast};

/// How many cells are located before any of them is written. Taken one at a time,
/// each load can end up waiting for the address of the store before it.
pub(super) const TOGETHER: usize = 4;
/// How many updates go with each prefetch of what is read in order.
const GROUP: usize = 2 * TOGETHER;
/// Cells that take up to one part in this many of the shared cache are not prefetched. The CPU
/// overlaps its waits for that cache by itself.
const NEAR_SHARE: usize = 8;
/// Updates to one cell that come this many in a row are quicker kept in a register.
const LONG_RUN: usize = 6;

/// What is prefetched of the destination.
#[derive(Clone, Copy)]
pub(super) enum Ahead {
    /// The cells of later updates.
    Cells,
    /// What is updated after these cells, by `step` bytes for each update.
    Sweep { next: *const u8, step: usize },
}

impl Ahead {
    pub(super) const NOTHING: Self = Self::Sweep { next: std::ptr::null(), step: 0 };

    /// For one task's cells, of so many `bytes`.
    pub(super) fn within(bytes: usize) -> Self {
        if bytes > cache_sizes().shared / NEAR_SHARE { Self::Cells } else { Self::NOTHING }
    }

    /// For one of `lines` lines of so many `bytes` and `updates`, which the one at `next` follows.
    pub(super) fn of_line<W>([lines, bytes, updates]: [usize; 3], next: *const W) -> Self {
        let (step, own) = (bytes.div_ceil(updates), cache_sizes().own);
        match step * GROUP <= LINE && 2 * bytes <= own && lines * bytes > own {
            true => Self::Sweep { next: next.cast(), step },
            false => Self::within(lines * bytes / 2),
        }
    }
}

/// Combines each of `values` into the cell that its place names, counted from `first`. Any places
/// beyond the values are only prefetched.
#[inline(always)]
pub(super) fn update_cells<C: Copy>(
    (cells, ahead): (&mut [C], &mut Ahead),
    (places, first): (Indices<'_>, usize),
    values: &[C],
    combine: impl Fn(C, C) -> C + Copy,
) {
    match places.words() {
        IndexWords::Narrow(places) => {
            for_each_block((cells, ahead), (places, first), values, &|cells, block| {
                block.apply(cells, combine)
            });
        }
        IndexWords::Wide(places) => {
            for_each_block((cells, ahead), (places, first), values, &|cells, block| {
                block.apply(cells, combine)
            });
        }
    }
}

/// Some updates, and the way that suits them.
struct Block<'a, C, P> {
    places: &'a [P],
    first: usize,
    values: &'a [C],
    has_long_runs: bool,
    /// Places whose cells are prefetched meanwhile.
    later: &'a [P],
    /// An address that is prefetched meanwhile, and how far it moves with each update.
    sweep: (*const u8, usize),
}

type Apply<'a, C, P> = &'a dyn Fn(&mut [C], Block<'_, C, P>);

#[inline(never)]
fn for_each_block<C, P: Element>(
    (cells, ahead): (&mut [C], &mut Ahead),
    (mut onward, first): (&[P], usize),
    values: &[C],
    apply: Apply<'_, C, P>,
) {
    let (is_far, start) = (matches!(ahead, Ahead::Cells), cells.as_ptr().wrapping_sub(first));
    for &place in onward.iter().take(if is_far { PLACES_AHEAD } else { 0 }) {
        prefetch_far(start.wrapping_add(cast(place)));
    }
    for values in values.chunks(INDEX_BLOCK) {
        let places = &onward[..values.len()];
        let later = onward.get(PLACES_AHEAD..).filter(|_| is_far && !is_sweeping::<C, P>(places));
        let sweep = match ahead {
            Ahead::Sweep { next, step: step @ 1.. } => {
                (std::mem::replace(next, next.wrapping_add(values.len() * *step)), *step)
            }
            // Asking for no address at all is slow.
            _ => (values.as_ptr().cast(), 0),
        };
        let (later, has_long_runs) = (later.unwrap_or(&[]), has_long_runs(places));
        apply(cells, Block { places, first, values, has_long_runs, later, sweep });
        onward = &onward[values.len()..];
    }
}

impl<C: Copy, P: Element> Block<'_, C, P> {
    #[inline(always)]
    fn apply(self, cells: &mut [C], combine: impl Fn(C, C) -> C + Copy) {
        let done = match (self.has_long_runs, self.later) {
            (true, _) => 0,
            (_, []) => self.apply_near(cells, combine),
            _ => self.apply_far(cells, combine),
        };
        let (places, values, first) = (&self.places[done..], &self.values[done..], self.first);
        let cell = |place: P| cast::<P, usize>(place) - first;
        // Long runs, or the last few updates, with each run's cell in a register.
        let Some(&(mut open)) = places.first() else { return };
        let mut total = cells[cell(open)];
        for (places, values) in places.chunks(GROUP).zip(values.chunks(GROUP)) {
            prefetch_onward(places.as_ptr());
            prefetch_onward(values.as_ptr());
            if const { size_of::<C>() <= size_of::<u64>() }
                && let (Some(places), Some(values)) =
                    (places.as_array::<GROUP>(), values.as_array::<GROUP>())
                && places.iter().all(|&place| place == open)
            {
                total = values.iter().fold(total, |total, &value| combine(total, value));
                continue;
            }
            for (&place, &value) in places.iter().zip(values) {
                if place != open {
                    cells[cell(open)] = total;
                    (open, total) = (place, cells[cell(place)]);
                }
                total = combine(total, value);
            }
        }
        cells[cell(open)] = total;
    }

    /// Applies the whole groups, and says how many updates that makes.
    #[inline(never)]
    fn apply_near(&self, cells: &mut [C], combine: impl Fn(C, C) -> C + Copy) -> usize {
        let Self { places, first, values, sweep: (mut next, step), .. } = *self;
        let groups = places.as_chunks::<GROUP>().0;
        for (places, values) in groups.iter().zip(values.as_chunks::<GROUP>().0) {
            prefetch_lists(places, values);
            prefetch(next);
            next = next.wrapping_add(GROUP * step);
            for (&places, values) in places.as_chunks().0.iter().zip(values.as_chunks().0) {
                update_together(cells, (places, first), values, combine);
            }
        }
        groups.len() * GROUP
    }

    /// The same for cells that are prefetched.
    #[inline(never)]
    fn apply_far(&self, cells: &mut [C], combine: impl Fn(C, C) -> C + Copy) -> usize {
        let Self { places, first, values, later, .. } = *self;
        let start = cells.as_ptr().wrapping_sub(first);
        let groups = places.as_chunks().0.iter().zip(later.as_chunks::<TOGETHER>().0);
        let done = groups.len() * TOGETHER;
        for ((places, later), values) in groups.zip(values.as_chunks().0) {
            prefetch_lists(places, values);
            later.iter().for_each(|&place| prefetch_far(start.wrapping_add(cast(place))));
            update_together(cells, (*places, first), values, combine);
        }
        done
    }
}

/// Among updates at random places, the hardware loses track of the lists that they come from.
#[inline(always)]
fn prefetch_lists<P, C, const N: usize>(places: &[P; N], values: &[C; N]) {
    prefetch_onward(places.as_ptr());
    for line in 0..size_of_val(values).div_ceil(LINE) {
        prefetch_onward(values.as_ptr().wrapping_byte_add(line * LINE));
    }
}

#[inline(always)]
fn update_together<C: Copy, P: Element>(
    cells: &mut [C],
    (places, first): ([P; TOGETHER], usize),
    values: &[C; TOGETHER],
    combine: impl Fn(C, C) -> C,
) {
    for n in 0..TOGETHER {
        let cell = &mut cells[cast::<P, usize>(places[n]) - first];
        *cell = combine(*cell, values[n]);
    }
}

/// A guess, from a few samples.
#[inline(always)]
fn has_long_runs<P: Element>(places: &[P]) -> bool {
    let step = places.len() / 5;
    step > LONG_RUN
        && (0..4).filter(|n| places[n * step] == places[n * step + LONG_RUN]).count() >= 3
}

/// Whether the places seem to rise by a fraction of a cache line each, which the hardware foresees.
#[inline(always)]
fn is_sweeping<C, P: Element>(places: &[P]) -> bool {
    let [first, middle, last] =
        [0, places.len() / 2, places.len() - 1].map(|n| cast::<P, usize>(places[n]));
    first < middle && middle < last && (last - first) * size_of::<C>() < places.len() * LINE / 4
}
