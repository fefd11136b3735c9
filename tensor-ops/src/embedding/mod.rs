//! Looking up rows of a table by id, and pooling bags of them.
//!
//! | File | Job |
//! |---|---|
//! | `lookup`, `bag`, `combiner`, `rules`, `weights` | What users call |
//! | `ids` | Turns ids into rows, by the rules |
//! | `plan` | What is known of a call for bags without the table's type |
//! | `pool` | One task's bags, a sheet of ids at a time |
//! | `tile`, `step` | The loop that adds up rows, and what it does with each |

mod bag;
mod combiner;
mod ids;
mod lookup;
mod plan;
mod pool;
mod rules;
mod step;
mod tile;
mod weights;

pub use bag::{EmbeddingBag, embedding_bag};
pub use combiner::Combiner;
pub use lookup::{EmbeddingLookup, embedding_lookup};
pub use rules::OutOfRange;
