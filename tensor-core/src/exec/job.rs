//! One call's tasks, shared between the caller and whichever helpers turn up in time.
//!
//! The caller never waits for a helper to start, only for tasks that have begun. So a helper can
//! outlive the call, and with it the closure that the caller lent. It follows its pointer to that
//! closure only after claiming a task, and the caller stays until every claimed task is done.
#![allow(unsafe_code)]

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::PoisonError;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
#[cfg(not(all(test, loom)))]
use std::sync::{Arc, Mutex, atomic::AtomicUsize};
#[cfg(not(all(test, loom)))]
use std::thread;
use std::time::{Duration, Instant};

#[cfg(all(test, loom))]
use loom::sync::{Arc, Mutex, atomic::AtomicUsize};
#[cfg(all(test, loom))]
use loom::thread;

/// How long a caller stays awake for the last tasks. Waking it again can take a good part of that,
/// and by then the pool's threads have gone to sleep too, just before its next call.
const LINGER: Duration = Duration::from_micros(if cfg!(all(test, loom)) { 0 } else { 250 });

type Task<'a> = dyn Fn(usize) + Sync + 'a;

struct Job {
    /// Valid until `done` reaches `tasks`.
    task: *const Task<'static>,
    tasks: usize,
    /// How many claims were made. The first `tasks` of them each win a task.
    claims: AtomicUsize,
    /// How many of those the helpers won.
    helped: AtomicUsize,
    done: AtomicUsize,
    /// All are kept until the wait is over, since dropping one can panic too.
    panics: Mutex<Vec<Box<dyn Any + Send>>>,
    caller: thread::Thread,
}

// SAFETY: `task` stands for a shared reference to a `Sync` closure, and the rest is thread-safe.
unsafe impl Send for Job {}
// SAFETY: as for `Send`.
unsafe impl Sync for Job {}

/// The right to help with a job, at any time or never.
#[derive(Clone)]
pub(super) struct Helper(Arc<Job>);

/// Calls `task` once for each number in `0..tasks`, and passes on the first panic.
///
/// Before each task of its own, the caller lets `recruit` hand out helpers. It takes tasks from the
/// front and they from the back, so that calls in a row tend to find their data in the same cache.
pub(super) fn run(tasks: usize, task: &Task<'_>, mut recruit: impl FnMut(&Helper)) {
    // SAFETY: this changes only the lifetime, in a pointer that is followed only during this call.
    let erased = unsafe { std::mem::transmute::<*const Task<'_>, *const Task<'static>>(task) };
    let helper = Helper(Arc::new(Job {
        task: erased,
        tasks,
        claims: AtomicUsize::new(0),
        helped: AtomicUsize::new(0),
        done: AtomicUsize::new(0),
        panics: Mutex::new(Vec::new()),
        caller: thread::current(),
    }));
    let (job, mut own) = (&*helper.0, 0);
    while let Some(left) = job.claim() {
        if left > 0 {
            job.catching(|| recruit(&helper));
        }
        job.catching(|| task(own));
        own += 1;
    }
    job.done.fetch_add(own, Relaxed);
    job.wait();
    let panics = std::mem::take(&mut *job.panics.lock().unwrap_or_else(PoisonError::into_inner));
    if let Some(first) = { panics }.into_iter().next() {
        panic::resume_unwind(first);
    }
}

impl Helper {
    /// Runs tasks until none is left, and calls `leaving`, which must not panic, before the caller
    /// learns of it.
    pub(super) fn help(self, leaving: impl FnOnce()) {
        let (job, mut own) = (&*self.0, 0);
        while job.claim().is_some() {
            let number = job.tasks - 1 - job.helped.fetch_add(1, Relaxed);
            // SAFETY: `done` lacks the task just claimed, so the caller is still inside `run`.
            job.catching(|| unsafe { (*job.task)(number) });
            own += 1;
        }
        leaving();
        if own > 0 && job.done.fetch_add(own, Release) + own == job.tasks {
            job.caller.unpark();
        }
    }
}

impl Job {
    /// Wins a task, and says how many are left after it.
    fn claim(&self) -> Option<usize> {
        self.tasks.checked_sub(self.claims.fetch_add(1, Relaxed))?.checked_sub(1)
    }

    fn catching(&self, call: impl FnOnce()) {
        if let Err(panic) = panic::catch_unwind(AssertUnwindSafe(call)) {
            self.panics.lock().unwrap_or_else(PoisonError::into_inner).push(panic);
        }
    }

    /// It takes no other work meanwhile, which could be long or need a lock that its caller holds.
    /// Nor does it yield, which on a busy machine gives the core away for milliseconds.
    fn wait(&self) {
        let mut since = None;
        while self.done.load(Acquire) < self.tasks {
            if since.get_or_insert_with(Instant::now).elapsed() < LINGER {
                std::hint::spin_loop();
            } else {
                thread::park();
            }
        }
    }
}

/// Every interleaving of a caller with its helpers. `.ci/extended model` runs these.
#[cfg(all(test, loom))]
mod model {
    use loom::cell::UnsafeCell;

    use super::*;

    /// What a task borrows. Loom fails on any access that is not ordered after the last write.
    struct Borrowed {
        alive: UnsafeCell<bool>,
        runs: [UnsafeCell<usize>; 3],
    }

    // SAFETY: loom checks each access.
    unsafe impl Sync for Borrowed {}

    fn check(helpers: usize, panicking: Option<usize>) {
        loom::model(move || {
            let borrowed = Borrowed { alive: UnsafeCell::new(true), runs: Default::default() };
            let (borrowed, mut threads) = (&borrowed, Vec::new());
            let task = |number: usize| {
                // SAFETY: loom checks the access.
                assert!(borrowed.alive.with(|alive| unsafe { *alive }));
                // SAFETY: loom checks the access.
                borrowed.runs[number].with_mut(|runs| unsafe { *runs += 1 });
                if Some(number) == panicking {
                    panic::resume_unwind(Box::new(number));
                }
            };
            let recruit = |helper: &Helper| {
                while threads.len() < helpers {
                    let helper = helper.clone();
                    threads.push(thread::spawn(move || helper.help(|| ())));
                }
            };
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| run(3, &task, recruit)));
            // SAFETY: loom checks the access.
            borrowed.alive.with_mut(|alive| unsafe { *alive = false });
            for runs in &borrowed.runs {
                // SAFETY: loom checks the access.
                assert_eq!(runs.with(|runs| unsafe { *runs }), 1);
            }
            assert_eq!(outcome.err().map(|panic| *panic.downcast().unwrap()), panicking);
            // Loom's `join` takes a late `unpark` for its own wake-up. It runs them to the end anyway.
            drop(threads);
        });
    }

    #[test]
    fn each_task_runs_once_and_none_after_the_call() {
        (0..=2).for_each(|helpers| check(helpers, None));
    }

    #[test]
    fn a_panic_is_passed_on_after_all_tasks_have_ended() {
        (0..3).for_each(|number| check(1, Some(number)));
    }
}
