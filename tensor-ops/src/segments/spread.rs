//! An operand with one item for each segment of the result.

use std::ops::Range;

use tensor_core::kernel::copy::copy_row;
use tensor_core::{Element, vectorize};

use super::bounds::Bounds;
use crate::crew::Crew;
use crate::stream::{BLOCK, Source, fill_from};

/// Item `i` of `values`, repeated for each item of segment `i`.
#[derive(Clone, Copy)]
pub(crate) struct Spread<'a, T> {
    pub(crate) values: &'a [T],
    pub(crate) bounds: Bounds<'a>,
    pub(crate) width: usize,
}

/// Elements that are combined with one scalar at a time. Few short rows take a second step.
const STEP: usize = 16;

impl<T: Element> Spread<'_, T> {
    /// Sets `out` to `function` of each of `values` and this operand's element, from position `start`.
    ///
    /// A step may run on into the next segment or item, which then overwrites it. That spares short
    /// ones a loop whose length cannot be predicted.
    pub(crate) fn combine(
        &self,
        start: usize,
        values: &[T],
        out: &mut [T],
        function: impl Fn(T, T) -> T,
    ) {
        let first = self.bounds.segment_of(start / self.width);
        vectorize!(@256 _simd => {
            let (Self { values: operand, bounds, width }, out) = (*self, &mut *out);
            let (values, mut segment, mut at) = (&values[..out.len()], first, 0);
            let mut column = if width == 1 { 0 } else { start % width };
            while at < out.len() {
                let end = out.len().min(bounds.start(segment + 1) * width - start);
                if width == 1 {
                    let scalar = operand[segment];
                    while let Some(&(mut step)) = values[at..].first_chunk::<STEP>() {
                        step.iter_mut().for_each(|value| *value = function(*value, scalar));
                        out[at..at + STEP].copy_from_slice(&step);
                        at += STEP;
                        if at >= end {
                            break;
                        }
                    }
                    for at in at..end {
                        out[at] = function(values[at], scalar);
                    }
                } else {
                    let item = &operand[segment * width..];
                    while at < end {
                        let mut count = 1;
                        if let Some(&(mut step)) = values[at..].first_chunk::<{ STEP / 2 }>()
                            && let Some(others) = item[column..].first_chunk::<{ STEP / 2 }>()
                        {
                            step.iter_mut().zip(others).for_each(|(value, &other)| *value = function(*value, other));
                            out[at..at + STEP / 2].copy_from_slice(&step);
                            count = step.len().min(width - column);
                        } else {
                            out[at] = function(values[at], item[column]);
                        }
                        at += count;
                        column = if column + count == width { 0 } else { column + count };
                    }
                }
                (segment, at) = (segment + 1, end);
            }
        });
    }

    /// [`combine`](Self::combine) of `out` itself, from position 0.
    pub(crate) fn update(
        &self,
        crew: Crew<'_>,
        out: &mut [T],
        function: impl Fn(T, T) -> T + Copy + Sync,
    ) {
        crew.fill(out, 2 * size_of::<T>(), &|start, out| {
            let mut old = [T::default(); BLOCK];
            for (out, start) in out.chunks_mut(BLOCK).zip((start..).step_by(BLOCK)) {
                old[..out.len()].copy_from_slice(out);
                self.combine(start, &old, out, function);
            }
        });
    }
}

impl<T: Element> Source<T> for Spread<'_, T> {
    fn copy_to(&self, start: usize, out: &mut [T]) {
        let Self { values, bounds, width } = *self;
        let (mut segment, mut at) = (bounds.segment_of(start / width), 0);
        if width == 1 {
            return vectorize!(@256 _simd => while at < out.len() {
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
