//! The workloads and the programs, at small sizes. No test depends on how long anything takes.

mod agreement;
#[cfg(feature = "families")]
mod drawn;
mod peers;
mod pipeline;
mod probes;
mod program;
mod report;
mod workloads;
