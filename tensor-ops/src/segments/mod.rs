//! The kernels that work along an axis, dense or ragged.
//!
//! | File | Job |
//! |---|---|
//! | `bounds` | Sees an axis as segments, whose lengths may or may not be equal |
//! | `fold`, `monoid` | Reduce each segment, and share that among tasks |
//! | `lanes` | Fixes the order, which `rows` follows for scalars and `columns` and `vectors` for the rest |
//! | `scaling`, `exp` | Rescale each segment by a statistic of it |
//! | `logsumexp`, `truth` | The reductions that are more, or less, than a fold |
//! | `scan` | Running totals |
//! | `spread` | Repeats an item over each segment |

pub(crate) mod bounds;
mod columns;
pub(crate) mod exp;
pub(crate) mod fold;
mod lanes;
pub(crate) mod last_axis;
pub(crate) mod logsumexp;
mod monoid;
mod rows;
pub(crate) mod scaling;
pub(crate) mod scan;
pub(crate) mod spread;
pub(crate) mod truth;
mod vectors;
