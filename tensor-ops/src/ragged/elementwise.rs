//! Arithmetic and comparisons in which an operand is ragged.

use tensor_core::{Backend, Element, Number, Parallel, Result};
use tensor_ragged::RaggedTensor;

use super::align::combine;
use super::operand::RaggedOperand;
use crate::dense::{Binary, Comparison};

impl Binary {
    /// Applies the operation to a ragged tensor and another [`RaggedOperand`], in either order.
    ///
    /// # Errors
    ///
    /// If neither operand is ragged, they do not fit together, or an integer is divided by zero.
    pub fn run_ragged<T: Number>(
        &self,
        backend: &dyn Backend,
        a: impl RaggedOperand<T>,
        b: impl RaggedOperand<T>,
    ) -> Result<RaggedTensor<T>> {
        combine(&self.zip(), backend, [a.form(), b.form()])
    }
}

impl Comparison {
    /// Applies the operation to a ragged tensor and another [`RaggedOperand`], in either order.
    ///
    /// # Errors
    ///
    /// If neither operand is ragged, or they do not fit together.
    pub fn run_ragged<T: Element>(
        &self,
        backend: &dyn Backend,
        a: impl RaggedOperand<T>,
        b: impl RaggedOperand<T>,
    ) -> Result<RaggedTensor<bool>> {
        combine(&self.zip(), backend, [a.form(), b.form()])
    }
}

/// `a + b`. See [`Binary`] for the rules, and [`RaggedOperand`] for what fits.
///
/// ```
/// # use tensor_ops::ragged;
/// assert_eq!(ragged::add(ragged![[1, 2], [3]], [[10], [20]])?, ragged![[11, 12], [23]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Binary::run_ragged`].
#[expect(clippy::disallowed_methods)]
pub fn add<T: Number>(
    a: impl RaggedOperand<T>,
    b: impl RaggedOperand<T>,
) -> Result<RaggedTensor<T>> {
    Binary::Add.run_ragged(&Parallel::new(), a, b)
}

/// `a - b`. See [`Binary`] for the rules, and [`RaggedOperand`] for what fits.
///
/// ```
/// # use tensor_ops::ragged;
/// assert_eq!(ragged::subtract(10, ragged![[1, 2], [3]])?, ragged![[9, 8], [7]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Binary::run_ragged`].
#[expect(clippy::disallowed_methods)]
pub fn subtract<T: Number>(
    a: impl RaggedOperand<T>,
    b: impl RaggedOperand<T>,
) -> Result<RaggedTensor<T>> {
    Binary::Subtract.run_ragged(&Parallel::new(), a, b)
}

/// `a * b`. See [`Binary`] for the rules, and [`RaggedOperand`] for what fits.
///
/// ```
/// # use tensor_ops::ragged;
/// assert_eq!(ragged::multiply(ragged![[1, 2], []], ragged![[4, 5], []])?, ragged![[4, 10], []]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Binary::run_ragged`].
#[expect(clippy::disallowed_methods)]
pub fn multiply<T: Number>(
    a: impl RaggedOperand<T>,
    b: impl RaggedOperand<T>,
) -> Result<RaggedTensor<T>> {
    Binary::Multiply.run_ragged(&Parallel::new(), a, b)
}

/// `a / b`, rounded down for integers. See [`Binary`] for the rules, and [`RaggedOperand`] for what
/// fits.
///
/// ```
/// # use tensor_ops::ragged;
/// assert_eq!(ragged::divide(ragged![[1, 2], [3]], 2)?, ragged![[0, 1], [1]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Binary::run_ragged`].
#[expect(clippy::disallowed_methods)]
pub fn divide<T: Number>(
    a: impl RaggedOperand<T>,
    b: impl RaggedOperand<T>,
) -> Result<RaggedTensor<T>> {
    Binary::Divide.run_ragged(&Parallel::new(), a, b)
}

/// The smaller of `a` and `b`. See [`Binary`] for the rules, and [`RaggedOperand`] for what fits.
///
/// ```
/// # use tensor_ops::ragged;
/// assert_eq!(ragged::minimum(ragged![[1, 2], [3]], 2)?, ragged![[1, 2], [2]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Binary::run_ragged`].
#[expect(clippy::disallowed_methods)]
pub fn minimum<T: Number>(
    a: impl RaggedOperand<T>,
    b: impl RaggedOperand<T>,
) -> Result<RaggedTensor<T>> {
    Binary::Minimum.run_ragged(&Parallel::new(), a, b)
}

/// The larger of `a` and `b`. See [`Binary`] for the rules, and [`RaggedOperand`] for what fits.
///
/// ```
/// # use tensor_ops::ragged;
/// assert_eq!(ragged::maximum(ragged![[1, 2], [3]], 2)?, ragged![[2, 2], [3]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Binary::run_ragged`].
#[expect(clippy::disallowed_methods)]
pub fn maximum<T: Number>(
    a: impl RaggedOperand<T>,
    b: impl RaggedOperand<T>,
) -> Result<RaggedTensor<T>> {
    Binary::Maximum.run_ragged(&Parallel::new(), a, b)
}

/// `a == b`. See [`Comparison`] for the rules, and [`RaggedOperand`] for what fits.
///
/// ```
/// # use tensor_ops::ragged;
/// assert_eq!(ragged::equal(ragged![[1, 2], [3]], 2)?, ragged![[false, true], [false]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Comparison::run_ragged`].
#[expect(clippy::disallowed_methods)]
pub fn equal<T: Element>(
    a: impl RaggedOperand<T>,
    b: impl RaggedOperand<T>,
) -> Result<RaggedTensor<bool>> {
    Comparison::Equal.run_ragged(&Parallel::new(), a, b)
}

/// `a != b`. See [`Comparison`] for the rules, and [`RaggedOperand`] for what fits.
///
/// ```
/// # use tensor_ops::ragged;
/// assert_eq!(ragged::not_equal(ragged![[1, 2], [3]], 2)?, ragged![[true, false], [true]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Comparison::run_ragged`].
#[expect(clippy::disallowed_methods)]
pub fn not_equal<T: Element>(
    a: impl RaggedOperand<T>,
    b: impl RaggedOperand<T>,
) -> Result<RaggedTensor<bool>> {
    Comparison::NotEqual.run_ragged(&Parallel::new(), a, b)
}

/// `a < b`. See [`Comparison`] for the rules, and [`RaggedOperand`] for what fits.
///
/// ```
/// # use tensor_ops::ragged;
/// assert_eq!(ragged::less(ragged![[1, 2], [3]], 2)?, ragged![[true, false], [false]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Comparison::run_ragged`].
#[expect(clippy::disallowed_methods)]
pub fn less<T: Element>(
    a: impl RaggedOperand<T>,
    b: impl RaggedOperand<T>,
) -> Result<RaggedTensor<bool>> {
    Comparison::Less.run_ragged(&Parallel::new(), a, b)
}

/// `a <= b`. See [`Comparison`] for the rules, and [`RaggedOperand`] for what fits.
///
/// ```
/// # use tensor_ops::ragged;
/// assert_eq!(ragged::less_equal(ragged![[1, 2], [3]], 2)?, ragged![[true, true], [false]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Comparison::run_ragged`].
#[expect(clippy::disallowed_methods)]
pub fn less_equal<T: Element>(
    a: impl RaggedOperand<T>,
    b: impl RaggedOperand<T>,
) -> Result<RaggedTensor<bool>> {
    Comparison::LessEqual.run_ragged(&Parallel::new(), a, b)
}

/// `a > b`. See [`Comparison`] for the rules, and [`RaggedOperand`] for what fits.
///
/// ```
/// # use tensor_ops::ragged;
/// assert_eq!(ragged::greater(ragged![[1, 2], [3]], 2)?, ragged![[false, false], [true]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Comparison::run_ragged`].
#[expect(clippy::disallowed_methods)]
pub fn greater<T: Element>(
    a: impl RaggedOperand<T>,
    b: impl RaggedOperand<T>,
) -> Result<RaggedTensor<bool>> {
    Comparison::Greater.run_ragged(&Parallel::new(), a, b)
}

/// `a >= b`. See [`Comparison`] for the rules, and [`RaggedOperand`] for what fits.
///
/// ```
/// # use tensor_ops::ragged;
/// assert_eq!(ragged::greater_equal(ragged![[1, 2], [3]], 2)?, ragged![[false, true], [true]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Comparison::run_ragged`].
#[expect(clippy::disallowed_methods)]
pub fn greater_equal<T: Element>(
    a: impl RaggedOperand<T>,
    b: impl RaggedOperand<T>,
) -> Result<RaggedTensor<bool>> {
    Comparison::GreaterEqual.run_ragged(&Parallel::new(), a, b)
}
