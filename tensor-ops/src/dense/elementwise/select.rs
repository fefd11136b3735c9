//! Choosing each element from one of two operands.

use std::hint::select_unpredictable;

use tensor_core::kernel::{Shape, broadcast_shapes, operation};
use tensor_core::{
    AsViewMut, Backend, Element, Parallel, Result, Tensor, TensorViewMut, TryAsView, vectorize,
};

use crate::stream::{self, Broadcast, Reader, Source};

/// `a` where a condition holds, and `b` elsewhere: `tf.where`, `torch.where`.
///
/// All three broadcast by NumPy's rule, so any may be a scalar. Elements are copied bit for bit.
///
/// ```
/// use tensor_ops::{Select, Sequential, tensor};
///
/// let masked = Select::new().run(&Sequential, [true, false], [[1, 2], [3, 4]], -1)?;
/// assert_eq!(masked, tensor![[1, -1], [3, -1]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Select(());

impl Select {
    /// The default options.
    pub fn new() -> Self {
        Self(())
    }

    /// Chooses between `a` and `b`.
    ///
    /// # Errors
    ///
    /// If the shapes do not broadcast.
    pub fn run<T: Element>(
        &self,
        backend: &dyn Backend,
        condition: impl TryAsView<bool>,
        a: impl TryAsView<T>,
        b: impl TryAsView<T>,
    ) -> Result<Tensor<T>> {
        operation("select", || {
            let (condition, a, b) = (condition.try_as_view()?, a.try_as_view()?, b.try_as_view()?);
            let shape = common_shape([condition.shape(), a.shape(), b.shape()])?;
            Tensor::build_view(&shape, |out| self.run_into(backend, condition, a, b, out))
        })
    }

    /// [`run`](Self::run) into memory of yours.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), or if `out` does not have the result's shape.
    pub fn run_into<T: Element>(
        &self,
        backend: &dyn Backend,
        condition: impl TryAsView<bool>,
        a: impl TryAsView<T>,
        b: impl TryAsView<T>,
        mut out: impl AsViewMut<T>,
    ) -> Result<()> {
        operation("select", || {
            let (condition, a, b) = (condition.try_as_view()?, a.try_as_view()?, b.try_as_view()?);
            let shape = common_shape([condition.shape(), a.shape(), b.shape()])?;
            let out = out.as_view_mut()?.into_output(&shape)?;
            let (a, b) =
                (Broadcast::new(backend, &a, &shape)?, Broadcast::new(backend, &b, &shape)?);
            write(backend, &Broadcast::new(backend, &condition, &shape)?, [&a, &b], out)
        })
    }
}

/// `a` where `condition` holds, and `b` elsewhere. See [`Select`] for the rules.
///
/// ```
/// # use tensor_ops::{greater, select, tensor};
/// let x = tensor![-1.0, 2.0];
/// assert_eq!(select(greater(&x, 0.0)?, &x, 0.0)?, tensor![0.0, 2.0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the shapes do not broadcast.
#[doc(alias("where", "masked_fill"))]
#[expect(clippy::disallowed_methods)]
pub fn select<T: Element>(
    condition: impl TryAsView<bool>,
    a: impl TryAsView<T>,
    b: impl TryAsView<T>,
) -> Result<Tensor<T>> {
    Select::new().run(&Parallel::new(), condition, a, b)
}

fn common_shape([condition, a, b]: [&[usize]; 3]) -> Result<Shape> {
    broadcast_shapes(condition, &broadcast_shapes(a, b)?)
}

pub(crate) fn write<T: Element>(
    backend: &dyn Backend,
    condition: &dyn Source<bool>,
    [a, b]: [&dyn Source<T>; 2],
    out: TensorViewMut<'_, T>,
) -> Result<()> {
    stream::write(backend, out, 1 + 3 * size_of::<T>(), &|sink| {
        let (mut condition, mut a, mut b) =
            (Reader::new(condition), Reader::new(a), Reader::new(b));
        sink.fill(&mut |start, out| {
            let flags = condition.read(start, out.len())?;
            let a = a.read(start, flags.len())?;
            let b = b.read(start, a.len())?;
            vectorize!(@256 _simd => for ((slot, &flag), (&a, &b)) in out.iter_mut().zip(flags).zip(a.iter().zip(b)) {
                *slot = select_unpredictable(flag, a, b);
            });
            Ok(b.len())
        })
    })
}
