//! The rayon backend.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::{Scope, ThreadPool, ThreadPoolBuilder};

use super::Backend;
use crate::error::{Error, ErrorKind, Result, ensure, operation};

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
        match &self.pool {
            Some(pool) => pool.in_place_scope(|scope| share(scope, helpers, &take_tasks)),
            None => rayon::in_place_scope(|scope| share(scope, helpers, &take_tasks)),
        }
    }
}

/// Runs `work` on this thread and on `helpers` of the pool's.
fn share<'scope>(scope: &Scope<'scope>, helpers: usize, work: &'scope (dyn Fn() + Sync)) {
    for _ in 0..helpers {
        scope.spawn(move |_| work());
    }
    work();
}
