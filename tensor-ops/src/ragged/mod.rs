//! Arithmetic, reductions and per-row operations on ragged tensors.
//!
//! These functions run on [`Parallel`](crate::Parallel). For another backend, or for options, call
//! `run_ragged` on the type that the dense operation has, such as [`ReduceSum`](crate::ReduceSum).
//! Work is shared by element count, so one huge row among many short ones still uses every thread.
//!
//! [`gather_ragged`](crate::gather_ragged) and its kin are at the crate's root.
//!
//! Axis 0 numbers the rows. The ragged axes follow, and then the uniform inner ones.
//!
//! ```
//! use tensor_ops::{ReduceMean, Sequential, ragged};
//!
//! let x = ragged![[1.0, 3.0], [], [2.0, 4.0, 9.0]];
//! let means = ReduceMean::along(1).keepdims(true).run_ragged(&Sequential, &x)?;
//! assert_eq!(ragged::subtract(&x, &means)?, ragged![[-1.0, 1.0], [], [-3.0, -1.0, 4.0]]);
//! # Ok::<(), tensor_ops::Error>(())
//! ```

mod align;
mod axis;
mod cumsum;
mod elementwise;
mod functions;
pub(crate) mod gather;
#[cfg(feature = "matmul")]
pub(crate) mod matmul;
pub(crate) mod operand;
mod overlay;
mod reduce;
mod softmax;
mod top_k;
mod windows;

pub use cumsum::cumsum;
pub use elementwise::{
    add, divide, equal, greater, greater_equal, less, less_equal, maximum, minimum, multiply,
    not_equal, subtract,
};
pub use functions::{relu, select, sigmoid, zip_map};
pub use reduce::{logsumexp, max, mean, min, prod, reduce_all, reduce_any, sum};
pub use softmax::{l2_normalize, log_softmax, softmax};
pub use top_k::{argmax, argmin, argsort, sort, top_k};
pub use windows::sliding_windows;
