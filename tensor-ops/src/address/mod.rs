//! Where indices point, for gathers and scatters alike.
//!
//! A tensor is seen as a list of *slots*, the positions on its leading axes in row-major order.
//! `picks` and `coordinates` work out slots' numbers, and `slots` copies from them.

pub(crate) mod coordinates;
pub(crate) mod picks;
pub(crate) mod slots;
pub(crate) mod stretches;
