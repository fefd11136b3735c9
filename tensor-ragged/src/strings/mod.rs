//! Tensors of strings, whose bytes lie end to end in one buffer.

mod argument;
mod dense;
mod display;
mod either;
mod moves;
mod ragged;
mod rearrange;
mod sparse;
mod utf8;

pub use argument::{AsStrings, Strings};
pub use dense::StringTensor;
pub use either::DenseOrRaggedStrings;
pub use moves::{MoveStrings, StringPositions};
pub use ragged::RaggedStrings;
pub use sparse::SparseStrings;
