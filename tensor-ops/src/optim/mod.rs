//! Changing tables and dense parameters by their gradients.
//!
//! | File | Job |
//! |---|---|
//! | `options`, `optimizer`, `many` | What users call |
//! | `step` | A step that has been checked, and its tasks |
//! | `rule` | What each optimizer does to a row |
//! | `row`, `rounding` | The loop over a row, and writing it back in half precision |
//! | `loss`, `cross_entropy`, `logistic` | The losses, which give the first gradient |

mod cross_entropy;
mod logistic;
mod loss;
mod many;
mod optimizer;
mod options;
mod rounding;
mod row;
mod rule;
mod step;

pub use cross_entropy::{SoftmaxCrossEntropy, softmax_cross_entropy};
pub use logistic::{SigmoidCrossEntropy, sigmoid_cross_entropy};
pub use loss::Loss;
pub use many::EmbeddingSteps;
pub use optimizer::Optimizer;
pub use options::{Adagrad, Adam, RowwiseAdagrad, Sgd};
#[cfg(feature = "cluster")]
pub(crate) use step::Step;
