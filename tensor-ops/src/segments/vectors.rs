//! The loops that fold items which are vectors.

use std::hint::select_unpredictable;

use tensor_core::kernel::simd::{STREAM_AHEAD, Simd, prefetch_after};
use tensor_core::kernel::{Arithmetic, cast, copy::copy_row};
use tensor_core::{Number, vectorize};

use super::bounds::Segments;
use super::lanes::{LANES, VECTOR, Vector, each, terms};
use super::monoid::{Monoid, any_order};

/// Items that one pass folds in halves.
pub(super) const LEAVES: usize = 2 * FEW;
/// Up to this many take a loop of their own.
const FEW: usize = 8;
/// Up to this width a pass is over so soon that calls and mispredicted branches count.
pub(super) const NARROW: usize = 128;

/// `count` items that start `stride` apart in `values`. They are as wide as the output.
#[derive(Clone, Copy)]
pub(super) struct Items<'a, T> {
    pub(super) values: &'a [T],
    pub(super) stride: usize,
    pub(super) count: usize,
}

/// The most narrow items that are best folded in one pass.
pub(super) const fn most_in_one_pass<M: Monoid, T: Number>() -> usize {
    if any_order::<M, T>() { 2 * LANES } else { LEAVES }
}

/// Folds the narrow segments from `first` on into their items of `out`, for as long as each takes
/// one pass. Returns the first that it left, and may have overwritten the items from there on.
pub(super) fn fold_short<M: Monoid, T: Number>(
    segments: Segments<'_, T>,
    first: usize,
    blank: &[T],
    divides: bool,
    out: &mut [T::Wide],
) -> usize {
    vectorize!(@256 simd => {
        let (Segments { values, bounds, width }, out) = (segments, &mut *out);
        let (mut start, spilled) = (bounds.start(first), VECTOR.saturating_sub(width));
        for segment in first..bounds.count() {
            let end = bounds.start(segment + 1);
            let (count, values) = (end - start, values.get(start * width..end * width + spilled));
            let out = out.get_mut(segment * width..(segment + 1) * width + spilled);
            let Some((values, out)) = values.zip(out).filter(|_| count <= most_in_one_pass::<M, T>()) else {
                return segment;
            };
            prefetch_after(values, STREAM_AHEAD);
            let divisor = divides.then(|| cast(count as i64));
            one_pass::<M, T>(simd, Items { values, stride: width, count }, blank, divisor, out);
            start = end;
        }
        bounds.count()
    })
}

/// Folds up to [`LEAVES`] items in halves, or any number where the order is free.
pub(super) fn halve<M: Monoid, T: Number>(
    items: Items<'_, T>,
    blank: &[T],
    divisor: Option<T::Wide>,
    out: &mut [T::Wide],
) {
    if out.len() >= VECTOR {
        vectorize!(@256 simd => one_pass::<M, T>(simd, items, blank, divisor, out));
    } else if items.values.len() >= items.count.saturating_sub(1) * items.stride + VECTOR {
        let mut whole = [M::identity(); VECTOR];
        halve::<M, T>(items, blank, divisor, &mut whole);
        copy_row(out, &whole[..out.len()]);
    } else {
        halve_last::<M, T>(items, divisor, out);
    }
}

/// [`halve`] for an `out` of at least a vector. The last vector may overlap the one before it.
#[inline(always)]
fn one_pass<M: Monoid, T: Number>(
    simd: impl Simd,
    Items { values, stride, count }: Items<'_, T>,
    blank: &[T],
    divisor: Option<T::Wide>,
    out: &mut [T::Wide],
) {
    let (width, last, each) = (out.len(), out.len() - VECTOR, each::<M::Totals, T::Wide>);
    if const { any_order::<M, T>() } {
        for next in (0..width.div_ceil(2 * VECTOR)).map(|step| step * 2 * VECTOR) {
            let (left, right) = (next.min(last), (next + VECTOR).min(last));
            let mut totals = [[M::identity(); VECTOR]; 2];
            for item in 0..count {
                let pair = &values[item * stride + left..][..right - left + VECTOR];
                totals[0] = each(totals[0], terms_from::<M, T>(simd, pair, 0));
                totals[1] = each(totals[1], terms_from::<M, T>(simd, pair, right - left));
            }
            out[left..left + VECTOR].copy_from_slice(&totals[0]);
            out[right..right + VECTOR].copy_from_slice(&totals[1]);
        }
        return;
    }
    let items = Items { values, stride, count };
    let (low, steps) = (leaves(items, 0, blank, width), 0..width.div_ceil(VECTOR));
    let steps = steps.map(|step| last.min(step * VECTOR));
    let mut half = [[M::identity(); VECTOR]; FEW / 2];
    if count > FEW {
        let high = leaves(items, FEW, blank, width);
        for at in steps {
            for n in 0..FEW / 2 {
                let [a, b, c, d] = [low[n], high[n], low[n + FEW / 2], high[n + FEW / 2]];
                half[n] = each(
                    each(terms_from::<M, T>(simd, a, at), terms_from::<M, T>(simd, b, at)),
                    each(terms_from::<M, T>(simd, c, at), terms_from::<M, T>(simd, d, at)),
                );
            }
            out[at..at + VECTOR].copy_from_slice(&total::<M, _>(half, divisor));
        }
        return;
    }
    let read = if width > NARROW { count } else { count.next_multiple_of(FEW / 2) };
    for at in steps {
        for n in 0..FEW / 2 {
            half[n] = terms_from::<M, T>(simd, low[n], at);
        }
        for n in 0..FEW / 2 {
            if n + FEW / 2 >= read {
                break;
            }
            half[n] = each(half[n], terms_from::<M, T>(simd, low[n + FEW / 2], at));
        }
        out[at..at + VECTOR].copy_from_slice(&total::<M, _>(half, divisor));
    }
}

/// The items from `first` on, with `blank` for those that there are not.
#[inline(always)]
fn leaves<'a, T>(
    items: Items<'a, T>,
    first: usize,
    blank: &'a [T],
    width: usize,
) -> [&'a [T]; FEW] {
    let mut leaves = [blank; FEW];
    for (leaf, n) in leaves.iter_mut().zip(first..) {
        let (from, start) =
            select_unpredictable(n < items.count, (items.values, n * items.stride), (blank, 0));
        *leaf = &from[start..][..width];
    }
    leaves
}

/// The last two halvings, and the division.
#[inline(always)]
fn total<M: Monoid, W: Number>(half: [Vector<W>; FEW / 2], divisor: Option<W>) -> Vector<W> {
    let each = each::<M::Totals, W>;
    // Lanes start from the identity, which shows only in that no sum is -0.0.
    let mut total =
        each(each(each(half[0], half[2]), each(half[1], half[3])), [M::identity(); VECTOR]);
    if let Some(divisor) = divisor {
        for total in &mut total {
            *total = total.over(divisor);
        }
    }
    total
}

#[inline(always)]
fn terms_from<M: Monoid, T: Number>(simd: impl Simd, values: &[T], at: usize) -> [T::Wide; VECTOR] {
    terms::<M, T>(simd, values[at..].first_chunk().expect("a vector fits"))
}

/// [`halve`] for narrow items that are too near the end of the input to be read as vectors.
#[cold]
fn halve_last<M: Monoid, T: Number>(
    items: Items<'_, T>,
    divisor: Option<T::Wide>,
    out: &mut [T::Wide],
) {
    for (column, out) in out.iter_mut().enumerate() {
        let leaf = |n: usize| match n < items.count {
            true => M::term(items.values[n * items.stride + column].to_wide()),
            false => M::identity(),
        };
        let pair = |n| M::combine(leaf(n), leaf(n + FEW));
        let half =
            |n| M::combine(M::combine(pair(n), pair(n + 4)), M::combine(pair(n + 2), pair(n + 6)));
        let first = M::combine(M::combine(half(0), half(1)), M::identity());
        let total = (LEAVES..items.count).map(leaf).fold(first, M::combine);
        *out = divisor.map_or(total, |divisor| total.over(divisor));
    }
}

/// Combines `items` into `totals` one after another, from the identity if they are `fresh`.
pub(super) fn chain<M: Monoid, T: Number>(
    items: Items<'_, T>,
    fresh: bool,
    totals: &mut [T::Wide],
) {
    let (tiles, rest) = totals.as_chunks_mut::<LANES>();
    let done = tiles.len() * LANES;
    vectorize!(@256 simd => {
        let (Items { values, stride, count }, fresh) = (items, fresh);
        for (tile, place) in tiles.iter_mut().enumerate() {
            let mut totals = if fresh { [M::identity(); LANES] } else { *place };
            for item in 0..count {
                let values = &values[item * stride + tile * LANES..][..LANES];
                prefetch_after(values, STREAM_AHEAD);
                let values = values.as_chunks().0;
                for (total, values) in totals.as_chunks_mut().0.iter_mut().zip(values) {
                    *total = each::<M::Totals, _>(*total, terms::<M, T>(simd, values));
                }
            }
            *place = totals;
        }
    });
    if rest.is_empty() {
        return;
    }
    if fresh {
        rest.fill(M::identity());
    }
    for item in 0..items.count {
        for (total, value) in rest.iter_mut().zip(&items.values[item * items.stride + done..]) {
            *total = M::combine(*total, M::term(value.to_wide()));
        }
    }
}
