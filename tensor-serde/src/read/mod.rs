//! What users call to read a file.

mod batches;
pub(crate) mod choice;
pub(crate) mod column;
mod load;
mod nulls;
mod open;
mod options;
mod plan;
mod reader;
mod reshard;
mod verify;

pub use batches::Batches;
pub use load::{from_bytes, load, map};
pub use nulls::{Fill, Nulls};
pub use open::Open;
pub use options::Load;
pub use reader::Reader;
