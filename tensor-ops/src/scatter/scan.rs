//! Picking one owner's updates out of the whole index, without a branch for each.

use std::ops::Range;

use fearless_simd::{prelude::*, u32x8};
use tensor_core::kernel::simd::{compress8, prefetch_onward};
use tensor_core::kernel::{INDEX_BLOCK, IndexWords, Indices, cast, work};
use tensor_core::{Element, vectorize};

use super::burst::{Burst, Origins};

/// The most rows that a destination can have, for its index to be scanned.
pub(super) const MOST_ROWS: usize = u32::MAX as usize;
/// An owner's share of this many updates is about a block, if there are two.
const SPAN: usize = 2 * INDEX_BLOCK;

static POSITIONS: [u32; SPAN] = {
    let (mut positions, mut n) = ([0; SPAN], 0);
    while n < SPAN {
        positions[n] = n as u32;
        n += 1;
    }
    positions
};

/// Hands `visit` the updates to the `owned` rows.
pub(super) fn scan(targets: Indices<'_>, owned: &Range<usize>, visit: &mut dyn FnMut(Burst<'_>)) {
    scan_with(targets, owned, &|span| &POSITIONS[..span.len()], &mut |span, rows, positions| {
        // In an index that is roughly in order, a span is wholly one owner's.
        let origins = match rows.len() == span.len() {
            true => Origins::From(span.start),
            false => Origins::Listed(span.start, positions.into()),
        };
        visit(Burst { rows: rows.into(), first_row: 0, origins });
    });
}

type VisitPicked<'a, T> = &'a mut dyn FnMut(Range<usize>, &[u32], &[T]);

/// For each span of the index, hands `visit` the `owned` rows that it names, counted from the first,
/// and the `cargo` that goes with them. Single elements take so little time each that they are their
/// own cargo.
pub(super) fn scan_with<'a, T: Element>(
    targets: Indices<'_>,
    owned: &Range<usize>,
    cargo: &dyn Fn(Range<usize>) -> &'a [T],
    visit: VisitPicked<'_, T>,
) {
    let mut out = ([0; SPAN + 8], [T::default(); SPAN + 8]);
    for span in work::blocks(0..targets.len(), SPAN) {
        let count = match targets.range(span.clone()).words() {
            IndexWords::Narrow(rows) => pick(rows, cargo(span.clone()), owned, &mut out),
            IndexWords::Wide(rows) => pick(rows, cargo(span.clone()), owned, &mut out),
        };
        if count > 0 {
            visit(span, &out.0[..count], &out.1[..count]);
        }
    }
}

fn pick<I: Element, T: Element>(
    rows: &[I],
    cargo: &[T],
    owned: &Range<usize>,
    (own, picked): &mut ([u32; SPAN + 8], [T; SPAN + 8]),
) -> usize {
    let ((rows, rest), (cargo, last_cargo)) = (rows.as_chunks::<8>(), cargo.as_chunks::<8>());
    let mut count = vectorize!(@256 simd => {
        let (first, len) = (u32x8::splat(simd, owned.start as u32), u32x8::splat(simd, owned.len() as u32));
        let (own, picked, mut count) = (&mut *own, &mut *picked, 0);
        for (rows, cargo) in rows.iter().zip(cargo) {
            prefetch_onward(rows.as_ptr());
            prefetch_onward(cargo.as_ptr());
            let rows = u32x8::from_fn(simd, |lane| cast(rows[lane])) - first;
            let (mask, at) = (rows.simd_lt(len).to_bitmask() as u8, count % SPAN);
            compress8(simd, rows.as_array(), mask, own[at..].first_chunk_mut().expect("eight more fit"));
            compress8(simd, cargo, mask, picked[at..].first_chunk_mut().expect("eight more fit"));
            count += mask.count_ones() as usize;
        }
        count
    });
    let rest = rest.iter().map(|&row| cast::<I, usize>(row)).zip(last_cargo);
    for (row, &value) in rest.filter(|(row, _)| owned.contains(row)) {
        (own[count], picked[count]) = ((row - owned.start) as u32, value);
        count += 1;
    }
    count
}
