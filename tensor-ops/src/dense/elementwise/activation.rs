//! The activations of a network's layers.

use tensor_core::kernel::copy::cast_values;
use tensor_core::kernel::{Arithmetic, operation};
use tensor_core::{AsViewMut, Backend, Float, Parallel, Result, Tensor, TryAsView, vectorize};

use super::unary::{apply, each};
use crate::segments::exp::exponentials;

/// How many elements go through each step of a sigmoid together.
const STEP: usize = 256;

/// A function of each element. NaN stays NaN, and `f16` and `bf16` compute in `f32` and round once.
/// For any other, see [`map`](crate::map).
///
/// ```
/// use tensor_ops::{Activation, Sequential};
///
/// assert_eq!(Activation::Sigmoid.run(&Sequential, [-1000.0, 0.0, 1000.0])?, [0.0, 0.5, 1.0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Activation {
    /// `max(x, 0)`.
    Relu,
    /// `1 / (1 + exp(-x))`.
    Sigmoid,
}

impl Activation {
    /// The function's value for each element of `x`.
    ///
    /// # Errors
    ///
    /// If the result cannot be allocated.
    pub fn run<T: Float>(&self, backend: &dyn Backend, x: impl TryAsView<T>) -> Result<Tensor<T>> {
        operation(self.name(), || {
            let x = x.try_as_view()?;
            Tensor::build_view(x.shape(), |out| self.run_into(backend, &x, out))
        })
    }

    /// [`run`](Self::run) into memory of yours.
    ///
    /// # Errors
    ///
    /// If `out` does not have the shape of `x`.
    pub fn run_into<T: Float>(
        &self,
        backend: &dyn Backend,
        x: impl TryAsView<T>,
        mut out: impl AsViewMut<T>,
    ) -> Result<()> {
        operation(self.name(), || {
            let (x, out, size) = (x.try_as_view()?, out.as_view_mut()?, size_of::<T::Wide>());
            match self {
                Self::Relu => apply(backend, &x, out, 2 * size, &write_relu),
                Self::Sigmoid => apply(backend, &x, out, 4 * size, &write_sigmoid),
            }
        })
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Relu => "relu",
            Self::Sigmoid => "sigmoid",
        }
    }
}

fn write_relu<T: Float>(x: &[T], out: &mut [T]) {
    let zero = T::ADD_IDENTITY;
    each(x, out, |value| if value.to_wide() <= zero.to_wide() { zero } else { value });
}

/// It takes the exponential of `-|x|`, which neither overflows nor loses a small result.
fn write_sigmoid<T: Float>(x: &[T], out: &mut [T]) {
    let (zero, one) = (T::Wide::ADD_IDENTITY, T::Wide::MUL_IDENTITY);
    let [mut wide, mut negative, mut results] = [[zero; STEP]; 3];
    for (x, out) in x.chunks(STEP).zip(out.chunks_mut(STEP)) {
        let (wide, results) = (&mut wide[..x.len()], &mut results[..x.len()]);
        cast_values(x, wide);
        each(wide, &mut negative, |value| if value > zero { -value } else { value });
        exponentials(&negative, zero, results, negative.as_ptr());
        vectorize!(@256 _simd => for (result, &value) in results.iter_mut().zip(&*wide) {
            *result = if value > zero { one } else { *result } / (one + *result);
        });
        cast_values(results, out);
    }
}

/// `max(x, 0)`. See [`Activation`] for the rules.
///
/// ```
/// assert_eq!(tensor_ops::relu([-1.0, 2.0])?, [0.0, 2.0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the result cannot be allocated.
#[expect(clippy::disallowed_methods)]
pub fn relu<T: Float>(x: impl TryAsView<T>) -> Result<Tensor<T>> {
    Activation::Relu.run(&Parallel::new(), x)
}

/// `1 / (1 + exp(-x))`. See [`Activation`] for the rules.
///
/// ```
/// assert_eq!(tensor_ops::sigmoid([0.0, f32::INFINITY])?, [0.5, 1.0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the result cannot be allocated.
#[doc(alias("logistic", "expit"))]
#[expect(clippy::disallowed_methods)]
pub fn sigmoid<T: Float>(x: impl TryAsView<T>) -> Result<Tensor<T>> {
    Activation::Sigmoid.run(&Parallel::new(), x)
}
