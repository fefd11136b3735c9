//! Copying between any two layouts of one shape.
#![allow(unsafe_code)]

use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use smallvec::SmallVec;

use super::borrowed::{TensorView, TensorViewMut};
use super::transpose::Transposition;
use crate::element::Element;
use crate::element::bits::Word;
use crate::exec::backend::Backend;
use crate::exec::work::{self, Parts};
use crate::memory::cache_sizes::cache_sizes;
use crate::memory::copy::copy_row;

/// A transposing copy that is not done in vectors works in tiles of this side, so that both sides use
/// whole cache lines before losing them.
const TILE: usize = 64;
/// Tasks get at least this many positions of an axis that is transposed, for the same reason.
const LEAST_TRANSPOSED: usize = 16;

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
    fn cast<V>(self) -> Cursor<V> {
        Cursor { from: self.from.cast(), to: self.to.cast() }
    }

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
        let cursor = Cursor::<u8> { from: source.as_ptr().cast(), to: out.as_mut_ptr().cast() };
        // SAFETY: the axes reach the views' own elements, and `out` is borrowed mutably.
        unsafe { copy_by_size(backend, cursor, &axes, size_of::<T>()) }
    }
}

/// Not generic, so that the copy is compiled here and not in every caller's crate.
///
/// # Safety
///
/// As for [`copy_in_parts`], with elements of `size` bytes that are aligned as words are.
unsafe fn copy_by_size(backend: &dyn Backend, cursor: Cursor<u8>, axes: &[Axis], size: usize) {
    // SAFETY: each word has the elements' layout.
    unsafe {
        match size {
            1 => copy_in_parts::<u8>(backend, cursor, axes),
            2 => copy_in_parts::<u16>(backend, cursor.cast(), axes),
            4 => copy_in_parts::<u32>(backend, cursor.cast(), axes),
            _ => copy_in_parts::<u64>(backend, cursor.cast(), axes),
        }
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
    let (tasks, cut) = plan(backend, axes, size_of::<W>());
    let bytes = axes.iter().map(|axis| axis.len).product::<usize>().saturating_mul(size_of::<W>());
    let staged = bytes > 2 * cache_sizes().own;
    let task: &(dyn Fn(Range<usize>) + Sync) = &|range| {
        let mut part = Axes::from_slice(axes);
        part[cut].len = range.len();
        // SAFETY: each task gets its own range of one axis, exactly once.
        unsafe { copy_axes(cursor.advance(axes[cut], range.start), &part, staged) }
    };
    work::for_each(backend, Parts::equal(axes[cut].len, tasks).ranges(), task);
}

/// The number of tasks, and the axis that is cut: the outermost that is long enough, or the longest.
fn plan(backend: &dyn Backend, axes: &[Axis], size: usize) -> (usize, usize) {
    let last = axes[axes.len() - 1];
    let transposed = matches!(*axes, [.., outer, inner] if transposes(outer, inner));
    let cost_each = match (last.from, last.to) {
        (0 | 1, 1) => 2 * size + 2 * work::SCALAR_STEP / last.len,
        _ if transposed => 4 * size,
        _ => work::SCALAR_STEP,
    };
    let elements: usize = axes.iter().map(|axis| axis.len).product();
    let tasks = work::task_count(backend, elements.saturating_mul(cost_each));
    let most_tasks = |axis: usize| match transposed && axis + 2 >= axes.len() {
        true => (axes[axis].len / LEAST_TRANSPOSED).clamp(1, tasks),
        false => axes[axis].len.min(tasks),
    };
    let cut = (0..axes.len()).rev().max_by_key(|&axis| most_tasks(axis)).unwrap_or(0);
    (most_tasks(cut), cut)
}

/// # Safety
///
/// As for [`copy_in_parts`].
unsafe fn copy_axes<W: Word>(cursor: Cursor<W>, axes: &[Axis], staged: bool) {
    // SAFETY: each arm visits only elements that `axes` reach.
    unsafe {
        match *axes {
            [] => {}
            [line] => copy_line(cursor, line),
            [outer, inner] if transposes(outer, inner) => copy_turned(cursor, outer, inner, staged),
            [outer, line] => crate::vectorize!(@256 _simd => for n in 0..outer.len {
                copy_line(cursor.advance(outer, n), line);
            }),
            [outer, ref rest @ ..] => {
                (0..outer.len).for_each(|n| copy_axes(cursor.advance(outer, n), rest, staged));
            }
        }
    }
}

/// # Safety
///
/// As for [`copy_in_parts`].
unsafe fn copy_turned<W: Word>(cursor: Cursor<W>, a: Axis, b: Axis, staged: bool) {
    let (down, across) = if a.from == 1 { (b, a) } else { (a, b) };
    if across.from == 1 && down.to == 1 && a.len.min(b.len) >= Transposition::<W>::SQUARE {
        let (Cursor { from, to }, rows, columns) = (cursor, down.len, across.len);
        let matrix =
            Transposition { from, to, from_stride: down.from, to_stride: across.to, rows, columns };
        // SAFETY: these are the elements that the two axes reach, and they are at least a square.
        return unsafe { matrix.run(staged) };
    }
    let (outer, inner) = if b.len < a.len.min(LEAST_TRANSPOSED) { (b, a) } else { (a, b) };
    for rows in work::blocks(0..outer.len, TILE) {
        for columns in work::blocks(0..inner.len, TILE) {
            let corner = cursor.advance(inner, columns.start);
            let line = Axis { len: columns.len(), ..inner };
            // SAFETY: the line lies within the two axes.
            rows.clone().for_each(|row| unsafe { copy_line(corner.advance(outer, row), line) });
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
            (1, 1) => copy_row(
                from_raw_parts_mut(cursor.to, line.len),
                from_raw_parts(cursor.from, line.len),
            ),
            (0, 1) => from_raw_parts_mut(cursor.to, line.len).fill(*cursor.from),
            _ => (0..line.len).map(|n| cursor.advance(line, n)).for_each(|at| *at.to = *at.from),
        }
    }
}
