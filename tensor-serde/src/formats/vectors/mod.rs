//! Embeddings as they are published: word vectors, and the `.fvecs` family of search benchmarks.

pub mod vecs;
pub mod words;
