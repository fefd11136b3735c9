//! Embedding tables: split over shards, and quantized.

mod any;
mod format;
mod int8;
mod layout;
mod partition;
mod readable;
mod sharded;
mod writable;

pub use any::AnySharded;
pub use format::{Int8Codec, Int8Row, PlainCodec, RowCodec, RowFormat};
pub use int8::Int8Table;
pub use layout::{ShardLayout, ShardRoutes};
pub use partition::{Location, Locator, Partition};
pub use sharded::Sharded;
pub use writable::{RowListMut, TableMut};
