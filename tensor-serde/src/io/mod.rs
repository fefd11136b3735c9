//! Files as bytes: reading at an offset, replacing atomically, and spilling to disk.

mod atomic;
mod compressed;
mod fault;
mod input;
mod outlet;
mod spill;
mod stream;

pub(crate) use atomic::Replacement;
pub(crate) use compressed::{check_expansion, decompressed};
pub(crate) use fault::{IoResult, corrupt, unsupported};
pub(crate) use input::Input;
pub(crate) use outlet::{Outlet, outlet};
pub(crate) use spill::{Spill, SplitsSpill};
pub(crate) use stream::Stream;
