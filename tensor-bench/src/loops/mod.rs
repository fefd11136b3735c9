//! The plain rayon code that a competent user writes in ten minutes.
//!
//! It is safe Rust over slices, with no prefetching and no vector instructions beyond the build's
//! defaults, and shares no code with the library. So it serves both as a peer and as the reference
//! that each benchmark's result is checked against.

pub(crate) mod dense;
pub(crate) mod embedding;
pub(crate) mod indexing;
pub(crate) mod ragged;
pub(crate) mod selection;
