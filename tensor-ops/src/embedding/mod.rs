//! Looking up rows of a table by id, and pooling bags of them.

mod bag;
mod combine;
mod direct;
mod fetch;
mod lookup;
mod pool;
mod rules;
mod weights;

pub use bag::{EmbeddingBag, embedding_bag};
pub use combine::Combiner;
pub use lookup::{EmbeddingLookup, embedding_lookup};
pub use rules::OutOfRange;
