//! A folder of part files as one file.
//!
//! | File | Job |
//! |---|---|
//! | `listing`, `manifest` | which files are the parts, by their names or as an index lists them |
//! | `part` | one of them, open or not |
//! | `schema` | the columns of all, and their common types |
//! | `read` | their rows, one part after another |

mod listing;
mod manifest;
mod part;
mod read;
mod schema;

pub(crate) use listing::stands_for_parts;
pub(crate) use read::open;
