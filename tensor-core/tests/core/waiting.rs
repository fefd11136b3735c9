//! A call on `Parallel` never waits for a thread that has not begun one of its tasks. Each of these
//! tests would hang if it did.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tensor_core::testing::in_own_process;
use tensor_core::*;

fn pool(threads: usize) -> Arc<ThreadPool> {
    Arc::new(ThreadPoolBuilder::new().num_threads(threads).build().unwrap())
}

fn sum_of_tasks(backend: &dyn Backend) -> usize {
    let sum = AtomicUsize::new(0);
    backend.run(100, &|task| _ = sum.fetch_add(task, SeqCst));
    sum.into_inner()
}

/// Each task waits for the other, so this returns only if two threads take part.
fn meet(backend: &dyn Backend, then: impl Fn(usize) + Sync) {
    let both = Barrier::new(2);
    backend.run(2, &|task| {
        both.wait();
        then(task);
    });
}

#[test]
fn the_caller_does_the_work_of_a_blocked_pool_and_gets_help_again_afterwards() {
    let (pool, gate) = (pool(2), Arc::new(Barrier::new(3)));
    let inside = Arc::clone(&gate);
    pool.spawn_broadcast(move |_| (0..2).for_each(|_| _ = inside.wait()));
    gate.wait();
    let backend = Parallel::with_pool(Arc::clone(&pool));
    (0..if cfg!(miri) { 5 } else { 1000 }).for_each(|_| assert_eq!(sum_of_tasks(&backend), 4950));
    gate.wait();
    // Jobs from outside start in order, so the stale helpers have begun by the time this has.
    pool.install(|| ());
    meet(&backend, |_| ());
}

#[test]
fn a_run_of_calls_always_gets_help_and_leaves_room_for_the_pools_other_work() {
    let (pool, gate) = (pool(2), Arc::new(Barrier::new(2)));
    let (backend, done) =
        (Parallel::with_pool(Arc::clone(&pool)), Arc::new(AtomicBool::new(false)));
    (0..if cfg!(miri) { 3 } else { 300 }).for_each(|_| meet(&backend, |_| ()));
    // With one thread blocked, the other must both help and get to a job of the pool's own.
    let (inside, flag) = (Arc::clone(&gate), Arc::clone(&done));
    pool.spawn(move || (0..2).for_each(|_| _ = inside.wait()));
    gate.wait();
    meet(&backend, |_| ());
    pool.spawn(move || flag.store(true, SeqCst));
    while !done.load(SeqCst) {
        assert_eq!(sum_of_tasks(&backend), 4950);
    }
    gate.wait();
}

#[test]
fn a_waiting_caller_takes_no_other_work() {
    let (pool, lock) = (pool(3), Mutex::new(()));
    pool.install(|| {
        (0..if cfg!(miri) { 6 } else { 200 }).into_par_iter().for_each(|_| {
            let _held = lock.lock().unwrap();
            assert_eq!(sum_of_tasks(&Parallel::new()), 4950);
        });
    });
}

#[test]
fn a_panic_waits_for_the_tasks_that_have_begun() {
    let backend = Parallel::with_pool(pool(2));
    for panicking in [0, 1] {
        let ended = AtomicBool::new(false);
        let task = |task| {
            assert_ne!(task, panicking);
            std::thread::sleep(std::time::Duration::from_millis(20));
            ended.store(true, SeqCst);
        };
        assert!(catch_unwind(AssertUnwindSafe(|| meet(&backend, task))).is_err());
        assert!(ended.into_inner());
    }
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(miri, ignore = "Miri starts no process")]
#[allow(unsafe_code)]
fn a_forked_child_does_the_work_itself() {
    in_own_process(|| {
        let backends = [Parallel::new(), Parallel::with_threads(2).unwrap()];
        backends.iter().for_each(|backend| assert_eq!(sum_of_tasks(backend), 4950));
        let mut status = -1;
        // SAFETY: the child takes no lock that another thread could hold, and leaves by `_exit`.
        unsafe {
            match libc::fork() {
                0 => {
                    libc::_exit(backends.iter().any(|backend| sum_of_tasks(backend) != 4950).into())
                }
                child => libc::waitpid(child, &mut status, 0),
            }
        };
        assert_eq!(status, 0);
    });
}

#[test]
#[cfg_attr(miri, ignore = "Miri starts no process")]
fn a_global_pool_that_cannot_start_leaves_the_work_to_the_caller() {
    in_own_process(|| {
        let refusing =
            ThreadPoolBuilder::new().spawn_handler(|_| Err(std::io::ErrorKind::WouldBlock.into()));
        assert!(refusing.build_global().is_err());
        assert_eq!((Parallel::new().threads().get(), sum_of_tasks(&Parallel::new())), (1, 4950));
    });
}
