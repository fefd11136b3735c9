//! Who works on one line or segment: the task that has it, or all of a backend's threads.

use std::ops::Range;

use tensor_core::kernel::work::{self, Parts};
use tensor_core::{Backend, Sequential};

/// Most lines are one of many in a task, and are over in less time than planning a split would take.
#[derive(Clone, Copy)]
pub(crate) enum Crew<'a> {
    Alone,
    Shared(&'a dyn Backend),
}

/// Fills a piece of an output, given where the piece starts.
type Pass<'a, T> = dyn Fn(usize, &mut [T]) + Sync + 'a;

impl<'a> Crew<'a> {
    /// The whole backend for a line that is too large a share of the work to be left to one thread.
    pub(crate) fn for_line(backend: &'a dyn Backend, line_cost: usize, total_cost: usize) -> Self {
        let share = total_cost / work::useful_threads(backend, total_cost);
        let shared = line_cost > share / 2 && work::useful_threads(backend, line_cost) > 1;
        if shared { Self::Shared(backend) } else { Self::Alone }
    }

    #[inline]
    pub(crate) fn backend(self) -> &'a dyn Backend {
        match self {
            Self::Alone => &Sequential,
            Self::Shared(backend) => backend,
        }
    }

    /// How many threads work of this cost can keep busy.
    #[inline]
    pub(crate) fn threads(self, cost: usize) -> usize {
        match self {
            Self::Alone => 1,
            Self::Shared(backend) => work::useful_threads(backend, cost),
        }
    }

    /// Has `pass` fill `out`, whose elements each cost `cost_each`.
    #[inline]
    pub(crate) fn fill<T: Send>(self, out: &mut [T], cost_each: usize, pass: &Pass<'_, T>) {
        match self {
            Self::Alone => pass(0, out),
            Self::Shared(backend) => fill_in_parts(backend, out, cost_each, pass),
        }
    }

    /// Has `pass` visit `0..len` in ranges.
    pub(crate) fn for_ranges(
        self,
        len: usize,
        cost_each: usize,
        pass: &(dyn Fn(Range<usize>) + Sync),
    ) {
        let backend = self.backend();
        work::for_each(backend, Parts::even(backend, len, cost_each).ranges(), pass);
    }
}

#[inline(never)]
fn fill_in_parts<T: Send>(
    backend: &dyn Backend,
    out: &mut [T],
    cost_each: usize,
    pass: &Pass<'_, T>,
) {
    let parts = Parts::even(backend, out.len(), cost_each);
    work::run(backend, &parts, out, |range, out| pass(range.start, out));
}
