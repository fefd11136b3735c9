//! The rayon backend.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rayon::{Scope, ThreadPool, ThreadPoolBuilder};

use super::backend::Backend;
use crate::base::error::{Error, ErrorKind, Result, ensure, operation};

/// How long a caller stays awake for the last tasks. Waking it again can take a good part of that,
/// and by then the pool's threads have gone to sleep too, just before its next call.
const LINGER: Duration = Duration::from_micros(500);

/// Runs tasks on a rayon pool. Cheap to clone.
///
/// The calling thread takes tasks too, in place of one of the pool's, so work starts without
/// waiting for a thread to wake and a call never uses more threads than the pool has.
///
/// ```
/// use tensor_core::{Backend, Parallel};
///
/// assert_eq!(Parallel::with_threads(3)?.threads().get(), 3);
/// # Ok::<(), tensor_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Parallel {
    pool: Option<Arc<ThreadPool>>,
}

impl Parallel {
    /// Uses the pool that is current at each call: the one being `install`ed, or else rayon's
    /// global pool.
    pub const fn new() -> Self {
        Self { pool: None }
    }

    /// Uses the given pool.
    pub fn with_pool(pool: impl Into<Arc<ThreadPool>>) -> Self {
        Self { pool: Some(pool.into()) }
    }

    /// Starts a pool of its own.
    ///
    /// # Errors
    ///
    /// If `threads` is zero, or the threads cannot be started.
    pub fn with_threads(threads: usize) -> Result<Self> {
        operation("with_threads", || {
            ensure(threads > 0, ErrorKind::InvalidArgument, || {
                "a pool needs at least 1 thread, but 0 were asked for".into()
            })?;
            let pool = ThreadPoolBuilder::new().num_threads(threads).build().map_err(|cause| {
                Error::new(ErrorKind::Io, format!("cannot start {threads} threads: {cause}"))
                    .caused_by(std::io::Error::other(cause))
            })?;
            Ok(Self::with_pool(pool))
        })
    }
}

impl Backend for Parallel {
    fn threads(&self) -> NonZeroUsize {
        let threads = match &self.pool {
            Some(pool) => pool.current_num_threads(),
            None => rayon::current_num_threads(),
        };
        NonZeroUsize::new(threads).unwrap_or(NonZeroUsize::MIN)
    }

    fn run(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        let next = AtomicUsize::new(0);
        let take_tasks = || {
            let claim = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&n| n < tasks);
            std::iter::from_fn(claim).for_each(task);
        };
        let helpers = self.threads().get().min(tasks).saturating_sub(1);
        let busy = AtomicUsize::new(helpers);
        match &self.pool {
            Some(pool) => pool.in_place_scope(|scope| share(scope, &busy, &take_tasks)),
            None => rayon::in_place_scope(|scope| share(scope, &busy, &take_tasks)),
        }
    }
}

/// Runs `work` on this thread and on as many of the pool's as `busy` counts.
fn share<'scope>(
    scope: &Scope<'scope>,
    busy: &'scope AtomicUsize,
    work: &'scope (dyn Fn() + Sync),
) {
    for _ in 0..busy.load(Ordering::Relaxed) {
        scope.spawn(move |_| {
            work();
            busy.fetch_sub(1, Ordering::Relaxed);
        });
    }
    work();
    // The scope does the real waiting. A pool's thread finds other work there, but any other sleeps.
    if rayon::current_thread_index().is_none() {
        let start = Instant::now();
        while busy.load(Ordering::Relaxed) > 0 && start.elapsed() < LINGER {
            std::thread::yield_now();
        }
    }
}
