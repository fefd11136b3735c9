//! JSON and JSON Lines: a value for each row, bare or in a field. `survey` is the first pass over
//! the text, and `gather` the second.

mod field;
mod gather;
mod print;
mod read;
mod scanner;
mod survey;
mod write;

pub(super) use read::open;
pub(super) use write::create;
pub use write::write_json_lines;
pub(crate) use write::write_json_objects;
