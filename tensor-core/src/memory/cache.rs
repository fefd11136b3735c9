//! Working with the CPU's caches: prefetching, and writing past them.
#![allow(unsafe_code)]

use fearless_simd::Simd;

use crate::element::Element;

/// The size of a cache line.
pub const LINE: usize = 64;
/// How many bytes ahead of a sequential pass to prefetch. The hardware stops at each 4 KiB page.
pub const STREAM_AHEAD: usize = 8192;
/// How many elements or short rows at random places to prefetch ahead: a trip to memory's worth.
pub const PLACES_AHEAD: usize = 48;

/// [`PLACES_AHEAD`] for rows of which `bytes` are prefetched. Longer ones take longer each.
#[inline(always)]
pub fn rows_ahead(bytes: usize) -> usize {
    (STREAM_AHEAD / 2 / bytes.max(1)).clamp(1, PLACES_AHEAD)
}

/// Asks for what follows `address` in a list that is read among random accesses, where the hardware
/// loses track of it. Several such lists share the L1 cache, so it looks less far ahead.
#[inline(always)]
pub fn prefetch_onward<T>(address: *const T) {
    prefetch(address.wrapping_byte_add(STREAM_AHEAD / 4));
}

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
    prefetch_elements(row.as_ptr(), row.len());
}

/// [`prefetch_row`] for a row that need not exist.
#[inline(always)]
pub fn prefetch_elements<T>(start: *const T, len: usize) {
    const MOST: usize = 8 * LINE;
    let (start, bytes) = (start.cast::<u8>(), (len * size_of::<T>()).min(MOST));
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
///
/// It is neither `Send` nor `Sync`, since its fence covers only one thread's writes.
///
/// ```compile_fail
/// fn shared(_: &impl Sync) {}
/// tensor_core::kernel::simd::streaming(|writer| shared(writer));
/// ```
pub struct Streaming<'a>(std::marker::PhantomData<*mut &'a ()>);

/// Lends `body` a [`Streaming`] writer. What it is given stays borrowed until the writes have landed.
#[inline(always)]
pub fn streaming<'a, R>(body: impl FnOnce(&Streaming<'a>) -> R) -> R {
    body(&Streaming(std::marker::PhantomData))
}

impl<'a> Streaming<'a> {
    /// `out.copy_from_slice(row)`, with the whole cache lines of `out` written past the cache.
    #[inline(always)]
    pub fn copy<S: Simd, T: Element>(&self, simd: S, out: &'a mut [T], row: &[T]) {
        assert_eq!(out.len(), row.len(), "rows must have one width");
        let (to, from) = (out.as_mut_ptr().cast(), row.as_ptr().cast());
        // SAFETY: these are the slices' own bytes. Nothing else can touch `out` during `'a`.
        unsafe { self.copy_bytes(simd, to, from, size_of_val(row), |_| {}) }
    }

    /// [`copy`](Self::copy) for `len` bytes, which tells `progress` the offset of each whole line.
    ///
    /// # Safety
    ///
    /// `from` is readable. `to` is writable, and nothing else reaches it until `self` is dropped.
    #[inline(always)]
    pub(super) unsafe fn copy_bytes<S: Simd>(
        &self,
        simd: S,
        to: *mut u8,
        from: *const u8,
        len: usize,
        progress: impl Fn(usize),
    ) {
        let mut at = (to.addr().wrapping_neg() % LINE).min(len);
        // SAFETY: all offsets are below `len`, and from `at` on `to` is aligned.
        unsafe {
            if at > 0 {
                to.copy_from_nonoverlapping(from, at);
            }
            while at + LINE <= len {
                progress(at);
                stream_line(simd, to.add(at), from.add(at));
                at += LINE;
            }
            if at < len {
                to.add(at).copy_from_nonoverlapping(from.add(at), len - at);
            }
        }
    }
}

/// # Safety
///
/// Both hold a line, `to` is aligned to one, and a fence follows before anything else reaches it.
#[inline(always)]
unsafe fn stream_line<S: Simd>(simd: S, to: *mut u8, from: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the caller's promises cover the memory, and the token proves the AVX2 level.
    unsafe {
        use std::arch::x86_64::{__m128i, __m256i, _mm_stream_si128, _mm256_stream_si256};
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
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: the caller's promises are the ones needed here.
    unsafe {
        let _ = simd;
        to.copy_from_nonoverlapping(from, LINE);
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
