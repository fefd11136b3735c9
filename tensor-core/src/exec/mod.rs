//! Running work: the backends, and how kernels cut their work into tasks for them.

pub(crate) mod backend;
pub(crate) mod grid;
mod job;
pub(crate) mod parallel;
mod process;
mod standby;
pub(crate) mod tuning;
pub mod work;
