//! Elements in the result's row-major order, a block at a time.
//!
//! A [`Source`] hides how an operand is laid out, and [`write()`] hides how the output is. Kernels
//! see equally long slices, so each is one loop, which vectorises however narrow the rows are.

mod broadcast;
mod sink;
pub(crate) mod zip;

use std::ops::Range;

use tensor_core::{Backend, Element, Result, TensorViewMut};

use crate::room::Room;
pub(crate) use broadcast::{Axis, Broadcast};
pub(crate) use sink::write;

/// The most elements that are staged at once. A few blocks fit the L1 cache, and each repays finding
/// its start.
pub(crate) const BLOCK: usize = 1024;
/// From this many adjacent elements on, a kernel call for each run costs less than staging them.
pub(crate) const LONG_RUN: usize = 256;

/// An operand with an element for each position of the result.
pub(crate) trait Source<T>: Sync {
    /// Fills `out` with the elements from position `start` on.
    fn copy_to(&self, start: usize, out: &mut [T]);

    /// The elements from `start` on that are adjacent in memory, unless such runs are short.
    fn adjacent(&self, _start: usize) -> Option<&[T]> {
        None
    }

    /// How the elements repeat, if they do.
    fn period(&self) -> Option<Period> {
        None
    }
}

/// Within each `stretch` of positions, elements repeat after `len` of them.
#[derive(Clone, Copy)]
pub(crate) struct Period {
    pub(crate) len: usize,
    pub(crate) stretch: usize,
}

impl Period {
    pub(crate) fn throughout(len: usize) -> Self {
        Self { len, stretch: usize::MAX }
    }
}

/// One task's access to a [`Source`].
pub(crate) struct Reader<'a, T> {
    source: &'a dyn Source<T>,
    /// Set if it is short enough to lay the elements out once, for all blocks of a stretch.
    period: Option<Period>,
    staged: Room<T>,
    /// The stretch whose first elements are staged, if they have a period, and how many.
    stretch: Range<usize>,
    laid_out: usize,
}

impl<'a, T: Element> Reader<'a, T> {
    #[inline]
    pub(crate) fn new(source: &'a dyn Source<T>) -> Self {
        let period = source.period().filter(|period| period.len <= BLOCK && period.stretch > BLOCK);
        Self { source, period, staged: Room::default(), stretch: 0..0, laid_out: 0 }
    }

    /// Up to `most` elements from position `start`, and at least one.
    pub(crate) fn read(&mut self, start: usize, most: usize) -> Result<&[T]> {
        if let Some(elements) = self.source.adjacent(start) {
            return Ok(&elements[..most.min(elements.len())]);
        }
        let len = most.min(BLOCK);
        let Some(Period { len: period, stretch }) = self.period else {
            let staged = self.staged.take(len)?;
            self.source.copy_to(start, staged);
            return Ok(staged);
        };
        if !self.stretch.contains(&start) {
            let first = start - start % stretch;
            (self.stretch, self.laid_out) = (first..first + stretch, 0);
        }
        let len = len.min(self.stretch.end - start);
        let (phase, wanted) = (start % period, period - 1 + len);
        let staged = self.staged.take(wanted.max(self.laid_out))?;
        if self.laid_out < wanted {
            self.source.copy_to(self.stretch.start, &mut staged[..period]);
            for filled in (0..).map(|doublings| period << doublings).take_while(|&n| n < wanted) {
                staged.copy_within(..filled.min(wanted - filled), filled);
            }
            self.laid_out = wanted;
        }
        Ok(&staged[phase..][..len])
    }
}

/// Writes the elements of `source` to `out`.
pub(crate) fn copy<T: Element>(
    backend: &dyn Backend,
    source: &dyn Source<T>,
    out: TensorViewMut<'_, T>,
) -> Result<()> {
    write(backend, out, 2 * size_of::<T>(), &|sink| {
        let mut reader = Reader::new(source);
        sink.fill(&mut |start, out| {
            if reader.period.is_none() {
                let len = out.len().min(BLOCK);
                source.copy_to(start, &mut out[..len]);
                return Ok(len);
            }
            let elements = reader.read(start, out.len())?;
            out[..elements.len()].copy_from_slice(elements);
            Ok(elements.len())
        })
    })
}

/// Sets `out[run]` to `value`, and may overwrite what follows. Writing a fixed amount spares short
/// runs a loop whose length cannot be predicted.
#[inline(always)]
pub(crate) fn fill_from<T: Copy>(out: &mut [T], run: Range<usize>, value: T) {
    const STEP: usize = 16;
    let mut at = run.start;
    while let Some(step) = out[at..].first_chunk_mut::<STEP>() {
        *step = [value; STEP];
        at += STEP;
        if at >= run.end {
            return;
        }
    }
    out[at..run.end].fill(value);
}
