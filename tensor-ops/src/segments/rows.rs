//! Folding segments of scalars, with the lanes in registers.

use tensor_core::kernel::simd::{STREAM_AHEAD, Simd, prefetch_after};
use tensor_core::{Number, vectorize};

use super::bounds::Segments;
use super::lanes::{BLOCK, LANES, VECTOR, Vector, each, halve, halve_lanes, terms};
use super::monoid::{Monoid, any_order};

/// How many rows have their last vector folded together, which takes fewer shuffles than singly.
const BATCH: usize = LANES;

/// From `LANES - n` on, `n` negative numbers and then zeros.
static KEEP: [i32; 2 * LANES] = {
    let (mut keep, mut lane) = ([0; 2 * LANES], 0);
    while lane < LANES {
        keep[lane] = -1;
        lane += 1;
    }
    keep
};

/// The longest row whose blocks' totals are their own lanes.
pub(super) const LONGEST_ROW: usize = LANES * BLOCK;

/// Folds each row into an element of `out`. Rows longer than [`LONGEST_ROW`] may be left to the
/// caller, and the result says whether any were.
pub(super) fn fold_rows<M: Monoid, T: Number>(rows: Segments<'_, T>, out: &mut [T::Wide]) -> bool {
    if const { size_of::<T::Wide>() < size_of::<f32>() } {
        // Integers combine in any order, and those of one or two bytes fill a vector only like this.
        vectorize!(@256 _simd => for (row, slot) in out.iter_mut().enumerate() {
            let mut total = M::identity();
            for value in &rows.values[rows.offset(row)..rows.offset(row + 1)] {
                total = M::combine(total, M::term(value.to_wide()));
            }
            *slot = total;
        });
        return false;
    }
    let mut vectors = [[M::identity(); VECTOR]; BATCH];
    let mut skipped = false;
    for (batch, out) in out.chunks_mut(BATCH).enumerate() {
        let has_long = fold_to_vectors::<M, T>(rows, batch * BATCH, &mut vectors[..out.len()]);
        fold_vectors::<M::Totals, _>(&vectors, out);
        for (slot, row) in out.iter_mut().zip(batch * BATCH..).take_while(|_| has_long) {
            let len = rows.bounds.len(row);
            if len > LONGEST_ROW {
                skipped = true;
            } else if len > BLOCK {
                *slot = fold_blocks::<M, T>(rows, row, &mut vectors);
            }
        }
    }
    skipped
}

/// The total of a `row` of several blocks.
#[inline(never)]
fn fold_blocks<M: Monoid, T: Number>(
    rows: Segments<'_, T>,
    row: usize,
    vectors: &mut [Vector<T::Wide>; BATCH],
) -> T::Wide {
    // With the values that follow, the last block needs no padding.
    let blocks = rows.blocks(row, BLOCK).with_values(&rows.values[rows.offset(row)..]);
    let (vectors, mut lanes) = (&mut vectors[..blocks.count()], [[M::identity(); VECTOR]; 4]);
    fold_to_vectors::<M, T>(blocks, 0, vectors);
    for (lane, &vector) in lanes.as_flattened_mut().iter_mut().zip(&*vectors) {
        *lane = M::Totals::combine(*lane, halve::<M::Totals, _>(vector));
    }
    halve::<M::Totals, _>(halve_lanes::<M::Totals, _>(lanes))
}

/// Folds each row from `first` on down to one vector, and says whether it left any that are longer
/// than a block.
#[inline(never)]
fn fold_to_vectors<M: Monoid, T: Number>(
    Segments { values, bounds, .. }: Segments<'_, T>,
    first: usize,
    vectors: &mut [Vector<T::Wide>],
) -> bool {
    // Where few rows are this short, testing for it would only be mispredicted.
    let narrow = if bounds.items() <= VECTOR * bounds.count() { VECTOR + 1 } else { 0 };
    vectorize!(@256 simd => {
        let (values, bounds, narrow) = (values, bounds, narrow);
        let (mut start, mut skipped) = (bounds.start(first), false);
        for (vector, next) in vectors.iter_mut().zip(first + 1..) {
            let end = bounds.start(next);
            let (onward, len) = (&values[start..], end - start);
            if len < narrow && let Some(window) = onward.first_chunk() {
                let keep = KEEP[LANES - len..].first_chunk().expect("a mask follows");
                *vector = masked::<M, T>(simd, window, keep);
                if const { !any_order::<M, T>() } {
                    *vector = each::<M::Totals, _>([M::identity(); VECTOR], *vector);
                }
            } else if len <= BLOCK {
                *vector = fold_row::<M, T>(simd, onward, len);
            } else {
                skipped = true;
            }
            start = end;
        }
        skipped
    })
}

/// [`halve`] of each of `vectors` that `out` has room for.
fn fold_vectors<M: Monoid, W: Number>(vectors: &[Vector<W>; BATCH], out: &mut [W]) {
    vectorize!(@256 _simd => {
        let mut halves = [[M::identity(); VECTOR / 2]; BATCH];
        let (pairs, joined) = (vectors.as_chunks::<2>().0, halves.as_chunks_mut::<2>().0);
        for (joined, [a, b]) in joined[..out.len().div_ceil(2)].iter_mut().zip(pairs) {
            let low = [a[0], a[1], a[2], a[3], b[0], b[1], b[2], b[3]];
            let high = [a[4], a[5], a[6], a[7], b[4], b[5], b[6], b[7]];
            joined.as_flattened_mut().copy_from_slice(&each::<M, W>(low, high));
            // Each step is one vector instruction as it is. Vectorising across rows as well would
            // transpose them, which takes twice as long as all the rest.
            std::hint::black_box(());
        }
        for (slot, &[a, b, c, d]) in out.iter_mut().zip(&halves) {
            *slot = M::combine(M::combine(a, c), M::combine(b, d));
        }
    });
}

/// The first `len` of `onward`, folded down to one vector. The last step reads on into the next
/// rows and masks them out, so a short row costs no branch on its length.
#[inline(always)]
fn fold_row<M: Monoid, T: Number>(
    simd: impl Simd,
    mut onward: &[T],
    mut len: usize,
) -> Vector<T::Wide> {
    let (mut lanes, is_short) = ([[M::identity(); VECTOR]; LANES / VECTOR], len <= LANES);
    while len > LANES {
        let (step, rest) = onward.split_at(LANES);
        prefetch_after(step, STREAM_AHEAD);
        for (lanes, values) in lanes.iter_mut().zip(step.as_chunks().0) {
            *lanes = each::<M::Totals, _>(*lanes, terms::<M, T>(simd, values));
        }
        (onward, len) = (rest, len - LANES);
    }
    let padded;
    let window = match onward.first_chunk::<LANES>() {
        Some(window) => window,
        None => {
            padded = pad(onward);
            &padded
        }
    };
    prefetch_after(window, STREAM_AHEAD);
    let (window, keep) = (window.as_chunks().0, KEEP[LANES - len..][..LANES].as_chunks().0);
    for vector in 0..LANES / VECTOR {
        let last = masked::<M, T>(simd, &window[vector], &keep[vector]);
        lanes[vector] = if any_order::<M, T>() && is_short {
            last
        } else {
            each::<M::Totals, _>(lanes[vector], last)
        };
    }
    halve_lanes::<M::Totals, _>(lanes)
}

#[inline(always)]
fn masked<M: Monoid, T: Number>(
    simd: impl Simd,
    values: &Vector<T>,
    keep: &Vector<i32>,
) -> Vector<T::Wide> {
    let mut terms = terms::<M, T>(simd, values);
    for lane in 0..VECTOR {
        terms[lane] = std::hint::select_unpredictable(keep[lane] < 0, terms[lane], M::identity());
    }
    terms
}

/// The last few values of the input, made long enough for a masked step.
#[cold]
fn pad<T: Number>(values: &[T]) -> [T; LANES] {
    let mut padded = [T::default(); LANES];
    padded[..values.len()].copy_from_slice(values);
    padded
}
