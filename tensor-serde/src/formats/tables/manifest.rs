//! What a table folder's manifest says about the files beside it.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use tensor_core::kernel::{ensure, lists};
use tensor_core::{ErrorKind, Result};

use crate::io::{corrupt, unsupported};

pub(crate) const MANIFEST: &str = "tables.manifest";

/// The start of the metadata keys that are the folder's own.
const PREFIX: &str = "tables.";
const VERSION: u64 = 1;

/// Every save has files of its own, so none writes over what the manifest in place refers to.
pub(crate) fn shard_name(save: u64, shard: usize) -> String {
    format!("save-{save}.shard-{shard}")
}

/// The save that a file belongs to, if [`shard_name`] gave it its name.
pub(crate) fn save_of(name: &OsStr) -> Option<u64> {
    let (save, shard) = name.to_str()?.strip_prefix("save-")?.split_once(".shard-")?;
    let (save, shard) = (save.parse().ok()?, shard.parse().ok()?);
    (*name == *shard_name(save, shard)).then_some(save)
}

pub(crate) struct Manifest {
    pub save: u64,
    /// For each shard's file, the checksum in its trailer, which covers all its others.
    pub checksums: Vec<u32>,
    /// For each table, in the order of the first shard's file.
    pub rows: Vec<usize>,
    pub shards: Vec<usize>,
}

impl Manifest {
    pub fn is_own_key(key: &str) -> bool {
        key.starts_with(PREFIX)
    }

    pub fn to_metadata(&self) -> impl Iterator<Item = (String, String)> {
        fn list<N: ToString>(numbers: &[N]) -> String {
            Vec::from_iter(numbers.iter().map(N::to_string)).join(" ")
        }
        let pairs = [
            ("version", list(&[VERSION])),
            ("save", list(&[self.save])),
            ("checksums", list(&self.checksums)),
            ("rows", list(&self.rows)),
            ("shards", list(&self.shards)),
        ];
        pairs.into_iter().map(|(key, value)| (format!("{PREFIX}{key}"), value))
    }

    pub fn from_metadata(metadata: &BTreeMap<String, String>) -> Result<Self> {
        let single = |key| match *numbers(metadata, key)? {
            [number] => Ok(number),
            _ => Err(corrupt(format_args!("`{PREFIX}{key}` is not one number"))),
        };
        let version = single("version")?;
        if version != VERSION {
            return Err(unsupported(format_args!("version {version} needs a later release")));
        }
        let manifest = Self {
            save: single("save")?,
            checksums: numbers(metadata, "checksums")?,
            rows: numbers(metadata, "rows")?,
            shards: numbers(metadata, "shards")?,
        };
        let (shards, files) = (&manifest.shards, manifest.checksums.len());
        let fits = shards.len() == manifest.rows.len()
            && !shards.contains(&0)
            && shards.iter().copied().max().unwrap_or(0) == files;
        ensure(fits, ErrorKind::Corrupt, || {
            format!("its counts of rows and shards do not fit its {files} files")
        })?;
        Ok(manifest)
    }
}

fn numbers<N: std::str::FromStr>(metadata: &BTreeMap<String, String>, key: &str) -> Result<Vec<N>> {
    let bad = || corrupt(format_args!("`{PREFIX}{key}` is missing, or is not a list of numbers"));
    let list = metadata.get(&format!("{PREFIX}{key}")).ok_or_else(bad)?;
    lists::try_collect(list.split_terminator(' ').map(|number| number.parse().map_err(|_| bad())))
}
