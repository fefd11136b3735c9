//! What a format provides in order to be read.
//!
//! Nothing here borrows a reader or a backend. So a cursor can be sent to another thread, and a
//! source can be made of other sources, whose cursors it chains.

use std::ops::Range;
use std::sync::Arc;

use tensor_core::kernel::lists;
use tensor_core::kernel::work::{blocks, first_where};
use tensor_core::{Backend, DType, Error, ErrorKind, Result};

use super::catalog::Catalog;
use crate::data::{Array, Decoded, Entry, each_column};

/// About how many bytes a format reads at a time. Fewer would spend more on the blocks and pages
/// that a chunk only touches, and more would raise a streaming reader's memory.
pub(crate) const CHUNK_BYTES: usize = 8 << 20;

/// The same rows of one or more columns.
#[derive(Clone)]
pub(crate) struct Request {
    /// No entry is there twice.
    pub columns: Vec<Pick>,
    pub span: Span,
}

impl Request {
    pub fn with_rows(&self, rows: Range<usize>) -> Self {
        Self { columns: self.columns.clone(), span: self.span.with_rows(rows) }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Pick {
    /// A position in the catalog's entries.
    pub entry: usize,
    /// The type that the caller will convert to. A format may give that instead of the entry's.
    pub dtype: DType,
    /// Whether strings are wanted, and in how many lists. Only text, which declares no types, is asked
    /// for what its entry does not say.
    pub is_text: bool,
    pub depth: usize,
    pub nulls: OnNull,
}

impl Pick {
    /// The entry at `position`, as it is.
    pub fn plain(position: usize, entry: &Entry, nulls: OnNull) -> Self {
        Self {
            entry: position,
            dtype: entry.dtype,
            is_text: entry.is_text(),
            depth: entry.depth(),
            nulls,
        }
    }
}

/// What a format does at a null. Unless it refuses, it [notes](Decoded) the null for the caller.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OnNull {
    Refuse,
    /// The caller will drop it.
    Skip,
    /// The same, with every dimension ragged, since uniform ones would lose items.
    Loosen,
    /// The caller will fill it. A null list of a fixed size is one of nulls.
    Fill,
}

/// The error of [`OnNull::Refuse`]. The row "is null" or "holds a null", say.
#[cold]
pub(crate) fn null_fault(row: usize, what: &str) -> Error {
    let message = format!("row {row} {what}, and nulls are not being skipped or filled");
    Error::new(ErrorKind::InvalidArgument, message)
}

/// Which rows to read, and how. They exist.
#[derive(Clone)]
pub(crate) struct Span {
    /// The shard that `rows` are counted in. Without one they are a table's ids.
    pub shard: Option<usize>,
    pub rows: Range<usize>,
    /// Whether values may be used in place in a mapped file, unverified.
    pub in_place: bool,
}

impl Span {
    pub fn with_rows(&self, rows: Range<usize>) -> Self {
        Self { rows, ..*self }
    }
}

/// An open file. An error that belongs to one column names it.
pub(crate) trait Source: Send + Sync {
    fn catalog(&self) -> &Catalog;

    /// The rows at once, for each column.
    fn read(&self, backend: &dyn Backend, request: &Request) -> Result<Vec<Decoded>>;

    /// The rows in order, in chunks of a size that suits the format.
    fn cursor(self: Arc<Self>, request: Request) -> Result<Box<dyn Cursor>>
    where
        Self: 'static;

    /// All of an entry's rows, in runs that can be read in any order at little cost: of `rows` rows
    /// each, unless the file has groups of its own.
    fn runs(&self, entry: usize, rows: usize) -> Result<Vec<Range<usize>>> {
        lists::collect(blocks(0..self.catalog().entries()[entry].rows, rows))
    }

    /// Whether skipping the nulls in these rows would change the length of a uniform dimension.
    fn has_fixed_nulls(&self, _entry: usize, _rows: Range<usize>) -> Result<bool> {
        Ok(false)
    }

    /// Checks whatever opening the file and reading every entry would not.
    fn verify_others(&self, _: &dyn Backend) -> Result<()> {
        Ok(())
    }
}

/// A place in a request's rows. It is not used again after an error.
pub(crate) trait Cursor: Send {
    /// The next chunk: the same rows of each column. There is at least one, even of no rows.
    fn next(&mut self, backend: &dyn Backend) -> Result<Option<Vec<Decoded>>>;
}

/// A [`Source`] whose tensors lie apart, and are read one at a time from any row.
pub(crate) trait Tensors: Send + Sync {
    fn listing(&self) -> &Catalog;

    fn rows(&self, backend: &dyn Backend, entry: usize, span: &Span) -> Result<Array>;

    /// About how many bytes the rows take, or 0 if a few cost as much to read as all.
    fn size(&self, entry: usize, span: &Span) -> u64;

    /// As [`Source::verify_others`].
    fn verify_unlisted(&self, _: &dyn Backend) -> Result<()> {
        Ok(())
    }
}

impl<T: Tensors> Source for T {
    fn catalog(&self) -> &Catalog {
        self.listing()
    }

    fn read(
        &self,
        backend: &dyn Backend,
        Request { columns, span }: &Request,
    ) -> Result<Vec<Decoded>> {
        each_column(backend, usize::MAX, columns.iter(), |backend, column| {
            let entry = &self.listing().entries()[column.entry];
            let rows =
                self.rows(backend, column.entry, span).map_err(|error| entry.blame(error))?;
            Ok(Decoded::whole(rows, entry))
        })
    }

    fn cursor(self: Arc<Self>, request: Request) -> Result<Box<dyn Cursor>>
    where
        Self: 'static,
    {
        Ok(by_range(self.clone(), request, move |Request { columns, span }| {
            let size = |rows| {
                let span = span.with_rows(rows);
                columns
                    .iter()
                    .map(|column| self.size(column.entry, &span))
                    .fold(0, u64::saturating_add)
            };
            first_where(span.rows.clone(), |end| size(span.rows.start..end) >= CHUNK_BYTES as u64)
        }))
    }

    fn runs(&self, entry: usize, rows: usize) -> Result<Vec<Range<usize>>> {
        let all =
            Span { shard: None, rows: 0..self.listing().entries()[entry].rows, in_place: true };
        let rows = if self.size(entry, &all) == 0 { usize::MAX } else { rows };
        lists::collect(blocks(all.rows, rows))
    }

    fn verify_others(&self, backend: &dyn Backend) -> Result<()> {
        self.verify_unlisted(backend)
    }
}

/// The cursor of a source that can read any range. `chunk_end` says at which row the first chunk of
/// a request should end.
pub(crate) fn by_range(
    source: Arc<dyn Source>,
    request: Request,
    chunk_end: impl Fn(&Request) -> usize + Send + 'static,
) -> Box<dyn Cursor> {
    Box::new(ByRange { source, rest: Some(request), chunk_end: Box::new(chunk_end) })
}

struct ByRange {
    source: Arc<dyn Source>,
    rest: Option<Request>,
    chunk_end: Box<dyn Fn(&Request) -> usize + Send>,
}

impl Cursor for ByRange {
    fn next(&mut self, backend: &dyn Backend) -> Result<Option<Vec<Decoded>>> {
        let Some(mut request) = self.rest.take() else { return Ok(None) };
        let (cut, end) = ((self.chunk_end)(&request), request.span.rows.end);
        request.span.rows.end = cut;
        let chunk = self.source.read(backend, &request)?;
        request.span.rows = cut..end;
        self.rest = (cut < end).then_some(request);
        Ok(Some(chunk))
    }
}
