//! An operand with one item for each segment of the result.

use tensor_core::kernel::copy::copy_row;
use tensor_core::{Element, vectorize};

use super::bounds::Bounds;
use crate::crew::Crew;
use crate::stream::{BLOCK, LONG_RUN, Period, Source, fill_from};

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
                    let (mut item, mut width) = (&operand[segment * width..], width);
                    let mut repeated;
                    if width < 2 * STEP && end - at >= LONG_RUN {
                        // Eight narrow items make one of whole steps.
                        repeated = [T::default(); STEP * STEP];
                        for copy in repeated.chunks_exact_mut(width).take(STEP / 2) {
                            copy.copy_from_slice(&item[..width]);
                        }
                        (item, width) = (&repeated, width * STEP / 2);
                    }
                    while at < end {
                        let len = (width - column).min(end - at);
                        let pairs = values[at..].as_chunks::<{ STEP / 2 }>().0.iter().zip(item[column..].as_chunks::<{ STEP / 2 }>().0);
                        let steps = out[at..].as_chunks_mut().0.iter_mut().zip(pairs).take(len.div_ceil(STEP / 2));
                        let done = steps.len() * (STEP / 2);
                        for (out, (&(mut step), others)) in steps {
                            for lane in 0..STEP / 2 {
                                step[lane] = function(step[lane], others[lane]);
                            }
                            *out = step;
                        }
                        for n in done..len {
                            out[at + n] = function(values[at + n], item[column + n]);
                        }
                        (at, column) = (at + len, 0);
                    }
                }
                (segment, at) = (segment + 1, end);
            }
        });
    }

    /// Cuts `out`, which begins at position `start`, between segments of scalars. `visit` gets each
    /// run's position and this operand's element for it.
    pub(super) fn for_runs(
        &self,
        mut start: usize,
        mut out: &mut [T],
        visit: impl Fn(usize, T, &mut [T]),
    ) {
        let mut segment = self.bounds.segment_of(start);
        while !out.is_empty() {
            let run;
            (run, out) = out.split_at_mut(out.len().min(self.bounds.start(segment + 1) - start));
            visit(start, self.values[segment], run);
            (segment, start) = (segment + 1, start + run.len());
        }
    }

    /// [`combine`](Self::combine) of `out` itself, from position 0.
    pub(crate) fn update(
        &self,
        crew: Crew<'_>,
        out: &mut [T],
        function: impl Fn(T, T) -> T + Copy + Sync,
    ) {
        crew.fill(out, 2 * size_of::<T>(), &|start, out| {
            if self.width == 1 && self.bounds.items() >= LONG_RUN * self.bounds.count() {
                return self.for_runs(start, out, |_, scalar, run| {
                    vectorize!(@256 _simd => {
                        let (run, scalar) = (&mut *run, scalar);
                        for value in run {
                            *value = function(*value, scalar);
                        }
                    });
                });
            }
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

    fn adjacent(&self, start: usize) -> Option<&[T]> {
        (self.width >= LONG_RUN).then(|| {
            let segment = self.bounds.segment_of(start / self.width);
            &self.values[segment * self.width..][start % self.width..self.width]
        })
    }

    fn period(&self) -> Option<Period> {
        (self.bounds.count() == 1).then(|| Period::throughout(self.width))
    }
}
