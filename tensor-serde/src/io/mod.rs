//! Files as bytes: reading at an offset, replacing atomically, and spilling to disk.

mod atomic;
mod cursor;
mod fault;
mod input;
mod spill;

pub(crate) use atomic::{Replacement, reserve};
pub(crate) use cursor::Cursor;
pub(crate) use fault::{IoResult, corrupt, unsupported};
pub(crate) use input::Input;
pub(crate) use spill::{Spill, SplitsSpill};
