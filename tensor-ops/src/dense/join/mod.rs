//! Joining tensors along an axis that they have, or along a new one.

mod interleave;

use tensor_core::kernel::{Shape, check_rank, ensure, lists, operation, resolve_axis};
use tensor_core::{
    AsViewMut, Backend, Element, Error, ErrorKind, Parallel, Result, Tensor, TensorView,
    TensorViewMut, TryAsView,
};

use crate::stream;
use interleave::Interleave;

/// Joins tensors along one of their axes: `tf.concat`, `torch.cat`.
///
/// They must agree on every other axis. To mix tensors and views, pass `tensor.view()`.
///
/// ```
/// use tensor_ops::{Concat, Sequential, tensor};
///
/// let (a, b) = (tensor![[1], [4]], tensor![[2, 3], [5, 6]]);
/// assert_eq!(Concat::along(1).run(&Sequential, &[a, b])?, tensor![[1, 2, 3], [4, 5, 6]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Concat {
    axis: isize,
}

impl Concat {
    /// Joins along `axis`.
    pub fn along(axis: isize) -> Self {
        Self { axis }
    }

    /// The parts, one after another.
    ///
    /// # Errors
    ///
    /// If there are no parts, the axis does not exist, or the shapes differ on another axis.
    pub fn run<T: Element>(
        &self,
        backend: &dyn Backend,
        parts: &[impl TryAsView<T>],
    ) -> Result<Tensor<T>> {
        operation("concat", || Join::concat(views(parts)?, self.axis)?.build(backend))
    }

    /// [`run`](Self::run) into memory of yours.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), or if `out` does not have the result's shape.
    pub fn run_into<T: Element>(
        &self,
        backend: &dyn Backend,
        parts: &[impl TryAsView<T>],
        mut out: impl AsViewMut<T>,
    ) -> Result<()> {
        operation("concat", || {
            Join::concat(views(parts)?, self.axis)?.write(backend, out.as_view_mut()?)
        })
    }
}

/// Joins tensors of one shape along a new axis: `tf.stack`, `torch.stack`.
///
/// ```
/// use tensor_ops::{Sequential, Stack, tensor};
///
/// let pairs = Stack::along(-1).run(&Sequential, &[[1, 2, 3], [7, 8, 9]])?;
/// assert_eq!(pairs, tensor![[1, 7], [2, 8], [3, 9]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Stack {
    axis: isize,
}

impl Stack {
    /// Makes the new axis `axis` of the result.
    pub fn along(axis: isize) -> Self {
        Self { axis }
    }

    /// The tensor that has part `i` at position `i` of the new axis.
    ///
    /// # Errors
    ///
    /// If there are no parts, the result has no such axis, or the shapes differ.
    pub fn run<T: Element>(
        &self,
        backend: &dyn Backend,
        parts: &[impl TryAsView<T>],
    ) -> Result<Tensor<T>> {
        operation("stack", || Join::stack(views(parts)?, self.axis)?.build(backend))
    }

    /// [`run`](Self::run) into memory of yours.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), or if `out` does not have the result's shape.
    pub fn run_into<T: Element>(
        &self,
        backend: &dyn Backend,
        parts: &[impl TryAsView<T>],
        mut out: impl AsViewMut<T>,
    ) -> Result<()> {
        operation("stack", || {
            Join::stack(views(parts)?, self.axis)?.write(backend, out.as_view_mut()?)
        })
    }
}

/// `parts` joined along `axis`. See [`Concat`] for the rules.
///
/// ```
/// # use tensor_ops::{concat, tensor};
/// assert_eq!(concat(&[tensor![1], tensor![2, 3]], 0)?, tensor![1, 2, 3]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If there are no parts, the axis does not exist, or the shapes differ on another axis.
#[doc(alias("cat", "concatenate"))]
#[expect(clippy::disallowed_methods)]
pub fn concat<T: Element>(parts: &[impl TryAsView<T>], axis: isize) -> Result<Tensor<T>> {
    Concat::along(axis).run(&Parallel::new(), parts)
}

/// `parts` joined along a new `axis`. See [`Stack`] for the rules.
///
/// ```
/// # use tensor_ops::{stack, tensor};
/// assert_eq!(stack(&[tensor![1, 2], tensor![3, 4]], 0)?, tensor![[1, 2], [3, 4]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If there are no parts, the result has no such axis, or the shapes differ.
#[expect(clippy::disallowed_methods)]
pub fn stack<T: Element>(parts: &[impl TryAsView<T>], axis: isize) -> Result<Tensor<T>> {
    Stack::along(axis).run(&Parallel::new(), parts)
}

fn views<T: Element>(parts: &[impl TryAsView<T>]) -> Result<Vec<TensorView<'_, T>>> {
    // A view of many axes allocates its shape and its strides, and cannot fail gracefully.
    let rank = parts.first().map_or(Ok(0), |part| part.try_as_view().map(|view| view.rank()))?;
    if rank > Shape::new().capacity() {
        lists::check_room(
            parts.len(),
            size_of::<TensorView<'_, T>>() + 4 * rank * size_of::<usize>(),
        )?;
    }
    lists::try_collect(parts.iter().map(TryAsView::try_as_view))
}

/// Parts that are known to fit together, and agree on the axes before `axis`.
struct Join<'a, T> {
    parts: Vec<TensorView<'a, T>>,
    axis: usize,
    shape: Shape,
}

impl<'a, T: Element> Join<'a, T> {
    fn concat(parts: Vec<TensorView<'a, T>>, axis: isize) -> Result<Self> {
        let mut shape = first_shape(&parts)?;
        let axis = resolve_axis(axis, shape.len())?;
        check_shapes(&parts, Some(axis))?;
        let len = parts.iter().try_fold(0usize, |len, part| len.checked_add(part.shape()[axis]));
        shape[axis] = len.ok_or_else(|| {
            Error::new(ErrorKind::OutOfMemory, format!("axis {axis} of the result is too large"))
        })?;
        Ok(Self { parts, axis, shape })
    }

    fn stack(parts: Vec<TensorView<'a, T>>, axis: isize) -> Result<Self> {
        let mut shape = first_shape(&parts)?;
        check_rank(shape.len() + 1)?;
        let axis = resolve_axis(axis, shape.len() + 1)?;
        check_shapes(&parts, None)?;
        shape.insert(axis, parts.len());
        Ok(Self { parts, axis, shape })
    }

    fn build(&self, backend: &dyn Backend) -> Result<Tensor<T>> {
        Tensor::build_view(&self.shape, |out| self.write(backend, out))
    }

    fn write(&self, backend: &dyn Backend, out: TensorViewMut<'_, T>) -> Result<()> {
        let out = out.into_output(&self.shape)?;
        let filled = self.parts.iter().filter(|part| !part.is_empty());
        let packed = lists::try_collect(filled.map(|part| part.packed(backend, self.axis)))?;
        stream::copy(backend, &Interleave::new(packed.iter().map(|part| part.rows()))?, out)
    }
}

fn first_shape<T: Element>(parts: &[TensorView<'_, T>]) -> Result<Shape> {
    ensure(!parts.is_empty(), ErrorKind::InvalidArgument, || "there are no parts to join".into())?;
    Ok(Shape::from_slice(parts[0].shape()))
}

/// Fails unless all parts have one shape, apart from the `free` axis.
fn check_shapes<T: Element>(parts: &[TensorView<'_, T>], free: Option<usize>) -> Result<()> {
    let first = parts[0].shape();
    parts.iter().map(TensorView::shape).enumerate().try_for_each(|(part, shape)| {
        let agrees = |axis| Some(axis) == free || shape[axis] == first[axis];
        ensure(shape.len() == first.len() && (0..first.len()).all(agrees), ErrorKind::Shape, || {
            let rule = free.map_or(String::new(), |axis| format!(": only axis {axis} may differ"));
            format!("part {part} has shape {shape:?}, but part 0 has {first:?}{rule}")
        })
    })
}
