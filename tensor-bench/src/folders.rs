//! Where results and scratch files go.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use tempfile::TempDir;

use crate::error::{Context, Result};

/// Cargo's target folder: the one that this program was built into.
pub fn target() -> PathBuf {
    let program = env::current_exe().unwrap_or_default();
    let built_into = program.ancestors().find(|folder| folder.join("CACHEDIR.TAG").is_file());
    built_into
        .map(Path::to_owned)
        .or_else(|| env::var_os("CARGO_TARGET_DIR").map(PathBuf::from))
        .unwrap_or_else(|| "target".into())
}

/// Where criterion keeps its results.
pub fn criterion() -> PathBuf {
    env::var_os("CRITERION_HOME").map_or_else(|| target().join("criterion"), PathBuf::from)
}

/// A folder that is removed when dropped. It is under [`target`], since the system's temporary
/// folder is often in memory, and files are to be timed on a real file system.
pub fn scratch() -> Result<TempDir> {
    let parent = target().join("tmp");
    fs::create_dir_all(&parent).and_then(|()| TempDir::new_in(&parent)).context(parent.display())
}

/// Writes a file, and the folders above it.
pub fn write(path: &Path, contents: &str) -> Result<()> {
    let folders = path.parent().map_or(Ok(()), fs::create_dir_all);
    folders.and_then(|()| fs::write(path, contents)).context(path.display())
}

/// The value in a JSON file, or `None` if there is no such file.
#[cfg(feature = "peers")]
pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => serde_json::from_slice(&bytes.context(path.display())?).context(path.display()),
    }
}
