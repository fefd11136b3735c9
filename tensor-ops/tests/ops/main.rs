//! The behaviour of every operation, through the public API. One binary keeps the build short.

mod allocations;
mod dense;
mod embedding;
mod gather;
#[cfg(feature = "graph")]
mod graph;
#[cfg(feature = "ndarray-0_17")]
mod high_rank;
mod limits;
mod ragged;
mod scatter;
#[cfg(feature = "matmul")]
mod search;
mod strategies;
mod top_k;
