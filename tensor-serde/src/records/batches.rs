//! Records as an iterator that owns all it needs.

use std::fmt;
use std::iter::FusedIterator;
use std::panic::resume_unwind;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::{self, JoinHandle};

use tensor_core::kernel::ensure;
use tensor_core::{Backend, ErrorKind, Result};

use super::batch::Records;
use super::options::LoadRecords;
use super::stream::Stream;
use crate::io::IoResult;
use crate::read::Reader;

/// A channel allocates its slots at once, and more than this many hide no more waiting.
const MOST_AHEAD: usize = 1 << 16;

impl LoadRecords {
    /// Reads the records in batches of `rows` each, and a last one of those that are left.
    ///
    /// Memory holds a batch, some megabytes of rows, and about three windows if they are shuffled,
    /// whatever the data set's size. After an error the iterator ends.
    ///
    /// ```
    /// use tensor_serde::{LoadRecords, Reader, Sequential, Tensor, to_bytes};
    ///
    /// let data = Reader::from_vec(to_bytes([1, 2, 3, 4, 5])?)?;
    /// let load = LoadRecords::new(["values"]).shuffle(7, 100);
    /// let mut batches = load.batches(Sequential, &data, 2)?;
    /// batches.next().transpose()?;
    /// let mut resumed = load.resume(batches.rows_read()).batches(Sequential, &data, 2)?;
    /// assert_eq!(resumed.next().transpose()?, batches.next().transpose()?);
    /// # Ok::<(), tensor_serde::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a column does not exist, cannot be read as asked, or has another number of rows than the
    /// others; if `rows` or the window is 0, or there is no such worker. Nulls and damage to the
    /// values come from the iterator.
    pub fn batches(
        &self,
        backend: impl Backend + 'static,
        data: &Reader,
        rows: usize,
    ) -> Result<RecordBatches> {
        ensure(rows > 0, ErrorKind::InvalidArgument, || "a batch needs at least 1 row".into())
            .and_then(|()| self.start(Box::new(backend), data, Some(rows)))
            .map_err(|error| data.blame("read", error))
    }

    /// [`batches`](Self::batches) of a few megabytes or one window each, for a caller who does not
    /// know how long the rows are. There is at least one, so that no rows still show their types.
    ///
    /// ```
    /// use tensor_serde::{LoadRecords, Reader, Sequential, to_bytes};
    ///
    /// let data = Reader::from_vec(to_bytes([1, 2, 3])?)?;
    /// let chunks = LoadRecords::all().chunks(Sequential, &data)?;
    /// assert_eq!(chunks.map(|chunk| Ok(chunk?.nrows())).sum::<tensor_serde::Result<usize>>()?, 3);
    /// # Ok::<(), tensor_serde::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`batches`](Self::batches).
    pub fn chunks(&self, backend: impl Backend + 'static, data: &Reader) -> Result<RecordBatches> {
        self.start(Box::new(backend), data, None).map_err(|error| data.blame("read", error))
    }

    /// Reads all the records at once. [`Records`] has an example.
    ///
    /// # Errors
    ///
    /// As for [`batches`](Self::batches) and their iterator.
    pub fn read(&self, backend: &dyn Backend, data: &Reader) -> Result<Records> {
        let records = Stream::new(self, data).and_then(|stream| stream.all(backend));
        records.map_err(|error| data.blame("read", error))
    }

    fn start(
        &self,
        backend: Box<dyn Backend>,
        data: &Reader,
        rows: Option<usize>,
    ) -> Result<RecordBatches> {
        let (mut stream, mut is_first) = (Stream::new(self, data)?, true);
        let batches = std::iter::from_fn(move || {
            let needs_one = std::mem::take(&mut is_first) && rows.is_none();
            let batch = match stream.next(&*backend, rows) {
                Ok(None) if needs_one => stream.no_rows(&*backend),
                batch => batch.transpose()?,
            };
            Some(batch.map_err(|error| stream.data.blame("read", error)))
        });
        let batches: Box<dyn Iterator<Item = _> + Send> = match self.read_ahead {
            0 => Box::new(batches),
            ahead => Box::new(Ahead::start(batches, ahead.min(MOST_AHEAD))?),
        };
        Ok(RecordBatches { batches: Some(batches), position: self.resume })
    }
}

/// The iterator of [`LoadRecords::batches`] and [`LoadRecords::chunks`]. It keeps the data set open,
/// and can be sent to another thread.
#[must_use = "an iterator reads nothing until it is advanced"]
pub struct RecordBatches {
    /// `None` after the end or an error.
    batches: Option<Box<dyn Iterator<Item = Result<Records>> + Send>>,
    position: usize,
}

impl RecordBatches {
    /// How many rows have been given, those before [`LoadRecords::resume`] included. Keep it with a
    /// checkpoint, to resume there.
    pub fn rows_read(&self) -> usize {
        self.position
    }
}

impl Iterator for RecordBatches {
    type Item = Result<Records>;

    fn next(&mut self) -> Option<Result<Records>> {
        let batch = self.batches.as_mut()?.next();
        match &batch {
            Some(Ok(records)) => self.position += records.nrows(),
            _ => self.batches = None,
        }
        batch
    }
}

impl FusedIterator for RecordBatches {}

impl fmt::Debug for RecordBatches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RecordBatches").field("position", &self.position).finish_non_exhaustive()
    }
}

/// Batches that a thread of their own reads. When this is dropped, the thread ends after the batch
/// that it is reading. Nothing waits for that, since its backend may need the dropping thread.
struct Ahead {
    ready: Receiver<Result<Records>>,
    thread: Option<JoinHandle<()>>,
}

impl Ahead {
    fn start(
        batches: impl Iterator<Item = Result<Records>> + Send + 'static,
        ahead: usize,
    ) -> Result<Self> {
        // The thread holds one more while it waits.
        let (sender, ready) = sync_channel(ahead - 1);
        let read = move || {
            for batch in batches {
                let is_last = batch.is_err();
                if sender.send(batch).is_err() || is_last {
                    break;
                }
            }
        };
        let thread = thread::Builder::new().name("read-ahead".into()).spawn(read);
        Ok(Self { ready, thread: Some(thread.cannot("start a thread to read ahead")?) })
    }
}

impl Iterator for Ahead {
    type Item = Result<Records>;

    fn next(&mut self) -> Option<Result<Records>> {
        let batch = self.ready.recv().ok();
        // A panic must not pass for the end of the data.
        if let Some(Err(panic)) = self.thread.take_if(|_| batch.is_none()).map(JoinHandle::join) {
            resume_unwind(panic);
        }
        batch
    }
}
