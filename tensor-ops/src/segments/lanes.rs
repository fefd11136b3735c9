//! The order in which a segment's items are combined.
//!
//! Item `i` of a block goes to lane `i % LANES`, and the lanes are then folded in halves. The
//! totals of a longer segment's blocks are combined by the same rule. Nothing else enters into it,
//! so every axis, layout, instruction set and thread count gives the same bits.

use tensor_core::Number;
use tensor_core::kernel::simd::{Simd, cast8};

use super::monoid::Monoid;

/// The most items that are combined in one go. It bounds a lane's run of roundings.
pub(super) const BLOCK: usize = 2048;
/// Enough independent additions to keep a core busy, and most short rows fit in one step.
pub(super) const LANES: usize = 4 * VECTOR;
pub(super) const VECTOR: usize = 8;

pub(super) type Vector<W> = [W; VECTOR];

/// What each of `values` contributes.
#[inline(always)]
pub(super) fn terms<M: Monoid, T: Number>(simd: impl Simd, values: &Vector<T>) -> Vector<T::Wide> {
    let mut terms: Vector<T::Wide> = cast8(simd, values);
    for term in &mut terms {
        *term = M::term(*term);
    }
    terms
}

/// Combines two vectors, lane by lane.
#[inline]
pub(super) fn each<M: Monoid, W: Number>(mut a: Vector<W>, b: Vector<W>) -> Vector<W> {
    for lane in 0..VECTOR {
        a[lane] = M::combine(a[lane], b[lane]);
    }
    a
}

/// Folds all lanes in halves, down to one vector.
#[inline(always)]
pub(super) fn halve_lanes<M: Monoid, W: Number>(
    [a, b, c, d]: [Vector<W>; LANES / VECTOR],
) -> Vector<W> {
    each::<M, W>(each::<M, W>(a, c), each::<M, W>(b, d))
}

/// Folds a vector in halves, down to one value.
#[inline(always)]
pub(super) fn halve<M: Monoid, W: Number>([a, b, c, d, e, f, g, h]: Vector<W>) -> W {
    let both = M::combine;
    both(both(both(a, e), both(c, g)), both(both(b, f), both(d, h)))
}
