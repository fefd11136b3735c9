//! An allocator that counts, and can refuse.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// Only allocations of at least this many bytes are refused. No fixed one is so large.
pub const LARGE: usize = 40 << 10;

/// Its state is for each thread, so that tests running beside each other do not interfere.
struct Watching;

thread_local! {
    static BYTES: Cell<usize> = const { Cell::new(0) };
    /// The bytes allocated and not freed, and the most that those have been.
    pub static HELD: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
    /// How many more large allocations succeed.
    static LARGE_LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
    /// Above this many bytes held, every allocation fails.
    static MOST_HELD: Cell<isize> = const { Cell::new(isize::MAX) };
}

fn hold(bytes: isize) {
    let (held, peak) = HELD.get();
    let held = held.wrapping_add(bytes);
    HELD.set((held, peak.max(held)));
    BYTES.set(BYTES.get().wrapping_add(bytes.max(0) as usize));
}

fn grant(bytes: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    let left = LARGE_LEFT.get().checked_sub(usize::from(bytes >= LARGE));
    let fits = HELD.get().0.saturating_add_unsigned(bytes) <= MOST_HELD.get();
    let Some(left) = left.filter(|_| fits) else { return std::ptr::null_mut() };
    LARGE_LEFT.set(left);
    hold(bytes as isize);
    allocate()
}

// SAFETY: every call is refused, or passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Watching {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the ones needed here.
        grant(layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the ones needed here.
        grant(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        hold(-(layout.size() as isize));
        // SAFETY: the caller's promises are the ones needed here.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Watching = Watching;

pub fn bytes_allocated_by(call: impl FnOnce()) -> usize {
    let before = BYTES.get();
    call();
    BYTES.get().wrapping_sub(before)
}

/// Runs `call` with all but its first `granted` large allocations refused.
pub fn refusing_after<R>(granted: usize, call: impl FnOnce() -> R) -> R {
    LARGE_LEFT.set(granted);
    let result = call();
    LARGE_LEFT.set(usize::MAX);
    result
}

/// Runs `call` with room for `bytes` more than this thread holds.
pub fn with_room_for<R>(bytes: isize, call: impl FnOnce() -> R) -> R {
    MOST_HELD.set(HELD.get().0 + bytes);
    let result = call();
    MOST_HELD.set(isize::MAX);
    result
}

/// Runs `call` outside the count of [`refusing_after`].
#[cfg(feature = "cluster")]
pub fn unhindered<R>(call: impl FnOnce() -> R) -> R {
    let left = LARGE_LEFT.replace(usize::MAX);
    let result = call();
    LARGE_LEFT.set(left);
    result
}
