//! Exact nearest-neighbour search, fused so that the score matrix is never built.
//!
//! | File | Job |
//! |---|---|
//! | `options` | What users call |
//! | `scan` | Walks the table in tiles, for all queries |
//! | `product` | Multiplies many queries with a few items, quickly and inexactly |
//! | `nominate` | Rules out most pairs by such a product and its error bound |
//! | `opening` | Finds the first cutoffs, from many products at once |
//! | `shortlist` | Holds the rest, until they are ruled out too or must be scored |
//! | `metric` | The one way in which a score is computed |
//! | `leaders` | Each query's best so far |
//! | `candidates` | Scores each query against its own list |
//! | `among` | Picks the best of such a list |
//! | `items` | All that depends on the table's type |
//! | `max_sim`, `interaction`, `tokens` | Late interaction: what users call, its tasks, and its loop |

mod among;
mod candidates;
mod interaction;
mod items;
mod leaders;
mod max_sim;
mod metric;
mod nominate;
mod opening;
mod options;
mod product;
mod scan;
mod shortlist;
mod tokens;

pub use leaders::Hits;
pub use max_sim::{MaxSim, MaxSimSearch, max_sim, max_sim_search};
pub use metric::Metric;
#[cfg(feature = "cluster")]
pub(crate) use options::Queries;
pub use options::{Score, Search, score, search};
