//! Masks as words of bits, from which the marked positions are read without a branch for each flag.

use fearless_simd::{prelude::*, u8x64};

use crate::element::bits::as_words;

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
