//! Elements in the result's row-major order, a block at a time.
//!
//! A [`Source`] hides how an operand is laid out, and [`write()`] hides how the output is. Kernels
//! see equally long slices, so each is one loop, which vectorises however narrow the rows are.

mod broadcast;
mod sink;
pub(crate) mod zip;

use std::ops::Range;

use smallvec::SmallVec;
use tensor_core::{Backend, Element, Result, TensorViewMut};

pub(crate) use broadcast::{Axis, Broadcast};
pub(crate) use sink::write;

/// The most elements in a block. A few blocks fit the L1 cache, and each repays finding its start.
pub(crate) const BLOCK: usize = 1024;

/// An operand with an element for each position of the result.
pub(crate) trait Source<T>: Sync {
    /// Fills `out` with the elements from position `start` on.
    fn copy_to(&self, start: usize, out: &mut [T]);

    /// The elements of `range`, if they are adjacent in memory.
    fn borrow(&self, _range: Range<usize>) -> Option<&[T]> {
        None
    }

    /// The number of positions after which the elements repeat, if they do.
    fn period(&self) -> Option<usize> {
        None
    }
}

/// One task's access to a [`Source`].
pub(crate) struct Reader<'a, T> {
    source: &'a dyn Source<T>,
    /// Set if it is short enough to lay the elements out once, for all blocks.
    period: Option<usize>,
    staged: SmallVec<[T; 8]>,
}

impl<'a, T: Element> Reader<'a, T> {
    #[inline]
    pub(crate) fn new(source: &'a dyn Source<T>) -> Self {
        let period = source.period().filter(|&period| period <= BLOCK);
        Self { source, period, staged: SmallVec::new() }
    }

    /// The `len` elements from position `start`.
    pub(crate) fn read(&mut self, start: usize, len: usize) -> &[T] {
        if let Some(elements) = self.source.borrow(start..start + len) {
            return elements;
        }
        let phase = self.period.map_or(0, |period| start % period);
        let grows = self.staged.len() < phase + len;
        if grows {
            self.staged = SmallVec::from_elem(T::default(), phase + len);
        }
        if self.period.is_none() {
            self.source.copy_to(start, &mut self.staged[..len]);
        } else if grows {
            self.source.copy_to(0, &mut self.staged);
        }
        &self.staged[phase..][..len]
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
            match reader.period {
                Some(_) => out.copy_from_slice(reader.read(start, out.len())),
                None => source.copy_to(start, out),
            }
            Ok(())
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
