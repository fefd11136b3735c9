//! Borrowed, possibly strided, windows on dense data.

mod borrowed;
mod layout;
mod packed;
mod selector;
mod strided_copy;

pub use borrowed::{Iter, TensorView, TensorViewMut};
pub use packed::{Contiguous, Packed};
pub use selector::{Selector, Steps, stepped};
pub use strided_copy::copy_view;
