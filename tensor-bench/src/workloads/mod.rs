//! The workloads: seeded inputs, our call, a reference, the peers and a target for each.
//!
//! To add one, give it a line in `catalogue.rs`. If it computes something new, also describe that in
//! `operations.rs`, with our call in `ours/`, a reference in `loops/` and any Python peers in
//! `peers/libraries/`.

mod agreement;
mod catalogue;
pub(crate) mod data;
mod operations;
mod size;
mod workload;

pub use agreement::Agreement;
pub use catalogue::WORKLOADS;
pub use size::Size;
pub use workload::{Case, Library, Operation, PrepareLoop, Workload};
