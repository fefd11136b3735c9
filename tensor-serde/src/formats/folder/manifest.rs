//! The files in which Hugging Face lists a data set's parts, and a model's shards.

use std::path::{Component, Path, PathBuf};

use tensor_core::kernel::ensure;
use tensor_core::{ErrorKind, Result};

/// The end of the name of a sharded model's index.
pub const INDEX: &str = ".safetensors.index.json";
/// The name of a saved data set's list.
pub const STATE: &str = "state.json";

/// The files that the manifest at `path` lists, unless it is some other JSON.
pub fn files(path: &Path) -> Result<Option<Vec<PathBuf>>> {
    let Some(names) = names(path)? else { return Ok(None) };
    let file = |name: String| {
        let is_inside =
            Path::new(&name).components().all(|part| matches!(part, Component::Normal(_)));
        ensure(is_inside, ErrorKind::Corrupt, || {
            format!("it lists {name:?}, which is outside its folder")
        })?;
        Ok(name.into())
    };
    names.into_iter().map(file).collect::<Result<_>>().map(Some)
}

#[cfg(any(feature = "arrow", feature = "safetensors"))]
fn names(path: &Path) -> Result<Option<Vec<String>>> {
    use std::collections::{BTreeMap, BTreeSet};

    use crate::io::{Input, corrupt};

    /// As for a safetensors header.
    const MAX_BYTES: u64 = 100_000_000;

    #[derive(serde::Deserialize)]
    struct Manifest {
        weight_map: Option<BTreeMap<String, String>>,
        #[serde(rename = "_data_files")]
        data_files: Option<Vec<DataFile>>,
    }

    #[derive(serde::Deserialize)]
    struct DataFile {
        filename: String,
    }

    let input = Input::open(path)?;
    ensure(input.len() <= MAX_BYTES, ErrorKind::Corrupt, || {
        format!("{} bytes are above the limit of {MAX_BYTES}", input.len())
    })?;
    let text = input.bytes_at(0, input.len())?;
    let Manifest { weight_map, data_files } =
        serde_json::from_slice(text.as_slice()).map_err(corrupt)?;
    let shards = weight_map.map(|map| BTreeSet::from_iter(map.into_values()).into_iter().collect());
    Ok(shards.or(data_files.map(|files| files.into_iter().map(|file| file.filename).collect())))
}

/// Without these features, opening a part says which one is missing.
#[cfg(not(any(feature = "arrow", feature = "safetensors")))]
fn names(_: &Path) -> Result<Option<Vec<String>>> {
    Ok(None)
}
