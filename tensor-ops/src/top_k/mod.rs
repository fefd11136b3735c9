//! Selection: `top_k` and what is built on it.
//!
//! | File | Job |
//! |---|---|
//! | `select`, `extreme`, `sort`, `merge` | What users call |
//! | `dense`, `ragged` | See the input as lines |
//! | `rows`, `columns`, `job`, `winners` | Share dense lines among tasks, and pick a strategy |
//! | `lanes` | Many short lines at once |
//! | `line`, `sample` | One long line, and its parts |

mod columns;
mod dense;
mod extreme;
mod job;
mod lanes;
mod line;
mod merge;
mod ragged;
mod rows;
mod sample;
mod select;
mod sort;
mod winners;

pub use extreme::{ArgBest, argmax, argmin};
pub use merge::TopKMerge;
pub use select::{RaggedSelection, Selection, TopK, top_k};
pub use sort::{ArgSort, Sort, argsort, sort};
