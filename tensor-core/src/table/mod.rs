//! Embedding tables: split over shards, quantized, or growing by pages.

mod any;
mod codes;
mod delta;
mod format;
mod growing;
mod initializer;
mod layout;
mod pages;
mod partition;
mod quantized;
mod readable;
mod sharded;
mod sparse;
mod writable;

pub use any::AnySharded;
pub use codes::{Int4Codec, Int8Codec};
pub use delta::Delta;
pub use format::{PlainCodec, RowCodec, RowFormat};
pub use growing::GrowingTable;
pub use initializer::Initializer;
pub use layout::{ShardLayout, ShardRoutes};
pub use pages::Pages;
pub use partition::{Location, Locator, Partition};
pub use quantized::{Int4Table, Int8Table, encode_rows};
pub use sharded::Sharded;
pub use sparse::SparseRows;
pub use writable::{RowListMut, TableMut};
