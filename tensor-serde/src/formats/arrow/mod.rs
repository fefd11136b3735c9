//! Arrow's arrays, and the files that hold them: IPC and Parquet.

mod columns;
pub(crate) mod export;
mod guard;
pub(crate) mod import;
pub(super) mod ipc;
#[cfg(feature = "parquet")]
pub(super) mod parquet;
mod sink;
pub(crate) mod types;
