//! From raw keys, which are strings or integers, to rows of a table.
//!
//! | File | Job |
//! |---|---|
//! | `argument`, `list` | Erase the type of the keys |
//! | `blocks` | Orders the work on a block of keys so that its branches are predictable |
//! | `words` | Gives each key a 64-bit word, which is all that a table holds of it |
//! | `table`, `dictionary` | Find the id of a word, and of a key |
//! | `numbering`, `buckets` | Number distinct keys by first appearance |
//! | the rest | An operation each |

mod argument;
mod bincount;
mod blocks;
mod bucketize;
mod buckets;
mod builder;
mod cross;
mod dictionary;
mod hash;
mod list;
mod numbering;
mod searchsorted;
mod table;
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
