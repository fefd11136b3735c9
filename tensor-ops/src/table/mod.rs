//! Tables as kernels see them: plain, sharded, quantized, growing or live.

mod live;
pub(crate) mod norm;
#[cfg(feature = "cluster")]
mod outline;
mod read;
mod trainable;
mod write;

pub use live::{LiveTable, Servable, Snapshot};
#[cfg(feature = "cluster")]
pub(crate) use outline::Outline;
pub use read::AsTable;
pub(crate) use read::Table;
#[cfg(feature = "cluster")]
pub(crate) use read::is_scattered;
pub use trainable::{GradientOf, Trainable};
pub(crate) use write::{AsTableMut, Slotted};
