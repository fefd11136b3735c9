//! Plain code that each fixed workload's result is checked against before it is timed.
//!
//! It is safe Rust over slices, and shares no code with the library. It is never timed: the loops
//! that are our peers are in `peers/loops`, and are built for the machine that they run on.

pub(crate) mod dense;
pub(crate) mod embedding;
pub(crate) mod indexing;
pub(crate) mod ragged;
pub(crate) mod selection;
