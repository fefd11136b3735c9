//! `boolean_mask` and `nonzero`, whose results are as long as a count that has to be taken first.

use smallvec::SmallVec;
use tensor_core::kernel::simd::SET_BITS;
use tensor_core::kernel::work::{self, Parts, Split};
use tensor_core::kernel::{
    Buffer, INDEX_BLOCK, Indices, RowsMut, Traffic, ensure, join_shapes, operation, resolve_axis,
};
use tensor_core::{AsView, Backend, Element, ErrorKind, Parallel, Result, Tensor, vectorize};

use super::along::gather_slices;
use crate::address::slots::Slots;

/// The slices of `x` where `mask` is true, in row-major order: `tf.boolean_mask`, or `x[mask]`.
/// [`BooleanMask`] has the rules and the options.
///
/// ```
/// use tensor_ops::{boolean_mask, tensor};
///
/// let x = tensor![[1, 2], [3, 4]];
/// assert_eq!(boolean_mask(&x, [false, true])?, tensor![[3, 4]]);
/// assert_eq!(boolean_mask(&x, [[true, false], [true, true]])?, tensor![1, 3, 4]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`BooleanMask::run`].
#[doc(alias = "masked_select", alias = "compress")]
pub fn boolean_mask<T: Element>(x: impl AsView<T>, mask: impl AsView<bool>) -> Result<Tensor<T>> {
    BooleanMask::along(0).run(&Parallel::new(), x, mask)
}

/// The options of [`boolean_mask`].
///
/// The mask covers one or more axes of `x` exactly, without broadcasting. In the result they become
/// one axis, with a position for each `true`.
///
/// ```
/// use tensor_ops::{BooleanMask, Sequential, tensor};
///
/// let x = tensor![[1, 2, 3], [4, 5, 6]];
/// let columns = BooleanMask::along(1).run(&Sequential, &x, [true, false, true])?;
/// assert_eq!(columns, tensor![[1, 3], [4, 6]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct BooleanMask {
    pub(crate) axis: isize,
}

impl BooleanMask {
    /// The mask starts at `axis`. A negative one counts from the end.
    pub fn along(axis: isize) -> Self {
        Self { axis }
    }

    /// Keeps what the mask selects.
    ///
    /// # Errors
    ///
    /// If the axis does not exist, the mask is a scalar or has another shape than the axes that it
    /// covers, or the result cannot be allocated.
    pub fn run<T: Element>(
        &self,
        backend: &dyn Backend,
        x: impl AsView<T>,
        mask: impl AsView<bool>,
    ) -> Result<Tensor<T>> {
        operation("boolean_mask", || {
            let (x, mask) = (x.as_view(), mask.as_view());
            let axis = resolve_axis(self.axis, x.rank())?;
            let fits = mask.rank() > 0 && x.shape()[axis..].starts_with(mask.shape());
            ensure(fits, ErrorKind::Shape, || {
                let (mask, x) = (mask.shape(), x.shape());
                format!("a mask of shape {mask:?} does not match shape {x:?} from axis {axis} on")
            })?;
            let depth = axis + mask.rank();
            let (outer, inner) = (&x.shape()[..axis], &x.shape()[depth..]);
            let (lines, width): (usize, usize) = (outer.iter().product(), inner.iter().product());
            let flags = mask.contiguous(backend)?;
            let kept = Kept::count(backend, &flags, width.saturating_mul(size_of::<T>()));
            Tensor::build(&join_shapes(&[outer, &[kept.total], inner]), |out| {
                if out.is_empty() {
                    return Ok(());
                }
                let out = RowsMut::new(out, lines * kept.total, width);
                if lines == 1 {
                    let slots = Slots::new(backend, &x, depth, kept.total)?;
                    // Kept rows ascend, which the hardware foresees.
                    let traffic = Traffic { prefetches: false, ..slots.traffic(&out) };
                    kept.fill(backend, out, &|positions, out| slots.copy(positions, out, traffic));
                    return Ok(());
                }
                let positions = kept.positions(backend)?;
                gather_slices(backend, &x, 0, axis..depth, Indices::from(&*positions), out)
            })
        })
    }
}

/// The coordinates of the elements that are not zero or `false`, one to a row and in row-major
/// order: `torch.nonzero`, `numpy.argwhere`, and `tf.where` with one argument.
///
/// The result has shape `[count, rank]`, which is what [`gather_nd`](crate::gather_nd) takes. NaN is
/// not zero, and -0.0 is.
///
/// ```
/// use tensor_ops::{nonzero, tensor};
///
/// assert_eq!(nonzero([[0, 7], [8, 0]])?, tensor![[0, 1], [1, 0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the result cannot be allocated.
#[doc(alias = "argwhere", alias = "where")]
pub fn nonzero<T: Element>(x: impl AsView<T>) -> Result<Tensor<i64>> {
    Nonzero::new().run(&Parallel::new(), x)
}

/// [`nonzero`] on a backend of your choice.
///
/// ```
/// use tensor_ops::{Nonzero, Sequential, tensor};
///
/// assert_eq!(Nonzero::new().run(&Sequential, [true, false, true])?, tensor![[0], [2]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Nonzero(());

impl Default for Nonzero {
    fn default() -> Self {
        Self::new()
    }
}

impl Nonzero {
    /// There are no options to set.
    pub fn new() -> Self {
        Self(())
    }

    /// Lists the coordinates.
    ///
    /// # Errors
    ///
    /// If the result cannot be allocated.
    pub fn run<T: Element>(&self, backend: &dyn Backend, x: impl AsView<T>) -> Result<Tensor<i64>> {
        operation("nonzero", || {
            let x = x.as_view();
            let (values, shape) = (x.contiguous(backend)?, x.shape());
            let kept = Kept::count(backend, &values, x.rank() * size_of::<i64>());
            Tensor::build(&[kept.total, x.rank()], |out| {
                if !out.is_empty() {
                    let out = RowsMut::new(out, kept.total, x.rank());
                    kept.fill(backend, out, &|positions, out| unravel_all(positions, shape, out));
                }
                Ok(())
            })
        })
    }
}

/// Writes the coordinates of ascending `positions`. It divides only when one starts a new row.
fn unravel_all(positions: &[usize], shape: &[usize], mut out: RowsMut<'_, i64>) {
    let (leading, len) = (&shape[..shape.len() - 1], shape[shape.len() - 1]);
    let mut done = 0;
    while let Some(&first) = positions.get(done) {
        let start = first - first % len;
        let count =
            positions[done..].iter().take_while(|&&position| position < start + len).count();
        let (mut rows, mut row) = (out.range(done..done + count), first / len);
        for (axis, &dim) in leading.iter().enumerate().rev() {
            let coordinate = (row % dim) as i64;
            rows.iter_mut().for_each(|out| out[axis] = coordinate);
            row /= dim;
        }
        for (out, &position) in rows.iter_mut().zip(&positions[done..]) {
            out[leading.len()] = (position - start) as i64;
        }
        done += count;
    }
}

/// Writes a row for each of some positions.
type Writer<'a, U> = &'a (dyn Fn(&[usize], RowsMut<'_, U>) + Sync);

/// The values that are not zero, counted by part so that each part knows where its output goes.
struct Kept<'a, T> {
    values: &'a [T],
    parts: Parts,
    counts: SmallVec<[usize; 1]>,
    total: usize,
}

impl<'a, T: Element> Kept<'a, T> {
    /// `row_bytes` will be written for each value that is kept.
    fn count(backend: &dyn Backend, values: &'a [T], row_bytes: usize) -> Self {
        let parts = Parts::even(backend, values.len(), row_bytes.saturating_add(work::SCALAR_STEP));
        let counts = work::map(backend, parts.ranges(), |range| {
            let mut count = 0;
            vectorize!(@256 _simd => for block in values[range].chunks(INDEX_BLOCK) {
                count += count_block(block);
            });
            count
        });
        Self { values, parts, total: counts.iter().sum(), counts }
    }

    /// Hands `write` the positions, a block at a time, with their rows of `out`.
    fn fill<U: Element>(&self, backend: &dyn Backend, out: RowsMut<'_, U>, write: Writer<'_, U>) {
        let mut rest = Some(out);
        let pieces = self.parts.ranges().zip(&self.counts).map(|(range, &count)| {
            let (piece, tail) = rest.take().expect("a rest is always left").split(count);
            rest = Some(tail);
            (range, piece)
        });
        work::for_each(backend, pieces, |(range, mut out)| {
            let (mut positions, mut done) = ([0; INDEX_BLOCK + 8], 0);
            for block in work::blocks(range, INDEX_BLOCK) {
                let count = vectorize!(@256 _simd => list_block(&self.values[block.clone()], block.start, &mut positions));
                write(&positions[..count], out.range(done..done + count));
                done += count;
            }
        });
    }

    fn positions(&self, backend: &dyn Backend) -> Result<Buffer<usize>> {
        let mut list = Buffer::scratch(self.total)?;
        self.fill(backend, RowsMut::new(&mut list, self.total, 1), &|positions, mut out| {
            out.iter_mut().zip(positions).for_each(|(cell, &position)| cell[0] = position);
        });
        Ok(list)
    }
}

/// A block's count fits 16 bits, of which a vector holds four times as many as of `usize`.
#[inline(always)]
fn count_block<T: Element>(block: &[T]) -> usize {
    block.iter().map(|&value| u16::from(value != T::default())).sum::<u16>().into()
}

/// Lists the positions, counted from `first`, of the values that are not zero, and counts them.
#[inline(always)]
fn list_block<T: Element>(
    block: &[T],
    first: usize,
    positions: &mut [usize; INDEX_BLOCK + 8],
) -> usize {
    let ((groups, rest), mut count) = (block.as_chunks::<32>(), 0);
    for (n, group) in groups.iter().enumerate() {
        let mut bits = 0u32;
        for (lane, &value) in group.iter().enumerate() {
            bits |= u32::from(value != T::default()) << lane;
        }
        // Eight positions are written and only those kept are passed, so nothing branches.
        for (byte, mask) in bits.to_le_bytes().into_iter().enumerate() {
            let (start, set) = (first + 32 * n + 8 * byte, &SET_BITS[usize::from(mask)]);
            for (slot, &bit) in positions[count % INDEX_BLOCK..][..8].iter_mut().zip(set) {
                *slot = start + usize::from(bit);
            }
            count += mask.count_ones() as usize;
        }
    }
    for (position, &value) in (first + 32 * groups.len()..).zip(rest) {
        positions[count] = position;
        count += usize::from(value != T::default());
    }
    count
}
