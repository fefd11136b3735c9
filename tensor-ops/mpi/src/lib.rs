#![doc = include_str!("../README.md")]

mod messages;
mod world;

pub use world::World;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/cluster.md")]
struct Manual;
