//! NumPy's files: `.npy` is a header and one array, and `.npz` a zip archive of those.

mod header;
mod literal;
pub(super) mod npy;
pub(super) mod npz;
