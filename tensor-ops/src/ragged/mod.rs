//! Operations on ragged tensors.

pub use crate::top_k::ragged_forms::*;
