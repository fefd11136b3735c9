//! The four optimizers, before they are given a table.

use tensor_core::{Float, Result, Tensor};

use super::optimizer::Optimizer;
use super::rule::{Method, Settings};
use crate::table::{GradientOf, Trainable};

/// Lists the optimizers, which differ in their docs and their options.
macro_rules! optimizers {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct $name(Settings);

        impl $name {
            /// With PyTorch's defaults for the other options.
            pub fn new(learning_rate: f64) -> Self {
                Self(Settings::new(Method::$name, learning_rate))
            }

            /// Seeds the rounding of an `f16` or `bf16` table. The default is 0.
            pub fn seed(self, seed: u64) -> Self {
                Self(Settings { seed, ..self.0 })
            }

            /// An optimizer that has taken no step, for this table or dense parameter.
            ///
            /// # Errors
            ///
            /// If an option is out of its range, the table is a scalar, or the state cannot be allocated.
            pub fn state_for<P: Trainable + ?Sized>(
                &self,
                table: &P,
            ) -> Result<Optimizer<GradientOf<P::Element>>> {
                Optimizer::start(&self.0, &table.table_shape(), P::GROWS, None)
            }

            /// An optimizer that goes on from another's [`state`](Optimizer::state) and
            /// [`steps`](Optimizer::steps). With the same options, it gives the bits that one would have.
            ///
            /// # Errors
            ///
            /// As for [`state_for`](Self::state_for), and if the state is not this optimizer's for this table.
            pub fn resume<P: Trainable<Element: Float> + ?Sized>(
                &self,
                table: &P,
                state: Tensor<GradientOf<P::Element>>,
                steps: u64,
            ) -> Result<Optimizer<GradientOf<P::Element>>> {
                Optimizer::start(&self.0, &table.table_shape(), P::GROWS, Some((state, steps)))
            }
        }
    )*};
}

optimizers! {
    /// Plain gradient descent, `x -= lr * g`: `torch.optim.SGD`. It has no state. [`Optimizer`] has the rules.
    ///
    /// ```
    /// use tensor_ops::{Sequential, Sgd, SparseRows, tensor};
    ///
    /// let mut table = tensor![[1.0f32], [2.0]];
    /// let mut sgd = Sgd::new(0.5).state_for(&table)?;
    /// sgd.step(&Sequential, &mut table, &SparseRows::new(tensor![1, 1], tensor![[1.0], [2.0]])?)?;
    /// assert_eq!(table, [[1.0], [0.5]]);
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    Sgd;

    /// `s += g²; x -= lr * g / (sqrt(s) + eps)`: `torch.optim.Adagrad`. Its state has an `s` for each
    /// value. [`Optimizer`] has the rules.
    ///
    /// ```
    /// use tensor_ops::{Adagrad, Sequential, tensor};
    ///
    /// let mut bias = tensor![1.0f32, 1.0];
    /// let mut adagrad = Adagrad::new(0.5).initial_accumulator(9.0).state_for(&bias)?;
    /// adagrad.step_dense(&Sequential, &mut bias, [4.0, 0.0])?;
    /// assert_eq!(bias, [0.6, 1.0]);
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    Adagrad;

    /// [`Adagrad`] with one `s` for each row, which gains the mean of `g²`: FBGEMM's
    /// `EXACT_ROWWISE_ADAGRAD`. Its state is a small part of the table's size.
    ///
    /// ```
    /// use tensor_ops::{RowwiseAdagrad, Tensor};
    ///
    /// let table = Tensor::<f32>::zeros([1000, 64])?;
    /// assert_eq!(RowwiseAdagrad::new(0.1).state_for(&table)?.state().shape(), [1000, 1]);
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    RowwiseAdagrad;

    /// `torch.optim.SparseAdam`, in which rows that are not in a step keep their averages:
    ///
    /// ```text
    /// m = b1 * m + (1 - b1) * g
    /// v = b2 * v + (1 - b2) * g²
    /// x -= lr * sqrt(1 - b2^t) / (1 - b1^t) * m / (sqrt(v) + eps)
    /// ```
    ///
    /// `t` counts the table's steps from 1, empty ones too. A row of its state has the `m` and then the
    /// `v` of a row of the table. [`Optimizer`] has the rules.
    ///
    /// ```
    /// use tensor_ops::{Adam, EmbeddingLookup, Sequential, tensor};
    ///
    /// let mut table = tensor![[1.0f32], [1.0]];
    /// let mut adam = Adam::new(0.25).state_for(&table)?;
    /// adam.step_lookup(&Sequential, &mut table, &EmbeddingLookup::new(), [1], [[300.0]])?;
    /// assert!((table[[1, 0]] - 0.75).abs() < 1e-6); // the first step has the size of the rate
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    #[doc(alias("SparseAdam", "LazyAdam"))]
    Adam;
}

impl Adagrad {
    /// The default is 1e-10.
    pub fn eps(self, eps: f64) -> Self {
        Self(Settings { eps, ..self.0 })
    }

    /// What `s` starts at, as an `f32`. The default is 0, and Keras's is 0.1.
    pub fn initial_accumulator(self, value: f64) -> Self {
        Self(Settings { initial_accumulator: value as f32, ..self.0 })
    }
}

impl RowwiseAdagrad {
    /// The default is 1e-10.
    pub fn eps(self, eps: f64) -> Self {
        Self(Settings { eps, ..self.0 })
    }

    /// What `s` starts at, as an `f32`. The default is 0.
    pub fn initial_accumulator(self, value: f64) -> Self {
        Self(Settings { initial_accumulator: value as f32, ..self.0 })
    }
}

impl Adam {
    /// The default is 1e-8.
    pub fn eps(self, eps: f64) -> Self {
        Self(Settings { eps, ..self.0 })
    }

    /// `b1` and `b2`, each at least 0 and below 1. The defaults are 0.9 and 0.999.
    pub fn betas(self, first: f64, second: f64) -> Self {
        Self(Settings { betas: [first, second], ..self.0 })
    }
}
