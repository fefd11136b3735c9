//! Writing to a tensor at the places that another tensor names.
//!
//! A result is that of a loop over the index, so the updates of one cell are never reordered or
//! shared out. Instead each task owns a piece of the destination, and applies that piece's updates.
//! Everything that can fail happens before the first write.
//!
//! | Step | Where |
//! |---|---|
//! | What users call, and its checks | `elements`, `rows`, `nd`, `plan` |
//! | One element for each index: cut by the other axes, or by rows if it ascends | `planes`, `tile` |
//! | One row for each index: cut by rows, then by columns | `job`, `sharing`, `owners`, `supply`, `scan`, `sorted` |
//! | Few rows, and a reduction whose order does not matter: cut the updates | `partials` |
//! | Few rows that are replaced: find each one's last update | `latest` |
//! | The loops over rows, and what they read and write | `burst`, `lanes`, `cells`, `source`, `table` |
//! | The reductions, and the counts of a mean | `reduce`, `combine`, `tally` |
//! | What is built on a scatter, or beside it | `softmax`; `arg`, `contest` |

mod arg;
mod burst;
mod cells;
mod combine;
mod contest;
mod elements;
mod job;
mod lanes;
mod latest;
mod nd;
mod owners;
mod partials;
mod plan;
mod planes;
mod reduce;
pub(crate) mod rows;
mod scan;
mod sharing;
mod softmax;
mod sorted;
mod source;
mod supply;
mod table;
mod tally;
mod tile;

pub use arg::{ScatterArg, scatter_argmax, scatter_argmin};
pub use elements::{Scatter, scatter};
pub use nd::{ScatterNd, scatter_nd, scatter_nd_in_place};
pub use plan::ScatterPlan;
pub use reduce::Reduce;
pub use rows::{ScatterRows, scatter_rows};
pub use softmax::{SegmentSoftmax, segment_softmax};
