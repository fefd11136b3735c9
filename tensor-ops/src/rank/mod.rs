//! What selection and search share: how values rank, sorted runs of them, and which may win.

pub(crate) mod filter;
pub(crate) mod order;
pub(crate) mod runs;

pub use filter::Filter;
pub use order::Order;
