//! What users call to write a file.

mod batch;
mod folder;
mod options;
mod save;
mod writer;

pub use folder::{FolderWriter, save_folder};
pub use options::Save;
pub use save::{save, to_bytes};
pub use writer::Writer;
