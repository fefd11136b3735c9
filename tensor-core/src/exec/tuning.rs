//! The settings that tests vary.

use fearless_simd::Level;

#[derive(Clone, Copy)]
pub(crate) struct Tuning {
    /// The least cost that is worth a task of its own, in place of the backend's.
    pub(crate) grain: Option<usize>,
    /// An instruction set to use in place of the CPU's best.
    pub(crate) level: Option<Level>,
    /// The sizes of a core's own cache and of the shared one, in place of the CPU's.
    pub(crate) caches: Option<[usize; 2]>,
    /// Whether large buffers may come from those that were freed.
    pub(crate) reuses_memory: bool,
}

/// A grain is about 50 microseconds of work, which is what waking a thread can take. A smaller one
/// would make mid-sized calls slower on threads than without.
pub(crate) const DEFAULT_GRAIN: usize = 1 << 20;
/// `Parallel` never waits for a thread to wake, so it risks only the few microseconds of asking.
pub(crate) const POOL_GRAIN: usize = DEFAULT_GRAIN / 4;
const DEFAULT: Tuning = Tuning { grain: None, level: None, caches: None, reuses_memory: true };

#[cfg(not(feature = "__testing"))]
#[inline(always)]
pub(crate) fn current() -> Tuning {
    DEFAULT
}

#[cfg(feature = "__testing")]
thread_local! {
    pub(crate) static OVERRIDE: std::cell::Cell<Tuning> = const { std::cell::Cell::new(DEFAULT) };
}

#[cfg(feature = "__testing")]
#[inline]
pub(crate) fn current() -> Tuning {
    OVERRIDE.get()
}
