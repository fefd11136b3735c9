//! JSON and JSON Lines: a list for each row, bare or in a field.
//!
//! The text is read twice, so that memory does not grow with it. The first pass surveys the fields
//! and settles their types, and the second gathers the rows of one field.

mod gather;
mod read;
mod scanner;
mod survey;
mod text;
mod write;

pub(super) use read::open;
pub(super) use write::create;
pub use write::write_json_lines;
