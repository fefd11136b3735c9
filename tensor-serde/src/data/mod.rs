//! Tensors as the formats see them, and the way there from the types that users hold.

mod array;
mod convert;
mod entry;
mod flat;
mod loadable;
mod quantized;
mod saveable;
mod slab;
mod stored;

pub(crate) use array::{Array, join_splits};
pub(crate) use entry::DEFAULT_NAME;
pub use entry::{Entry, Kind};
pub(crate) use flat::{Flat, fill_in_order, worth};
pub use loadable::Loadable;
pub(crate) use saveable::Lent;
pub use saveable::Saveable;
pub(crate) use slab::{Slab, with_splits_from_zero};
pub use stored::Stored;
