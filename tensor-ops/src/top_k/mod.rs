//! Selection: `top_k` and what is built on it.
//!
//! | File | Job |
//! |---|---|
//! | `select`, `extreme`, `sort`, `merge`, `filter` | What users call |
//! | `dense`, `ragged` | See the input as lines |
//! | `rows`, `columns`, `job`, `winners` | Share dense lines among tasks, and pick a strategy |
//! | `lanes` | Many short lines at once |
//! | `line`, `runs` | One long line, and its parts |
//! | `order` | How values rank |

mod columns;
mod dense;
mod extreme;
pub(crate) mod filter;
mod job;
mod lanes;
mod line;
mod merge;
pub(crate) mod order;
pub(crate) mod ragged;
mod rows;
pub(crate) mod runs;
mod select;
mod sort;
mod winners;

pub use extreme::{ArgBest, argmax, argmin};
pub use filter::Filter;
pub use merge::TopKMerge;
pub use order::Order;
pub use select::{RaggedSelection, Selection, TopK, top_k};
pub use sort::{ArgSort, Sort, argsort, sort};

/// The plain functions on ragged tensors, under the names that they have in `tensor_ops::ragged`.
pub(crate) mod ragged_forms {
    pub use super::extreme::{ragged_argmax as argmax, ragged_argmin as argmin};
    pub use super::select::ragged_top_k as top_k;
    pub use super::sort::{ragged_argsort as argsort, ragged_sort as sort};
}
