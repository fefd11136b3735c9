//! An open file.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tensor_core::{Backend, Error, Parallel, Result, Sequential};

use super::choice;
use super::column::Wanted;
use super::open::Open;
use super::options::Load;
use super::plan::Plan;
use super::verify::verify;
use crate::data::{Entry, Loadable};
use crate::formats::tables::MANIFEST;
use crate::formats::{Column, Format, Opened, Source, Unreadable};
use crate::io::{Input, IoResult};

/// An open file of any [`Format`], or a folder of them, from which any number of threads can read any
/// of its tensors. A clone shares what is open.
///
/// [`get`](Self::get) reads a whole tensor, [`Load::read`] a part of one, and [`Load::batches`] one
/// batch of rows after another. If the path is [saved](crate::save) to meanwhile, the reader goes on
/// seeing the file that it opened.
///
/// ```
/// use tensor_serde::{Reader, Tensor, Writer, tensor};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("model.tsr");
/// let mut writer = Writer::create(&path)?;
/// writer.add("weight", &tensor![[1.0f32, 2.0]])?;
/// writer.add("bias", &tensor![0.5f32])?;
/// writer.finish()?;
///
/// let reader = Reader::open(&path)?;
/// reader.verify(&tensor_serde::Sequential)?;
/// assert_eq!(reader.entry("weight")?.to_string(), "dense f32 [1, 2]");
/// assert_eq!(reader.get::<Tensor<f32>>("bias")?, tensor![0.5]);
/// # Ok::<(), tensor_serde::Error>(())
/// ```
#[derive(Clone)]
pub struct Reader {
    path: Option<PathBuf>,
    format: Format,
    pub(crate) source: Arc<dyn Source>,
}

impl Reader {
    /// Opens a file, which it knows by its content, and reads what is needed to list it. For text
    /// that is a pass over the file, on the caller's thread. [`Open`] has the options, and takes a
    /// backend.
    ///
    /// A folder is opened as one file that has the rows of all its parts, in the order of their
    /// names. So are Spark's output, a data set that Hugging Face saved, and a sharded model. A
    /// [table folder](crate::save_folder) is opened as one file that has its tensors.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, is in no known format, needs a later release or a feature that is
    /// off, or its header or footer is damaged.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Open::new().run(&Sequential, path)
    }

    /// Opens the [table folder](crate::save_folder) at `path`, unless no save to it has completed.
    ///
    /// ```
    /// use tensor_serde::{Reader, save_folder};
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("checkpoint");
    /// assert!(Reader::open_checkpoint(&path)?.is_none());
    /// save_folder(&path, &[("step", &[7])])?;
    /// assert!(Reader::open_checkpoint(&path)?.is_some());
    /// # Ok::<(), tensor_serde::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `path` is a file or cannot be looked into, or its checkpoint is damaged or lacks a shard.
    pub fn open_checkpoint(path: impl AsRef<Path>) -> Result<Option<Self>> {
        let path = path.as_ref();
        let exists = path.join(MANIFEST).try_exists().cannot("look for a checkpoint");
        let exists = exists.map_err(|error| locate(Some(path), error.during("open")))?;
        exists.then(|| Self::open(path)).transpose()
    }

    /// Which save a table folder holds. Shared with the sibling crates, and not part of the API.
    #[doc(hidden)]
    pub fn save_number(&self) -> Option<u64> {
        self.source.catalog().save
    }

    /// [`open`](Self::open), but the tensors that are read use the file's pages in place. They are
    /// read-only, and keep the mapping alive after the reader is dropped.
    ///
    /// From a `.tsr` file, the header, the footer, row splits and bools are verified as always. The
    /// other values are **not** compared with their checksums, since that would read them all:
    /// [`verify`](Self::verify) does. safetensors and `.npy` values are used in place if they are
    /// aligned, little-endian and row-major. Everything else is copied, and so is whatever has to be
    /// converted or gathered from several shards.
    ///
    /// # Safety
    ///
    /// No process may write to the file or truncate it while the reader, or a tensor read from it,
    /// lives. On a local Unix file system it may be deleted, or replaced as [`save`](crate::save)
    /// does. On NFS that can take the pages away, and Windows may refuse it.
    ///
    /// # Errors
    ///
    /// As for [`open`](Self::open).
    #[expect(unsafe_code, reason = "only the caller can promise that the file stays as it is")]
    pub unsafe fn map(path: impl AsRef<Path>) -> Result<Self> {
        // SAFETY: the caller's promise is the same.
        let map = |path: &Path| unsafe { Input::map(path) };
        Open::new().path(&Sequential, path.as_ref(), Arc::new(map), &|_, _| {})
    }

    /// [`open`](Self::open) for a file's bytes.
    ///
    /// # Errors
    ///
    /// As for [`open`](Self::open).
    pub fn from_vec(bytes: Vec<u8>) -> Result<Self> {
        Open::new().bytes(&Sequential, bytes)
    }

    pub(super) fn new(path: Option<&Path>, opened: Result<Opened>) -> Result<Self> {
        let (format, source) = opened.map_err(|error| locate(path, error.during("open")))?;
        Ok(Self { path: path.map(Into::into), format, source })
    }

    /// The format that the content showed.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The tensors, columns or fields of plain numbers, in the file's order.
    /// [`columns`](Self::columns) also has strings, times, dictionaries and the fields of structs.
    pub fn entries(&self) -> &[Entry] {
        self.source.catalog().listed()
    }

    /// The entry called `name`, which may be any of the [`columns`](Self::columns).
    ///
    /// # Errors
    ///
    /// If there is none, or it cannot be read. The error lists those that there are.
    pub fn entry(&self, name: &str) -> Result<&Entry> {
        self.chosen(choice::by_name(self.source.catalog(), self.format, name))
    }

    /// The entry that [`Load`] reads when it is given no name.
    ///
    /// # Errors
    ///
    /// Unless exactly one qualifies. The error lists those that do.
    pub fn only_entry(&self) -> Result<&Entry> {
        self.chosen(choice::only(self.source.catalog(), self.format, None))
    }

    /// Whatever the file holds beside its [`entries`](Self::entries).
    pub fn unreadable(&self) -> &[Unreadable] {
        self.source.catalog().unlisted()
    }

    /// Everything that the file holds, in its order, and whether it can be read.
    ///
    /// ```
    /// use tensor_serde::{Column, Reader, tensor, to_bytes};
    ///
    /// let reader = Reader::from_vec(to_bytes(&tensor![1, 2, 3])?)?;
    /// assert!(reader.columns().map(Column::name).eq(["values"]));
    /// # Ok::<(), tensor_serde::Error>(())
    /// ```
    pub fn columns(&self) -> impl ExactSizeIterator<Item = Column<'_>> + Clone {
        self.source.catalog().columns()
    }

    /// The file's string metadata.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.source.catalog().metadata
    }

    /// Reads the whole tensor called `name`.
    ///
    /// # Errors
    ///
    /// As for [`Load::run`].
    #[expect(clippy::disallowed_methods)]
    pub fn get<L: Loadable>(&self, name: &str) -> Result<L> {
        Load::new().name(name).read(&Parallel::new(), self)
    }

    /// Reads every entry, a piece at a time, and checks all that the format lets be checked. For
    /// `.tsr` that is every byte, mapped or not. Nulls are no fault.
    ///
    /// # Errors
    ///
    /// The first damage that it finds.
    pub fn verify(&self, backend: &dyn Backend) -> Result<()> {
        verify(backend, self.format, &self.source).map_err(|error| self.blame("verify", error))
    }

    fn chosen(&self, position: Result<usize>) -> Result<&Entry> {
        Ok(&self.source.catalog().entries()[position.map_err(|error| self.blame("read", error))?])
    }

    pub(super) fn plan(&self, options: &Load, wanted: Wanted) -> Result<Plan> {
        Plan::new(options, self.format, &*self.source, wanted)
    }

    /// Puts the operation and the path on an error.
    pub(crate) fn blame(&self, operation: &'static str, error: Error) -> Error {
        locate(self.path.as_deref(), error.during(operation))
    }
}

impl Load {
    /// [`run`](Self::run) on a file that is open or mapped.
    ///
    /// ```
    /// use tensor_serde::{Load, Reader, Sequential, Tensor, tensor, to_bytes};
    ///
    /// let reader = Reader::from_vec(to_bytes(&tensor![1, 2, 3])?)?;
    /// assert_eq!(Load::new().rows(1..).read::<Tensor<i32>>(&Sequential, &reader)?, [2, 3]);
    /// # Ok::<(), tensor_serde::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub fn read<L: Loadable>(&self, backend: &dyn Backend, reader: &Reader) -> Result<L> {
        let stored = reader
            .plan(self, Wanted::of::<L>())
            .and_then(|plan| plan.read(backend, &*reader.source));
        stored.and_then(L::from_stored).map_err(|error| reader.blame("read", error))
    }
}

fn locate(path: Option<&Path>, error: Error) -> Error {
    match path {
        Some(path) => error.context(path.display()),
        None => error,
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut reader = f.debug_struct("Reader");
        reader.field("path", &self.path).field("format", &self.format).finish_non_exhaustive()
    }
}
