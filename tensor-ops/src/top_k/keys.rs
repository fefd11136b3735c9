//! Values seen as their keys. These loops are all that a selection compiles for an element type.

use std::ops::Range;

use fearless_simd::{f32x8, f64x4, prelude::*};
use tensor_core::kernel::simd::{LINE, STREAM_AHEAD, prefetch_after, prefetch_far};
use tensor_core::kernel::{Rows, as_words, cast, same_type};
use tensor_core::{DType, Element, vectorize};

use crate::rank::order::{Key, Order, Ranking, from_word, shares_key};

/// A matrix of keys that are computed on demand.
pub(super) trait Keys<K>: Sync {
    /// The number of rows, and of columns.
    fn shape(&self) -> [usize; 2];

    /// The bytes in a value.
    fn value_size(&self) -> usize;

    /// Writes the keys of a block to `out`, with its rows `pitch` apart.
    fn write(&self, rows: Range<usize>, columns: Range<usize>, out: &mut [K], pitch: usize);

    /// Writes the best key of each group of `size` values, from `start` of `row` on.
    fn write_best(&self, row: usize, start: usize, size: usize, out: &mut [K]);

    /// Asks for the values of a block, which need not exist.
    fn prefetch(&self, rows: Range<usize>, columns: Range<usize>);
}

/// Keys of the narrower type that holds them, which is twice as fast.
#[derive(Clone, Copy)]
pub(super) enum AnyKeys<'a> {
    Narrow(&'a dyn Keys<i32>),
    Wide(&'a dyn Keys<i64>),
}

/// Values, and the order that they rank in.
pub(super) struct Ranked<'a, T> {
    pub(super) rows: Rows<'a, T>,
    pub(super) order: Order,
}

impl<'a, T: Element> Ranked<'a, T> {
    pub(super) fn line(values: &'a [T], order: Order) -> Self {
        Self { rows: Rows::new(values, 1, values.len()), order }
    }

    pub(super) fn keys(&self) -> AnyKeys<'_> {
        if const { size_of::<T>() <= 4 } { AnyKeys::Narrow(self) } else { AnyKeys::Wide(self) }
    }
}

impl<T: Element, K: Key> Keys<K> for Ranked<'_, T> {
    fn shape(&self) -> [usize; 2] {
        [self.rows.count(), self.rows.width()]
    }

    fn value_size(&self) -> usize {
        size_of::<T>()
    }

    fn write(&self, rows: Range<usize>, columns: Range<usize>, out: &mut [K], pitch: usize) {
        let block = self.rows.range(rows).columns(columns);
        vectorize!({
            let (block, ranking) = (block, Ranking::<K>::new(self.order));
            for n in 0..block.count() {
                let (values, out) = (block.row(n), &mut out[n * pitch..][..block.width()]);
                let Some(last) = values.len().checked_sub(8) else {
                    out.iter_mut().zip(values).for_each(|(key, &value)| *key = ranking.key(value));
                    continue;
                };
                // The last step may overlap the one before, which spares short rows a scalar tail.
                for start in (0..values.len().div_ceil(8)).map(|step| last.min(8 * step)) {
                    let mut keys = [K::LAST; 8];
                    for (key, &value) in keys.iter_mut().zip(&values[start..start + 8]) {
                        *key = ranking.key(value);
                    }
                    out[start..start + 8].copy_from_slice(&keys);
                }
            }
        });
    }

    fn write_best(&self, row: usize, start: usize, size: usize, out: &mut [K]) {
        let groups = self.rows.row(row)[start..].chunks(size);
        vectorize!(@256 simd => for (best, group) in out.iter_mut().zip(groups) {
            *best = best_key(simd, self.order, group);
        });
    }

    fn prefetch(&self, rows: Range<usize>, columns: Range<usize>) {
        for row in rows {
            let start = self.rows.address(row).wrapping_add(columns.start);
            for line in 0..(start.addr() % LINE + columns.len() * size_of::<T>()).div_ceil(LINE) {
                prefetch_far(start.wrapping_byte_add(line * LINE));
            }
        }
    }
}

#[inline(always)]
fn best_key<S: Simd, T: Element, K: Key>(simd: S, order: Order, values: &[T]) -> K {
    let best: Option<T> = if const { matches!(T::DTYPE, DType::F32) } {
        best_float::<S, f32x8<S>, T>(simd, order, values)
    } else if const { matches!(T::DTYPE, DType::F64) } {
        best_float::<S, f64x4<S>, T>(simd, order, values)
    } else {
        None
    };
    if let Some(value) = best {
        return Ranking::new(order).key(value);
    }
    if const { matches!(T::DTYPE, DType::F16 | DType::BF16) }
        && let Some(key) = best_half(order, values)
    {
        return key;
    }
    // Keys no wider than the values fill a vector with the most lanes.
    if const { size_of::<T>() == 1 } {
        cast(lowest_key::<T, i8>(order, values))
    } else if const { size_of::<T>() == 2 } {
        cast(lowest_key::<T, i16>(order, values))
    } else {
        lowest_key(order, values)
    }
}

#[inline(always)]
fn lowest_key<T: Element, K: Key>(order: Order, values: &[T]) -> K {
    let (ranking, mut best) = (Ranking::new(order), K::LAST);
    for &value in values {
        best = best.min(ranking.key(value));
    }
    best
}

/// The largest and the smallest float are among three extremes of their bits as integers, which take
/// a third of the instructions that keys do. `None` if a NaN may hide the smallest.
#[inline(always)]
fn best_half<T: Element, K: Key>(order: Order, values: &[T]) -> Option<K> {
    let (mut least, mut most, mut most_signed) = (u16::MAX, u16::MIN, i16::MIN);
    for &word in as_words(values) {
        let bits: u16 = cast(word);
        (least, most, most_signed) =
            (least.min(bits), most.max(bits), most_signed.max(bits as i16));
    }
    let ranking = Ranking::<K>::new(order);
    let [least, most, most_signed] =
        [least, most, most_signed as u16].map(|bits| from_word::<T>(cast(bits)));
    let best = ranking.key(least).min(ranking.key(most)).min(ranking.key(most_signed));
    (!shares_key::<T, K>(most)).then_some(best)
}

/// The best of `values` by the CPU's own comparison, which takes half the instructions that keys do.
/// `None` if there is a NaN, or less than two vectors.
#[inline(always)]
fn best_float<S: Simd, V, T: Element>(simd: S, order: Order, values: &[T]) -> Option<T>
where
    V: SimdFloat<S, Element: Element>,
{
    let values = same_type::<T, V::Element>(values)?;
    let sign = V::splat(simd, cast(if order == Order::Largest { 1.0 } else { -1.0 }));
    // The last step may overlap the one before it, which does a maximum no harm.
    let last = &values[values.len().checked_sub(2 * V::LEN)?..];
    let mut low = V::from_slice(simd, &last[..V::LEN]) * sign;
    let mut high = V::from_slice(simd, &last[V::LEN..]) * sign;
    let mut unordered = low.is_nan() | high.is_nan();
    for step in values.chunks_exact(2 * V::LEN) {
        prefetch_after(step, STREAM_AHEAD);
        let halves = (V::from_slice(simd, &step[..V::LEN]), V::from_slice(simd, &step[V::LEN..]));
        unordered |= halves.0.is_nan() | halves.1.is_nan();
        (low, high) = (low.max(halves.0 * sign), high.max(halves.1 * sign));
    }
    let best = V::splat(simd, low.max(high).reduce_max()) * sign;
    unordered.all_false().then(|| cast(best.as_slice()[0]))
}
