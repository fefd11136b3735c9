//! Getting memory, seeing it as rows, and moving it quickly.

pub(crate) mod buffer;
mod cache;
pub mod copy;
pub(crate) mod rows;
pub mod simd;
pub(crate) mod storage;
