//! Operations that move values and change the rows.
//!
//! Each is a method that runs on `Parallel`, and an options struct that runs on any backend. Most
//! only say which [`runs`] of the input make up the output.

mod concat;
mod gather;
mod group;
mod mask;
mod merge;
mod pad;
mod runs;
mod slice;
mod sparse;
mod tile;
mod unpad;
mod values;

pub use concat::{RaggedConcat, RaggedStack};
pub use gather::RaggedGather;
pub use group::GroupByRowids;
pub use mask::RaggedMask;
pub use pad::{Pad, Side};
pub use slice::{RaggedReverse, RaggedSlice};
pub use sparse::SparseCoordinates;
pub use tile::RaggedTile;
pub use unpad::Unpad;
pub use values::{MapValues, RaggedRange};
