//! Functions of one element: the caller's own, and casts.

use std::marker::PhantomData;

use tensor_core::kernel::work::SCALAR_STEP;
use tensor_core::kernel::{copy::cast_values, operation};
use tensor_core::{
    AsViewMut, Backend, Element, Parallel, Result, Tensor, TensorView, TensorViewMut, TryAsView,
    vectorize,
};

use crate::stream::{self, Broadcast, Reader};

/// Applies a function to each element, in no particular order and possibly on several threads.
///
/// ```
/// use tensor_ops::{Map, Sequential};
///
/// let mut out = [0.0; 2];
/// Map::new(f32::sqrt).run_into(&Sequential, [4.0, 9.0], &mut out)?;
/// assert_eq!(out, [2.0, 3.0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Map<F> {
    function: F,
}

impl<F> Map<F> {
    /// Maps with `function`.
    pub fn new(function: F) -> Self {
        Self { function }
    }

    /// The function's value for each element of `x`.
    ///
    /// # Errors
    ///
    /// If the result cannot be allocated.
    pub fn run<T: Element, U: Element>(
        &self,
        backend: &dyn Backend,
        x: impl TryAsView<T>,
    ) -> Result<Tensor<U>>
    where
        F: Fn(T) -> U + Sync,
    {
        operation("map", || {
            let x = x.try_as_view()?;
            Tensor::build_view(x.shape(), |out| self.run_into(backend, &x, out))
        })
    }

    /// [`run`](Self::run) into memory of yours.
    ///
    /// # Errors
    ///
    /// If `out` does not have the shape of `x`.
    pub fn run_into<T: Element, U: Element>(
        &self,
        backend: &dyn Backend,
        x: impl TryAsView<T>,
        mut out: impl AsViewMut<U>,
    ) -> Result<()>
    where
        F: Fn(T) -> U + Sync,
    {
        let kernel = |x: &[T], out: &mut [U]| each(x, out, &self.function);
        operation("map", || {
            apply(backend, &x.try_as_view()?, out.as_view_mut()?, SCALAR_STEP, &kernel)
        })
    }
}

/// `function` applied to each element. [`Map`] takes a backend.
///
/// ```
/// # use tensor_ops::{map, tensor};
/// assert_eq!(map([1, 2, 3], |n: i32| n % 2 == 1)?, tensor![true, false, true]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the result cannot be allocated.
#[doc(alias("apply", "mapv"))]
#[expect(clippy::disallowed_methods)]
pub fn map<T: Element, U: Element>(
    x: impl TryAsView<T>,
    function: impl Fn(T) -> U + Sync,
) -> Result<Tensor<U>> {
    Map::new(function).run(&Parallel::new(), x)
}

/// Converts each element to `U` as Rust's `as` does: `tf.cast`, `torch.Tensor.to`.
///
/// A float becomes an integer by truncating and saturating, and NaN becomes 0, where TensorFlow and
/// PyTorch wrap. Whatever is not zero becomes `true`.
///
/// ```
/// use tensor_ops::{Cast, Sequential, tensor};
///
/// assert_eq!(Cast::<u8>::new().run(&Sequential, [1.9, -3.0, 1e9])?, tensor![1, 0, 255]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Cast<U> {
    target: PhantomData<U>,
}

impl<U: Element> Default for Cast<U> {
    fn default() -> Self {
        Self::new()
    }
}

impl<U: Element> Cast<U> {
    /// Casts to `U`.
    pub fn new() -> Self {
        Self { target: PhantomData }
    }

    /// The elements of `x` as `U`.
    ///
    /// # Errors
    ///
    /// If the result cannot be allocated.
    pub fn run<T: Element>(
        &self,
        backend: &dyn Backend,
        x: impl TryAsView<T>,
    ) -> Result<Tensor<U>> {
        operation("cast", || {
            let x = x.try_as_view()?;
            Tensor::build_view(x.shape(), |out| self.run_into(backend, &x, out))
        })
    }

    /// [`run`](Self::run) into memory of yours.
    ///
    /// # Errors
    ///
    /// If `out` does not have the shape of `x`.
    pub fn run_into<T: Element>(
        &self,
        backend: &dyn Backend,
        x: impl TryAsView<T>,
        mut out: impl AsViewMut<U>,
    ) -> Result<()> {
        let cost = size_of::<T>() + size_of::<U>();
        operation("cast", || {
            apply(backend, &x.try_as_view()?, out.as_view_mut()?, cost, &cast_values)
        })
    }
}

/// The elements of `x` as `U`. See [`Cast`] for the rules.
///
/// ```
/// # use tensor_ops::{cast, tensor};
/// assert_eq!(cast::<f32, _>([true, false])?, tensor![1.0, 0.0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the result cannot be allocated.
#[doc(alias = "astype")]
#[expect(clippy::disallowed_methods)]
pub fn cast<U: Element, T: Element>(x: impl TryAsView<T>) -> Result<Tensor<U>> {
    Cast::new().run(&Parallel::new(), x)
}

#[inline(always)]
pub(super) fn each<T: Copy, U>(x: &[T], out: &mut [U], function: impl Fn(T) -> U) {
    vectorize!(for (slot, &value) in out.iter_mut().zip(x) {
        *slot = function(value);
    });
}

type Kernel<'a, T, U> = dyn Fn(&[T], &mut [U]) + Sync + 'a;

pub(super) fn apply<T: Element, U: Element>(
    backend: &dyn Backend,
    x: &TensorView<'_, T>,
    out: TensorViewMut<'_, U>,
    cost_each: usize,
    kernel: &Kernel<'_, T, U>,
) -> Result<()> {
    let out = out.into_output(x.shape())?;
    let source = Broadcast::new(backend, x, x.shape())?;
    stream::write(backend, out, cost_each, &|sink| {
        let mut reader = Reader::new(&source);
        sink.fill(&mut |start, out| {
            let values = reader.read(start, out.len())?;
            kernel(values, &mut out[..values.len()]);
            Ok(values.len())
        })
    })
}
