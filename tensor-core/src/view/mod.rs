//! Borrowed, possibly strided, windows on dense data.

mod borrowed;
mod layout;
mod packed;
mod selector;
mod strided_copy;
mod transpose;

pub use borrowed::{TensorView, TensorViewMut, ViewIter};
pub use packed::{Contiguous, Packed, PackedIndices};
pub use selector::{Selector, Steps, stepped};
pub use strided_copy::copy_view;
