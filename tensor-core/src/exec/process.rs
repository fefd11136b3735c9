//! Telling a forked child from its parent.
#![allow(unsafe_code)]

/// A number that changes in a forked child. Asking Linux for the process id would take a tenth of a
/// small call's time, so forks are counted instead.
#[cfg(target_os = "linux")]
pub(super) fn current() -> u32 {
    use std::sync::OnceLock;
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    static FORKS: AtomicU32 = AtomicU32::new(0);
    static COUNTING: OnceLock<bool> = OnceLock::new();
    unsafe extern "C" fn count() {
        FORKS.fetch_add(1, Relaxed);
    }

    // SAFETY: the handler only adds to an atomic, which a forked child may do.
    let start = || unsafe { libc::pthread_atfork(None, None, Some(count)) } == 0;
    if *COUNTING.get_or_init(start) { FORKS.load(Relaxed) } else { std::process::id() }
}

#[cfg(not(target_os = "linux"))]
pub(super) use std::process::id as current;
