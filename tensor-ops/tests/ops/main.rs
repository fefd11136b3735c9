//! The behaviour of every operation, through the public API. One binary keeps the build short.

mod allocations;
mod allocator;
mod batching;
#[cfg(feature = "cluster")]
mod cluster;
mod dense;
mod embedding;
mod gather;
mod golden;
#[cfg(feature = "graph")]
mod graph;
mod heads;
#[cfg(feature = "ndarray-0_17")]
mod high_rank;
mod keys;
mod limits;
#[cfg(feature = "search")]
mod max_sim;
mod out_of_memory;
mod ragged;
mod sampling;
mod scatter;
#[cfg(feature = "search")]
mod search;
mod strategies;
mod text;
mod top_k;
mod training;
