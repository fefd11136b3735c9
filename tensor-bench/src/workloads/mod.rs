//! The fixed workloads: seeded inputs, our call, a reference and a target for each.
//!
//! To add one, give it a line in `catalogue.rs`. If it computes something new, also describe that in
//! `operations.rs`, with our call in `ours/`, a reference in `references/`, and its peers in
//! `peers/families/` and `peers/loops/`.

mod catalogue;
pub(crate) mod data;
mod operations;
mod size;
mod workload;

pub use catalogue::WORKLOADS;
pub use size::Size;
pub use workload::{Case, Operation, PrepareReference, Workload};
