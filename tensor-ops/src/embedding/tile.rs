//! The loop that adds up the rows of bags, a tile of columns at a time, with its totals in registers.
//!
//! A tile's last vector may overlap the one before it. So any width up to a tile's takes one pass.

use std::ops::Range;

use fearless_simd::prelude::*;
use tensor_core::kernel::simd::{LINE, prefetch_far};
use tensor_core::kernel::{
    Arithmetic, RowCodec, RowFormat, RowList, RowsMut, Vectors, as_words, cast,
};
use tensor_core::{Element, Number, vectorize};

use super::step::Step;

/// A tile that takes every register. Rows are read faster in longer pieces.
pub(super) const LONG: usize = 128;
const LONG_AND_MORE: usize = LONG + 8;

/// What the rows of a table are summed in.
pub(super) type Wide<C> = <<C as RowCodec>::Value as Arithmetic>::Wide;

type Factors<'a, C> = [&'a [Wide<C>]; 2];

/// The rows of one sheet, with what else goes into their bags' totals.
pub(super) struct Terms<'s, C: RowCodec<Value: Number>> {
    pub(super) rows: &'s RowList<'s, C::Stored>,
    /// How many rows ahead to prefetch, if any.
    pub(super) ahead: usize,
    /// The table's column that goes to the output's first.
    pub(super) first_column: usize,
    /// The slot at which each bag's rows stop.
    pub(super) ends: &'s [u16],
    /// Whether the first bag starts from what its output holds.
    pub(super) resumes: bool,
    /// One for each bag.
    pub(super) divisors: Option<&'s [Wide<C>]>,
}

impl<C: RowCodec<Value: Number>> Terms<'_, C> {
    /// Writes each bag's totals to its row of `out`, given the step's `factors` for each row. Returns
    /// whether they are sure to be right, as only those of a hasty step may not be.
    #[inline(never)]
    pub(super) fn fold<F: Step>(
        &self,
        factors: Factors<'_, C>,
        mut out: RowsMut<'_, Wide<C>>,
    ) -> bool {
        vectorize!(simd => self.tiles::<_, F>(simd, factors, out.reborrow()))
    }

    #[inline(always)]
    fn tiles<S: Simd, F: Step>(
        &self,
        simd: S,
        factors: Factors<'_, C>,
        mut out: RowsMut<'_, Wide<C>>,
    ) -> bool {
        let (width, mut done) = (out.width(), 0);
        // Totals take at most half of the registers.
        let most = if F::IS_RARE {
            16
        } else if const { is_roomy::<S, Wide<C>>() } {
            64
        } else {
            32
        };
        while done < width {
            let len = match width - done {
                ..4 => C::FORMAT.packing(),
                LONG | LONG_AND_MORE.. if const { is_bare::<S, C, F>() } => LONG,
                left if left <= most => left,
                // What is left must fill a vector.
                left if left < most + 8 => most - (most / 2).min(16),
                _ => most,
            };
            let (column, out) = (self.first_column + done, out.columns(done..done + len));
            match len {
                ..4 if const { C::FORMAT.packing() == 2 } => {
                    self.tile::<S, F, 2, 1>(simd, column, factors, out)
                }
                ..4 => self.tile::<S, F, 1, 1>(simd, column, factors, out),
                4..8 => self.tile::<S, F, 4, 2>(simd, column, factors, out),
                8..=16 => self.tile::<S, F, 8, 2>(simd, column, factors, out),
                _ if const { F::IS_RARE } => unreachable!("tiles are narrower"),
                17..=32 => self.tile::<S, F, 16, 2>(simd, column, factors, out),
                _ if const { !is_roomy::<S, Wide<C>>() } => unreachable!("tiles are narrower"),
                LONG if const { is_bare::<S, C, F>() } => {
                    self.tile::<S, F, 16, { LONG / 16 }>(simd, column, factors, out)
                }
                33..=48 => self.tile::<S, F, 16, 3>(simd, column, factors, out),
                _ => self.tile::<S, F, 16, 4>(simd, column, factors, out),
            }
            done += len;
        }
        let doubts = F::IS_HASTY
            && match out.as_rows().as_slice() {
                Some(all) => has_negative_zero(all),
                None => out.as_rows().iter().any(has_negative_zero),
            };
        !doubts
    }

    /// Pools the columns from `column` on as `V` vectors of `L` lanes.
    #[inline(always)]
    fn tile<S: Simd, F: Step, const L: usize, const V: usize>(
        &self,
        simd: S,
        column: usize,
        factors: Factors<'_, C>,
        mut out: RowsMut<'_, Wide<C>>,
    ) {
        let (len, width, ahead, mut start) = (out.width(), self.rows.width(), self.ahead, 0);
        let offset = |vector: usize| if vector + 1 == V { len - L } else { vector * L };
        let packing = const { C::FORMAT.packing() };
        let (columns, codes) = (column / packing..(column + len) / packing, L / packing);
        for (bag, (&end, out)) in self.ends.iter().zip(out.iter_mut()).enumerate() {
            let slots = std::mem::replace(&mut start, end.into())..end.into();
            let mut totals = [[F::identity::<Wide<C>>(); L]; V];
            if bag == 0 && self.resumes {
                for (vector, totals) in totals.iter_mut().enumerate() {
                    *totals = *out[offset(vector)..].first_chunk().expect("it lies inside");
                }
            }
            let rows = self.rows.iter_vectors(slots.clone(), ahead, columns.clone(), [V, codes]);
            for (slot, (row, later)) in slots.zip(rows) {
                if ahead > 0 {
                    prefetch::<C>(later, width, columns.clone(), V * codes);
                }
                let Some(Vectors { row, first, last }) = row else { continue };
                let factor =
                    |n: usize| if n < F::FACTORS { factors[n][slot] } else { Default::default() };
                let factors = [factor(0), factor(1)];
                for (vector, totals) in totals.iter_mut().enumerate() {
                    let own =
                        if vector + 1 == V { last } else { &first[vector * codes..][..codes] };
                    let values = decode::<C, S, L>(simd, row, own);
                    for lane in 0..L {
                        totals[lane] = F::step(totals[lane], values[lane], factors);
                    }
                }
            }
            if let Some(divisors) = self.divisors.filter(|_| !F::IS_HASTY) {
                let divisor = divisors[bag];
                totals.as_flattened_mut().iter_mut().for_each(|total| *total = total.over(divisor));
            }
            for (vector, totals) in totals.iter().enumerate() {
                *out[offset(vector)..].first_chunk_mut().expect("it lies inside") = *totals;
            }
        }
    }
}

/// Asks for some `columns` of a row of `width`, which are at most the constant `most`.
#[inline(always)]
fn prefetch<C: RowCodec>(row: *const C::Stored, width: usize, columns: Range<usize>, most: usize) {
    let first = row.wrapping_add(columns.start);
    for line in 0..(most * size_of::<C::Stored>()).div_ceil(LINE) {
        prefetch_far(first.wrapping_byte_add(line * LINE));
    }
    // Columns that do not start on a line reach into one more.
    prefetch_far(row.wrapping_add(columns.end - 1));
    if C::FORMAT != RowFormat::Plain {
        prefetch_far(row.wrapping_add(width - 1));
    }
}

#[inline(always)]
fn has_negative_zero<W: Element>(totals: &[W]) -> bool {
    let negative_zero = as_words(&[cast::<f32, W>(-0.0)])[0];
    let mut any = false;
    for &bits in as_words(totals) {
        any |= bits == negative_zero;
    }
    W::DTYPE.is_float() && any
}

/// Whether eight totals fit in one register.
const fn is_roomy<S: Simd, W>() -> bool {
    S::u8s::LEN >= 8 * size_of::<W>()
}

/// Whether values go from memory straight into the totals, and so need no register of their own.
const fn is_bare<S: Simd, C: RowCodec<Value: Number>, F: Step>() -> bool {
    is_roomy::<S, Wide<C>>()
        && size_of::<C::Stored>() == size_of::<Wide<C>>()
        && F::FACTORS == 0
        && !F::IS_HASTY
}

#[inline(always)]
fn decode<C: RowCodec<Value: Number>, S: Simd, const L: usize>(
    simd: S,
    row: &[C::Stored],
    codes: &[C::Stored],
) -> [Wide<C>; L] {
    let mut values = [Wide::<C>::default(); L];
    if const { L >= 8 } {
        for group in 0..L / 8 {
            values.as_chunks_mut().0[group] = C::decode8(simd, row, &C::groups(codes)[group]);
        }
    } else {
        for (lane, value) in values.iter_mut().enumerate() {
            *value = C::decode(row, codes, lane);
        }
    }
    values
}
