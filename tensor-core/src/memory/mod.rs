//! Getting memory, seeing it as rows, and moving it quickly.

pub(crate) mod buffer;
mod cache;
pub(crate) mod cache_sizes;
pub mod copy;
pub mod lists;
mod row_copy;
pub(crate) mod row_list;
pub(crate) mod rows;
pub(crate) mod runs;
pub mod simd;
pub(crate) mod spool;
pub(crate) mod storage;
pub(crate) mod take;
mod vector_casts;
