//! Vector instructions, chosen at run time.
//!
//! Wrap the loop of a task in [`vectorize!`](crate::vectorize), and mark all that it calls
//! `#[inline(always)]`: only code that is inlined into it is compiled for the wider instructions.
//! Fix lane counts in the source and never fuse a multiply with an add by accident, and every
//! instruction set gives the same bits.
#![allow(unsafe_code)]

pub use fearless_simd::{Level, Simd};

pub use super::cache::{
    LINE, PLACES_AHEAD, STREAM_AHEAD, Streaming, prefetch, prefetch_after, prefetch_elements,
    prefetch_far, prefetch_onward, prefetch_row, rows_ahead, streaming,
};
pub use super::vector_casts::cast8;
use crate::element::Element;

/// The best instruction set of this CPU.
#[inline(always)]
pub fn level() -> Level {
    crate::exec::tuning::current().level.unwrap_or_else(Level::new)
}

/// Evaluates an expression compiled for the CPU's best instruction set, as `vectorize!(body)` or,
/// to use `fearless_simd`'s vector types, `vectorize!(simd => body)`. The body is a closure's.
///
/// x86 gets three copies: AVX-512, AVX2 and SSE2. A fourth for SSE4.2 is not worth its build time.
/// Nor is the first for a loop that waits for memory or is written in 256-bit vectors, and
/// `vectorize!(@256 simd => body)` leaves it out.
///
/// Shared with the sibling crates. Not part of the API.
#[doc(hidden)]
#[macro_export]
#[cfg(target_arch = "x86_64")]
macro_rules! vectorize {
    ($simd:ident => $body:expr) => {
        match $crate::kernel::simd::level().as_avx512() {
            Some($simd) => $crate::kernel::simd::Simd::vectorize($simd, #[inline(always)] || $body),
            None => $crate::vectorize!(@256 $simd => $body),
        }
    };
    (@256 $simd:ident => $body:expr) => {{
        let level = $crate::kernel::simd::level();
        if let Some($simd) = level.as_avx2() {
            $crate::kernel::simd::Simd::vectorize($simd, #[inline(always)] || $body)
        } else {
            let $simd = level.as_sse2().expect("every x86-64 CPU has SSE2");
            $crate::kernel::simd::Simd::vectorize($simd, #[inline(always)] || $body)
        }
    }};
    ($body:expr) => {
        $crate::vectorize!(_simd => $body)
    };
}

/// Evaluates an expression compiled for the CPU's best instruction set.
///
/// Shared with the sibling crates. Not part of the API.
#[doc(hidden)]
#[macro_export]
#[cfg(not(target_arch = "x86_64"))]
macro_rules! vectorize {
    ($(@256)? $simd:ident => $body:expr) => {
        $crate::kernel::simd::dispatch!($crate::kernel::simd::level(), $simd => $body)
    };
    ($body:expr) => {
        $crate::vectorize!(_simd => $body)
    };
}

#[cfg(not(target_arch = "x86_64"))]
pub use fearless_simd::dispatch;

/// Swaps the rows and columns of an 8 by 8 matrix. Compilers do not find these shuffles themselves.
#[inline(always)]
pub fn transpose8<S: Simd, T: Element + bytemuck::Pod>(simd: S, rows: [[T; 8]; 8]) -> [[T; 8]; 8] {
    let mut columns = rows;
    #[cfg(target_arch = "x86_64")]
    if size_of::<T>() == 4 && simd.level().as_avx2().is_some() {
        use std::arch::x86_64::*;
        let r: [__m256; 8] =
            bytemuck::pod_read_unaligned(bytemuck::cast_slice(rows.as_flattened()));
        let (mut quads, mut out) = (r, r);
        // SAFETY: the token proves the AVX2 level.
        unsafe {
            for at in [0, 4] {
                let low = [
                    _mm256_unpacklo_ps(r[at], r[at + 1]),
                    _mm256_unpacklo_ps(r[at + 2], r[at + 3]),
                ];
                let high = [
                    _mm256_unpackhi_ps(r[at], r[at + 1]),
                    _mm256_unpackhi_ps(r[at + 2], r[at + 3]),
                ];
                quads[at] = _mm256_shuffle_ps::<0x44>(low[0], low[1]);
                quads[at + 1] = _mm256_shuffle_ps::<0xee>(low[0], low[1]);
                quads[at + 2] = _mm256_shuffle_ps::<0x44>(high[0], high[1]);
                quads[at + 3] = _mm256_shuffle_ps::<0xee>(high[0], high[1]);
            }
            for at in 0..4 {
                out[at] = _mm256_permute2f128_ps::<0x20>(quads[at], quads[at + 4]);
                out[at + 4] = _mm256_permute2f128_ps::<0x31>(quads[at], quads[at + 4]);
            }
        }
        columns.as_flattened_mut().copy_from_slice(bytemuck::cast_slice(&out));
        return columns;
    }
    let _ = simd;
    for row in 0..8 {
        for column in 0..8 {
            columns[column][row] = rows[row][column];
        }
    }
    columns
}

/// For each mask of eight bits, the positions of those that are set, then zeros.
pub static SET_BITS: [[u8; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut n = 0;
    while n < 256 * 8 {
        let (mask, bit) = (n / 8, n % 8);
        if mask >> bit & 1 == 1 {
            table[mask][(mask & ((1 << bit) - 1)).count_ones() as usize] = bit as u8;
        }
        n += 1;
    }
    table
};

/// Writes the values whose bits are set in `mask` to the start of `out`, and any values after them.
#[inline(always)]
pub fn compress8<S: Simd, T: Element>(simd: S, values: &[T; 8], mask: u8, out: &mut [T; 8]) {
    #[cfg(target_arch = "x86_64")]
    if simd.level().as_avx2().is_some() {
        use std::arch::x86_64::*;
        /// Each bit of four twice, which picks elements of eight bytes by their halves.
        const DOUBLED: [u8; 16] =
            [0, 3, 12, 15, 48, 51, 60, 63, 192, 195, 204, 207, 240, 243, 252, 255];
        let (from, to) = (values.as_ptr(), out.as_mut_ptr());
        let positions =
            |mask: u8| bytemuck::cast::<_, __m128i>([SET_BITS[usize::from(mask)], [0; 8]]);
        // SAFETY: the token proves the AVX2 level. Each arm moves whole elements, within eight of
        // each array.
        unsafe {
            match size_of::<T>() {
                1 => _mm_storel_epi64(
                    to.cast(),
                    _mm_shuffle_epi8(_mm_loadl_epi64(from.cast()), positions(mask)),
                ),
                2 => {
                    let firsts = _mm_add_epi8(positions(mask), positions(mask));
                    let bytes = _mm_unpacklo_epi8(firsts, _mm_add_epi8(firsts, _mm_set1_epi8(1)));
                    _mm_storeu_si128(
                        to.cast(),
                        _mm_shuffle_epi8(_mm_loadu_si128(from.cast()), bytes),
                    );
                }
                size => {
                    let mut to = to.cast::<u32>();
                    for part in 0..size / 4 {
                        let mask = if size == 4 {
                            mask
                        } else {
                            DOUBLED[usize::from(mask >> (4 * part) & 15)]
                        };
                        let all = _mm256_loadu_si256(from.cast::<__m256i>().add(part));
                        let kept =
                            _mm256_permutevar8x32_epi32(all, _mm256_cvtepu8_epi32(positions(mask)));
                        _mm256_storeu_si256(to.cast(), kept);
                        to = to.add(mask.count_ones() as usize);
                    }
                }
            }
        }
        return;
    }
    let _ = simd;
    for (slot, &position) in out.iter_mut().zip(&SET_BITS[usize::from(mask)]) {
        *slot = values[usize::from(position) % 8];
    }
}
