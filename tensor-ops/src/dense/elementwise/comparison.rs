//! Comparisons of two operands.

use tensor_core::{AsViewMut, Backend, Element, Parallel, Result, Tensor, TryAsView};

use crate::stream::zip::{Zip, each};

/// An elementwise comparison of two tensors, which broadcast by NumPy's rule. Either may be a
/// scalar.
///
/// NaN is unequal to everything, itself included, and neither less nor greater. -0.0 equals 0.0,
/// and `false` is less than `true`.
///
/// ```
/// use tensor_ops::{Comparison, Sequential, tensor};
///
/// let mask = Comparison::Less.run(&Sequential, [0, 1, 2], [[1], [2]])?;
/// assert_eq!(mask, tensor![[true, false, false], [true, true, false]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Comparison {
    /// `a == b`.
    Equal,
    /// `a != b`.
    NotEqual,
    /// `a < b`.
    Less,
    /// `a <= b`.
    LessEqual,
    /// `a > b`.
    Greater,
    /// `a >= b`.
    GreaterEqual,
}

impl Comparison {
    /// Applies the operation to each pair of elements.
    ///
    /// # Errors
    ///
    /// If the shapes do not broadcast.
    pub fn run<T: Element>(
        &self,
        backend: &dyn Backend,
        a: impl TryAsView<T>,
        b: impl TryAsView<T>,
    ) -> Result<Tensor<bool>> {
        self.zip().run(backend, &a, &b)
    }

    /// [`run`](Self::run) into memory of yours.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), or if `out` does not have the result's shape.
    pub fn run_into<T: Element>(
        &self,
        backend: &dyn Backend,
        a: impl TryAsView<T>,
        b: impl TryAsView<T>,
        mut out: impl AsViewMut<bool>,
    ) -> Result<()> {
        self.zip().run_into(backend, &a, &b, out.as_view_mut())
    }

    #[inline]
    pub(crate) fn zip<T: Element>(self) -> Zip<T, bool> {
        let zip = Zip::<T, bool>::new;
        match self {
            Self::Equal => zip("equal", |a, b, out| each(a, b, out, |a, b| a == b)),
            Self::NotEqual => zip("not_equal", |a, b, out| each(a, b, out, |a, b| a != b)),
            Self::Less => zip("less", |a, b, out| each(a, b, out, |a, b| a < b)),
            Self::LessEqual => zip("less_equal", |a, b, out| each(a, b, out, |a, b| a <= b)),
            Self::Greater => zip("greater", |a, b, out| each(a, b, out, |a, b| a > b)),
            Self::GreaterEqual => zip("greater_equal", |a, b, out| each(a, b, out, |a, b| a >= b)),
        }
    }
}

/// `a == b`. See [`Comparison`] for the rules.
///
/// ```
/// # use tensor_ops::{equal, tensor};
/// assert_eq!(equal([1, 2, 3], 2)?, tensor![false, true, false]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the shapes do not broadcast.
#[doc(alias("eq"))]
#[expect(clippy::disallowed_methods)]
pub fn equal<T: Element>(a: impl TryAsView<T>, b: impl TryAsView<T>) -> Result<Tensor<bool>> {
    Comparison::Equal.run(&Parallel::new(), a, b)
}

/// `a != b`. See [`Comparison`] for the rules.
///
/// ```
/// # use tensor_ops::{not_equal, tensor};
/// assert_eq!(not_equal([1, 2, 3], 2)?, tensor![true, false, true]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the shapes do not broadcast.
#[doc(alias("ne"))]
#[expect(clippy::disallowed_methods)]
pub fn not_equal<T: Element>(a: impl TryAsView<T>, b: impl TryAsView<T>) -> Result<Tensor<bool>> {
    Comparison::NotEqual.run(&Parallel::new(), a, b)
}

/// `a < b`. See [`Comparison`] for the rules.
///
/// ```
/// # use tensor_ops::{less, tensor};
/// assert_eq!(less([1, 2, 3], 2)?, tensor![true, false, false]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the shapes do not broadcast.
#[doc(alias("lt"))]
#[expect(clippy::disallowed_methods)]
pub fn less<T: Element>(a: impl TryAsView<T>, b: impl TryAsView<T>) -> Result<Tensor<bool>> {
    Comparison::Less.run(&Parallel::new(), a, b)
}

/// `a <= b`. See [`Comparison`] for the rules.
///
/// ```
/// # use tensor_ops::{less_equal, tensor};
/// assert_eq!(less_equal([1, 2, 3], 2)?, tensor![true, true, false]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the shapes do not broadcast.
#[doc(alias("le"))]
#[expect(clippy::disallowed_methods)]
pub fn less_equal<T: Element>(a: impl TryAsView<T>, b: impl TryAsView<T>) -> Result<Tensor<bool>> {
    Comparison::LessEqual.run(&Parallel::new(), a, b)
}

/// `a > b`. See [`Comparison`] for the rules.
///
/// ```
/// # use tensor_ops::{greater, tensor};
/// assert_eq!(greater([1, 2, 3], 2)?, tensor![false, false, true]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the shapes do not broadcast.
#[doc(alias("gt"))]
#[expect(clippy::disallowed_methods)]
pub fn greater<T: Element>(a: impl TryAsView<T>, b: impl TryAsView<T>) -> Result<Tensor<bool>> {
    Comparison::Greater.run(&Parallel::new(), a, b)
}

/// `a >= b`. See [`Comparison`] for the rules.
///
/// ```
/// # use tensor_ops::{greater_equal, tensor};
/// assert_eq!(greater_equal([1, 2, 3], 2)?, tensor![false, true, true]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the shapes do not broadcast.
#[doc(alias("ge"))]
#[expect(clippy::disallowed_methods)]
pub fn greater_equal<T: Element>(
    a: impl TryAsView<T>,
    b: impl TryAsView<T>,
) -> Result<Tensor<bool>> {
    Comparison::GreaterEqual.run(&Parallel::new(), a, b)
}
