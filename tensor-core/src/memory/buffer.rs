//! The one way to allocate: fallible, aligned, and without zeroing what is about to be overwritten.
//!
//! A buffer is always initialised, so kernels write to plain `&mut [T]`. Large ones get there for
//! free: new memory comes from `calloc`, which maps pages that the system has zeroed anyway, and
//! freed memory is kept for the next caller, who also skips its page faults. Small ones are
//! kept by their thread, so a small call that needs working memory allocates nothing once warm.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, TryLockError};

use crate::base::error::{Error, ErrorKind, Result};
use crate::element::Element;
use crate::exec::tuning;

/// A cache line, and the widest vector.
const ALIGNMENT: usize = 64;
/// Up to this many bytes are aligned for their elements only: padding would outweigh them.
const TINY: usize = 64;
const HUGE_PAGE: usize = 2 << 20;
/// Padding for huge pages adds at most one part in this many to a block, and so does taking a larger
/// one from the cache. Together they stay under an eighth.
const WASTE: usize = 17;
/// Below this many bytes, a block is not worth the shared cache's lock, and stays with its thread.
const CACHED_FROM: usize = 32 << 10;
/// The most memory that lies idle in the cache. More would spare larger outputs their page faults.
const CACHE_BYTES: usize = 256 << 20;
/// Bounds the time that a search of the cache holds its lock.
const CACHE_BLOCKS: usize = 32;

/// Freed blocks, oldest first.
static CACHE: Mutex<Vec<Vec<u64>>> = Mutex::new(Vec::new());

/// How many blocks below [`CACHED_FROM`] a thread keeps: as many as one call has in use at a time.
const SMALL_BLOCKS: usize = 8;

thread_local! {
    /// This thread's freed small blocks, newest first. Unused places hold empty ones.
    static SMALL: RefCell<[Vec<u64>; SMALL_BLOCKS]> =
        const { RefCell::new([const { Vec::new() }; SMALL_BLOCKS]) };
}

/// The cache, unless it stays locked for `tries` attempts. Its holder may have lost the CPU, or have
/// been left behind by a `fork`, and nothing depends on the cache.
fn cache(tries: usize, pause: fn()) -> Option<MutexGuard<'static, Vec<Vec<u64>>>> {
    (0..tries).find_map(|_| match CACHE.try_lock() {
        Ok(cache) => Some(cache),
        Err(TryLockError::Poisoned(cache)) => Some(cache.into_inner()),
        Err(TryLockError::WouldBlock) => {
            pause();
            None
        }
    })
}

/// [`cache`] for a caller who has waited longer than a search takes after a few microseconds.
fn cache_if_free() -> Option<MutexGuard<'static, Vec<Vec<u64>>>> {
    cache(256, std::hint::spin_loop)
}

/// Returns to the allocator the memory that is being kept for reuse.
///
/// When a large tensor is dropped its memory is kept, up to 256 MiB for the whole process, because
/// faulting in new pages can take longer than the operation that fills them. Call this after a
/// burst of work if the process should shrink.
pub fn release_cached_memory() {
    let pause = || std::thread::sleep(std::time::Duration::from_millis(1));
    let blocks = cache(1000, pause).map(|mut cache| std::mem::take(&mut *cache));
    drop(blocks);
}

/// An owned slice whose large instances are 64-byte aligned and advised as huge pages.
pub struct Buffer<T> {
    block: Vec<u64>,
    /// Where the elements start in `block`, in words.
    start: usize,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Element> Buffer<T> {
    /// `len` elements of unspecified value, for a caller that writes all of them.
    #[inline]
    pub fn scratch(len: usize) -> Result<Self> {
        let mut buffer = Self::allocate(len, T::ANY_BITS)?;
        // Makes a kernel that misses an element fail its tests, without touching huge buffers.
        if cfg!(all(debug_assertions, feature = "__testing"))
            && let Some(bytes) = crate::element::bits::as_bytes_mut(&mut buffer)
            && bytes.len() < CACHE_BYTES
        {
            bytes.fill(0xa5);
        }
        Ok(buffer)
    }

    /// `len` zeros, in pages that are not touched until they are used.
    #[inline]
    pub fn zeroed(len: usize) -> Result<Self> {
        Self::allocate(len, false)
    }

    /// A copy of `values`.
    pub fn copy_of(values: &[T]) -> Result<Self> {
        let mut buffer = Self::scratch(values.len())?;
        buffer.copy_from_slice(values);
        Ok(buffer)
    }

    /// Shortens the buffer to at most `len` elements. It keeps its memory.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    #[inline]
    fn allocate(len: usize, may_reuse: bool) -> Result<Self> {
        let placed = len.checked_mul(size_of::<T>()).and_then(|bytes| place(bytes, may_reuse));
        let (block, start) = placed.ok_or_else(|| {
            let message = format!("cannot allocate {len} elements of {}", T::DTYPE);
            Error::new(ErrorKind::OutOfMemory, message)
        })?;
        Ok(Self { block, start, len, element: PhantomData })
    }
}

/// A block with room for `bytes`, and the word at which they are suitably aligned.
fn place(bytes: usize, may_reuse: bool) -> Option<(Vec<u64>, usize)> {
    let alignment = match bytes {
        0..=TINY => size_of::<u64>(),
        // A smaller block still gets the huge pages that lie wholly inside it.
        _ if bytes / WASTE < 2 * HUGE_PAGE => ALIGNMENT,
        _ => HUGE_PAGE,
    };
    let padded = bytes.checked_next_multiple_of(alignment)?.checked_add(alignment)?;
    let words = padded / size_of::<u64>() - 1;
    let reused = match words * size_of::<u64>() {
        0 => Some(Vec::new()),
        1..CACHED_FROM => take_small(words, may_reuse),
        _ if may_reuse && tuning::current().reuses_memory => take_cached(words),
        _ => None,
    };
    let block = reused.or_else(|| new_block(words))?;
    let start = block.as_ptr().addr().wrapping_neg() % alignment / size_of::<u64>();
    Some((block, start))
}

/// The tightest cached block of at least `words` that wastes little.
fn take_cached(words: usize) -> Option<Vec<u64>> {
    let mut cache = cache_if_free()?;
    let fits = |&slot: &usize| (words..=words + words / WASTE).contains(&cache[slot].len());
    let slot = (0..cache.len()).rev().filter(fits).min_by_key(|&slot| cache[slot].len())?;
    Some(cache.remove(slot))
}

/// A small block of `words` to twice as many, zeroed unless its contents `may_stay`.
fn take_small(words: usize, may_stay: bool) -> Option<Vec<u64>> {
    let take = |blocks: &RefCell<[Vec<u64>; SMALL_BLOCKS]>| {
        let blocks = &mut *blocks.borrow_mut();
        let fitting = blocks.iter_mut().filter(|block| (words..=2 * words).contains(&block.len()));
        fitting.min_by_key(|block| block.len()).map(std::mem::take)
    };
    let mut block = SMALL.try_with(take).ok()??;
    if !may_stay {
        block.fill(0);
    }
    Some(block)
}

fn keep_small(block: Vec<u64>) {
    // This fails only while the thread is ending, and then the block is freed.
    let _ = SMALL.try_with(|blocks| {
        let blocks = &mut *blocks.borrow_mut();
        let place = blocks.iter().position(Vec::is_empty).unwrap_or(SMALL_BLOCKS - 1);
        blocks[place] = block;
        blocks[..=place].rotate_right(1);
    });
}

fn new_block(words: usize) -> Option<Vec<u64>> {
    let allocate = || bytemuck::allocation::try_zeroed_vec(words).ok();
    let block = allocate().or_else(|| {
        release_cached_memory();
        allocate()
    })?;
    advise_huge_pages(&block);
    Some(block)
}

#[cfg(target_os = "linux")]
fn advise_huge_pages(block: &[u64]) {
    let skipped = block.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
    let len = size_of_val(block).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        let start = block.as_ptr().cast_mut().wrapping_byte_add(skipped);
        // SAFETY: the range lies inside the block, and this advice changes none of its contents.
        // It fails where huge pages are switched off, which costs only speed.
        unsafe { libc::madvise(start.cast(), len, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages(_: &[u64]) {}

impl<T> Drop for Buffer<T> {
    #[inline]
    fn drop(&mut self) {
        match size_of_val(&*self.block) {
            1..CACHED_FROM => keep_small(std::mem::take(&mut self.block)),
            CACHED_FROM..=CACHE_BYTES => keep(std::mem::take(&mut self.block)),
            _ => {}
        }
    }
}

fn keep(block: Vec<u64>) {
    // Declared first, so that evicted blocks are freed after the lock is released.
    let mut evicted = Vec::new();
    let Some(mut cache) = cache_if_free() else { return };
    cache.push(block);
    let mut bytes: usize = cache.iter().map(|block| size_of_val(&**block)).sum();
    while bytes > CACHE_BYTES || cache.len() > CACHE_BLOCKS {
        let oldest = cache.remove(0);
        bytes -= size_of_val(&*oldest);
        evicted.push(oldest);
    }
}

impl<T: Element> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: `place` left room for `len` elements from `start`, and no element is aligned more
        // strictly than a word. The bytes are zeros, or earlier contents if any bits are a `T`.
        unsafe { std::slice::from_raw_parts(self.block.as_ptr().add(self.start).cast(), self.len) }
    }
}

impl<T: Element> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        let start = self.block.as_mut_ptr().wrapping_add(self.start);
        // SAFETY: as in `deref`, and the block is borrowed mutably.
        unsafe { std::slice::from_raw_parts_mut(start.cast(), self.len) }
    }
}
