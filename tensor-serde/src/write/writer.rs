//! Writing several tensors, or one in batches.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use tensor_core::kernel::{check_rank, element_count, ensure};
use tensor_core::{Backend, Error, ErrorKind, Parallel, Result};
use tensor_ragged::kernel::Splits;

use super::options::Save;
use crate::data::{Entry, Kind, Parts, Saveable, Slab};
use crate::formats::{self, Format, Output, Sink};
use crate::io::Replacement;

/// Writes named tensors to one file, each whole or as a stream of rows.
///
/// Its memory does not grow with the values or the rows, and a `.tsr` file has the same bytes
/// whether its tensors were added or appended. Nothing appears at the path until
/// [`finish`](Self::finish), which is atomic as [`save`](crate::save) is. A writer that is dropped
/// leaves no trace.
///
/// ```
/// use tensor_serde::{RaggedTensor, RaggedView, Reader, Writer, tensor};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("data.tsr");
/// let mut writer = Writer::create(&path)?;
/// writer.add("labels", &tensor![true, false, true])?;
/// writer.append("ids", RaggedView::from_row_splits(&[1, 2, 3], &[0, 1, 3])?)?;
/// writer.append_row("ids", [4, 5].as_slice())?;
/// writer.finish()?;
///
/// let ids: RaggedTensor<i32> = Reader::open(&path)?.get("ids")?;
/// assert_eq!(ids.row_splits(), [0, 1, 3, 5]);
/// # Ok::<(), tensor_serde::Error>(())
/// ```
#[must_use = "nothing is saved until `finish` is called"]
pub struct Writer<'a> {
    backend: &'a dyn Backend,
    path: PathBuf,
    format: Format,
    sync: bool,
    /// `None` after a failed write. The lock is never taken: it only makes the writer `Sync`.
    sink: Option<Mutex<Box<dyn Sink + Send>>>,
    replacement: Replacement,
    names: HashSet<String>,
    /// The tensor being appended to, and the items in its flat values.
    open: Option<(Entry, usize)>,
}

impl Save {
    /// Starts a file with these options.
    ///
    /// # Errors
    ///
    /// As for [`Writer::create`], and if the file exists and may not be [replaced](Self::overwrite).
    pub fn create<'a>(
        &self,
        backend: &'a dyn Backend,
        path: impl AsRef<Path>,
    ) -> Result<Writer<'a>> {
        let path = path.as_ref();
        Writer::start(self, backend, path).map_err(|e| e.during("create").context(path.display()))
    }
}

impl Writer<'static> {
    /// Starts a file, in the format of the path's extension or else `.tsr`. [`Save::create`] takes
    /// options and a backend.
    ///
    /// # Errors
    ///
    /// If no file can be created in the folder, or the format is not built in.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        static PARALLEL: LazyLock<Parallel> = LazyLock::new(Parallel::new);
        Save::new().create(&*PARALLEL, path)
    }
}

impl<'a> Writer<'a> {
    fn start(options: &Save, backend: &'a dyn Backend, path: &Path) -> Result<Self> {
        let format = options.format.or(Format::from_path(path)).unwrap_or(Format::Tsr);
        let replacement = Replacement::create(path, options.overwrite)?;
        let (file, folder) = (replacement.file()?, replacement.folder().into());
        let sink =
            formats::create(format, Output { file, folder, metadata: options.metadata.clone() })?;
        Ok(Self {
            backend,
            path: path.into(),
            format,
            sync: options.sync,
            sink: Some(Mutex::new(sink)),
            replacement,
            names: HashSet::new(),
            open: None,
        })
    }

    /// Writes a whole tensor.
    ///
    /// # Errors
    ///
    /// If the name is taken or the format cannot hold the tensor, which leaves the writer as it was.
    /// If a write fails, and then every later call fails too.
    pub fn add(&mut self, name: &str, tensor: impl Saveable) -> Result<()> {
        self.with_parts("add", name, &tensor, Self::add_parts)
    }

    /// Adds dense or ragged rows to the tensor called `name`, which the first batch starts. A batch
    /// may be empty. Finish one tensor before you start the next.
    ///
    /// # Errors
    ///
    /// As for [`add`](Self::add), and if the rows differ from the first batch's in element type,
    /// ragged rank or inner shape, or are a scalar or a table, or another tensor has been started since.
    pub fn append(&mut self, name: &str, rows: impl Saveable) -> Result<()> {
        self.with_parts("append", name, &rows, Self::append_parts)
    }

    /// Adds one row to the ragged tensor called `name`. The row's first dimension is the ragged one.
    ///
    /// # Errors
    ///
    /// As for [`append`](Self::append).
    pub fn append_row(&mut self, name: &str, row: impl Saveable) -> Result<()> {
        self.with_parts("append_row", name, &row, |writer, parts| {
            check_appendable(&parts.entry)?;
            let Parts { entry, mut shards } = parts;
            let splits = [0, entry.rows as i64];
            let mut row: Slab<'_> = shards.remove(0);
            row.levels.insert(0, Splits::trusted(&splits));
            check_rank(row.levels.len() + row.shape.len())?;
            let entry =
                Entry { kind: Kind::Ragged, rows: 1, ragged_rank: row.levels.len(), ..entry };
            writer.append_parts(Parts { entry, shards: vec![row] })
        })
    }

    /// Completes the file and puts it in its place.
    ///
    /// # Errors
    ///
    /// If this or an earlier write failed, or the format needs a tensor and was given none.
    pub fn finish(mut self) -> Result<()> {
        let path = std::mem::take(&mut self.path);
        let finish = || {
            self.end_open()?;
            self.sink
                .take()
                .and_then(|sink| sink.into_inner().ok())
                .ok_or_else(broken)?
                .finish()?;
            self.replacement.commit(self.sync)
        };
        finish().map_err(|error| error.during("finish").context(path.display()))
    }

    fn with_parts(
        &mut self,
        operation: &'static str,
        name: &str,
        tensor: &dyn Saveable,
        write: fn(&mut Self, Parts<'_>) -> Result<()>,
    ) -> Result<()> {
        let written = tensor.lend(self.backend, &mut |mut parts| {
            parts.entry.name = name.into();
            write(self, parts)
        });
        written.map_err(|error| error.during(operation).context(self.path.display()))
    }

    fn add_parts(&mut self, parts: Parts<'_>) -> Result<()> {
        self.admit(&parts.entry)?;
        self.write(|sink, backend| sink.whole(backend, &parts))
    }

    fn append_parts(&mut self, Parts { entry, shards }: Parts<'_>) -> Result<()> {
        check_appendable(&entry)?;
        let (batch, mut items) = (&shards[0], shards[0].shape[0]);
        let mut rows = entry.rows;
        match self.open.as_ref().filter(|(open, _)| open.name == entry.name) {
            Some((open, so_far)) => {
                let same = (open.dtype, open.ragged_rank) == (entry.dtype, entry.ragged_rank);
                ensure(same && open.inner == entry.inner, ErrorKind::Type, || {
                    format!("a batch of {entry} cannot follow `{}`, which is {open}", open.name)
                })?;
                (rows, items) = (rows + open.rows, items + so_far);
                element_count(&entry.flat_shape(items))?;
            }
            None => {
                self.admit(&entry)?;
                self.write(|sink, _| sink.begin(&entry))?;
            }
        }
        self.open = Some((Entry { rows, ..entry }, items));
        self.write(|sink, backend| sink.append(backend, batch))
    }

    /// Makes way for a new tensor, or refuses it and changes nothing.
    fn admit(&mut self, entry: &Entry) -> Result<()> {
        ensure(!self.names.contains(&entry.name), ErrorKind::InvalidArgument, || {
            format!(
                "the file already has a complete tensor named `{}`; tensors are written one after another",
                entry.name
            )
        })?;
        ensure(
            entry.kind != Kind::Int8 || self.format == Format::Tsr,
            ErrorKind::Unsupported,
            || {
                "only .tsr holds an int8 table; save its `dequantize()` or its `packed()` rows"
                    .into()
            },
        )?;
        let earlier = self.names.len();
        self.sink()?.accept(entry, earlier)?;
        self.names.insert(entry.name.clone());
        self.end_open()
    }

    fn end_open(&mut self) -> Result<()> {
        let Some((entry, items)) = self.open.take() else { return Ok(()) };
        self.write(|sink, backend| sink.end(backend, &entry, items))
    }

    /// Gives the sink up if `step` fails or panics, since nobody knows how much of it reached the file.
    fn write(
        &mut self,
        step: impl FnOnce(&mut dyn Sink, &dyn Backend) -> Result<()>,
    ) -> Result<()> {
        let sink = self.sink.take().and_then(|sink| sink.into_inner().ok());
        let mut sink = sink.ok_or_else(broken)?;
        step(&mut *sink, self.backend)?;
        self.sink = Some(Mutex::new(sink));
        Ok(())
    }

    fn sink(&mut self) -> Result<&mut dyn Sink> {
        let sink = self.sink.as_mut().and_then(|sink| sink.get_mut().ok()).ok_or_else(broken)?;
        Ok(&mut **sink)
    }
}

fn check_appendable(entry: &Entry) -> Result<()> {
    ensure(!entry.scalar && entry.sharding.is_none(), ErrorKind::Type, || {
        format!("only dense or ragged rows can be appended, not {entry}")
    })
}

fn broken() -> Error {
    Error::new(ErrorKind::InvalidArgument, "an earlier write failed, so the file is incomplete")
}

impl fmt::Debug for Writer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut writer = f.debug_struct("Writer");
        writer.field("path", &self.path).field("format", &self.format).finish_non_exhaustive()
    }
}
