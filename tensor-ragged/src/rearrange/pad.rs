//! Padding to a dense tensor.

use std::ops::Range;

use tensor_core::kernel::copy::{copy_row, fill};
use tensor_core::kernel::copy_view;
use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{
    RowsMut, RunWriter, Shape, Traffic, element_count, ensure, join_shapes, operation, spool_items,
};
use tensor_core::{
    AsViewMut, Backend, Element, ErrorKind, Parallel, Result, Selector, Tensor, TensorViewMut,
    vectorize,
};

use crate::splits::scan::ROW_COST;
use crate::splits::valid::Splits;
use crate::tensor::operand::MaybeRagged;
use crate::tensor::owned::on_tensor_and_view;
use crate::tensor::view::RaggedView;

/// Lines of up to this many bytes are written whole. A spool cannot hold a longer one.
const SHORT_LINE: usize = 16 << 10;

/// What is written where the input has an element.
#[derive(Clone, Copy)]
enum Filling<'a, U> {
    Values(&'a [U]),
    Mark(U),
}

on_tensor_and_view!(
    /// Pads every row on the right, to the [`bounding_shape`](Self::bounding_shape). [`Pad`] has
    /// the options. TensorFlow's `to_tensor`, and PyTorch's `pad_sequence`.
    ///
    /// ```
    /// use tensor_ragged::ragged;
    ///
    /// assert_eq!(ragged![[1, 2], [], [3]].to_padded(0)?, [[1, 2], [0, 0], [3, 0]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the result cannot be allocated.
    #[doc(alias = "to_tensor", alias = "to_dense", alias = "pad_sequence")]
    #[expect(clippy::disallowed_methods)]
    pub fn to_padded(&self, value: T) -> Result<Tensor<T>> {
        Pad::new(value).run(&Parallel::new(), self)
    }
);

/// An end of a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Side {
    /// The start.
    Left,
    /// The end.
    #[default]
    Right,
}

/// Pads or cuts a ragged tensor to a dense shape.
///
/// ```
/// use tensor_ragged::{Pad, Sequential, Side, ragged};
///
/// let (rt, pad) = (ragged![[1], [2, 3, 4]], Pad::new(0).length(2).side(Side::Left));
/// assert_eq!(pad.run(&Sequential, &rt)?, [[0, 1], [2, 3]]);
/// assert_eq!(pad.run_mask(&Sequential, &rt)?, [[false, true], [true, true]]);
/// # Ok::<(), tensor_ragged::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Pad<T> {
    value: T,
    shape: Vec<Option<usize>>,
    side: Side,
    truncate: Side,
}

impl<T: Element> Pad<T> {
    /// Pads with `value`, on the right, to the bounding shape.
    pub fn new(value: T) -> Self {
        Self { value, shape: Vec::new(), side: Side::Right, truncate: Side::Right }
    }

    /// The sizes of the result's leading axes. `None`, or no entry, is the bounding size.
    pub fn shape(mut self, shape: impl AsRef<[Option<usize>]>) -> Self {
        self.shape = shape.as_ref().to_vec();
        self
    }

    /// The size of axis 1.
    pub fn length(mut self, length: usize) -> Self {
        self.shape.resize(self.shape.len().max(2), None);
        self.shape[1] = Some(length);
        self
    }

    /// Where the padding goes on the ragged axes. On the others it goes at the end.
    pub fn side(mut self, side: Side) -> Self {
        self.side = side;
        self
    }

    /// Which end a row that is too long loses on the ragged axes. The others lose their end.
    pub fn truncate(mut self, side: Side) -> Self {
        self.truncate = side;
        self
    }

    /// The padded tensor.
    ///
    /// # Errors
    ///
    /// If the shape has more axes than the input, or the result cannot be allocated.
    pub fn run(&self, backend: &dyn Backend, input: impl MaybeRagged<T>) -> Result<Tensor<T>> {
        operation("pad", || {
            let input = input.open_rows(backend)?;
            let input = input.view();
            Tensor::build_view(&self.result_shape(&input)?, |out| self.write(backend, &input, out))
        })
    }

    /// [`run`](Self::run) into `out`, which has the result's shape or is a slice of its length.
    ///
    /// # Errors
    ///
    /// If the shape has more axes than the input, or `out` has another shape or is not writable.
    pub fn run_into(
        &self,
        backend: &dyn Backend,
        input: impl MaybeRagged<T>,
        mut out: impl AsViewMut<T>,
    ) -> Result<()> {
        operation("pad", || {
            let input = input.open_rows(backend)?;
            let input = input.view();
            self.write(
                backend,
                &input,
                out.as_view_mut()?.into_output(&self.result_shape(&input)?)?,
            )
        })
    }

    /// Which positions of [`run`](Self::run)'s result hold an item and not padding. The mask has no
    /// inner dimensions.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    #[doc(alias = "sequence_mask")]
    pub fn run_mask(
        &self,
        backend: &dyn Backend,
        input: impl MaybeRagged<T>,
    ) -> Result<Tensor<bool>> {
        operation("pad", || {
            let input = input.open_rows(backend)?;
            let input = input.view();
            Tensor::build_view(&self.result_shape(&input)?[..=input.ragged_rank()], |out| {
                self.write_lines(backend, input.levels(), false, out, Filling::Mark(true))
            })
        })
    }

    /// What [`shape`](Self::shape) was given. Shared with the sibling crates, and not part of the API.
    #[doc(hidden)]
    pub fn requested_shape(&self) -> &[Option<usize>] {
        &self.shape
    }

    fn result_shape(&self, input: &RaggedView<'_, T>) -> Result<Shape> {
        ensure(self.shape.len() <= input.rank(), ErrorKind::Shape, || {
            format!("shape {:?} has more axes than the tensor's {}", self.shape, input.rank())
        })?;
        let bound = |axis: usize| match axis {
            0 => input.nrows(),
            _ if axis <= input.ragged_rank() => input.levels()[axis - 1].longest(),
            _ => input.inner_shape()[axis - 1 - input.ragged_rank()],
        };
        let dim = |axis| self.shape.get(axis).copied().flatten().unwrap_or_else(|| bound(axis));
        let shape = Shape::from_iter((0..input.rank()).map(dim));
        element_count(&shape).map(|_| shape)
    }

    fn write(
        &self,
        backend: &dyn Backend,
        input: &RaggedView<'_, T>,
        out: TensorViewMut<'_, T>,
    ) -> Result<()> {
        let inner_shape = &out.shape()[input.ragged_rank() + 1..];
        let resized = (inner_shape != input.inner_shape() && !out.view().is_empty())
            .then(|| self.resize_items(backend, input, inner_shape))
            .transpose()?;
        let values = resized.as_ref().map_or(input.as_slice(), Tensor::as_slice);
        self.write_lines(backend, input.levels(), self.value, out, Filling::Values(values))
    }

    /// The flat values, with each item padded or cut to `inner_shape`.
    fn resize_items(
        &self,
        backend: &dyn Backend,
        input: &RaggedView<'_, T>,
        inner_shape: &[usize],
    ) -> Result<Tensor<T>> {
        let flat = input.flat_values();
        let shape = join_shapes(&[&flat.shape()[..1], inner_shape]);
        let shared = shape.iter().zip(flat.shape()).map(|(&a, &b)| Selector::from(..a.min(b)));
        let shared = Vec::from_iter(shared);
        Tensor::build(&shape, |out| {
            fill(backend, out, self.value);
            let mut out = TensorViewMut::from_slice(out, &shape)?.into_slice(&shared)?;
            copy_view(backend, &flat.slice(&shared)?, &mut out);
            Ok(())
        })
    }

    /// The items of `row` that fit in `dim` positions, and the position of the first.
    #[inline(always)]
    fn place(&self, row: Range<usize>, dim: usize) -> (Range<usize>, usize) {
        let kept = row.len().min(dim);
        let first = if self.truncate == Side::Left { row.end - kept } else { row.start };
        (first..first + kept, if self.side == Side::Left { dim - kept } else { 0 })
    }

    /// The position in the input of `line`, a row-major offset in `dims`, unless it is padding.
    fn source(&self, levels: &[Splits<'_>], dims: &[usize], line: usize) -> Option<usize> {
        let Some((level, outer)) = levels[..dims.len() - 1].split_last() else {
            return (line < levels[0].nrows()).then_some(line);
        };
        let dim = dims[outer.len() + 1];
        let row = self.source(levels, &dims[..dims.len() - 1], line / dim)?;
        let (mut kept, at) = self.place(level.row(row), dim);
        kept.nth((line % dim).checked_sub(at)?)
    }

    /// Writes a whole line of `dim` items for each of some `rows`.
    fn write_rows<U: Element>(
        &self,
        splits: Splits<'_>,
        rows: Range<usize>,
        [dim, width]: [usize; 2],
        (filling, value): (Filling<'_, U>, U),
        out: &mut [U],
    ) {
        vectorize!(@256 _simd => {
            let (line, filling, value, mut out) = (dim * width, filling, value, &mut *out);
            let (writer, pads_left, cuts_left) = (RunWriter::new(line), self.side == Side::Left, self.truncate == Side::Left);
            let (first, bounds) = (splits.as_slice()[0], &splits.as_slice()[rows.start..=rows.end]);
            for bounds in bounds.windows(2) {
                let (start, end) = ((bounds[0] - first) as usize * width, (bounds[1] - first) as usize * width);
                let len = (end - start).min(line);
                if pads_left {
                    writer.fill(out, value, line - len);
                    out = &mut out[line - len..];
                }
                match filling {
                    Filling::Values(values) => writer.copy(out, &values[if cuts_left { end - len } else { start }..], len),
                    Filling::Mark(mark) => writer.fill(out, mark, len),
                }
                out = &mut out[len..];
                if !pads_left {
                    writer.fill(out, value, line - len);
                    out = &mut out[line - len..];
                }
            }
        });
    }

    /// Writes `out` as lines along the last ragged axis.
    fn write_lines<U: Element>(
        &self,
        backend: &dyn Backend,
        levels: &[Splits<'_>],
        value: U,
        mut out: TensorViewMut<'_, U>,
        filling: Filling<'_, U>,
    ) -> Result<()> {
        if out.view().is_empty() {
            return Ok(());
        }
        let (shape, axis) = (Shape::from_slice(out.shape()), levels.len());
        let (last, dim) = (levels[axis - 1], shape[axis]);
        let width: usize = shape[axis + 1..].iter().product();
        let bytes = out.view().len() * size_of::<U>();
        let streams =
            Traffic::of_pass((last.items() * width * size_of::<U>()).min(bytes), bytes).streams;
        let write_any = |lines: Range<usize>, columns: Range<usize>, mut out: RowsMut<'_, U>| {
            vectorize!(@256 _simd => for (line, out) in lines.clone().zip(out.iter_mut()) {
                let row = self.source(levels, &shape[..axis], line);
                let (kept, at) = self.place(row.map_or(0..0, |row| last.row(row)), dim);
                let clip = |item: usize| (item * width).clamp(columns.start, columns.end) - columns.start;
                let (start, end) = (clip(at), clip(at + kept.len()));
                let skipped = columns.start.saturating_sub(at * width).min(kept.len() * width);
                out[..start].fill(value);
                match filling {
                    Filling::Values(values) => copy_row(&mut out[start..end], &values[kept.start * width + skipped..][..end - start]),
                    Filling::Mark(mark) => out[start..end].fill(mark),
                }
                out[end..].fill(value);
            });
        };
        let write = |lines: Range<usize>, columns: Range<usize>, mut out: RowsMut<'_, U>| {
            let len = columns.len();
            let Some(out) = out.as_mut_slice() else { return write_any(lines, columns, out) };
            if len * size_of::<U>() > SHORT_LINE {
                return spool_items(out, 1, streams, &mut |some, mut out| {
                    for line in some.start / len..some.end.div_ceil(len) {
                        let own =
                            some.start.saturating_sub(line * len)..len.min(some.end - line * len);
                        let out = out.split_off_mut(..own.len()).expect("the lines fill the block");
                        let (line, own) = (
                            lines.start + line,
                            columns.start + own.start..columns.start + own.end,
                        );
                        write_any(line..line + 1, own.clone(), RowsMut::new(out, 1, own.len()));
                    }
                });
            }
            spool_items(out, len, streams, &mut |some, out| {
                let some = lines.start + some.start..lines.start + some.end;
                match axis == 1 && some.end <= last.nrows() && len == dim * width {
                    true => self.write_rows(last, some, [dim, width], (filling, value), out),
                    false => {
                        write_any(some.clone(), columns.clone(), RowsMut::new(out, some.len(), len))
                    }
                }
            });
        };
        out.with_rows(backend, axis, |out| {
            let (lines, columns) = (out.count(), out.width());
            let line_cost = columns.saturating_mul(2 * size_of::<U>()).saturating_add(ROW_COST);
            let tasks = work::task_count(backend, line_cost.saturating_mul(lines));
            if lines >= tasks {
                let parts = Parts::equal(lines, tasks);
                work::run(backend, &parts, out, |lines, out| write(lines, 0..columns, out));
            } else {
                let parts = Parts::equal(columns, tasks);
                work::run(backend, &parts, out.by_columns(), |own, out| {
                    write(0..lines, own, out.0)
                });
            }
            Ok(())
        })
    }
}
