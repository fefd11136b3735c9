//! Exact nearest-neighbour search, fused so that the score matrix is never built.
//!
//! | File | Job |
//! |---|---|
//! | `options` | What users call |
//! | `scan` | Walks the table in tiles, for all queries |
//! | `nominate` | Rules out most pairs with a matrix product and its error bound |
//! | `metric` | The one way in which a score is computed |
//! | `leaders` | Each query's best so far |
//! | `candidates` | Scores each query against its own list |

mod candidates;
mod leaders;
mod metric;
mod nominate;
mod options;
mod scan;

pub use leaders::Hits;
pub use metric::Metric;
pub use options::{Score, Search, score, search};
