//! What the losses return.

use tensor_core::Tensor;

/// A loss, and its gradient of type `G`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Loss<G> {
    /// The mean over the examples that count, or 0 if none does.
    pub mean: f64,
    /// Each example's, shaped like the labels' flat values. One that does not count has 0.
    pub each: Tensor<f64>,
    /// The gradient of `mean`, shaped like the logits.
    pub gradient: G,
}
