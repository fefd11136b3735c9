//! Elementwise functions other than arithmetic, in which an operand is ragged.

use tensor_core::kernel::operation;
use tensor_core::{Backend, Element, Float, Parallel, Result};
use tensor_ragged::{MaybeRagged, RaggedTensor};

use super::align::{choose, combine};
use super::operand::RaggedOperand;
use crate::dense::{Activation, Select, ZipMap};

impl Select {
    /// Chooses between two [`RaggedOperand`]s by a third. At least one of the three is ragged.
    ///
    /// # Errors
    ///
    /// If none is ragged, or they do not fit together.
    pub fn run_ragged<T: Element>(
        &self,
        backend: &dyn Backend,
        condition: impl RaggedOperand<bool>,
        a: impl RaggedOperand<T>,
        b: impl RaggedOperand<T>,
    ) -> Result<RaggedTensor<T>> {
        operation("select", || choose(backend, condition.form(), [a.form(), b.form()]))
    }
}

impl<F> ZipMap<F> {
    /// Applies the function to a ragged tensor and another [`RaggedOperand`], in either order.
    ///
    /// # Errors
    ///
    /// If neither operand is ragged, or they do not fit together.
    pub fn run_ragged<T: Element, U: Element>(
        &self,
        backend: &dyn Backend,
        a: impl RaggedOperand<T>,
        b: impl RaggedOperand<T>,
    ) -> Result<RaggedTensor<U>>
    where
        F: Fn(T, T) -> U + Sync,
    {
        self.with_zip(|zip| combine(zip, backend, [a.form(), b.form()]))
    }
}

impl Activation {
    /// The function's value for each element of a ragged tensor.
    ///
    /// # Errors
    ///
    /// If the result cannot be allocated.
    pub fn run_ragged<T: Float>(
        &self,
        backend: &dyn Backend,
        x: impl MaybeRagged<T>,
    ) -> Result<RaggedTensor<T>> {
        operation(self.name(), || {
            let x = x.open_rows(backend)?;
            x.view().with_flat_values(self.run(backend, x.view().flat_values())?)
        })
    }
}

/// `a` where `condition` holds, and `b` elsewhere. See [`RaggedOperand`] for what fits.
///
/// ```
/// # use tensor_ops::ragged;
/// let x = ragged![[1, 8], [5]];
/// assert_eq!(ragged::select(ragged::less(&x, 6)?, &x, 0)?, ragged![[1, 0], [5]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Select::run_ragged`].
#[doc(alias("where", "masked_fill"))]
#[expect(clippy::disallowed_methods)]
pub fn select<T: Element>(
    condition: impl RaggedOperand<bool>,
    a: impl RaggedOperand<T>,
    b: impl RaggedOperand<T>,
) -> Result<RaggedTensor<T>> {
    Select::new().run_ragged(&Parallel::new(), condition, a, b)
}

/// `function` applied to each pair of elements. See [`ZipMap`], and [`RaggedOperand`] for what fits.
///
/// ```
/// # use tensor_ops::ragged;
/// let powers = ragged::zip_map(ragged![[2.0, 3.0], [4.0]], [[2.0], [0.5]], f64::powf)?;
/// assert_eq!(powers, ragged![[4.0, 9.0], [2.0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`ZipMap::run_ragged`].
#[expect(clippy::disallowed_methods)]
pub fn zip_map<T: Element, U: Element>(
    a: impl RaggedOperand<T>,
    b: impl RaggedOperand<T>,
    function: impl Fn(T, T) -> U + Sync,
) -> Result<RaggedTensor<U>> {
    ZipMap::new(function).run_ragged(&Parallel::new(), a, b)
}

/// `max(x, 0)`. See [`Activation`] for the rules.
///
/// ```
/// # use tensor_ops::ragged;
/// assert_eq!(ragged::relu(ragged![[-1.0, 2.0], []])?, ragged![[0.0, 2.0], []]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the result cannot be allocated.
#[expect(clippy::disallowed_methods)]
pub fn relu<T: Float>(x: impl MaybeRagged<T>) -> Result<RaggedTensor<T>> {
    Activation::Relu.run_ragged(&Parallel::new(), x)
}

/// `1 / (1 + exp(-x))`. See [`Activation`] for the rules.
///
/// ```
/// # use tensor_ops::ragged;
/// assert_eq!(ragged::sigmoid(ragged![[0.0], []])?, ragged![[0.5], []]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the result cannot be allocated.
#[expect(clippy::disallowed_methods)]
pub fn sigmoid<T: Float>(x: impl MaybeRagged<T>) -> Result<RaggedTensor<T>> {
    Activation::Sigmoid.run_ragged(&Parallel::new(), x)
}
