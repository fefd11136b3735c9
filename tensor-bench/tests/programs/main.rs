//! The workloads and the programs, at small sizes. No test depends on how long anything takes.

mod agreement;
#[cfg(all(feature = "families", feature = "loops"))]
mod drawn;
#[cfg(feature = "loops")]
mod peers;
mod pipeline;
mod probes;
mod program;
mod report;
mod vocabulary;
mod workloads;
