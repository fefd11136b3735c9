//! Measurements of our own code that are run by hand, each a subcommand of the program.

pub mod latency;
pub mod overhead;
pub mod quick;
pub mod simulation;
pub mod sweep;
