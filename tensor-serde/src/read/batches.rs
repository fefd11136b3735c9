//! Reading a tensor as a stream of rows.

use std::fmt;
use std::iter::FusedIterator;
use std::marker::PhantomData;
use std::sync::{Mutex, PoisonError};

use tensor_core::kernel::ensure;
use tensor_core::{Backend, ErrorKind, Result};

use super::column::Wanted;
use super::options::Load;
use super::plan::Plan;
use super::reader::Reader;
use crate::data::{Decoded, Loadable, Queue, Stored};
use crate::formats::Cursor;

impl Load {
    /// Reads the rows in batches of `rows` each, and a last one of those that are left.
    ///
    /// Memory holds one batch and a few megabytes, whatever the file's size. (An Arrow record batch
    /// is read whole, and so is a tensor of an `.npz` file or in Fortran order.) Tables come as
    /// under [`rows`](Self::rows). After an error the iterator ends.
    ///
    /// ```
    /// use tensor_serde::{Load, Reader, Sequential, Tensor, tensor, to_bytes};
    ///
    /// let reader = Reader::from_vec(to_bytes(&tensor![1, 2, 3, 4, 5])?)?;
    /// let mut sums = Vec::new();
    /// for batch in Load::new().batches::<Tensor<i32>>(&Sequential, &reader, 2)? {
    ///     sums.push(batch?.as_slice().iter().sum::<i32>());
    /// }
    /// assert_eq!(sums, [3, 7, 5]);
    /// # Ok::<(), tensor_serde::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `rows` is 0. Damage to the values comes from the iterator.
    pub fn batches<'a, L: Loadable>(
        &self,
        backend: &'a dyn Backend,
        reader: &'a Reader,
        rows: usize,
    ) -> Result<Batches<'a, L>> {
        let cutter =
            ensure(rows > 0, ErrorKind::InvalidArgument, || "a batch needs at least 1 row".into())
                .and_then(|()| Cutter::new(self, reader, Wanted::of::<L>(), Some(rows)));
        let cutter = cutter.map_err(|error| reader.blame("read", error))?;
        Ok(Batches { backend, reader, cutter: Some(cutter), item: PhantomData })
    }

    /// [`batches`](Self::batches) of a few megabytes each, however many rows that is, for a caller
    /// who does not know how long the rows are. There is at least one, so that a tensor of no rows
    /// still shows its type.
    ///
    /// ```
    /// use tensor_serde::{Load, Reader, Sequential, Tensor, tensor, to_bytes};
    ///
    /// let (reader, mut total) = (Reader::from_vec(to_bytes(&tensor![1, 2, 3])?)?, 0);
    /// for chunk in Load::new().chunks::<Tensor<i32>>(&Sequential, &reader)? {
    ///     total += chunk?.iter().sum::<i32>();
    /// }
    /// assert_eq!(total, 6);
    /// # Ok::<(), tensor_serde::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run). Damage to the values comes from the iterator.
    pub fn chunks<'a, L: Loadable>(
        &self,
        backend: &'a dyn Backend,
        reader: &'a Reader,
    ) -> Result<Batches<'a, L>> {
        let cutter = Cutter::new(self, reader, Wanted::of::<L>(), None);
        let cutter = cutter.map_err(|error| reader.blame("read", error))?;
        Ok(Batches { backend, reader, cutter: Some(cutter), item: PhantomData })
    }
}

/// The iterator of [`Load::batches`] and [`Load::chunks`].
#[must_use = "an iterator reads nothing until it is advanced"]
pub struct Batches<'a, L> {
    backend: &'a dyn Backend,
    reader: &'a Reader,
    /// `None` after the end or an error.
    cutter: Option<Cutter>,
    item: PhantomData<fn() -> L>,
}

impl<L: Loadable> Iterator for Batches<'_, L> {
    type Item = Result<L>;

    fn next(&mut self) -> Option<Result<L>> {
        let cutter = self.cutter.as_mut()?;
        let batch =
            cutter.next(self.backend).and_then(|batch| batch.map(L::from_stored).transpose());
        let batch = batch.map_err(|error| self.reader.blame("read", error)).transpose();
        if !matches!(batch, Some(Ok(_))) {
            self.cutter = None;
        }
        batch
    }
}

impl<L: Loadable> FusedIterator for Batches<'_, L> {}

impl<L> fmt::Debug for Batches<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches").field("reader", self.reader).finish_non_exhaustive()
    }
}

/// Cuts and joins a format's chunks into batches.
struct Cutter {
    plan: Plan,
    /// The lock is never taken: it only makes the iterator `Sync`.
    cursor: Mutex<Box<dyn Cursor>>,
    /// The rows of a batch, or `None` to pass the chunks on as they are.
    size: Option<usize>,
    queue: Queue,
    /// The file's row that the cursor is at, and the one that the next batch starts at.
    cursor_row: usize,
    batch_row: usize,
}

impl Cutter {
    fn new(options: &Load, reader: &Reader, wanted: Wanted, size: Option<usize>) -> Result<Self> {
        let options =
            if options.rows.is_some() { options.clone() } else { options.clone().rows(..) };
        let plan = reader.plan(&options, wanted)?;
        let cursor = Mutex::new(reader.source.clone().cursor(plan.request.clone())?);
        let (queue, row) = (Queue::default(), plan.request.span.rows.start);
        Ok(Self { plan, cursor, size, queue, cursor_row: row, batch_row: row })
    }

    fn next(&mut self, backend: &dyn Backend) -> Result<Option<Stored>> {
        let batch = match self.size {
            Some(size) => self.take(backend, size)?,
            None => self.next_chunk(backend)?,
        };
        let Some(rows) = batch.and_then(|mut columns| columns.pop()) else { return Ok(None) };
        let first_row = self.batch_row;
        self.batch_row += rows.rows();
        self.plan.present(backend, rows.array, first_row).map(Some)
    }

    fn next_chunk(&mut self, backend: &dyn Backend) -> Result<Option<Vec<Decoded>>> {
        let cursor = self.cursor.get_mut().unwrap_or_else(PoisonError::into_inner);
        let Some(chunk) = cursor.next(backend)? else { return Ok(None) };
        let first_row = self.cursor_row;
        self.cursor_row += chunk[0].rows();
        self.plan.settle(backend, chunk, first_row).map(Some)
    }

    fn take(&mut self, backend: &dyn Backend, rows: usize) -> Result<Option<Vec<Decoded>>> {
        while self.queue.rows() < rows
            && let Some(chunk) = self.next_chunk(backend)?
        {
            self.queue.push(chunk);
        }
        self.queue.take(backend, rows)
    }
}
