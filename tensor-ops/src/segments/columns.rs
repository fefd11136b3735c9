//! Folding segments of vectors, each column by itself.
//!
//! Up to `LANES` items are their own lanes, and are folded straight from the input, `LEAVES` at
//! a time. More are first chained into lanes in memory.

use tensor_core::kernel::work;
use tensor_core::{Number, Result};

use super::bounds::Segments;
use super::fold::{Fold, Loops};
use super::lanes::{LANES, VECTOR};
use super::vectors::{Items, LEAVES, NARROW};
use crate::room::Room;

/// How many columns are folded at a time: a page of each item.
pub(super) const STRIP: usize = 1024;
/// Items that are added to a lane in one visit. Each is a stream for the hardware to prefetch.
const CHAINED: usize = 4;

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

    /// Folds what it can of the narrow segments from `first` on in one call. Returns where it stopped.
    #[inline]
    pub(super) fn fold_short(
        &self,
        segments: Segments<'_, T>,
        first: usize,
        divides: bool,
        out: &mut [T::Wide],
    ) -> usize {
        let Padded { loops, blank } = self.own;
        if segments.bounds.len(first) > loops.most_in_one_pass {
            return first;
        }
        (loops.fold_short)(segments, first, blank, divides, out)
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
        if own.loops.any_order && width > NARROW && items.count > 0 && divisor.is_none() {
            // One lane is enough, and reads the items in the order that they lie in.
            chain_all(own.loops, items, out);
            return Ok(());
        }
        if items.count <= LANES {
            fold_lanes(own, wide, items, self.partial, divisor, out);
            return Ok(());
        }
        let padded = self.lanes.take(LANES * width + VECTOR)?;
        let lanes = &mut padded[..LANES * width];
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
        let lanes = Items { values: padded, stride: width, count: LANES };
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

/// Folding in halves ends with the even lanes' total and the odd ones'. So many lanes are folded as
/// those two groups, and then the groups' totals are.
#[inline]
fn fold_lanes<T: Number>(
    Padded { loops, blank }: Padded<'_, T>,
    wide: Padded<'_, T::Wide>,
    lanes: Items<'_, T>,
    partial: &mut [T::Wide],
    divisor: Option<T::Wide>,
    out: &mut [T::Wide],
) {
    if lanes.count <= if out.len() <= NARROW { loops.most_in_one_pass } else { LEAVES } {
        return (loops.halve)(lanes, blank, divisor, out);
    }
    let (count, stride) = (LANES / LEAVES, out.len());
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
