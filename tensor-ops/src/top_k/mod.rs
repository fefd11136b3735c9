//! Selection: `top_k` and what is built on it.
//!
//! | File | Job |
//! |---|---|
//! | `select`, `extreme`, `sort`, `merge` | What users call |
//! | `dense`, `ragged`, `winners` | See the input as lines, and share them among tasks |
//! | `keys` | Hides the element type from all that follows |
//! | `matrix` | Picks a way for the rows or the columns of a matrix |
//! | `lanes` | Many short lines at once |
//! | `line` | Picks a way for one line: `groups` for a small k, else `candidates` |
//! | `sorted` | Sorts values without their positions |

mod candidates;
mod dense;
mod extreme;
mod groups;
mod keys;
mod lanes;
mod line;
mod matrix;
mod merge;
mod ragged;
mod select;
mod sort;
mod sorted;
mod winners;

pub use extreme::{ArgBest, argmax, argmin};
pub use merge::TopKMerge;
pub use select::{RaggedSelection, Selection, TopK, top_k};
pub use sort::{ArgSort, Sort, argsort, sort};
