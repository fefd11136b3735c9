//! JSON and JSON Lines: a list for each row, bare or in a field.
//!
//! The text is read twice, so that memory does not grow with it. The first pass surveys the fields,
//! settles their types and marks a row in each block of text. The second gathers the wanted fields,
//! a block a task.

mod field;
mod gather;
mod index;
mod number;
mod print;
mod read;
mod scanner;
mod survey;
mod text;
mod write;

pub(super) use read::open;
pub(super) use write::create;
pub use write::write_json_lines;
