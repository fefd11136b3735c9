//! Embedding tables: split over shards, and quantized.

mod any;
mod int8;
mod partition;
mod sharded;

pub use any::AnySharded;
pub use int8::{Int8Row, Int8Table};
pub use partition::{Location, Locator, Partition};
pub use sharded::Sharded;
