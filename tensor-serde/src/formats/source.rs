//! What a format provides in order to be read.

use std::collections::BTreeMap;
use std::ops::Range;

use tensor_core::kernel::work::first_where;
use tensor_core::{Backend, Result};

use crate::data::{Array, Entry};

/// About how many bytes a format reads at a time. Fewer would spend more on the blocks and pages
/// that a chunk only touches, and more would raise a streaming reader's memory.
pub(crate) const CHUNK_BYTES: usize = 8 << 20;

/// What to do with the nulls that Arrow, Parquet and JSON can hold, and tensors cannot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Nulls {
    /// Fail, and name the row.
    #[default]
    Error,
    /// A null list becomes empty, and a null number is dropped.
    Skip,
}

/// Something in a file that cannot be read as a tensor, such as a column of strings.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unreadable {
    /// The name of the member, column or field.
    pub name: String,
    /// Why it is not read.
    pub reason: String,
    /// Whether a caller who gives no name may have meant it, so that no other is read in its place.
    pub(crate) is_rival: bool,
}

impl Unreadable {
    /// What was meant as a tensor.
    pub(crate) fn rival(name: impl Into<String>, reason: impl ToString) -> Self {
        Self { name: name.into(), reason: reason.to_string(), is_rival: true }
    }

    /// What plainly is something else.
    pub(crate) fn aside(name: impl Into<String>, reason: impl ToString) -> Self {
        Self { is_rival: false, ..Self::rival(name, reason) }
    }
}

/// What a file holds.
#[derive(Default)]
pub(crate) struct Catalog {
    pub entries: Vec<Entry>,
    pub others: Vec<Unreadable>,
    pub metadata: BTreeMap<String, String>,
}

/// Which rows to read. They exist.
#[derive(Clone)]
pub(crate) struct Request<'a> {
    pub backend: &'a dyn Backend,
    /// A position in the catalog's entries.
    pub entry: usize,
    /// The shard that `rows` are counted in. Without one they are a table's ids.
    pub shard: Option<usize>,
    pub rows: Range<usize>,
    pub nulls: Nulls,
    /// Whether values may be used in place in a mapped file, unverified.
    pub in_place: bool,
}

/// At least one run of rows, even if the request has none.
pub(crate) type Chunks<'a> = Box<dyn Iterator<Item = Result<Array>> + Send + 'a>;

/// An open file.
pub(crate) trait Source: Send + Sync {
    fn catalog(&self) -> &Catalog;

    /// The rows in order, in runs of a size that suits the format.
    fn chunks<'a>(&'a self, request: Request<'a>) -> Result<Chunks<'a>>;

    /// The rows at once.
    fn read(&self, request: Request<'_>) -> Result<Array> {
        Array::concat(self.chunks(request)?.collect::<Result<_>>()?)
    }

    /// Checks whatever reading every entry would not.
    fn verify_others(&self, _: &dyn Backend) -> Result<()> {
        Ok(())
    }
}

/// [`Source::chunks`] for a format that can read any range. `size` estimates a range's bytes.
pub(crate) fn chunks_by_range<'a>(
    source: &'a dyn Source,
    request: Request<'a>,
    size: impl Fn(Range<usize>) -> u64 + Send + 'a,
) -> Chunks<'a> {
    let (mut next, end) = (Some(request.rows.start), request.rows.end);
    Box::new(std::iter::from_fn(move || {
        let start = next?;
        let stop = first_where(start..end, |stop| size(start..stop) >= CHUNK_BYTES as u64);
        next = (stop < end).then_some(stop);
        Some(source.read(Request { rows: start..stop, ..request.clone() }))
    }))
}
