//! The few AVX2 operations that sorting takes, on eight `i32` or four `i64` keys.
//!
//! Masks and permutations that are constant once inlined compile to the cheapest shuffle or blend.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::marker::PhantomData;

use fearless_simd::Avx2;
use tensor_core::kernel::cast;
use tensor_core::kernel::simd::{self, Simd};

use crate::rank::order::Key;

#[inline]
pub(super) fn detect() -> Option<Avx2> {
    simd::level().as_avx2()
}

pub(super) const fn lanes<K>() -> usize {
    size_of::<__m256i>() / size_of::<K>()
}

/// A register of keys. There is one only where the CPU has AVX2, which is what every unsafe block
/// of its methods relies on.
#[derive(Clone, Copy)]
pub(super) struct Vector<K>(__m256i, PhantomData<K>);

impl<K: Key> Vector<K> {
    /// The 32-bit words in a key.
    const WORDS: i32 = K::BITS as i32 / 32;

    /// The first keys of `keys`.
    #[inline(always)]
    pub(super) fn load(_: Avx2, keys: &[K]) -> Self {
        let keys = &keys[..lanes::<K>()];
        // SAFETY: the token proves AVX2, and the slice is as large as a vector.
        Self(unsafe { _mm256_loadu_si256(keys.as_ptr().cast()) }, PhantomData)
    }

    #[inline(always)]
    pub(super) fn splat(_: Avx2, key: K) -> Self {
        // SAFETY: the token proves AVX2.
        let all = unsafe {
            match K::BITS {
                32 => _mm256_set1_epi32(cast(key)),
                _ => _mm256_set1_epi64x(cast(key)),
            }
        };
        Self(all, PhantomData)
    }

    /// Overwrites the first keys of `keys`.
    #[inline(always)]
    pub(super) fn store(self, keys: &mut [K]) {
        let keys = &mut keys[..lanes::<K>()];
        // SAFETY: see the type. The slice is as large as a vector, and any bits are keys.
        unsafe { _mm256_storeu_si256(keys.as_mut_ptr().cast(), self.0) }
    }

    /// Lane `i` of the result is lane `i ^ flip`.
    #[inline(always)]
    pub(super) fn swap_lanes(self, flip: usize) -> Self {
        // SAFETY: see the type.
        unsafe {
            let words =
                _mm256_xor_si256(WORD_NUMBERS, _mm256_set1_epi32(flip as i32 * Self::WORDS));
            Self(_mm256_permutevar8x32_epi32(self.0, words), PhantomData)
        }
    }

    /// `other` in the lanes whose number has `bit` set, and `self` elsewhere.
    #[inline(always)]
    pub(super) fn blend(self, other: Self, bit: usize) -> Self {
        // SAFETY: see the type.
        unsafe {
            let set = _mm256_and_si256(WORD_NUMBERS, _mm256_set1_epi32(bit as i32 * Self::WORDS));
            self.pick(other, _mm256_cmpgt_epi32(set, _mm256_setzero_si256()))
        }
    }

    /// `other` in the first `count` lanes, and `self` elsewhere.
    #[inline(always)]
    pub(super) fn replace_first(self, other: Self, count: usize) -> Self {
        // SAFETY: see the type.
        self.pick(other, unsafe {
            _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32 * Self::WORDS), WORD_NUMBERS)
        })
    }

    /// The lower and the higher key of each lane.
    #[inline(always)]
    pub(super) fn order(self, other: Self) -> (Self, Self) {
        // SAFETY: see the type.
        unsafe {
            if const { K::BITS == 32 } {
                let (low, high) =
                    (_mm256_min_epi32(self.0, other.0), _mm256_max_epi32(self.0, other.0));
                (Self(low, PhantomData), Self(high, PhantomData))
            } else {
                let above = _mm256_cmpgt_epi64(self.0, other.0);
                (self.pick(other, above), other.pick(self, above))
            }
        }
    }

    #[inline(always)]
    fn pick(self, other: Self, mask: __m256i) -> Self {
        // SAFETY: see the type.
        Self(unsafe { _mm256_blendv_epi8(self.0, other.0, mask) }, PhantomData)
    }

    /// The keys up to `most` followed by the others, and how many the others are.
    #[inline(always)]
    fn split(self, most: Self) -> (Self, usize) {
        // SAFETY: see the type.
        unsafe {
            let above = match K::BITS {
                32 => _mm256_cmpgt_epi32(self.0, most.0),
                _ => _mm256_cmpgt_epi64(self.0, most.0),
            };
            let words = _mm256_movemask_ps(_mm256_castsi256_ps(above)) as u8;
            let moved = _mm256_permutevar8x32_epi32(self.0, CLEAR_BITS_FIRST[usize::from(words)]);
            (Self(moved, PhantomData), words.count_ones() as usize / Self::WORDS as usize)
        }
    }
}

const WORD_NUMBERS: __m256i = words([0, 1, 2, 3, 4, 5, 6, 7]);

/// For each mask of eight bits, the positions of those that are clear and then of those that are set.
static CLEAR_BITS_FIRST: [__m256i; 256] = {
    let (mut table, mut mask) = ([WORD_NUMBERS; 256], 0);
    while mask < table.len() {
        let (mut positions, mut bit) = ([0; 8], 0);
        let mut next = [0, 8 - mask.count_ones() as usize];
        while bit < positions.len() {
            positions[next[mask >> bit & 1]] = bit as u32;
            next[mask >> bit & 1] += 1;
            bit += 1;
        }
        table[mask] = words(positions);
        mask += 1;
    }
    table
};

const fn words(words: [u32; 8]) -> __m256i {
    // SAFETY: the sizes agree, and any bits are a vector.
    unsafe { std::mem::transmute(words) }
}

/// [`super::partition`] of the keys that fill whole vectors.
pub(super) fn partition<K: Key>(avx2: Avx2, keys: &mut [K], spare: &mut [K], most: K) -> usize {
    assert_eq!(keys.len(), spare.len(), "the arrays must have one length");
    avx2.vectorize(
        #[inline(always)]
        move || {
            let (most, len, lanes) = (Vector::splat(avx2, most), keys.len(), lanes::<K>());
            let (mut low, mut high) = (0, len);
            for read in (0..len / lanes).map(|vector| vector * lanes) {
                // Each side takes the whole vector, and what it should not have is overwritten next.
                // SAFETY: `low <= read <= len - lanes` and `high = len - (read - low)`, so a vector fits at all three places.
                unsafe {
                    let (moved, above) =
                        Vector::load(avx2, keys.get_unchecked(read..read + lanes)).split(most);
                    moved.store(keys.get_unchecked_mut(low..low + lanes));
                    moved.store(spare.get_unchecked_mut(high - lanes..high));
                    (low, high) = (low + lanes - above, high - above);
                }
            }
            low
        },
    )
}
