//! The rayon backend.

use std::error::Error as _;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::{fmt, panic};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::backend::Backend;
use super::job::{self, Helper};
use super::process;
use super::standby::Standby;
use super::tuning::POOL_GRAIN;
use crate::base::error::{Error, ErrorKind, Result, ensure, operation};

/// Runs tasks on a rayon pool. Cheap to clone.
///
/// The calling thread takes tasks too, in place of one of the pool's, so work starts without
/// waiting for a thread to wake and a call never uses more threads than the pool has. It waits
/// only for tasks that another thread has begun. So if the pool is busy, blocked, left behind by a
/// `fork` or could not be started, the caller does all the work itself.
///
/// A thread that has helped a caller from outside the pool waits 40 µs for the next call, before it
/// turns to the pool's other work.
///
/// ```
/// use tensor_core::{Backend, Parallel};
///
/// assert_eq!(Parallel::with_threads(3)?.threads().get(), 3);
/// # Ok::<(), tensor_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Parallel {
    given: Option<(Arc<ThreadPool>, Arc<Crew>)>,
}

/// What is known of a pool's threads.
struct Crew {
    /// The process that they run in. A forked child has their locks, but not them.
    process: u32,
    /// Helpers that no thread has started yet. Without a limit, they would pile up in a blocked pool.
    queued: AtomicUsize,
    standby: Standby,
}

impl fmt::Debug for Crew {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Crew").finish_non_exhaustive()
    }
}

impl Crew {
    fn new() -> Arc<Self> {
        let (queued, standby) = Default::default();
        Arc::new(Self { process: process::current(), queued, standby })
    }

    /// That of rayon's global pool, which this starts, or `None` if it cannot be started.
    fn global() -> Option<&'static Arc<Self>> {
        static GLOBAL: OnceLock<Option<Arc<Crew>>> = OnceLock::new();
        let start = || match ThreadPoolBuilder::new().build_global() {
            Ok(()) => true,
            Err(error) if error.source().is_some() => false,
            // Someone else has tried, and rayon tells whether they failed only by a panic.
            Err(_) => panic::catch_unwind(rayon::current_num_threads).is_ok(),
        };
        GLOBAL.get_or_init(|| start().then(Self::new)).as_ref()
    }
}

thread_local! {
    /// For a thread of any pool: the helpers that it has asked of that pool.
    static OWN_CREW: Arc<Crew> = Crew::new();
}

impl Parallel {
    /// Uses the pool that is current at each call: the one being `install`ed, or else rayon's
    /// global pool.
    pub const fn new() -> Self {
        Self { given: None }
    }

    /// Uses the given pool.
    pub fn with_pool(pool: impl Into<Arc<ThreadPool>>) -> Self {
        Self { given: Some((pool.into(), Crew::new())) }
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

    /// Calls `then` with the pool's crew and size, if its threads exist.
    fn with_crew<R>(&self, then: impl FnOnce(&Arc<Crew>, usize) -> R) -> Option<R> {
        let if_here = |crew: &Arc<Crew>, threads| {
            (crew.process == process::current()).then(|| then(crew, threads))
        };
        match (&self.given, rayon::current_thread_index()) {
            (Some((pool, crew)), _) => if_here(crew, pool.current_num_threads()),
            (None, None) => if_here(Crew::global()?, rayon::current_num_threads()),
            (None, Some(_)) => {
                OWN_CREW.try_with(|crew| if_here(crew, rayon::current_num_threads())).ok()?
            }
        }
    }

    /// Asks the pool for a helper, which then stands by if it finds one of `places` free.
    fn spawn(&self, crew: &Arc<Crew>, helper: &Helper, places: usize) {
        crew.queued.fetch_add(1, Ordering::Relaxed);
        let (crew, helper) = (Arc::clone(crew), helper.clone());
        let help = move || {
            crew.queued.fetch_sub(1, Ordering::Relaxed);
            crew.standby.serve(helper, places);
        };
        match &self.given {
            Some((pool, _)) => pool.spawn(help),
            None => rayon::spawn(help),
        }
    }

    fn share(&self, crew: &Arc<Crew>, threads: usize, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        // A caller inside a pool is part of rayon's own work, which a waiting helper would hold up.
        let places = if rayon::current_thread_index().is_none() { threads - 1 } else { 0 };
        let mut wanted = threads.min(tasks) - 1;
        job::run(tasks, task, |helper| {
            if wanted > 0 {
                wanted -= crew.standby.offer(helper, wanted);
            }
            while wanted > 0 && crew.queued.load(Ordering::Relaxed) < threads {
                self.spawn(crew, helper, places);
                wanted -= 1;
            }
        });
    }
}

impl Backend for Parallel {
    fn threads(&self) -> NonZeroUsize {
        self.with_crew(|_, threads| NonZeroUsize::new(threads))
            .flatten()
            .unwrap_or(NonZeroUsize::MIN)
    }

    fn run(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        let shared = self.with_crew(|crew, threads| {
            (threads.min(tasks) > 1).then(|| self.share(crew, threads, tasks, task))
        });
        if shared.flatten().is_none() {
            (0..tasks).for_each(task);
        }
    }

    fn grain(&self) -> usize {
        POOL_GRAIN
    }
}
