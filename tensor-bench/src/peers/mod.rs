//! The comparison with peers: they and we take turns on the same inputs, with as many threads.

#[cfg(feature = "measure")]
pub mod fixed;
mod race;
pub(crate) mod results;
mod roster;
mod worker;

pub use results::Comparison;
pub(crate) use results::cpu;
pub(crate) use roster::Roster;

/// What the names of the rayon loops start with. Every other peer is a library.
const LOOP: &str = "loop";

/// Whether the peer of this name is a library.
pub(crate) fn is_library(peer: &str) -> bool {
    !peer.starts_with(LOOP)
}
