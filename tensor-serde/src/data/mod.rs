//! Tensors as the formats see them, and the way there from the types that users hold.

mod array;
mod convert;
mod entry;
mod loadable;
mod saveable;
mod slab;
mod stored;

pub(crate) use array::Array;
pub(crate) use entry::DEFAULT_NAME;
pub use entry::{Entry, Kind};
pub use loadable::Loadable;
pub(crate) use saveable::Parts;
pub use saveable::Saveable;
pub(crate) use slab::Slab;
pub use stored::Stored;
