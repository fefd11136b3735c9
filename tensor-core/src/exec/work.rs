//! The one way to split work over a backend.
//!
//! A kernel describes its items' cost as [`Parts`], and [`run`] hands each task a range of items
//! with the matching piece of the output. How the items are cut depends on the thread count, so a
//! kernel's result must not: where order matters, make the items blocks of a fixed size.
//!
//! Cost is counted in bytes streamed through memory, of which a core does about 20 a nanosecond.
//! Work that is bound by something else is converted at that rate.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use smallvec::SmallVec;

use super::backend::Backend;
use super::tuning::{self, DEFAULT_GRAIN, POOL_GRAIN};
use crate::base::error::Result;

/// The cost of reaching a random address, with prefetching.
pub const RANDOM_ACCESS: usize = 128;
/// The cost of a step of scalar code: about a nanosecond.
pub const SCALAR_STEP: usize = 16;
/// More tasks than threads let a fast thread make up for a slow or late one. Only work of a few
/// microseconds is cut into fewer.
const LEAST_TASKS_PER_THREAD: usize = 8;
/// Threads idle for half a task at the end, so large work is cut finer, up to this.
const MOST_TASKS_PER_THREAD: usize = 32;
/// Long ranges start at a multiple of this, so that their part of an output starts on a cache line.
const ALIGNED: usize = 64;

/// How many threads work of this total cost can keep busy. For small work it is 1, and the backend
/// is not asked for its threads.
#[inline]
pub fn useful_threads(backend: &dyn Backend, cost: usize) -> usize {
    match cost / tuning::current().grain.unwrap_or_else(|| backend.grain()) {
        0 | 1 => 1,
        grains => grains.min(backend.threads().get()),
    }
}

/// How many tasks to cut work of this total cost into.
#[inline]
pub fn task_count(backend: &dyn Backend, cost: usize) -> usize {
    match useful_threads(backend, cost) {
        1 => 1,
        threads => {
            let share = cost / threads;
            let least = match tuning::current().grain {
                Some(_) => LEAST_TASKS_PER_THREAD,
                None => (share / POOL_GRAIN).clamp(1, LEAST_TASKS_PER_THREAD),
            };
            threads.saturating_mul((share / DEFAULT_GRAIN).clamp(least, MOST_TASKS_PER_THREAD))
        }
    }
}

/// The items `0..n`, cut into consecutive ranges. There is always at least one range, and only a
/// sole range is ever empty.
#[derive(Clone, Debug)]
pub struct Parts {
    ends: SmallVec<[usize; 1]>,
}

impl Parts {
    /// For items that each cost the same.
    #[inline]
    pub fn even(backend: &dyn Backend, items: usize, cost_each: usize) -> Self {
        match task_count(backend, items.saturating_mul(cost_each)) {
            1 => Self { ends: SmallVec::from_buf([items]) },
            count => Self::aligned(items, count),
        }
    }

    fn aligned(items: usize, count: usize) -> Self {
        let mut parts = Self::equal(items, count);
        if items / count >= 16 * ALIGNED {
            parts.ends[..count - 1].iter_mut().for_each(|end| *end -= *end % ALIGNED);
        }
        parts
    }

    /// At most `count` ranges of nearly equal length.
    #[inline]
    pub fn equal(items: usize, count: usize) -> Self {
        let count = count.clamp(1, items.max(1));
        let end = |part| items / count * part + (items % count).min(part);
        Self { ends: (1..=count).map(end).collect() }
    }

    /// For items of different costs. `cost_before(i)` is the cost of the items `0..i`.
    pub fn by_cost(
        backend: &dyn Backend,
        items: usize,
        cost_before: impl Fn(usize) -> usize,
    ) -> Self {
        Self::balanced(items, task_count(backend, cost_before(items)), cost_before)
    }

    /// At most `count` ranges of nearly equal cost.
    pub fn balanced(items: usize, count: usize, cost_before: impl Fn(usize) -> usize) -> Self {
        let total = cost_before(items) as u128;
        let mut ends = SmallVec::new();
        let mut start = 0;
        for part in 1..count {
            let target = (total * part as u128 / count as u128) as usize;
            let end = first_where(start..items, |item| cost_before(item) >= target);
            if start < end && end < items {
                ends.push(end);
                start = end;
            }
        }
        ends.push(items);
        Self { ends }
    }

    /// The number of ranges.
    #[inline]
    pub fn count(&self) -> usize {
        self.ends.len()
    }

    /// The ranges, in order.
    #[inline]
    pub fn ranges(&self) -> impl ExactSizeIterator<Item = Range<usize>> + Clone + '_ {
        (0..self.count())
            .map(|part| part.checked_sub(1).map_or(0, |last| self.ends[last])..self.ends[part])
    }

    /// Each range with its piece of `output`.
    pub fn cut<O: Split>(&self, output: O) -> impl ExactSizeIterator<Item = (Range<usize>, O)> {
        let mut rest = Some(output);
        self.ranges().enumerate().map(move |(part, range)| {
            let mut piece = rest.take().expect("a rest is left until the last range");
            if part + 1 < self.count() {
                let (head, tail) = piece.split(range.len());
                (piece, rest) = (head, Some(tail));
            }
            (range, piece)
        })
    }
}

/// The first item of `range` for which `reached` holds, or the range's end. Once `reached` holds
/// it must go on holding.
pub fn first_where(mut range: Range<usize>, reached: impl Fn(usize) -> bool) -> usize {
    while !range.is_empty() {
        let middle = range.start + range.len() / 2;
        if reached(middle) {
            range.end = middle;
        } else {
            range.start = middle + 1;
        }
    }
    range.start
}

/// `range` in consecutive pieces of at most `size` items.
#[inline(always)]
pub fn blocks(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let end = range.end;
    range.step_by(size).map(move |start| start..end.min(start.saturating_add(size)))
}

/// An output that can be cut between items, so that each task owns its piece.
pub trait Split: Sized + Send {
    /// The first `items` items, and the rest.
    fn split(self, items: usize) -> (Self, Self);
}

impl Split for () {
    fn split(self, _: usize) -> (Self, Self) {
        ((), ())
    }
}

impl<T: Send> Split for &mut [T] {
    fn split(self, items: usize) -> (Self, Self) {
        self.split_at_mut(items)
    }
}

impl<A: Split, B: Split> Split for (A, B) {
    fn split(self, items: usize) -> (Self, Self) {
        let (a, b) = (self.0.split(items), self.1.split(items));
        ((a.0, b.0), (a.1, b.1))
    }
}

/// Runs `task` on each range of `parts` with its piece of `output`. A single part runs on the
/// caller's thread and allocates nothing.
#[inline]
pub fn run<O: Split>(
    backend: &dyn Backend,
    parts: &Parts,
    output: O,
    task: impl Fn(Range<usize>, O) + Sync,
) {
    let task = |(range, piece)| {
        task(range, piece);
        Ok(())
    };
    let _infallible = run_parts(backend, parts, output, &task);
}

/// [`run`] for tasks that can fail. The error is that of the earliest range.
#[inline]
pub fn try_run<O: Split>(
    backend: &dyn Backend,
    parts: &Parts,
    output: O,
    task: impl Fn(Range<usize>, O) -> Result<()> + Sync,
) -> Result<()> {
    run_parts(backend, parts, output, &|(range, piece)| task(range, piece))
}

/// From here on closures and iterators are called through pointers, so that the plumbing is compiled
/// once for each type of piece, and not for each kernel.
fn run_parts<O: Split>(
    backend: &dyn Backend,
    parts: &Parts,
    output: O,
    task: &(dyn Fn((Range<usize>, O)) -> Result<()> + Sync),
) -> Result<()> {
    match *parts.ends {
        [end] => task((0..end, output)),
        _ => try_each(backend, &mut parts.cut(output), task),
    }
}

/// Runs `task` once on each piece, for work that is not cut into ranges.
#[inline]
pub fn for_each<P: Send>(
    backend: &dyn Backend,
    pieces: impl ExactSizeIterator<Item = P>,
    task: impl Fn(P) + Sync,
) {
    let task = |piece| {
        task(piece);
        Ok(())
    };
    let _infallible = try_each(backend, &mut { pieces }, &task);
}

/// [`for_each`] for tasks that can fail. The error is that of the earliest piece.
#[inline]
pub fn try_for_each<P: Send>(
    backend: &dyn Backend,
    pieces: impl ExactSizeIterator<Item = P>,
    task: impl Fn(P) -> Result<()> + Sync,
) -> Result<()> {
    try_each(backend, &mut { pieces }, &task)
}

fn try_each<P: Send>(
    backend: &dyn Backend,
    pieces: &mut dyn ExactSizeIterator<Item = P>,
    task: &(dyn Fn(P) -> Result<()> + Sync),
) -> Result<()> {
    if pieces.len() <= 1 {
        return pieces.next().map_or(Ok(()), task);
    }
    let mut slots = Vec::with_capacity(pieces.len());
    for piece in pieces {
        slots.push(Mutex::new(Some(piece)));
    }
    run_each_once(backend, slots.len(), &|slot| {
        let piece = lock(&slots[slot]).take();
        piece.map(task)
    })
}

/// Runs two tasks, at once if a thread is free.
pub fn join<'a>(backend: &dyn Backend, tasks: [&'a mut (dyn FnMut() + Send + 'a); 2]) {
    for_each(backend, tasks.into_iter(), |task| task());
}

/// What `task` returns for each piece, in the pieces' order.
pub fn map<P: Send, R: Send>(
    backend: &dyn Backend,
    pieces: impl ExactSizeIterator<Item = P>,
    task: impl Fn(P) -> R + Sync,
) -> SmallVec<[R; 1]> {
    let mut results = SmallVec::<[Option<R>; 1]>::new();
    results.resize_with(pieces.len(), || None);
    for_each(backend, pieces.zip(&mut results), |(piece, result)| *result = Some(task(piece)));
    results.into_iter().flatten().collect()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has the backend try each task, without trusting it. `attempt` gives `None` unless it was the first
/// to claim its task.
fn run_each_once(
    backend: &dyn Backend,
    tasks: usize,
    attempt: &(dyn Fn(usize) -> Option<Result<()>> + Sync),
) -> Result<()> {
    let (finished, earliest) = (AtomicUsize::new(0), Mutex::new((tasks, Ok(()))));
    let task = |task: usize| {
        let Some(outcome) = (task < tasks).then(|| attempt(task)).flatten() else { return };
        if outcome.is_err()
            && let mut earliest = lock(&earliest)
            && task < earliest.0
        {
            *earliest = (task, outcome);
        }
        finished.fetch_add(1, Ordering::Relaxed);
    };
    backend.run(tasks, &task);
    if finished.load(Ordering::Relaxed) < tasks {
        (0..tasks).for_each(task);
    }
    assert_eq!(finished.into_inner(), tasks, "a task panicked, and the backend hid the panic");
    earliest.into_inner().unwrap_or_else(PoisonError::into_inner).1
}
