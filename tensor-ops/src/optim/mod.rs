//! Changing tables and dense parameters by their gradients.
//!
//! | File | Job |
//! |---|---|
//! | `options`, `optimizer`, `many` | What users call |
//! | `step` | A step that has been checked, and its tasks |
//! | `rule` | What each optimizer does to a row |
//! | `row`, `rounding` | The loop over a row, and writing it back in half precision |
//! | `cross_entropy` | The loss that gives the first gradient |

mod cross_entropy;
mod many;
mod optimizer;
mod options;
mod rounding;
mod row;
mod rule;
mod step;

pub use cross_entropy::{Loss, SoftmaxCrossEntropy, softmax_cross_entropy};
pub use many::EmbeddingSteps;
pub use optimizer::Optimizer;
pub use options::{Adagrad, Adam, RowwiseAdagrad, Sgd};
#[cfg(feature = "cluster")]
pub(crate) use step::Step;
