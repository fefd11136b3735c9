//! Copying between any two layouts of one shape.
#![allow(unsafe_code)]

use smallvec::SmallVec;

use super::borrowed::{TensorView, TensorViewMut};
use crate::element::Element;
use crate::element::bits::Word;
use crate::exec::backend::Backend;
use crate::exec::work::{self, Parts};

/// The side of the squares that a transposing copy works in, so that both sides use whole cache
/// lines before losing them.
const TILE: usize = 32;
/// Shorter runs are copied by a loop, not by a call to `memcpy`.
const SHORT_RUN: usize = 8;

/// One axis of the copy, with its stride on each side.
#[derive(Clone, Copy)]
struct Axis {
    len: usize,
    from: isize,
    to: isize,
}

type Axes = SmallVec<[Axis; 4]>;

/// The address of an element on each side.
#[derive(Clone, Copy)]
struct Cursor<W> {
    from: *const W,
    to: *mut W,
}

// SAFETY: tasks share a cursor only to derive pointers to elements that no other task writes.
unsafe impl<W: Word> Sync for Cursor<W> {}

impl<W> Cursor<W> {
    #[inline(always)]
    fn advance(&self, axis: Axis, steps: usize) -> Self {
        Self {
            from: self.from.wrapping_offset(axis.from * steps as isize),
            to: self.to.wrapping_offset(axis.to * steps as isize),
        }
    }
}

/// Copies `source` to `out`. Panics unless they have one shape.
pub fn copy_view<T: Element>(
    backend: &dyn Backend,
    source: &TensorView<'_, T>,
    out: &mut TensorViewMut<'_, T>,
) {
    assert_eq!(source.shape(), out.shape(), "views must have one shape");
    if !source.is_empty() {
        let axes = merge_axes(source.shape(), source.strides(), out.view().strides());
        let cursor =
            Cursor::<T::Word> { from: source.as_ptr().cast(), to: out.as_mut_ptr().cast() };
        // SAFETY: the axes reach the views' own elements, `out` is borrowed mutably, and words have
        // the layout of `T`.
        unsafe { copy_in_parts(backend, cursor, &axes) }
    }
}

/// At least one axis, with those merged that both sides walk as one.
fn merge_axes(shape: &[usize], from: &[isize], to: &[isize]) -> Axes {
    let mut axes = Axes::new();
    for ((&len, &from), &to) in shape.iter().zip(from).zip(to).filter(|((len, _), _)| **len > 1) {
        let span = |stride: isize| stride.wrapping_mul(len as isize);
        match axes.last_mut() {
            Some(outer) if outer.from == span(from) && outer.to == span(to) => {
                *outer = Axis { len: outer.len * len, from, to };
            }
            _ => axes.push(Axis { len, from, to }),
        }
    }
    if axes.is_empty() {
        axes.push(Axis { len: 1, from: 1, to: 1 });
    }
    // If the last axis is strided, the axis along which that side is adjacent goes next to it.
    let last = axes.len() - 1;
    if let Some(partner) = axes[..last].iter().position(|&axis| transposes(axis, axes[last])) {
        axes[partner..last].rotate_left(1);
    }
    axes
}

fn transposes(outer: Axis, inner: Axis) -> bool {
    (outer.from == 1 && inner.from.abs() > 1) || (outer.to == 1 && inner.to.abs() > 1)
}

/// # Safety
///
/// All that `axes` reach from `cursor` must be readable on one side, and on the other side
/// writable, distinct and reached by nothing else.
unsafe fn copy_in_parts<W: Word>(backend: &dyn Backend, cursor: Cursor<W>, axes: &[Axis]) {
    let last = axes[axes.len() - 1];
    let adjacent = last.from == 1 && last.to == 1 && last.len >= SHORT_RUN;
    let cost_each = if adjacent { 2 * size_of::<W>() } else { work::SCALAR_STEP };
    let elements: usize = axes.iter().map(|axis| axis.len).product();
    let tasks = work::task_count(backend, elements.saturating_mul(cost_each));
    // The outermost axis that is long enough, or else the longest.
    let cut = (0..axes.len()).rev().max_by_key(|&axis| axes[axis].len.min(tasks)).unwrap_or(0);
    work::run(backend, &Parts::equal(axes[cut].len, tasks), (), |range, ()| {
        let mut part = Axes::from_slice(axes);
        part[cut].len = range.len();
        // SAFETY: each task gets its own range of one axis, exactly once.
        unsafe { copy_axes(cursor.advance(axes[cut], range.start), &part) }
    });
}

/// # Safety
///
/// As for [`copy_in_parts`].
unsafe fn copy_axes<W: Word>(cursor: Cursor<W>, axes: &[Axis]) {
    // SAFETY: each arm visits only elements that `axes` reach.
    unsafe {
        match *axes {
            [] => {}
            [line] => copy_line(cursor, line),
            [outer, inner] if transposes(outer, inner) => {
                for rows in work::blocks(0..outer.len, TILE) {
                    for columns in work::blocks(0..inner.len, TILE) {
                        let corner = cursor.advance(inner, columns.start);
                        let line = Axis { len: columns.len(), ..inner };
                        rows.clone().for_each(|row| copy_line(corner.advance(outer, row), line));
                    }
                }
            }
            [outer, line] => (0..outer.len).for_each(|n| copy_line(cursor.advance(outer, n), line)),
            [outer, ref rest @ ..] => {
                (0..outer.len).for_each(|n| copy_axes(cursor.advance(outer, n), rest));
            }
        }
    }
}

/// # Safety
///
/// As for [`copy_in_parts`].
#[inline(always)]
unsafe fn copy_line<W: Word>(cursor: Cursor<W>, line: Axis) {
    // SAFETY: each arm visits only the line's elements.
    unsafe {
        match (line.from, line.to) {
            (1, 1) if line.len >= SHORT_RUN => {
                cursor.to.copy_from_nonoverlapping(cursor.from, line.len)
            }
            (0, 1) => std::slice::from_raw_parts_mut(cursor.to, line.len).fill(*cursor.from),
            _ => (0..line.len).map(|n| cursor.advance(line, n)).for_each(|at| *at.to = *at.from),
        }
    }
}
