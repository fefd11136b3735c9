//! The caller's own function of two elements.

use tensor_core::{AsViewMut, Backend, Element, Parallel, Result, Tensor, TryAsView};

use crate::stream::zip::{Zip, each};

/// Applies a function to each pair of elements of two tensors, which broadcast by NumPy's rule.
///
/// It serves for the operators that [`Binary`](crate::Binary) lacks, such as `%`, `pow`, `&` and `|`.
/// The calls come in no particular order, and possibly on several threads.
///
/// ```
/// use tensor_ops::{Sequential, ZipMap};
///
/// assert_eq!(ZipMap::new(i32::rem_euclid).run(&Sequential, [7, -7], 3)?, [1, 2]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ZipMap<F> {
    function: F,
}

/// A [`Zip`] that is compiled once for all functions of the same types.
pub(crate) type AnyZip<'a, T, U> = Zip<T, U, &'a (dyn Fn(&[T], &[T], &mut [U]) + Sync)>;

impl<F> ZipMap<F> {
    /// Maps with `function`.
    pub fn new(function: F) -> Self {
        Self { function }
    }

    /// The function's value for each pair of elements.
    ///
    /// # Errors
    ///
    /// If the shapes do not broadcast.
    pub fn run<T: Element, U: Element>(
        &self,
        backend: &dyn Backend,
        a: impl TryAsView<T>,
        b: impl TryAsView<T>,
    ) -> Result<Tensor<U>>
    where
        F: Fn(T, T) -> U + Sync,
    {
        self.with_zip(|zip| zip.run(backend, &a, &b))
    }

    /// [`run`](Self::run) into memory of yours.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), or if `out` does not have the result's shape.
    pub fn run_into<T: Element, U: Element>(
        &self,
        backend: &dyn Backend,
        a: impl TryAsView<T>,
        b: impl TryAsView<T>,
        mut out: impl AsViewMut<U>,
    ) -> Result<()>
    where
        F: Fn(T, T) -> U + Sync,
    {
        self.with_zip(|zip| zip.run_into(backend, &a, &b, out.as_view_mut()))
    }

    pub(crate) fn with_zip<T: Element, U: Element, R>(
        &self,
        run: impl FnOnce(&AnyZip<'_, T, U>) -> R,
    ) -> R
    where
        F: Fn(T, T) -> U + Sync,
    {
        let kernel = |a: &[T], b: &[T], out: &mut [U]| each(a, b, out, &self.function);
        run(&Zip::new("zip_map", &kernel))
    }
}

/// `function` applied to each pair of elements. See [`ZipMap`] for the rules.
///
/// ```
/// # use tensor_ops::zip_map;
/// assert_eq!(zip_map([true, true], [true, false], |a, b| a & b)?, [true, false]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the shapes do not broadcast.
#[doc(alias("pow", "remainder", "logical_and", "logical_or", "zip_with"))]
#[expect(clippy::disallowed_methods)]
pub fn zip_map<T: Element, U: Element>(
    a: impl TryAsView<T>,
    b: impl TryAsView<T>,
    function: impl Fn(T, T) -> U + Sync,
) -> Result<Tensor<U>> {
    ZipMap::new(function).run(&Parallel::new(), a, b)
}
