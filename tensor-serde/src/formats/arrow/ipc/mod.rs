//! Arrow's IPC files and streams.

mod direct;
mod messages;
mod read;
mod write;

pub(crate) use read::open;
pub(crate) use write::create;
