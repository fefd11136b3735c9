//! An operand with one item for each segment of the result.

use std::ops::Range;

use tensor_core::kernel::copy::copy_row;
use tensor_core::kernel::work::{self, Parts};
use tensor_core::{Backend, Element, vectorize};

use super::bounds::Bounds;
use crate::stream::{BLOCK, Reader, Source, fill_from};

/// Item `i` of `values`, repeated for each item of segment `i`.
pub(crate) struct Spread<'a, T> {
    pub(crate) values: &'a [T],
    pub(crate) bounds: Bounds<'a>,
    pub(crate) width: usize,
}

impl<T: Element> Spread<'_, T> {
    /// Calls `kernel` on each block of `out`, with its position and this operand's elements for it.
    pub(crate) fn update(
        &self,
        backend: &dyn Backend,
        out: &mut [T],
        kernel: impl Fn(usize, &[T], &mut [T]) + Sync,
    ) {
        let parts = Parts::even(backend, out.len(), 3 * size_of::<T>());
        work::run(backend, &parts, out, |range, out| {
            let mut reader = Reader::new(self);
            for (start, out) in range.step_by(BLOCK).zip(out.chunks_mut(BLOCK)) {
                kernel(start, reader.read(start, out.len()), out);
            }
        });
    }
}

impl<T: Element> Source<T> for Spread<'_, T> {
    fn copy_to(&self, start: usize, out: &mut [T]) {
        let Self { values, bounds, width } = *self;
        let (mut segment, mut at) = (bounds.segment_of(start / width), 0);
        if width == 1 {
            return vectorize!(while at < out.len() {
                let end = out.len().min(bounds.start(segment + 1) - start);
                fill_from(out, at..end, values[segment]);
                (segment, at) = (segment + 1, end);
            });
        }
        let mut skip = start % width;
        while at < out.len() {
            let end = out.len().min(bounds.start(segment + 1) * width - start);
            let item = &values[segment * width..][..width];
            while at < end {
                let len = (width - skip).min(end - at);
                copy_row(&mut out[at..][..len], &item[skip..][..len]);
                (at, skip) = (at + len, 0);
            }
            segment += 1;
        }
    }

    fn borrow(&self, range: Range<usize>) -> Option<&[T]> {
        let skip = range.start % self.width;
        (skip + range.len() <= self.width).then(|| {
            let segment = self.bounds.segment_of(range.start / self.width);
            &self.values[segment * self.width + skip..][..range.len()]
        })
    }

    fn period(&self) -> Option<usize> {
        (self.bounds.count() == 1).then_some(self.width)
    }
}
