//! Working with the CPU's caches: prefetching, and writing past them.
#![allow(unsafe_code)]

use fearless_simd::Simd;

use crate::element::Element;

/// The size of a cache line.
pub const LINE: usize = 64;

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    prefetch_into::<1>(address.cast());
}

/// [`prefetch`] as far as the L2 cache, which can wait for more lines at once than the L1 cache can.
/// For lines at random places, and for those that are needed only much later.
#[inline(always)]
pub fn prefetch_far<T>(address: *const T) {
    prefetch_into::<2>(address.cast());
}

#[inline(always)]
fn prefetch_into<const LEVEL: u8>(address: *const i8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch neither faults nor accesses memory.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        match LEVEL {
            1 => _mm_prefetch::<_MM_HINT_T0>(address),
            _ => _mm_prefetch::<_MM_HINT_T1>(address),
        }
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch neither faults nor accesses memory.
    unsafe {
        std::arch::asm!("prfm pldl{}keep, [{}]", const LEVEL, in(reg) address.addr(),
            options(nomem, nostack, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}

/// Asks for the start of a row at a random place. The hardware follows a longer row by itself.
#[inline(always)]
pub fn prefetch_row<T>(row: &[T]) {
    const MOST: usize = 8 * LINE;
    let (start, bytes) = (row.as_ptr().cast::<u8>(), size_of_val(row).min(MOST));
    let mut offset = 0;
    while offset < bytes {
        prefetch_far(start.wrapping_add(offset));
        offset += LINE;
    }
    // A row that does not start on a line reaches into one more.
    prefetch_far(start.wrapping_add(bytes.saturating_sub(1)));
}

/// Asks for as many bytes as `values` take, up to `distance`, from `distance` bytes further on.
#[inline(always)]
pub fn prefetch_after<T>(values: &[T], distance: usize) {
    for line in 0..size_of_val(values).min(distance).div_ceil(LINE) {
        prefetch_far(values.as_ptr().wrapping_byte_add(distance + line * LINE));
    }
}

/// Writes rows without reading them into the cache first, which spares an output that is too large
/// for the cache a third of its memory traffic. See [`streaming`].
pub struct Streaming<'a>(std::marker::PhantomData<fn(&'a ()) -> &'a ()>);

/// Lends `body` a [`Streaming`] writer. What it is given stays borrowed until the writes have landed.
#[inline(always)]
pub fn streaming<'a, R>(body: impl FnOnce(&Streaming<'a>) -> R) -> R {
    body(&Streaming(std::marker::PhantomData))
}

impl<'a> Streaming<'a> {
    /// `out.copy_from_slice(row)`, past the cache if `out` is whole cache lines.
    #[inline(always)]
    pub fn copy<S: Simd, T: Element>(&self, simd: S, out: &'a mut [T], row: &[T]) {
        #[cfg(target_arch = "x86_64")]
        if (out.as_ptr().addr() | size_of_val(out)).is_multiple_of(LINE) && out.len() == row.len() {
            use std::arch::x86_64::{__m128i, __m256i, _mm_stream_si128, _mm256_stream_si256};
            for at in (0..size_of_val(out) / LINE).map(|line| line * LINE) {
                // SAFETY: both slices hold this line, and `out` is aligned. The token proves the AVX2
                // level. Nothing else can touch `out` during `'a`, which outlasts the fence in `drop`.
                unsafe {
                    let (to, from) = (out.as_mut_ptr().byte_add(at), row.as_ptr().byte_add(at));
                    if simd.level().as_avx2().is_some() {
                        for n in 0..2 {
                            let part = from.cast::<__m256i>().add(n).read_unaligned();
                            _mm256_stream_si256(to.cast::<__m256i>().add(n), part);
                        }
                    } else {
                        for n in 0..4 {
                            let part = from.cast::<__m128i>().add(n).read_unaligned();
                            _mm_stream_si128(to.cast::<__m128i>().add(n), part);
                        }
                    }
                }
            }
            return;
        }
        let _ = simd;
        out.copy_from_slice(row);
    }
}

impl Drop for Streaming<'_> {
    fn drop(&mut self) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: SSE is part of x86-64.
        unsafe {
            std::arch::x86_64::_mm_sfence();
        }
    }
}
