//! Workloads that a seed draws, five from each family, so that nobody can tune to a list.
//!
//! A workload is its [`Settings`](crate::Settings) and nothing else: the inputs are made from them,
//! and the peers are sent both. A new family is a file in `families/` with a line in its list and a
//! feature of its name, and a file each in `peers/families/` and `peers/loops/src/families/`.

mod cost;
mod data;
mod dice;
mod families;
pub(crate) mod results;
mod run;
mod typed;
mod workload;

pub use families::FAMILIES;
pub use run::{Options, run};
pub use workload::{Drawn, Family, PER_FAMILY};
