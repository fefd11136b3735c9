//! Tables as kernels see them: plain, sharded or quantized.

mod codec;
mod read;
pub(crate) mod write;

pub(crate) use codec::Codec;
pub use read::AsTable;
#[cfg(feature = "matmul")]
pub(crate) use read::Shard;
pub(crate) use read::Table;
