//! Helpers that stay awake for the next call.
//!
//! Asking rayon for a helper costs microseconds even if a thread is awake, since the one that finds
//! the job first wakes another. Calls come in runs, and many have several passes. So a helper that is
//! done waits here briefly, where the next job reaches it in a few cache misses.

use std::hint::spin_loop;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::job::Helper;

/// How long a helper waits, which the pool's other work may have to: about as long as a wake-up.
const PATIENCE: Duration = Duration::from_micros(40);
/// After this much of that, it lets other threads have its core.
const SPINNING: Duration = Duration::from_micros(5);
/// After this long it goes back to the pool anyway, so that a run of calls starves nothing.
const TENURE: Duration = Duration::from_millis(1);
/// A caller tries the lock this often. Its holder may have lost the CPU.
const TRIES: usize = 32;

#[derive(Default)]
pub(super) struct Standby {
    /// Spares the waiting helpers the lock.
    has_offers: AtomicBool,
    state: Mutex<State>,
}

/// As many helpers wait as these two add up to, so every offer is taken.
#[derive(Default)]
struct State {
    free: usize,
    offers: Vec<Helper>,
}

impl Standby {
    /// Hands a job to at most `wanted` waiting helpers, and says to how many.
    pub(super) fn offer(&self, job: &Helper, wanted: usize) -> usize {
        let lock = |_| self.state.try_lock().inspect_err(|_| spin_loop()).ok();
        let Some(mut state) = (0..TRIES).find_map(lock) else { return 0 };
        let count = wanted.min(state.free);
        state.free -= count;
        state.offers.extend((0..count).map(|_| job.clone()));
        self.has_offers.store(!state.offers.is_empty(), Relaxed);
        count
    }

    /// Helps with `job` and then with those that follow soon, as one of at most `places` helpers.
    pub(super) fn serve(&self, job: Helper, places: usize) {
        let (since, mut next) = (Instant::now(), Some(job));
        while let Some(job) = next {
            let mut stays = false;
            // It enlists before the caller goes on, which may ask for it again at once.
            job.help(|| stays = since.elapsed() < TENURE && self.enlist(places));
            next = stays.then(|| self.wait()).flatten();
        }
    }

    fn enlist(&self, places: usize) -> bool {
        let mut state = self.lock();
        let has_place = state.free + state.offers.len() < places;
        state.free += usize::from(has_place);
        has_place
    }

    fn wait(&self) -> Option<Helper> {
        let since = Instant::now();
        loop {
            let waited = since.elapsed();
            if waited >= PATIENCE || self.has_offers.load(Relaxed) {
                let mut state = self.lock();
                if let Some(job) = state.offers.pop() {
                    self.has_offers.store(!state.offers.is_empty(), Relaxed);
                    return Some(job);
                }
                if waited >= PATIENCE {
                    state.free -= 1;
                    return None;
                }
            }
            if waited < SPINNING { spin_loop() } else { std::thread::yield_now() }
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
