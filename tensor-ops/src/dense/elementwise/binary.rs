//! Arithmetic on two operands.

use tensor_core::kernel::Arithmetic;
use tensor_core::{AsViewMut, Backend, Number, Parallel, Result, Tensor, TryAsView};

use crate::stream::zip::{Zip, each_wide};

/// Elementwise arithmetic on two tensors, which broadcast by NumPy's rule. Either may be a scalar.
///
/// The result keeps the element type. Integers wrap, and divide rounding down, as
/// `tf.math.floordiv` and `torch.floor_divide` do. The minimum and maximum propagate NaN, and take
/// -0.0 as below 0.0.
///
/// ```
/// use tensor_ops::{Binary, Sequential, tensor};
///
/// let centred = Binary::Subtract.run(&Sequential, [[1, 3], [10, 20]], [[2], [15]])?;
/// assert_eq!(centred, tensor![[-1, 1], [-5, 5]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Binary {
    /// `a + b`.
    Add,
    /// `a - b`.
    Subtract,
    /// `a * b`.
    Multiply,
    /// `a / b`, rounded down for integers.
    Divide,
    /// The smaller of `a` and `b`.
    Minimum,
    /// The larger of `a` and `b`.
    Maximum,
}

impl Binary {
    /// Applies the operation to each pair of elements.
    ///
    /// # Errors
    ///
    /// If the shapes do not broadcast, or an integer is divided by zero.
    pub fn run<T: Number>(
        &self,
        backend: &dyn Backend,
        a: impl TryAsView<T>,
        b: impl TryAsView<T>,
    ) -> Result<Tensor<T>> {
        self.zip().run(backend, &a, &b)
    }

    /// [`run`](Self::run) into memory of yours.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), or if `out` does not have the result's shape.
    pub fn run_into<T: Number>(
        &self,
        backend: &dyn Backend,
        a: impl TryAsView<T>,
        b: impl TryAsView<T>,
        mut out: impl AsViewMut<T>,
    ) -> Result<()> {
        self.zip().run_into(backend, &a, &b, out.as_view_mut())
    }

    #[inline]
    pub(crate) fn zip<T: Number>(self) -> Zip<T, T> {
        let zip = Zip::<T, T>::new;
        let mut zip = match self {
            Self::Add => zip("add", |a, b, out| each_wide(a, b, out, Arithmetic::plus)),
            Self::Subtract => zip("subtract", |a, b, out| each_wide(a, b, out, Arithmetic::minus)),
            Self::Multiply => zip("multiply", |a, b, out| each_wide(a, b, out, Arithmetic::times)),
            Self::Divide => zip("divide", |a, b, out| each_wide(a, b, out, Arithmetic::over)),
            Self::Minimum => zip("minimum", |a, b, out| each_wide(a, b, out, Arithmetic::least)),
            Self::Maximum => zip("maximum", |a, b, out| each_wide(a, b, out, Arithmetic::greatest)),
        };
        zip.divides_integers = self == Self::Divide && !T::DTYPE.is_float();
        zip
    }
}

/// `a + b`. See [`Binary`] for the rules.
///
/// ```
/// # use tensor_ops::{add, tensor};
/// assert_eq!(add([[1, 2], [3, 4]], [10, 20])?, tensor![[11, 22], [13, 24]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the shapes do not broadcast.
#[expect(clippy::disallowed_methods)]
pub fn add<T: Number>(a: impl TryAsView<T>, b: impl TryAsView<T>) -> Result<Tensor<T>> {
    Binary::Add.run(&Parallel::new(), a, b)
}

/// `a - b`. See [`Binary`] for the rules.
///
/// ```
/// # use tensor_ops::{subtract, tensor};
/// assert_eq!(subtract(1, [1, 2])?, tensor![0, -1]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the shapes do not broadcast.
#[doc(alias("sub"))]
#[expect(clippy::disallowed_methods)]
pub fn subtract<T: Number>(a: impl TryAsView<T>, b: impl TryAsView<T>) -> Result<Tensor<T>> {
    Binary::Subtract.run(&Parallel::new(), a, b)
}

/// `a * b`. See [`Binary`] for the rules.
///
/// ```
/// # use tensor_ops::{multiply, tensor};
/// assert_eq!(multiply([[1], [2]], [3, 4])?, tensor![[3, 4], [6, 8]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the shapes do not broadcast.
#[doc(alias("mul"))]
#[expect(clippy::disallowed_methods)]
pub fn multiply<T: Number>(a: impl TryAsView<T>, b: impl TryAsView<T>) -> Result<Tensor<T>> {
    Binary::Multiply.run(&Parallel::new(), a, b)
}

/// `a / b`, rounded down for integers. See [`Binary`] for the rules.
///
/// ```
/// # use tensor_ops::{divide, tensor};
/// assert_eq!(divide([7, -7], 2)?, tensor![3, -4]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the shapes do not broadcast, or an integer is divided by zero.
#[doc(alias("div", "floor_divide", "floordiv"))]
#[expect(clippy::disallowed_methods)]
pub fn divide<T: Number>(a: impl TryAsView<T>, b: impl TryAsView<T>) -> Result<Tensor<T>> {
    Binary::Divide.run(&Parallel::new(), a, b)
}

/// The smaller of `a` and `b`. See [`Binary`] for the rules.
///
/// ```
/// # use tensor_ops::{minimum, tensor};
/// assert_eq!(minimum([1, 5], 3)?, tensor![1, 3]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the shapes do not broadcast.
#[expect(clippy::disallowed_methods)]
pub fn minimum<T: Number>(a: impl TryAsView<T>, b: impl TryAsView<T>) -> Result<Tensor<T>> {
    Binary::Minimum.run(&Parallel::new(), a, b)
}

/// The larger of `a` and `b`. See [`Binary`] for the rules.
///
/// ```
/// # use tensor_ops::{maximum, tensor};
/// assert_eq!(maximum([-1.0, 5.0], 0.0)?, tensor![0.0, 5.0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the shapes do not broadcast.
#[expect(clippy::disallowed_methods)]
pub fn maximum<T: Number>(a: impl TryAsView<T>, b: impl TryAsView<T>) -> Result<Tensor<T>> {
    Binary::Maximum.run(&Parallel::new(), a, b)
}
