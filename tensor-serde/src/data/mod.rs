//! Tensors as the formats see them, and the way there from the types that users hold.

mod array;
mod convert;
mod decoded;
mod entry;
mod flat;
mod loadable;
mod quantized;
mod queue;
mod saveable;
mod slab;
mod stored;
mod strings;

pub(crate) use array::{Array, Bytes, uniform_splits};
pub(crate) use decoded::{Decoded, Joined, all_but};
pub(crate) use entry::{DEFAULT_NAME, Standing};
pub use entry::{Entry, Kind};
pub(crate) use flat::{Flat, each_column, fill_in_order, worth};
pub use loadable::Loadable;
pub(crate) use queue::{Queue, by_column, join_chunks, size_of_chunk};
#[cfg(feature = "arrow-60")]
pub(crate) use saveable::Lend;
pub(crate) use saveable::Lent;
pub use saveable::Saveable;
pub(crate) use slab::{Slab, with_splits_from_zero};
pub use stored::Stored;
