//! How a file is written.

use std::collections::BTreeMap;

use crate::data::DEFAULT_NAME;
use crate::formats::Format;

/// [`save`](crate::save) with options, and the way to a [`Writer`](crate::Writer) with them.
///
/// ```
/// use tensor_serde::{Reader, Save, Sequential, tensor};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("table.tsr");
/// let options = Save::new().name("table").metadata("model", "v3").sync(false);
/// options.run(&Sequential, &path, &tensor![[1.0f32, 2.0]])?;
/// assert_eq!(Reader::open(&path)?.metadata()["model"], "v3");
/// # Ok::<(), tensor_serde::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Save {
    pub(super) name: String,
    pub(super) metadata: BTreeMap<String, String>,
    pub(super) format: Option<Format>,
    pub(super) sync: bool,
    pub(super) overwrite: bool,
}

impl Save {
    /// The defaults: durable, replacing any file at the path, in the format of its extension.
    pub fn new() -> Self {
        let (name, metadata) = (DEFAULT_NAME.into(), BTreeMap::new());
        Self { name, metadata, format: None, sync: true, overwrite: true }
    }

    /// The name that [`run`](Self::run) gives the tensor. The default is `values`.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// Adds a pair to the file's metadata, or replaces the key's value. NumPy and JSON files have
    /// no place for metadata, and leave it out.
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }

    /// The format to write, whatever the path's extension.
    pub fn format(mut self, format: Format) -> Self {
        self.format = Some(format);
        self
    }

    /// Whether to wait until the file and its name have reached the disk. The default is true.
    ///
    /// Without it a failed or killed process still leaves the old file whole, but a power cut soon
    /// after may leave a new file that fails its checks.
    pub fn sync(mut self, sync: bool) -> Self {
        self.sync = sync;
        self
    }

    /// Whether a file at the path may be replaced. The default is true. If not, one that appears
    /// while this one is being written is kept too.
    pub fn overwrite(mut self, overwrite: bool) -> Self {
        self.overwrite = overwrite;
        self
    }
}

impl Default for Save {
    fn default() -> Self {
        Self::new()
    }
}
