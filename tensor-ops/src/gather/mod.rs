//! Reading a tensor at the places that another tensor names.
//!
//! Every gather sees its input as a list of *slots*, which are the positions on its leading axes in
//! row-major order, and differs from the others only in how it works out their numbers. `slots`
//! does the copying for all of them. Scatters number their destinations with the same code.

mod along;
pub(crate) mod coordinates;
mod elements;
mod mask;
mod nd;
pub(crate) mod picks;
pub(crate) mod slots;

pub use along::{Gather, gather};
pub use elements::{GatherElements, gather_elements};
pub use mask::{BooleanMask, Nonzero, boolean_mask, nonzero};
pub use nd::{GatherNd, gather_nd};
