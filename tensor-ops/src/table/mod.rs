//! Tables as kernels see them: plain, sharded or quantized.

pub(crate) mod norm;
mod read;
mod write;

pub use read::AsTable;
pub(crate) use read::Table;
pub(crate) use write::{AsTableMut, Slotted};
