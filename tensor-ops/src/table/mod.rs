//! Tables as kernels see them: plain, sharded, quantized, growing or live.

mod live;
pub(crate) mod norm;
mod read;
mod trainable;
mod write;

pub use live::{LiveTable, Servable, Snapshot};
pub use read::AsTable;
pub(crate) use read::Table;
pub use trainable::{GradientOf, Trainable};
pub(crate) use write::{AsTableMut, Slotted};
