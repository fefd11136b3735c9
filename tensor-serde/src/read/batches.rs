//! Reading a tensor as a stream of rows.

use std::fmt;
use std::iter::FusedIterator;
use std::marker::PhantomData;
use std::sync::{Mutex, PoisonError};

use tensor_core::kernel::{ensure, lists};
use tensor_core::{Backend, ErrorKind, Result};

use super::options::Load;
use super::plan::{Plan, Wanted, about};
use super::reader::Reader;
use crate::data::{Array, Loadable, Stored};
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
        let blame = |error| self.reader.blame("read", about(&cutter.plan.entry, error));
        let batch = batch.map_err(blame).transpose();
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
    /// The latest chunk, and how many of its rows are used up.
    rest: Option<(Array, usize)>,
    next_row: usize,
}

impl Cutter {
    fn new(options: &Load, reader: &Reader, wanted: Wanted, size: Option<usize>) -> Result<Self> {
        let options =
            if options.rows.is_some() { options.clone() } else { options.clone().rows(..) };
        let plan = reader.plan(&options, wanted)?;
        let cursor = reader.cursor(plan.request.clone()).map_err(|e| about(&plan.entry, e))?;
        Ok(Self {
            next_row: plan.request.span.rows.start,
            plan,
            cursor: Mutex::new(cursor),
            size,
            rest: None,
        })
    }

    fn next(&mut self, backend: &dyn Backend) -> Result<Option<Stored>> {
        let rows = match self.size {
            Some(size) => self.take(backend, size)?,
            None => self.next_chunk(backend)?,
        };
        let Some(rows) = rows else { return Ok(None) };
        let first_row = self.next_row;
        self.next_row += rows.rows();
        self.plan.present(backend, rows, first_row).map(Some)
    }

    fn next_chunk(&mut self, backend: &dyn Backend) -> Result<Option<Array>> {
        let cursor = self.cursor.get_mut().unwrap_or_else(PoisonError::into_inner);
        Ok(cursor.next(backend)?.and_then(|mut columns| columns.pop()))
    }

    fn take(&mut self, backend: &dyn Backend, mut missing: usize) -> Result<Option<Array>> {
        let mut parts = Vec::new();
        while missing > 0 {
            let (chunk, used) = match self.rest.take() {
                Some(rest) => rest,
                None => match self.next_chunk(backend)? {
                    Some(chunk) => (chunk, 0),
                    None => break,
                },
            };
            let end = used + missing.min(chunk.rows() - used);
            if end > used {
                lists::push(&mut parts, chunk.slice(used..end)?)?;
            }
            missing -= end - used;
            self.rest = (end < chunk.rows()).then_some((chunk, end));
        }
        (!parts.is_empty()).then(|| Array::concat(backend, parts)).transpose()
    }
}
