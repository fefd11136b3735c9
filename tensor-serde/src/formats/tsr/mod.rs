//! The crate's own format. `docs/file-format.md` specifies it to the byte.
//!
//! ```text
//! | header | section | section | ... | footer | trailer |
//! ```

mod blocks;
mod catalog;
mod layout;
mod read;
mod write;

pub(super) use layout::MAGIC;
pub(crate) use read::TsrSource;
pub(crate) use write::TsrSink;
