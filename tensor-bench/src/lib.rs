//! Evidence for the tensor crates: seeded workloads, and the programs that time them.
//!
//! | Command | Shows |
//! |---|---|
//! | `cargo run --release` | The [`pipeline`] on both backends |
//! | `cargo bench` | All [`workloads`] on both backends, at three sizes |
//! | `tensor-bench/peers/run` | The workloads beside their [`peers`] |
//! | `cargo run --release -- report` | The latest of those two as a [`report`] with a chart |
//! | `cargo run --release -- help` | The [`probes`], and the limits of the [`machine`] |

mod contender;
mod error;
mod filter;
pub mod folders;
mod inputs;
mod loops;
pub mod machine;
mod ours;
pub mod peers;
pub mod pipeline;
pub mod probes;
mod random;
pub mod report;
mod table;
mod timing;
pub mod workloads;

pub use contender::{Answer, Call, Contender, Prepare, SharedBackend};
pub use error::Result;
pub use inputs::Inputs;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
