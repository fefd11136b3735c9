//! Reading a tensor at the places that another tensor names.
//!
//! The gathers differ only in how they work out the numbers of their input's slots. `address` has
//! those, and does the copying for all of them.

mod along;
mod columns;
mod elements;
mod kept;
mod mask;
mod nd;
mod nonzero;

pub use along::{Gather, gather};
pub use elements::{GatherElements, gather_elements};
pub use mask::{BooleanMask, boolean_mask};
pub use nd::{GatherNd, gather_nd};
pub use nonzero::{Nonzero, nonzero};
