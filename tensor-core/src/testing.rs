//! What this workspace's tests run kernels on. Not part of the API.
//!
//! Property tests use inputs of a few hundred elements, which would never be split. So
//! [`on_every_backend`] makes any work worth a task, and [`assert_uses_threads`] separately shows
//! that inputs of a realistic size are split without that help.

use std::num::NonZeroUsize;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use fearless_simd::{Level, Simd};

use crate::element::Element;
use crate::element::bits::as_words;
use crate::exec::backend::{Backend, Sequential};
use crate::exec::parallel::Parallel;
use crate::exec::tuning::{OVERRIDE, Tuning};

/// Runs on the caller's thread, in the order that `order` gives for a task count.
struct Scripted {
    threads: usize,
    order: fn(usize) -> Vec<usize>,
}

impl Backend for Scripted {
    fn threads(&self) -> NonZeroUsize {
        NonZeroUsize::new(self.threads).expect("a backend has a thread")
    }

    fn run(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        (self.order)(tasks).into_iter().for_each(task);
    }
}

const REVERSED: Scripted = Scripted { threads: 4, order: |tasks| (0..tasks).rev().collect() };
/// Skips the odd tasks, repeats the even ones, and makes one up.
const UNRULY: Scripted =
    Scripted { threads: 64, order: |tasks| (0..tasks).map(|n| n & !1).chain([tasks]).collect() };

static POOLS: LazyLock<[Parallel; 4]> = LazyLock::new(|| {
    [1, 2, 3, 7].map(|threads| Parallel::with_threads(threads).expect("threads can be started"))
});

/// Every instruction set that this CPU has and that kernels are compiled for.
fn levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let levels = [
        best.as_sse2().map(Simd::level),
        best.as_avx2().map(Simd::level),
        best.as_avx512().map(Simd::level),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let levels = [Some(fearless_simd::dispatch!(best, simd => Simd::level(simd)))];
    levels.into_iter().flatten().collect()
}

/// Applies a tuning to this thread until dropped, and names the setting if a test fails under it.
struct Setting<'a> {
    name: &'a str,
    before: Tuning,
}

impl Drop for Setting<'_> {
    fn drop(&mut self) {
        let Tuning { grain, level, .. } = OVERRIDE.replace(self.before);
        if std::thread::panicking() {
            eprintln!("failed on backend {} (grain {grain:?}, level {level:?})", self.name);
        }
    }
}

/// Calls `check` with `Sequential` under every instruction set and [`with_tiny_caches`], and, with even
/// tiny inputs split into tasks, with `Parallel` on 1, 2, 3 and 7 threads, a backend that runs tasks in
/// reverse, and one that skips and repeats them.
pub fn on_every_backend(mut check: impl FnMut(&dyn Backend)) {
    let mut under = |name: &str, backend: &dyn Backend, grain, level| {
        let _setting = Setting {
            name,
            before: OVERRIDE.replace(Tuning { grain: Some(grain), level, ..OVERRIDE.get() }),
        };
        check(backend);
    };
    for level in levels() {
        under("sequential", &Sequential, usize::MAX, Some(level));
    }
    with_tiny_caches(|| under("sequential", &Sequential, usize::MAX, None));
    for pool in &*POOLS {
        under(&format!("parallel({})", pool.threads()), pool, 1, None);
    }
    under("reversed", &REVERSED, 1, levels().first().copied());
    under("unruly", &UNRULY, 1, None);
}

/// The most tasks that `call` hands to a backend of four threads at once. Zero means that it stayed
/// on the caller's thread.
pub fn most_tasks(call: impl FnOnce(&dyn Backend)) -> usize {
    struct Counting(AtomicUsize);

    impl Backend for Counting {
        fn threads(&self) -> NonZeroUsize {
            REVERSED.threads()
        }

        fn run(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
            self.0.fetch_max(tasks, Ordering::Relaxed);
            REVERSED.run(tasks, task);
        }
    }

    let backend = Counting(AtomicUsize::new(0));
    call(&backend);
    backend.0.into_inner()
}

/// A backend of `threads` threads that runs all tasks on the caller's.
pub fn pretending(threads: usize) -> impl Backend {
    Scripted { threads, ..REVERSED }
}

/// Runs `call` without the freed memory that is kept for reuse, so that the allocator sees every
/// large buffer.
pub fn without_cached_memory<R>(call: impl FnOnce() -> R) -> R {
    let before = OVERRIDE.replace(Tuning { reuses_memory: false, ..OVERRIDE.get() });
    let _setting = Setting { name: "without cached memory", before };
    call()
}

/// Calls `check` as if the CPU had no caches to speak of, so that small inputs are prefetched and
/// written past the cache as large ones are.
pub fn with_tiny_caches(check: impl FnOnce()) {
    let caches = Some([256, 512]);
    let _setting = Setting {
        name: "with tiny caches",
        before: OVERRIDE.replace(Tuning { caches, ..OVERRIDE.get() }),
    };
    check();
}

/// Runs `test` in a process of its own, for a test that needs rayon's global pool untouched. It starts
/// the test program again, through the emulator that `TENSOR_TEST_RUNNER` names, if any.
pub fn in_own_process(test: impl FnOnce()) {
    const MARK: &str = "TENSOR_TEST_ALONE";
    if std::env::var_os(MARK).is_some() {
        return test();
    }
    let name = std::thread::current().name().expect("a test's thread has its name").to_owned();
    let runner = std::env::var("TENSOR_TEST_RUNNER").unwrap_or_default();
    let program = std::env::current_exe().expect("the test program has a path");
    let mut words = runner.split_whitespace().map(Into::into).chain([program]);
    let mut command = std::process::Command::new(words.next().expect("there is a program"));
    let output =
        command.args(words).args(["--exact", &name]).env(MARK, "").output().expect("it starts");
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains("1 passed"), "{report}");
}

/// Fails unless `call` hands its backend several tasks.
#[track_caller]
pub fn assert_uses_threads(call: impl FnOnce(&dyn Backend)) {
    assert!(most_tasks(call) > 1, "the call stayed on one thread");
}

/// Fails unless the slices hold the same bits. Any NaN matches any other.
#[track_caller]
pub fn assert_same_bits<T: Element>(actual: &[T], expected: &[T]) {
    assert_eq!(actual.len(), expected.len(), "the lengths differ");
    let is_nan = |value: T| value.partial_cmp(&value).is_none();
    for (position, (&a, &e)) in actual.iter().zip(expected).enumerate() {
        let same = as_words(&[a]) == as_words(&[e]) || (is_nan(a) && is_nan(e));
        assert!(same, "element {position} is {a:?}, but should be {e:?}");
    }
}
