//! Evidence for the tensor crates: seeded workloads, and the programs that time them.
//!
//! | Command | Shows | Builds |
//! |---|---|---|
//! | `cargo run --release` | The pipeline on both backends | No feature |
//! | `tensor-bench/peers/run --draw SEED` | The `drawn` workloads beside their `peers` | A feature for each family |
//! | `tensor-bench/peers/run` | The fixed `workloads` beside their peers | `measure` |
//! | `cargo bench` | The fixed workloads on both backends, at three sizes | `measure` |
//! | `cargo run --release -- report` | The latest of those as a `report` with a chart | `measure` |
//! | `cargo run --release -- help` | The `probes`, and the limits of the `machine` | `measure` |

// The programs share plumbing that a build of only some leaves unused. What none uses is still
// reported with all features.
#![cfg_attr(
    not(all(feature = "measure", feature = "families")),
    allow(dead_code, unused_imports, unused_macros)
)]

mod contender;
mod error;
pub mod folders;
pub mod program;
pub mod random;
mod stages;
mod table;
mod timing;

#[cfg(feature = "peers")]
mod agreement;
#[cfg(feature = "peers")]
pub mod drawn;
#[cfg(feature = "peers")]
mod inputs;
#[cfg(feature = "peers")]
pub mod peers;
#[cfg(feature = "peers")]
mod settings;

#[cfg(feature = "measure")]
mod filter;
#[cfg(feature = "measure")]
pub mod machine;
#[cfg(feature = "measure")]
mod ours;
#[cfg(feature = "measure")]
pub mod probes;
#[cfg(feature = "measure")]
mod references;
#[cfg(feature = "measure")]
pub mod report;
#[cfg(feature = "measure")]
pub mod workloads;

pub use contender::{Answer, Call, Contender, SharedBackend, components};
pub use error::{Context, Result};
pub use stages::Stages;
#[cfg(feature = "peers")]
pub use {
    agreement::Agreement,
    inputs::{Inputs, Prepare},
    settings::Settings,
};

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../docs/training.md")]
struct Training;
