//! The operations' nodes, a file for each family.
//!
//! A node is one function. It names its inputs, infers its shape from theirs, and gives a closure
//! that calls the direct form, reading the inputs by position. Shape rules here reject only what
//! can never run: the kernel checks everything again when the shapes are known in full.

mod elementwise;
mod embedding;
mod filter;
mod gather;
mod integers;
mod join;
#[cfg(feature = "matmul")]
mod matmul;
mod operators;
mod padding;
mod ragged;
mod rearrange;
mod reduce;
mod scatter;
#[cfg(feature = "search")]
mod search;
mod shape;
mod top_k;

pub use filter::FilterNodes;
#[cfg(feature = "search")]
pub use search::HitsNodes;
pub use top_k::SelectionNodes;
