//! `boolean_mask` and `nonzero`, whose results are as long as a count that has to be taken first.

use smallvec::SmallVec;
use tensor_core::kernel::{
    Buffer, Contiguous, Divisor, Indices, RowsMut, Traffic, copy, ensure, join_shapes, operation,
    resolve_axis,
};
use tensor_core::{AsView, Backend, Element, ErrorKind, Parallel, Result, Tensor};

use super::along::{gather_directly, gather_slices};
use super::kept::Kept;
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
#[expect(clippy::disallowed_methods)]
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
            let kept = Kept::count(backend, &flags, width.saturating_mul(size_of::<T>()))?;
            Tensor::build(&join_shapes(&[outer, &[kept.total], inner]), |out| {
                if out.is_empty() {
                    return Ok(());
                }
                if let (1, 1, Some(values)) = (lines, width, x.as_slice()) {
                    kept.compress(backend, values, out);
                    return Ok(());
                }
                let mut out = RowsMut::new(out, lines * kept.total, width);
                if lines == 1 {
                    let slots = Slots::new(backend, &x, depth, kept.total)?;
                    // Kept rows ascend, which the hardware foresees.
                    let traffic = Traffic { prefetches: false, ..slots.traffic(&out) };
                    kept.fill(backend, out, &|positions, out| slots.copy(positions, out, traffic));
                    return Ok(());
                }
                let positions = kept.positions(backend)?;
                let positions = Indices::from(&*positions);
                match gather_directly(backend, &x, axis..depth, positions, out.reborrow()) {
                    true => Ok(()),
                    false => gather_slices(backend, &x, 0, axis..depth, positions, out),
                }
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
#[expect(clippy::disallowed_methods)]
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
            let flags = match x.same_type() {
                Some(flags) => flags.contiguous(backend)?,
                None => {
                    let mut flags = Buffer::scratch(x.len())?;
                    copy::cast_slice(backend, &x.contiguous(backend)?, &mut flags);
                    Contiguous::Copied(flags)
                }
            };
            let kept = Kept::count(backend, &flags, x.rank() * size_of::<i64>())?;
            let shape = SmallVec::<[_; 4]>::from_iter(
                x.shape().iter().map(|&dim| Divisor::new(dim, x.len())),
            );
            Tensor::build(&[kept.total, x.rank()], |out| {
                if !out.is_empty() {
                    let out = RowsMut::new(out, kept.total, x.rank());
                    kept.fill(backend, out, &|positions, mut out| {
                        unravel_all(
                            positions,
                            &shape,
                            out.as_mut_slice().expect("the rows are adjacent"),
                        );
                    });
                }
                Ok(())
            })
        })
    }
}

/// Writes the coordinates in `shape` of each of the ascending `positions`.
fn unravel_all(positions: &[usize], shape: &[Divisor], out: &mut [i64]) {
    /// Along a last axis this long, most positions share the others with the one before.
    const LONG: usize = 32;

    #[inline(always)]
    fn each(positions: &[usize], shape: &[Divisor], at: &mut [i64], out: &mut [i64]) {
        let (last, mut line) = (at.len() - 1, 0..0);
        let len = if shape[last].value >= LONG { shape[last].value } else { 0 };
        for (&position, out) in positions.iter().zip(out.chunks_exact_mut(at.len())) {
            if position >= line.end {
                let mut rest = position;
                for axis in (1..=last).rev() {
                    let outer = shape[axis].divide(rest);
                    (at[axis], rest) = ((rest - outer * shape[axis].value) as i64, outer);
                }
                at[0] = rest as i64;
                line.start = position - at[last] as usize;
                line.end = line.start + len;
            }
            out[..last].copy_from_slice(&at[..last]);
            out[last] = (position - line.start) as i64;
        }
    }

    // The usual ranks get loops of their own, which are unrolled.
    match shape.len() {
        1 => out.iter_mut().zip(positions).for_each(|(out, &position)| *out = position as i64),
        2 => each(positions, shape, &mut [0; 2], out),
        3 => each(positions, shape, &mut [0; 3], out),
        4 => each(positions, shape, &mut [0; 4], out),
        rank => each(positions, shape, &mut vec![0; rank], out),
    }
}
