//! Writing several tensors, or one in batches.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use tensor_core::kernel::{check_rank, ensure};
use tensor_core::{Backend, Error, ErrorKind, Parallel, Result};
use tensor_ragged::kernel::Splits;

use super::batch::{check_appendable, check_batch, grown};
use super::options::Save;
use crate::data::{Entry, Kind, Lent, Saveable, Slab};
use crate::formats::{self, Format, Output, Sink, Written};
use crate::io::{Replacement, outlet};
use crate::records::Records;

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
    /// The columns being appended to.
    open: Vec<Written>,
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
    #[expect(clippy::disallowed_methods)]
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        static PARALLEL: LazyLock<Parallel> = LazyLock::new(Parallel::new);
        Save::new().create(&*PARALLEL, path)
    }
}

impl<'a> Writer<'a> {
    fn start(options: &Save, backend: &'a dyn Backend, path: &Path) -> Result<Self> {
        let format = options.format.or(Format::from_path(path)).unwrap_or(Format::Tsr);
        let replacement = Replacement::create(path, options.overwrite)?;
        let (file, folder) = (outlet(replacement.file()?), replacement.folder().into());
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
            open: Vec::new(),
        })
    }

    /// Writes a whole tensor.
    ///
    /// # Errors
    ///
    /// If the name is taken or the format cannot hold the tensor, which leaves the writer as it was.
    /// If a write fails, and then every later call fails too.
    pub fn add(&mut self, name: &str, tensor: impl Saveable) -> Result<()> {
        self.with_parts("add", &[(name, &tensor)], |writer, tensor| {
            writer.admit(&[tensor[0].entry.clone()])?;
            writer.write(|sink, backend| sink.whole(backend, &tensor[0]))
        })
    }

    /// Adds dense or ragged rows to the tensor called `name`, which the first batch starts. A batch
    /// may be empty. Finish one tensor before you start the next.
    ///
    /// # Errors
    ///
    /// As for [`add`](Self::add), and if the rows differ from the first batch's in element type,
    /// ragged rank or inner shape, or are a scalar or a table, or another tensor has been started since.
    pub fn append(&mut self, name: &str, rows: impl Saveable) -> Result<()> {
        self.with_parts("append", &[(name, &rows)], Self::append_parts)
    }

    /// [`append`](Self::append) for several tensors at once, which grow together and have the same
    /// rows. They become the columns of an Arrow or Parquet file, and the fields of JSON objects.
    ///
    /// ```
    /// use tensor_serde::{Reader, Tensor, Writer, ragged};
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("clicks.tsr");
    /// let mut writer = Writer::create(&path)?;
    /// writer.append_columns(&[("items", &ragged![[4, 1], []]), ("label", &[1u8, 0])])?;
    /// writer.append_columns(&[("items", &ragged![[9]]), ("label", &[1u8])])?;
    /// writer.finish()?;
    /// assert_eq!(Reader::open(&path)?.get::<Tensor<u8>>("label")?, [1, 0, 1]);
    /// # Ok::<(), tensor_serde::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`append`](Self::append), and if there is no column, the columns differ in their
    /// number of rows, or the names are not the first batch's in the same order.
    pub fn append_columns(&mut self, columns: &[(&str, &dyn Saveable)]) -> Result<()> {
        self.with_parts("append_columns", columns, Self::append_parts)
    }

    /// [`append_columns`](Self::append_columns) for all the columns of `records`.
    ///
    /// ```
    /// use tensor_serde::{LoadRecords, Reader, Sequential, Tensor, Writer, load, tensor, to_bytes};
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("copy.tsr");
    /// let data = Reader::from_vec(to_bytes(&tensor![1, 2, 3])?)?;
    /// let mut writer = Writer::create(&path)?;
    /// for batch in LoadRecords::all().batches(Sequential, &data, 2)? {
    ///     writer.append_records(&batch?)?;
    /// }
    /// writer.finish()?;
    /// assert_eq!(load::<Tensor<i32>>(&path)?, [1, 2, 3]);
    /// # Ok::<(), tensor_serde::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`append_columns`](Self::append_columns).
    pub fn append_records(&mut self, records: &Records) -> Result<()> {
        self.with_parts("append_records", &records.saveable(), Self::append_parts)
    }

    /// Adds one row to the ragged tensor called `name`. The row's first dimension is the ragged one.
    ///
    /// # Errors
    ///
    /// As for [`append`](Self::append).
    pub fn append_row(&mut self, name: &str, row: impl Saveable) -> Result<()> {
        self.with_parts("append_row", &[(name, &row)], |writer, mut row| {
            check_appendable(&row[0])?;
            let Lent { entry, mut shards } = row.remove(0);
            let splits = [0, entry.rows as i64];
            let mut row: Slab<'_> = shards.remove(0);
            row.levels.insert(0, Splits::trusted(&splits));
            let kind = if entry.is_text() { Kind::RaggedStrings } else { Kind::Ragged };
            let entry = Entry { kind, rows: 1, ragged_rank: row.levels.len(), ..entry };
            check_rank(1 + entry.depth())?;
            writer.append_parts(vec![Lent { entry, shards: vec![row] }])
        })
    }

    /// Completes the file and puts it in its place.
    ///
    /// # Errors
    ///
    /// If this or an earlier write failed, or the format needs a tensor and was given none.
    pub fn finish(self) -> Result<()> {
        self.complete(|writer| {
            writer.end_open()?;
            writer.take_sink()?.finish()
        })
    }

    /// [`add`](Self::add) and [`finish`](Self::finish), for a file's only tensor.
    pub(super) fn finish_with(self, name: &str, tensor: &dyn Saveable) -> Result<()> {
        self.complete(|writer| {
            let mut copy = None;
            let tensor = tensor.lend(writer.backend, &mut copy)?.named(name);
            writer.admit(std::slice::from_ref(&tensor.entry))?;
            writer.take_sink()?.sole(writer.backend, &tensor)
        })
    }

    fn complete(mut self, last_write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let done = last_write(&mut self).and_then(|()| self.replacement.commit(self.sync));
        done.map_err(|error| error.during("finish").context(self.path.display()))
    }

    fn with_parts(
        &mut self,
        operation: &'static str,
        tensors: &[(&str, &dyn Saveable)],
        write: fn(&mut Self, Vec<Lent<'_>>) -> Result<()>,
    ) -> Result<()> {
        let mut copies = vec![None; tensors.len()];
        let lent = tensors.iter().zip(&mut copies);
        let lent =
            lent.map(|((name, tensor), copy)| Ok(tensor.lend(self.backend, copy)?.named(name)));
        let written = lent.collect::<Result<_>>().and_then(|parts| write(self, parts));
        written.map_err(|error| error.during(operation).context(self.path.display()))
    }

    fn append_parts(&mut self, batch: Vec<Lent<'_>>) -> Result<()> {
        check_batch(&batch)?;
        let is_open = self
            .open
            .iter()
            .map(|open| &open.entry.name)
            .eq(batch.iter().map(|new| &new.entry.name));
        let totals = batch
            .iter()
            .enumerate()
            .map(|(position, new)| grown(is_open.then(|| &self.open[position]), new));
        let totals = totals.collect::<Result<_>>()?;
        if !is_open {
            let entries = Vec::from_iter(batch.iter().map(|new| new.entry.clone()));
            self.admit(&entries)?;
            self.write(|sink, _| sink.begin(&entries))?;
        }
        self.open = totals;
        let rows = Vec::from_iter(batch.into_iter().flat_map(|new| new.shards));
        self.write(|sink, backend| sink.append(backend, &rows))
    }

    /// Makes way for new tensors, or refuses them and changes nothing.
    fn admit(&mut self, entries: &[Entry]) -> Result<()> {
        let mut new = HashSet::new();
        for Entry { name, kind, .. } in entries {
            let free = !self.names.contains(name) && new.insert(name.clone());
            ensure(free, ErrorKind::InvalidArgument, || {
                format!(
                    "the file already has a tensor named `{name}`; tensors are written one after \
                     another, or as the same columns in every batch"
                )
            })?;
            ensure(
                !kind.is_quantized() || self.format == Format::Tsr,
                ErrorKind::Unsupported,
                || {
                    format!(
                        "only .tsr holds an {kind} table; save its `dequantize()` or its `packed()` rows"
                    )
                },
            )?;
            let holds_text = self.format == Format::Tsr || self.format.is_columnar();
            ensure(!kind.is_text() || holds_text, ErrorKind::Unsupported, || {
                format!(
                    "strings are written to .tsr, Arrow, Parquet and JSON, not to {}",
                    self.format
                )
            })?;
        }
        let sink = self.sink.as_mut().and_then(|sink| sink.get_mut().ok()).ok_or_else(broken)?;
        sink.accept(entries, self.names.len())?;
        self.names.extend(new);
        self.end_open()
    }

    fn end_open(&mut self) -> Result<()> {
        match std::mem::take(&mut self.open).as_slice() {
            [] => Ok(()),
            open => self.write(|sink, backend| sink.end(backend, open)),
        }
    }

    /// Gives the sink up if `step` fails or panics, since nobody knows how much of it reached the file.
    fn write(
        &mut self,
        step: impl FnOnce(&mut dyn Sink, &dyn Backend) -> Result<()>,
    ) -> Result<()> {
        let mut sink = self.take_sink()?;
        step(&mut *sink, self.backend)?;
        self.sink = Some(Mutex::new(sink));
        Ok(())
    }

    fn take_sink(&mut self) -> Result<Box<dyn Sink + Send>> {
        self.sink.take().and_then(|sink| sink.into_inner().ok()).ok_or_else(broken)
    }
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
