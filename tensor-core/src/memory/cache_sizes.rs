//! How much this CPU's caches hold. Kernels choose their way by it, and no result depends on it.

use std::sync::OnceLock;

use crate::exec::tuning;

/// The sizes of two caches, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct CacheSizes {
    /// What one core has to itself: its L2 cache.
    pub own: usize,
    /// What the cores share: the L3 cache.
    pub shared: usize,
}

/// Stands in where the system does not tell.
const TYPICAL: CacheSizes = CacheSizes { own: 1 << 20, shared: 32 << 20 };
/// A larger cache serves so many cores that one call cannot count on more of it.
const MOST_SHARED: usize = 64 << 20;

/// The sizes that the system reports, read once.
#[inline]
pub fn cache_sizes() -> CacheSizes {
    static SIZES: OnceLock<CacheSizes> = OnceLock::new();
    if let Some([own, shared]) = tuning::current().caches {
        return CacheSizes { own, shared };
    }
    *SIZES.get_or_init(|| {
        let own = reported(2).unwrap_or(TYPICAL.own);
        CacheSizes { own, shared: reported(3).unwrap_or(TYPICAL.shared).min(MOST_SHARED).max(own) }
    })
}

/// Linux lists the two L1 caches first, so from there on a cache's index is its level.
fn reported(level: usize) -> Option<usize> {
    let path = format!("/sys/devices/system/cpu/cpu0/cache/index{level}/size");
    let kibibytes: usize =
        std::fs::read_to_string(path).ok()?.trim_end().strip_suffix('K')?.parse().ok()?;
    kibibytes.checked_mul(1024).filter(|&bytes| bytes > 0)
}
