//! The loop that adds up the rows of bags, a tile of columns at a time, with its totals in registers.
//!
//! A tile's last vector may overlap the one before it. So any width up to a tile's takes one pass.

use fearless_simd::prelude::*;
use tensor_core::kernel::simd::{LINE, prefetch_far};
use tensor_core::kernel::{Arithmetic, RowCodec, RowFormat, RowList, RowsMut};
use tensor_core::{Number, vectorize};

/// A tile that takes every register. Rows are read faster in longer pieces.
const LONG: usize = 128;
const LONG_AND_MORE: usize = LONG + 8;

/// What the rows of a table are summed in.
pub(super) type Wide<C> = <<C as RowCodec>::Value as Arithmetic>::Wide;

/// How one more value enters a total.
pub(super) trait Step {
    const HAS_FACTORS: bool = true;

    fn identity<W: Number>() -> W {
        W::ADD_IDENTITY
    }

    fn step<W: Number>(total: W, value: W, scale: W, weight: W) -> W;
}

pub(super) struct Sum;
pub(super) struct WeightedSum;
pub(super) struct Maximum;

impl Step for Sum {
    const HAS_FACTORS: bool = false;

    #[inline(always)]
    fn step<W: Number>(total: W, value: W, _: W, _: W) -> W {
        total.plus(value)
    }
}

impl Step for WeightedSum {
    #[inline(always)]
    fn step<W: Number>(total: W, value: W, scale: W, weight: W) -> W {
        total.plus(value.times(scale).times(weight))
    }
}

impl Step for Maximum {
    fn identity<W: Number>() -> W {
        W::MAX_IDENTITY
    }

    #[inline(always)]
    fn step<W: Number>(total: W, value: W, scale: W, _: W) -> W {
        total.greatest(value.times(scale))
    }
}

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
    /// One of each for each row.
    pub(super) scales: &'s [Wide<C>],
    pub(super) weights: &'s [Wide<C>],
    /// One for each bag.
    pub(super) divisors: Option<&'s [Wide<C>]>,
}

impl<C: RowCodec<Value: Number>> Terms<'_, C> {
    /// Writes each bag's totals to its row of `out`.
    #[inline(never)]
    pub(super) fn fold<F: Step>(&self, mut out: RowsMut<'_, Wide<C>>) {
        vectorize!(@256 simd => self.tiles::<_, F>(simd, out.reborrow()));
    }

    #[inline(always)]
    fn tiles<S: Simd, F: Step>(&self, simd: S, mut out: RowsMut<'_, Wide<C>>) {
        let (width, mut done) = (out.width(), 0);
        // Totals take at most half of the registers.
        let most = if const { is_roomy::<S, Wide<C>>() } { 64 } else { 32 };
        while done < width {
            let len = match width - done {
                ..4 => 1,
                LONG | LONG_AND_MORE.. if const { is_bare::<S, C, F>() } => LONG,
                left if left <= most => left,
                // What is left must fill a vector.
                left if left < most + 8 => most - 16,
                _ => most,
            };
            let (column, out) = (self.first_column + done, out.columns(done..done + len));
            match len {
                ..4 => self.tile::<S, F, 1, 1>(simd, column, out),
                4..8 => self.tile::<S, F, 4, 2>(simd, column, out),
                8..=16 => self.tile::<S, F, 8, 2>(simd, column, out),
                17..=32 => self.tile::<S, F, 16, 2>(simd, column, out),
                _ if const { !is_roomy::<S, Wide<C>>() } => unreachable!("tiles are narrower"),
                LONG if const { is_bare::<S, C, F>() } => {
                    self.tile::<S, F, 16, { LONG / 16 }>(simd, column, out);
                }
                33..=48 => self.tile::<S, F, 16, 3>(simd, column, out),
                _ => self.tile::<S, F, 16, 4>(simd, column, out),
            }
            done += len;
        }
    }

    /// Pools the columns from `column` on as `V` vectors of `L` lanes.
    #[inline(always)]
    fn tile<S: Simd, F: Step, const L: usize, const V: usize>(
        &self,
        simd: S,
        column: usize,
        mut out: RowsMut<'_, Wide<C>>,
    ) {
        let (len, mut start) = (out.width(), 0);
        assert!(len >= L && len >= (V - 1) * L, "the vectors lie inside the tile");
        let offset = |vector: usize| if vector + 1 == V { len - L } else { vector * L };
        for (bag, (&end, out)) in self.ends.iter().zip(out.iter_mut()).enumerate() {
            let slots = std::mem::replace(&mut start, end.into())..end.into();
            let mut totals = [[F::identity::<Wide<C>>(); L]; V];
            if bag == 0 && self.resumes {
                for (vector, totals) in totals.iter_mut().enumerate() {
                    *totals = *out[offset(vector)..].first_chunk().expect("it lies inside");
                }
            }
            for (slot, (row, later)) in slots.clone().zip(self.rows.iter(slots, self.ahead)) {
                if self.ahead > 0 {
                    self.prefetch(later, column, len, V * L);
                }
                let Some(row) = row else { continue };
                let (scale, weight) = match F::HAS_FACTORS {
                    true => (self.scales[slot], self.weights[slot]),
                    false => Default::default(),
                };
                let codes = &C::codes(row)[column..][..len];
                for (vector, totals) in totals.iter_mut().enumerate() {
                    let values = decode::<C, S, L>(simd, row, &codes[offset(vector)..][..L]);
                    for lane in 0..L {
                        totals[lane] = F::step(totals[lane], values[lane], scale, weight);
                    }
                }
            }
            if let Some(divisors) = self.divisors {
                let divisor = divisors[bag];
                totals.as_flattened_mut().iter_mut().for_each(|total| *total = total.over(divisor));
            }
            for (vector, totals) in totals.iter().enumerate() {
                *out[offset(vector)..].first_chunk_mut().expect("it lies inside") = *totals;
            }
        }
    }

    /// Asks for `len` columns of a row, which are at most the constant `most`.
    #[inline(always)]
    fn prefetch(&self, row: *const C::Stored, column: usize, len: usize, most: usize) {
        let first = row.wrapping_add(column);
        for line in 0..(most * size_of::<C::Stored>()).div_ceil(LINE) {
            prefetch_far(first.wrapping_byte_add(line * LINE));
        }
        // Columns that do not start on a line reach into one more.
        prefetch_far(first.wrapping_add(len - 1));
        if C::FORMAT != RowFormat::Plain {
            prefetch_far(row.wrapping_add(self.rows.width() - 1));
        }
    }
}

/// Whether eight totals fit in one register.
const fn is_roomy<S: Simd, W>() -> bool {
    S::u8s::LEN >= 8 * size_of::<W>()
}

/// Whether values go from memory straight into the totals, and so need no register of their own.
const fn is_bare<S: Simd, C: RowCodec<Value: Number>, F: Step>() -> bool {
    is_roomy::<S, Wide<C>>() && size_of::<C::Stored>() == size_of::<Wide<C>>() && !F::HAS_FACTORS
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
            values.as_chunks_mut().0[group] = C::decode8(simd, row, &codes.as_chunks().0[group]);
        }
    } else {
        for lane in 0..L {
            values[lane] = C::decode(row, codes[lane]);
        }
    }
    values
}
