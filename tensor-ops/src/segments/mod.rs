//! The kernels that work along an axis, dense or ragged.
//!
//! | File | Job |
//! |---|---|
//! | `bounds` | Sees an axis as segments, whose lengths may or may not be equal |
//! | `fold`, `lanes` | Reduce each segment, in a fixed order |
//! | `scaling`, `exp` | Rescale each segment by a statistic of it |
//! | `spread` | Repeats an item over each segment |

pub(crate) mod bounds;
mod exp;
pub(crate) mod fold;
mod lanes;
pub(crate) mod scaling;
pub(crate) mod spread;
