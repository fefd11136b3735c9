//! The order in which a segment's items are combined, and the loops that follow it.
//!
//! Item `i` of a block goes to lane `i % LANES`, and the lanes are then folded in halves. The
//! totals of a longer segment's blocks are combined by the same rule. Nothing else enters into it,
//! so every axis, layout, instruction set and thread count gives the same bits.

use std::ops::Range;

use tensor_core::kernel::simd::{LINE, Simd, cast8, prefetch};
use tensor_core::kernel::{Rows, RowsMut, work};
use tensor_core::{Number, vectorize};

use super::bounds::Segments;

/// The most items that are combined in one go. It bounds a lane's run of roundings.
pub(super) const BLOCK: usize = 2048;
/// Enough independent additions to keep a core busy, and most short rows fit in one step.
const LANES: usize = 4 * VECTOR;
const VECTOR: usize = 8;
/// How many rows have their last vector folded together, which takes fewer shuffles than singly.
const BATCH: usize = 32;
/// How many columns are folded at a time: a page of each item, and a lane stays in the L1 cache.
const STRIP: usize = 1024;
/// How far ahead rows are prefetched, in bytes. The hardware stops at each 4 KiB page.
const PREFETCH_DISTANCE: usize = 4096;

/// From `LANES - n` on, `n` negative numbers and then zeros.
static KEEP: [i32; 2 * LANES] = {
    let (mut keep, mut lane) = ([0; 2 * LANES], 0);
    while lane < LANES {
        keep[lane] = -1;
        lane += 1;
    }
    keep
};

/// An associative operation, with the value that it leaves others unchanged by.
#[derive(Clone, Copy)]
pub(super) struct Monoid<W, F> {
    pub(super) identity: W,
    pub(super) combine: F,
}

impl<W: Number, F: Fn(W, W) -> W + Copy> Monoid<W, F> {
    /// Folds `columns` of each segment into a row of `out`. Segments longer than a block are left
    /// to the caller, and the result says whether there were any.
    pub(super) fn fold<T: Number<Wide = W>>(
        self,
        segments: Segments<'_, T>,
        columns: Range<usize>,
        mut out: RowsMut<'_, W>,
    ) -> bool {
        if segments.width == 1 {
            let out = out.as_mut_slice().expect("a single column has no gaps");
            return if const { size_of::<W>() < size_of::<f32>() } {
                vectorize!(self.fold_small_integers(segments, out));
                false
            } else {
                vectorize!(simd => self.fold_rows(simd, segments, out))
            };
        }
        let lanes = LANES.min(segments.bounds.items()).max(1);
        let mut lanes = vec![self.identity; lanes * columns.len().min(STRIP)];
        let mut skipped = false;
        vectorize!(for (segment, out) in out.iter_mut().enumerate() {
            let items = segments.items(segment).columns(columns.clone());
            if items.count() > BLOCK {
                skipped = true;
                continue;
            }
            for strip in work::blocks(0..out.len(), STRIP) {
                self.fold_columns(items.columns(strip.clone()), &mut lanes, &mut out[strip]);
            }
        });
        skipped
    }

    /// Integers combine in any order, and those of one or two bytes fill a vector only in a plain
    /// loop.
    #[inline(always)]
    fn fold_small_integers<T: Number<Wide = W>>(self, rows: Segments<'_, T>, out: &mut [W]) {
        for (row, slot) in out.iter_mut().enumerate() {
            let mut total = self.identity;
            for value in &rows.values[rows.offset(row)..rows.offset(row + 1)] {
                total = (self.combine)(total, value.to_wide());
            }
            *slot = total;
        }
    }

    #[inline(always)]
    fn fold_rows<S: Simd, T: Number<Wide = W>>(
        self,
        simd: S,
        Segments { values, bounds, .. }: Segments<'_, T>,
        out: &mut [W],
    ) -> bool {
        // Where few rows are this short, testing for it would only be mispredicted.
        let narrow = if bounds.items() <= VECTOR * bounds.count() { VECTOR + 1 } else { 0 };
        let mut vectors = [[self.identity; VECTOR]; BATCH];
        let mut halves = [[self.identity; VECTOR / 2]; BATCH];
        let (mut start, mut skipped) = (0, false);
        for (batch, out) in out.chunks_mut(BATCH).enumerate() {
            for (row, vector) in vectors[..out.len()].iter_mut().enumerate() {
                let end = bounds.start(batch * BATCH + row + 1);
                let (onward, len) = (&values[start..], end - start);
                if len < narrow
                    && let Some(window) = onward.first_chunk()
                {
                    let keep = KEEP[LANES - len..].first_chunk().expect("a mask follows");
                    *vector = self.masked(simd, [self.identity; VECTOR], window, keep);
                } else if len <= BLOCK {
                    *vector = self.fold_row(simd, onward, len);
                } else {
                    skipped = true;
                }
                start = end;
            }
            let combine = self.combine;
            for (half, vector) in halves[..out.len()].iter_mut().zip(&vectors) {
                for lane in 0..VECTOR / 2 {
                    half[lane] = combine(vector[lane], vector[lane + VECTOR / 2]);
                }
                // Each step is one vector instruction as it is. Vectorising across rows as well
                // would transpose them, which takes twice as long as all the rest.
                std::hint::black_box(());
            }
            for (slot, &[a, b, c, d]) in out.iter_mut().zip(&halves) {
                *slot = combine(combine(a, c), combine(b, d));
            }
        }
        skipped
    }

    /// The first `len` of `onward`, folded down to one vector. The last step reads on into the next
    /// rows and masks them out, so a short row costs no branch on its length.
    #[inline(always)]
    fn fold_row<S: Simd, T: Number<Wide = W>>(
        self,
        simd: S,
        mut onward: &[T],
        mut len: usize,
    ) -> [W; VECTOR] {
        let mut lanes = [[self.identity; VECTOR]; LANES / VECTOR];
        prefetch_step(onward);
        while len > LANES {
            let (step, rest) = onward.split_at(LANES);
            for (lanes, values) in lanes.iter_mut().zip(step.as_chunks().0) {
                *lanes = self.each(*lanes, cast8(simd, values));
            }
            (onward, len) = (rest, len - LANES);
            prefetch_step(onward);
        }
        let padded;
        let window = match onward.first_chunk::<LANES>() {
            Some(window) => window,
            None => {
                padded = pad(onward);
                &padded
            }
        };
        let (window, keep) = (window.as_chunks().0, KEEP[LANES - len..][..LANES].as_chunks().0);
        for vector in 0..LANES / VECTOR {
            lanes[vector] = self.masked(simd, lanes[vector], &window[vector], &keep[vector]);
        }
        self.each(self.each(lanes[0], lanes[2]), self.each(lanes[1], lanes[3]))
    }

    #[inline(always)]
    fn masked<S: Simd, T: Number<Wide = W>>(
        self,
        simd: S,
        lanes: [W; VECTOR],
        values: &[T; VECTOR],
        keep: &[i32; VECTOR],
    ) -> [W; VECTOR] {
        let mut values = cast8(simd, values);
        for lane in 0..VECTOR {
            values[lane] =
                std::hint::select_unpredictable(keep[lane] < 0, values[lane], self.identity);
        }
        self.each(lanes, values)
    }

    #[inline(always)]
    fn each(self, mut lanes: [W; VECTOR], values: [W; VECTOR]) -> [W; VECTOR] {
        for lane in 0..VECTOR {
            lanes[lane] = (self.combine)(lanes[lane], values[lane]);
        }
        lanes
    }

    /// Folds each column of at most a block of `items`. Lane `i` is row `i` of `lanes`.
    #[inline(always)]
    fn fold_columns<T: Number<Wide = W>>(self, items: Rows<'_, T>, lanes: &mut [W], out: &mut [W]) {
        let (width, mut used) = (items.width(), items.count().min(LANES));
        let lanes = &mut lanes[..used.max(1) * width];
        lanes.fill(self.identity);
        match items.as_slice().filter(|_| width <= STRIP / 8) {
            // All lanes of narrow items make one loop, which vectorises whatever the width.
            Some(all) => {
                for step in all.chunks(LANES * width) {
                    self.absorb(lanes, step);
                }
            }
            None => {
                for (first, lane) in lanes.chunks_exact_mut(width).enumerate() {
                    for item in (first..items.count()).step_by(LANES) {
                        self.absorb(lane, items.row(item));
                    }
                }
            }
        }
        while used > 1 {
            let half = used.next_power_of_two() / 2;
            let (low, high) = lanes[..used * width].split_at_mut(half * width);
            for (low, &high) in low.iter_mut().zip(&*high) {
                *low = (self.combine)(*low, high);
            }
            used = half;
        }
        out.copy_from_slice(&lanes[..width]);
    }

    #[inline(always)]
    pub(super) fn absorb<T: Number<Wide = W>>(self, totals: &mut [W], values: &[T]) {
        for (total, value) in totals.iter_mut().zip(values) {
            *total = (self.combine)(*total, value.to_wide());
        }
    }
}

/// Asks for one step's values, some way past the start of `onward`.
#[inline(always)]
fn prefetch_step<T>(onward: &[T]) {
    for line in 0..(LANES * size_of::<T>()).div_ceil(LINE) {
        prefetch(onward.as_ptr().wrapping_byte_add(PREFETCH_DISTANCE + line * LINE));
    }
}

/// The last few values of the input, made long enough for a masked step.
#[cold]
fn pad<T: Number>(values: &[T]) -> [T; LANES] {
    let mut padded = [T::default(); LANES];
    padded[..values.len()].copy_from_slice(values);
    padded
}
