//! Folding segments of vectors, each column by itself.
//!
//! Up to `LANES` items are their own lanes, and are folded straight from the input, eight at a
//! time. More are first chained into lanes in memory.

use tensor_core::kernel::{Arithmetic, copy::copy_row, work};
use tensor_core::{Number, Result, vectorize};

use super::fold::{Fold, Loops};
use super::lanes::{LANES, VECTOR, each, terms};
use super::monoid::Monoid;
use crate::room::Room;

/// How many columns are folded at a time: a page of each item.
pub(super) const STRIP: usize = 1024;
/// Items that are added to a lane in one visit. Each is a stream for the hardware to prefetch.
const CHAINED: usize = 4;
/// Items that one pass folds in halves.
const LEAVES: usize = 8;
/// Up to this width a pass is over so soon that, where order is free, one takes all lanes.
const NARROW: usize = 128;

pub(super) const fn any_order<M: Monoid, T: Number>() -> bool {
    !(M::ROUNDS && T::DTYPE.is_float())
}

/// `count` items that start `stride` apart in `values`. They are as wide as the output.
#[derive(Clone, Copy)]
pub(super) struct Items<'a, T> {
    pub(super) values: &'a [T],
    pub(super) stride: usize,
    pub(super) count: usize,
}

impl<T> Items<'_, T> {
    /// Every `step`-th item from `first`, which is one of them, on.
    #[inline]
    fn stepped(self, first: usize, step: usize) -> Self {
        let (values, count) =
            (&self.values[first * self.stride..], (self.count - first).div_ceil(step));
        Self { values, stride: self.stride * step, count }
    }
}

/// A fold's loops, with identities that stand in for the items that a short segment lacks.
#[derive(Clone, Copy)]
struct Padded<'a, T: Number> {
    loops: &'a Loops<T>,
    blank: &'a [T],
}

/// What folding strips of some width takes.
pub(super) struct Strips<'a, T: Number> {
    own: Padded<'a, T>,
    wide: Padded<'a, T::Wide>,
    partial: &'a mut [T::Wide],
    lanes: Room<T::Wide>,
}

impl<'a, T: Number> Strips<'a, T> {
    pub(super) fn new(
        fold: &'a Fold<T>,
        width: usize,
        rooms: &'a mut (Room<T>, Room<T::Wide>),
    ) -> Result<Self> {
        // A strip that is narrower than a vector is still read a vector at a time.
        let width = width.max(VECTOR);
        let blank = rooms.0.take(width)?;
        let (wide_blank, partial) =
            rooms.1.take(width + LANES / LEAVES * width)?.split_at_mut(width);
        blank.fill(fold.own.identity);
        wide_blank.fill(fold.wide.identity);
        let (own, wide) =
            (Padded { loops: &fold.own, blank }, Padded { loops: &fold.wide, blank: wide_blank });
        Ok(Self { own, wide, partial, lanes: Room::default() })
    }

    /// Folds at most a block of `items` into `out`, and divides by `divisor`.
    #[inline]
    pub(super) fn fold(
        &mut self,
        items: Items<'_, T>,
        divisor: Option<T::Wide>,
        out: &mut [T::Wide],
    ) -> Result<()> {
        let (own, wide, width) = (self.own, self.wide, out.len());
        if items.count <= LANES {
            fold_lanes(own, wide, items, self.partial, divisor, out);
            return Ok(());
        }
        let lanes = self.lanes.take(LANES * width)?;
        if items.stride == width {
            // Without gaps, an item for each lane makes one long item.
            let (count, rest) = (items.count / LANES, items.count % LANES);
            chain_all(own.loops, Items { stride: LANES * width, count, ..items }, lanes);
            let rest_items =
                Items { values: &items.values[count * lanes.len()..], stride: 0, count: 1 };
            (own.loops.chain)(rest_items, false, &mut lanes[..rest * width]);
        } else {
            for (first, lane) in lanes.chunks_exact_mut(width).enumerate() {
                chain_all(own.loops, items.stepped(first, LANES), lane);
            }
        }
        let lanes = Items { values: lanes, stride: width, count: LANES };
        fold_lanes(wide, wide, lanes, self.partial, divisor, out);
        Ok(())
    }
}

fn chain_all<T: Number>(loops: &Loops<T>, items: Items<'_, T>, totals: &mut [T::Wide]) {
    for some in work::blocks(0..items.count, CHAINED) {
        (loops.chain)(
            Items { count: some.len(), ..items.stepped(some.start, 1) },
            some.start == 0,
            totals,
        );
    }
}

/// Folding in halves ends with the even lanes' total and the odd ones', and so on further down. So
/// many lanes are folded as a few interleaved groups, and then the groups' totals are.
#[inline]
fn fold_lanes<T: Number>(
    Padded { loops, blank }: Padded<'_, T>,
    wide: Padded<'_, T::Wide>,
    lanes: Items<'_, T>,
    partial: &mut [T::Wide],
    divisor: Option<T::Wide>,
    out: &mut [T::Wide],
) {
    if lanes.count <= LEAVES || loops.any_order && out.len() <= NARROW {
        return (loops.halve)(lanes, blank, divisor, out);
    }
    let (count, stride) = (if lanes.count <= 2 * LEAVES { 2 } else { 4 }, out.len());
    for group in 0..count {
        (loops.halve)(
            lanes.stepped(group, count),
            blank,
            None,
            &mut partial[group * stride..][..stride],
        );
    }
    (wide.loops.halve)(Items { values: partial, stride, count }, wide.blank, divisor, out);
}

/// Folds up to [`LEAVES`] items in halves, or any number where the order is free.
pub(super) fn halve<M: Monoid, T: Number>(
    items: Items<'_, T>,
    blank: &[T],
    divisor: Option<T::Wide>,
    out: &mut [T::Wide],
) {
    let width = out.len();
    let divisor = divisor.filter(|_| T::DTYPE.is_float());
    if width < VECTOR {
        if items.values.len() < items.count.saturating_sub(1) * items.stride + VECTOR {
            return halve_last::<M, T>(items, divisor, out);
        }
        let mut whole = [M::identity(); VECTOR];
        halve::<M, T>(items, blank, divisor, &mut whole);
        return copy_row(out, &whole[..width]);
    }
    if const { any_order::<M, T>() } {
        return fold_in_any_order::<M, T>(items, out);
    }
    vectorize!(@256 simd => {
        let (Items { values, stride, count }, divisor, out) = (items, divisor, &mut *out);
        let (width, each) = (out.len(), each::<M::Totals, T::Wide>);
        let mut leaves = [blank; LEAVES];
        for (n, leaf) in leaves.iter_mut().enumerate() {
            let (from, start) = std::hint::select_unpredictable(n < count, (values, n * stride), (blank, 0));
            *leaf = &from[start..][..width];
        }
        macro_rules! leaf {
            ($n:literal, $at:ident) => {
                terms::<M, T>(simd, leaves[$n][$at..].first_chunk().expect("a vector fits"))
            };
        }
        for next in (0..width.div_ceil(VECTOR)).map(|step| step * VECTOR) {
            // The last vector may overlap the one before it.
            let at = next.min(width - VECTOR);
            let mut quad = [leaf!(0, at), leaf!(1, at), leaf!(2, at), leaf!(3, at)];
            if count > LEAVES / 2 {
                quad = [
                    each(quad[0], leaf!(4, at)),
                    each(quad[1], leaf!(5, at)),
                    each(quad[2], leaf!(6, at)),
                    each(quad[3], leaf!(7, at)),
                ];
            }
            // Lanes start from the identity, which shows only in that no sum is -0.0.
            let total = each(each(quad[0], quad[2]), each(quad[1], quad[3]));
            let mut total = each(total, [M::identity(); VECTOR]);
            if const { T::DTYPE.is_float() } && let Some(divisor) = divisor {
                for total in &mut total {
                    *total = total.over(divisor);
                }
            }
            out[at..at + VECTOR].copy_from_slice(&total);
        }
    });
}

fn fold_in_any_order<M: Monoid, T: Number>(items: Items<'_, T>, out: &mut [T::Wide]) {
    vectorize!(@256 simd => {
        let (Items { values, stride, count }, last) = (items, out.len() - VECTOR);
        for next in (0..out.len().div_ceil(2 * VECTOR)).map(|step| step * 2 * VECTOR) {
            // The last vectors may overlap those before them.
            let places = [next.min(last), (next + VECTOR).min(last)];
            let mut totals = [[M::identity(); VECTOR]; 2];
            for item in 0..count {
                let pair = &values[item * stride + places[0]..][..places[1] - places[0] + VECTOR];
                for (total, values) in totals.iter_mut().zip([pair.first_chunk(), pair.last_chunk()]) {
                    *total = each::<M::Totals, _>(*total, terms::<M, T>(simd, values.expect("a vector fits")));
                }
            }
            for (at, total) in places.into_iter().zip(totals) {
                out[at..at + VECTOR].copy_from_slice(&total);
            }
        }
    });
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
        let half =
            |n| M::combine(M::combine(leaf(n), leaf(n + 4)), M::combine(leaf(n + 2), leaf(n + 6)));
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
                let values = values[item * stride + tile * LANES..][..LANES].as_chunks().0;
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
