//! Windows that slide along an axis.

use tensor_core::kernel::work::SCALAR_STEP;
use tensor_core::kernel::{
    Divisor, RunWriter, element_count, ensure, join_shapes, operation, resolve_axis,
};
use tensor_core::{Backend, Element, ErrorKind, Parallel, Result, Tensor, TryAsView, vectorize};
use tensor_ragged::kernel::{Piece, Splits, fill_pieces, splits_from_lengths};
use tensor_ragged::{MaybeRagged, RaggedTensor};

use crate::segments::bounds::{Segments, across_rows};

/// Windows of consecutive items, one after every `step`: `tf.signal.frame`, `torch.Tensor.unfold`.
///
/// The axis becomes two: the windows, and then each one's items. A row that is shorter than a window
/// gives none, and items after the last whole window are left out, unless it [pads](Self::pad).
///
/// ```
/// use tensor_ops::{Sequential, SlidingWindows, ragged};
///
/// let chunks = SlidingWindows::new(3).step(2).pad(0);
/// assert_eq!(chunks.run(&Sequential, [1, 2, 3, 4])?, [[1, 2, 3], [3, 4, 0]]);
///
/// let of_rows = chunks.run_ragged(&Sequential, ragged![[1, 2, 3], [], [4]])?;
/// assert_eq!(of_rows.flat_values(), &[[1, 2, 3], [4, 0, 0]]);
/// assert_eq!(of_rows.row_lengths(), [1, 0, 1]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct SlidingWindows<T> {
    pub(crate) size: usize,
    step: usize,
    pub(crate) axis: isize,
    pad: Option<T>,
}

impl<T: Element> SlidingWindows<T> {
    /// A window of `size` items at each position of the last axis.
    pub fn new(size: usize) -> Self {
        Self { size, step: 1, axis: -1, pad: None }
    }

    /// How far each window starts after the one before.
    #[doc(alias = "stride")]
    pub fn step(self, step: usize) -> Self {
        Self { step, ..self }
    }

    /// The axis to slide along. A negative one counts from the end.
    pub fn axis(self, axis: isize) -> Self {
        Self { axis, ..self }
    }

    /// Adds one more window, filled up with `pad`, where a row goes on past its last whole window and
    /// the next would start inside it.
    pub fn pad(self, pad: T) -> Self {
        Self { pad: Some(pad), ..self }
    }

    /// The windows of a dense tensor.
    ///
    /// # Errors
    ///
    /// If the axis does not exist, the size or the step is 0, or the result cannot be allocated.
    pub fn run(&self, backend: &dyn Backend, x: impl TryAsView<T>) -> Result<Tensor<T>> {
        operation("sliding_windows", || {
            let x = x.try_as_view()?;
            let (shape, axis) = (x.shape(), resolve_axis(self.axis, x.rank())?);
            self.check()?;
            let windows = [self.count(shape[axis]), self.size];
            let result = join_shapes(&[&shape[..axis], &windows, &shape[axis + 1..]]);
            if element_count(&result)? == 0 {
                return Tensor::zeros(result);
            }
            let values = x.contiguous(backend)?;
            self.slide(backend, Segments::dense(&values, shape, axis), &shape[axis + 1..])?
                .0
                .reshape(result)
        })
    }

    /// The windows of a ragged tensor. None reaches from one row into the next.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), or if the axis comes before the last ragged one.
    pub fn run_ragged(
        &self,
        backend: &dyn Backend,
        x: impl MaybeRagged<T>,
    ) -> Result<RaggedTensor<T>> {
        operation("sliding_windows", || {
            let x = x.open_rows(backend)?;
            let (x, last) = (&x.view(), x.view().ragged_rank());
            self.check()?;
            match resolve_axis(self.axis, x.rank())?.checked_sub(last) {
                None => Err(across_rows(ErrorKind::InvalidArgument, self.axis, last)),
                Some(0) => {
                    let (values, splits) =
                        self.slide(backend, Segments::ragged(x, last), x.inner_shape())?;
                    let mut levels = x.owned_levels(last - 1)?;
                    levels.push(splits);
                    RaggedTensor::from_trusted(values, levels)
                }
                Some(axis) => x.with_flat_values(
                    self.clone().axis(axis as isize).run(backend, x.flat_values())?,
                ),
            }
        })
    }

    pub(crate) fn check(&self) -> Result<()> {
        ensure(self.size > 0 && self.step > 0, ErrorKind::InvalidArgument, || {
            format!(
                "the size is {} and the step {}, but both must be at least 1",
                self.size, self.step
            )
        })
    }

    /// The number of windows in `len` items.
    pub(crate) fn count(&self, len: usize) -> usize {
        self.counter(len)(len)
    }

    /// [`count`](Self::count) for any length up to `most`.
    fn counter(&self, most: usize) -> impl Fn(usize) -> usize {
        let (size, pads, step) = (self.size, self.pad.is_some(), self.step.min(most.max(1)));
        let steps = Divisor::new(step, most.saturating_add(step));
        move |len| match pads {
            false => steps.divide(len.saturating_add(step).saturating_sub(size)),
            true => (steps.divide(len.saturating_sub(size).saturating_add(step - 1)) + 1)
                .min(steps.divide(len.saturating_add(step - 1))),
        }
    }

    /// All windows, of items of shape `inner`, and the splits that deal them to the segments.
    fn slide(
        &self,
        backend: &dyn Backend,
        x: Segments<'_, T>,
        inner: &[usize],
    ) -> Result<(Tensor<T>, Tensor<i64>)> {
        let level =
            splits_from_lengths(backend, x.count(), 2 * SCALAR_STEP, (), |rows, counts, ()| {
                let counter = self.counter(x.bounds.items());
                counts
                    .iter_mut()
                    .zip(rows)
                    .for_each(|(count, row)| *count = counter(x.bounds.len(row)) as i64);
                Ok(())
            })?;
        let splits = Splits::trusted(level.as_slice());
        let shape = join_shapes(&[&[splits.items(), self.size], inner]);
        let (len, step) = (element_count(&shape[1..])?, self.step.saturating_mul(x.width));
        let costs =
            [8 * SCALAR_STEP, len.saturating_mul(size_of::<T>()).saturating_add(SCALAR_STEP)];
        let cut = Cut { x, len, step, pad: self.pad.unwrap_or_default() };
        let values = fill_pieces(backend, splits, len, costs, &|piece, out| {
            vectorize!(@256 _simd => match len * size_of::<T>() {
                ..=16 => cut.write::<16>(&piece, out),
                17..=32 => cut.write::<32>(&piece, out),
                33..=64 => cut.write::<64>(&piece, out),
                _ => cut.write::<0>(&piece, out),
            });
            Ok(())
        })?;
        Ok((Tensor::from_buffer(values, &shape)?, level))
    }
}

/// Windows of `len` elements that start `step` elements apart.
#[derive(Clone, Copy)]
struct Cut<'a, T> {
    x: Segments<'a, T>,
    len: usize,
    step: usize,
    pad: T,
}

impl<T: Element> Cut<'_, T> {
    /// Unless it is 0, each copy moves `BYTES`, and the next window overwrites the excess.
    #[inline(always)]
    fn write<const BYTES: usize>(self, piece: &Piece<'_>, mut out: &mut [T]) {
        let (Self { x, len, step, pad }, reach) = (self, BYTES / size_of::<T>());
        for (segment, windows) in piece.parts() {
            let (start, end) = (x.offset(segment), x.offset(segment + 1));
            for first in windows.map(|window| start + window * step) {
                let (values, left) = (&x.values[first..], end - first);
                if left < len {
                    out[..left].copy_from_slice(&values[..left]);
                    out[left..len].fill(pad);
                } else if BYTES > 0 && reach <= out.len().min(values.len()) {
                    out[..reach].copy_from_slice(&values[..reach]);
                    // Keeps the compiler from merging this with the other arms' calls of `memcpy`.
                    std::hint::black_box(());
                } else {
                    RunWriter::new(0).copy(out, values, len);
                }
                out = &mut out[len..];
            }
        }
    }
}

/// Windows of `size` along the last axis, one after every `step`. [`SlidingWindows`] has the options and
/// the rules, and [`ragged::sliding_windows`](crate::ragged::sliding_windows) takes ragged rows.
///
/// ```
/// assert_eq!(tensor_ops::sliding_windows([1, 2, 3], 2, 1)?, [[1, 2], [2, 3]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`SlidingWindows::run`].
#[doc(alias("unfold", "frame", "sliding_window_view"))]
#[expect(clippy::disallowed_methods)]
pub fn sliding_windows<T: Element>(
    x: impl TryAsView<T>,
    size: usize,
    step: usize,
) -> Result<Tensor<T>> {
    SlidingWindows::new(size).step(step).run(&Parallel::new(), x)
}
