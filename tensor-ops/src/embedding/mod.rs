//! Looking up rows of a table by id, and pooling bags of them.
//!
//! | File | Job |
//! |---|---|
//! | `lookup`, `bag`, `combiner`, `rules`, `weights` | What users call |
//! | `ids` | Turns ids into rows, by the rules |
//! | `remote` | The same ahead of a call, for rows that are on other ranks |
//! | `plan` | What is known of a call for bags without the table's type |
//! | `pool` | One task's bags, a sheet of ids at a time |
//! | `tile`, `step` | The loop that adds up rows, and what it does with each |
//! | `many`, `parts` | Many tables in one call, and how they share the threads |
//! | `heads`, `head_pool` | Bags with a weight for each head, and their loop |
//! | `gradient` | What users call to go backwards |
//! | `sums`, `terms` | A table's gradient, as a bag of upstream rows for each distinct id |
//! | `backward` | The gradients that depend on the table's values |

mod backward;
mod bag;
mod combiner;
mod gradient;
mod head_pool;
mod heads;
mod ids;
mod lookup;
mod many;
pub(crate) mod parts;
mod plan;
mod pool;
#[cfg(feature = "cluster")]
mod remote;
mod rules;
mod step;
mod sums;
mod terms;
mod tile;
mod weights;

pub use bag::{EmbeddingBag, embedding_bag};
pub use combiner::Combiner;
pub use heads::embedding_bag_heads;
pub use lookup::{EmbeddingLookup, embedding_lookup};
pub use many::EmbeddingBags;
#[cfg(feature = "cluster")]
pub(crate) use remote::RowReader;
pub use rules::OutOfRange;
pub(crate) use sums::{RowSums, SUM_BLOCK};
pub(crate) use terms::Sum;
