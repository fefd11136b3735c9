//! Masks as words of bits, from which the marked positions are read without a branch for each flag.

use fearless_simd::{prelude::*, u8x64};

use crate::element::Element;
use crate::element::bits::as_words;
use crate::memory::simd::{SET_BITS, compress8};
use crate::memory::spool::spool;
use crate::vectorize;

/// With fewer marks than one in this many flags, visiting each beats shuffling all the values.
const SPARSE: usize = 6;

/// The flags in a word.
pub const WORD: usize = u64::BITS as usize;

/// Up to [`WORD`] flags as bits, the first lowest.
#[inline(always)]
pub fn marks<S: Simd>(simd: S, flags: &[bool]) -> u64 {
    match as_words(flags).as_array::<WORD>() {
        Some(bytes) => !u8x64::load_array_ref(simd, bytes).simd_eq(0).to_bitmask(),
        None => flags.iter().rev().fold(0, |word, &flag| word << 1 | u64::from(flag)),
    }
}

/// Calls `visit` with each of `out` and the position of the next set bit. There are enough of those.
#[inline(always)]
pub fn for_each_mark<U>(mut word: u64, out: &mut [U], mut visit: impl FnMut(&mut U, usize)) {
    for slot in out {
        visit(slot, word.trailing_zeros() as usize % WORD);
        word &= word - 1;
    }
}

/// Fills `out`, past the cache if it `streams`, with the `values` that `words` mark.
pub fn compress<T: Element>(words: &[u64], values: &[T], out: &mut [T], streams: bool) {
    let is_dense = out.len() * SPARSE >= words.len() * WORD;
    vectorize!(@256 simd => spool(out, streams, #[inline(always)] |spool| {
        for (&word, values) in words.iter().zip(values.chunks(WORD)) {
            let count = word.count_ones() as usize;
            let out = spool.next_and_more(count);
            match (values.as_array::<WORD>(), out.first_chunk_mut::<{ WORD + 8 }>()) {
                (Some(values), Some(out)) if is_dense => {
                    let mut kept = 0;
                    for (values, mask) in values.as_chunks().0.iter().zip(word.to_le_bytes()) {
                        let out = out[kept % WORD..].first_chunk_mut().expect("eight more fit");
                        compress8(simd, values, mask, out);
                        kept += mask.count_ones() as usize;
                    }
                }
                _ => for_each_mark(word, &mut out[..count], |slot, bit| *slot = values[bit]),
            }
        }
    }));
}

/// Writes the positions that `words` mark, counted from `first`, to `out`, which holds just those.
pub fn list_marks(words: &[u64], first: usize, out: &mut [u64], streams: bool) {
    let is_dense = out.len() * SPARSE >= words.len() * WORD;
    vectorize!(@256 _simd => spool(out, streams, #[inline(always)] |spool| {
        for (&word, first) in words.iter().zip((first as u64..).step_by(WORD)) {
            let count = word.count_ones() as usize;
            let out = spool.next_and_more(count);
            match out.first_chunk_mut::<{ WORD + 8 }>() {
                Some(out) if is_dense => {
                    let (mut kept, mut first) = (0, first);
                    for mask in word.to_le_bytes() {
                        let bits = SET_BITS[usize::from(mask)];
                        for (slot, bit) in out[kept % WORD..][..8].iter_mut().zip(bits) {
                            *slot = first + u64::from(bit);
                        }
                        (kept, first) = (kept + mask.count_ones() as usize, first + 8);
                    }
                }
                _ => for_each_mark(word, &mut out[..count], |slot, bit| *slot = first + bit as u64),
            }
        }
    }));
}
