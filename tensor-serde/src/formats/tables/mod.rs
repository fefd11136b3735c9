//! A table folder: a file for each shard, and a manifest. `docs/file-format.md` specifies it.
//!
//! | File | Job |
//! |---|---|
//! | `manifest` | which save the folder holds, and what its files are called |
//! | `shard` | one shard's file, and whether it is the one that was saved |
//! | `read` | all of them as one file |

mod manifest;
mod read;
mod shard;

pub(crate) use manifest::{MANIFEST, Manifest, save_of, shard_name};
pub(crate) use read::{is_table_folder, open};
pub(crate) use shard::ShardFile;
