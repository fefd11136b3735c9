//! A dense operand that is repeated along some axes of the result.

use std::ops::Range;

use smallvec::SmallVec;
use tensor_core::kernel::copy::copy_row;
use tensor_core::kernel::{Packed, Rows, Shape};
use tensor_core::{Backend, Element, Result, TensorView, vectorize};

use super::{BLOCK, LONG_RUN, Period, Source, fill_from};

/// An axis of the result: one of the operand's own, or one along which it is repeated.
#[derive(Clone, Copy)]
pub(crate) struct Axis {
    pub(crate) len: usize,
    pub(crate) repeats: bool,
}

/// An axis before the last, and how many of the operand's rows one position on it moves by.
#[derive(Clone, Copy)]
struct Outer {
    len: usize,
    step: usize,
}

/// The result is a sequence of lines, each a row of the operand or, if that has one element, a
/// repetition of it.
pub(crate) struct Broadcast<'a, T> {
    operand: Packed<'a, T>,
    line: usize,
    /// Innermost first, with neighbours of one kind merged.
    outer: SmallVec<[Outer; 2]>,
}

impl<'a, T: Element> Broadcast<'a, T> {
    /// `view` repeated to fill `shape`, which it broadcasts to.
    #[inline]
    pub(crate) fn new(
        backend: &dyn Backend,
        view: &TensorView<'a, T>,
        shape: &[usize],
    ) -> Result<Self> {
        let line = shape.iter().product();
        if let Some(all) = view.as_slice().filter(|all| all.len() == line || all.len() == 1) {
            let operand = Packed::Borrowed(Rows::new(all, 1, all.len()));
            return Ok(Self { operand, line, outer: SmallVec::new() });
        }
        let own = view.shape().iter().rev().chain(std::iter::repeat(&1));
        let axes = shape.iter().rev().zip(own);
        let axes = Vec::from_iter(axes.map(|(&len, &own)| Axis { len, repeats: own != len }));
        Self::along(backend, view, axes)
    }

    /// `view` laid out along `axes`, innermost first. Those that do not repeat are the view's own.
    pub(crate) fn along(
        backend: &dyn Backend,
        view: &TensorView<'a, T>,
        mut axes: Vec<Axis>,
    ) -> Result<Self> {
        if axes.iter().any(|axis| axis.len == 0) {
            let operand = Packed::Borrowed(Rows::new(&[], 0, 0));
            return Ok(Self { operand, line: 0, outer: SmallVec::new() });
        }
        axes.retain(|axis| axis.len != 1);
        let adjacent = axes.iter().take_while(|axis| !axis.repeats).map(|axis| axis.len).product();
        let operand = view.packed(backend, row_axis(view, adjacent))?;
        let width = operand.rows().width();

        let (mut axes, mut line) = (axes.into_iter().peekable(), 1);
        let in_line = |axis: &Axis, line| if width == 1 { axis.repeats } else { line < width };
        while let Some(axis) = axes.next_if(|axis| in_line(axis, line)) {
            line *= axis.len;
        }
        let (mut outer, mut rows) = (SmallVec::<[Outer; 2]>::new(), 1);
        for Axis { len, repeats } in axes {
            match outer.last_mut() {
                Some(last) if (last.step == 0) == repeats => last.len *= len,
                _ => outer.push(Outer { len, step: if repeats { 0 } else { rows } }),
            }
            rows *= if repeats { 1 } else { len };
        }
        Ok(Self { operand, line, outer })
    }

    /// The operand's row for line `line` of the result. `note` gets that line's position on each
    /// outer axis.
    #[inline(always)]
    fn locate(&self, mut line: usize, mut note: impl FnMut(usize)) -> usize {
        let mut row = 0;
        for &Outer { len, step } in &self.outer {
            row += line % len * step;
            note(line % len);
            line /= len;
        }
        row
    }

    /// Calls `put` with the operand's row, the part of it to skip, and where it goes, for each line
    /// that the `len` positions from `start` touch.
    #[inline(always)]
    fn for_lines(&self, start: usize, len: usize, mut put: impl FnMut(&[T], usize, Range<usize>)) {
        let (rows, outer) = (self.operand.rows(), &*self.outer);
        let mut position = Shape::new();
        let mut row = self.locate(start / self.line, |at| position.push(at));
        let position = &mut *position;
        let (mut at, mut skip) = (0, start % self.line);
        while at < len {
            let end = len.min(at + self.line - skip);
            put(rows.row(row), skip, at..end);
            (at, skip) = (end, 0);
            for (position, axis) in position.iter_mut().zip(outer) {
                if *position + 1 < axis.len {
                    *position += 1;
                    row += axis.step;
                    break;
                }
                row -= std::mem::take(position) * axis.step;
            }
        }
    }
}

/// The axis from which `view` has the longest rows of at most `adjacent` elements, without a copy
/// if there is a way.
fn row_axis<T: Element>(view: &TensorView<'_, T>, adjacent: usize) -> usize {
    let width = |axis: usize| view.shape()[axis..].iter().product::<usize>();
    let longest = (0..view.rank()).find(|&axis| width(axis) <= adjacent).unwrap_or(view.rank());
    let in_place = |&axis: &usize| width(axis) > 1 && view.as_rows(axis).is_some();
    (longest..view.rank()).find(in_place).unwrap_or(longest)
}

impl<T: Element> Source<T> for Broadcast<'_, T> {
    fn copy_to(&self, start: usize, out: &mut [T]) {
        let rows = self.operand.rows();
        match (rows.count(), rows.width()) {
            (1, 1) => out.fill(rows.row(0)[0]),
            (_, 1) => vectorize!(@256 _simd => self.for_lines(
                start,
                out.len(),
                #[inline(always)]
                |row, _, place| fill_from(out, place, row[0])
            )),
            _ => self.for_lines(start, out.len(), |row, skip, place| {
                copy_row(&mut out[place.clone()], &row[skip..][..place.len()]);
            }),
        }
    }

    fn adjacent(&self, start: usize) -> Option<&[T]> {
        let rows = self.operand.rows();
        if rows.width() == self.line && self.outer.is_empty() {
            return Some(&rows.row(0)[start..]);
        }
        (rows.width() >= LONG_RUN).then(|| {
            let row = if rows.count() == 1 { 0 } else { self.locate(start / self.line, |_| ()) };
            &rows.row(row)[start % self.line..]
        })
    }

    fn period(&self) -> Option<Period> {
        let width = self.operand.rows().width();
        let span = |axes: &[Outer]| axes.iter().fold(self.line, |len, axis| len * axis.len);
        match &*self.outer {
            [] => Some(Period::throughout(width)),
            [inner @ .., Outer { step: 0, .. }] if span(inner) <= BLOCK => {
                Some(Period::throughout(span(inner)))
            }
            _ if width == 1 => Some(Period { len: 1, stretch: self.line }),
            [Outer { step: 0, len }, ..] => Some(Period { len: width, stretch: width * len }),
            _ => None,
        }
    }
}
