//! From raw keys, which are strings or integers, to rows of a table.
//!
//! | File | Job |
//! |---|---|
//! | `argument`, `list` | Erase the type of the keys |
//! | `words` | Gives each key a 64-bit word, which is all that a hash table holds of it |
//! | `numbering` | Numbers distinct words by first appearance |
//! | `dictionary` | A growing set of keys, each with its id |
//! | the rest | An operation each |

mod argument;
mod bincount;
mod bucketize;
mod builder;
mod cross;
mod dictionary;
mod hash;
mod list;
mod numbering;
mod searchsorted;
mod unique;
mod vocabulary;
mod words;

pub use argument::{AsKeys, KeyType};
pub use bincount::{Bincount, bincount};
pub use bucketize::{Bucketize, bucketize};
pub use builder::VocabularyBuilder;
pub use cross::{CrossFeature, HashedCross, hashed_cross};
pub use hash::{HashBucket, hash_bucket};
pub use searchsorted::{SearchSorted, searchsorted};
pub use unique::{Distinct, Unique, unique};
pub use vocabulary::Vocabulary;
