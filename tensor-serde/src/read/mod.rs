//! What users call to read a file.

mod batches;
mod load;
mod options;
mod plan;
mod reader;
mod verify;

pub use batches::Batches;
pub use load::{from_bytes, load, map};
pub use options::Load;
pub use reader::Reader;
