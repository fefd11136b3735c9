//! `boolean_mask`, whose result is as long as a count that has to be taken first.

use tensor_core::kernel::simd::LINE;
use tensor_core::kernel::{
    Indices, RowsMut, Traffic, ensure, join_shapes, operation, resolve_axis,
};
use tensor_core::{Backend, Element, ErrorKind, Parallel, Result, Tensor, TryAsView};

use super::along::{gather_directly, gather_slices};
use super::kept::Kept;
use crate::address::slots::Slots;

/// Rows of this many bytes are listed first, so that tasks get equal shares however few there are.
const LISTED_FROM: usize = 8 * LINE;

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
pub fn boolean_mask<T: Element>(
    x: impl TryAsView<T>,
    mask: impl TryAsView<bool>,
) -> Result<Tensor<T>> {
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
        x: impl TryAsView<T>,
        mask: impl TryAsView<bool>,
    ) -> Result<Tensor<T>> {
        operation("boolean_mask", || {
            let (x, mask) = (x.try_as_view()?, mask.try_as_view()?);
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
                if lines == 1 && width * size_of::<T>() < LISTED_FROM {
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
