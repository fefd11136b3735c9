//! Selection: `top_k` and what is built on it.
//!
//! | File | Job |
//! |---|---|
//! | `select`, `extreme`, `sort`, `merge`, `filter` | What users call |
//! | `dense`, `ragged` | See the input as lines |
//! | `rows`, `columns`, `job`, `winners` | Share dense lines among tasks, and pick a strategy |
//! | `lanes` | Many short lines at once |
//! | `line`, `sample`, `runs` | One long line, and its parts |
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
mod ragged;
mod rows;
pub(crate) mod runs;
mod sample;
mod select;
mod sort;
mod winners;

pub use extreme::{ArgBest, argmax, argmin};
pub use filter::Filter;
pub use merge::TopKMerge;
pub use order::Order;
pub use select::{RaggedSelection, Selection, TopK, top_k};
pub use sort::{ArgSort, Sort, argsort, sort};
