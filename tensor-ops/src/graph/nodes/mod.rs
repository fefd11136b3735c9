//! The operations' nodes, a file for each family.
//!
//! A node is one function. It names its inputs, infers its shape from theirs, and gives a closure
//! that calls the direct form, reading the inputs by position. Shape rules here reject only what
//! can never run: the kernel checks everything again when the shapes are known in full.

mod batching;
mod elementwise;
mod embedding;
mod filter;
mod gather;
mod integers;
mod join;
#[cfg(feature = "matmul")]
mod matmul;
#[cfg(feature = "search")]
mod max_sim;
mod operators;
mod padding;
mod ragged;
mod rearrange;
mod reduce;
mod sampling;
mod scatter;
#[cfg(feature = "search")]
mod search;
mod segment;
mod shape;
mod top_k;

pub use batching::PackedNodes;
pub use filter::FilterNodes;
pub use sampling::NucleusNodes;
#[cfg(feature = "search")]
pub use search::HitsNodes;
pub use top_k::SelectionNodes;
