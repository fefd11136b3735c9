//! Reading the columns of a file that is a sequence of record batches or row groups.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, new_empty_array};
use arrow_schema::{DataType, Schema};
use tensor_core::kernel::{lists, work};
use tensor_core::{Backend, ErrorKind, Result};

use super::{import, types};
use crate::data::{Array, Entry};
use crate::formats::catalog::{Catalog, Unreadable};
use crate::formats::source::{Cursor, Nulls, Request, Source};
use crate::io::{corrupt, unsupported};

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// IPC or Parquet. A *group* is a record batch of the one, and a row group of the other.
pub trait Columnar: Send + Sync + 'static {
    /// The rows of `groups` as Arrow's own decoder gives them. The `columns` ascend.
    fn batches(&self, columns: &[usize], groups: Range<usize>) -> Result<Batches>;

    /// Rows of one column, decoded on all threads and straight into the result. It fails on all
    /// that is out of the [`ordinary`], and leaves that to [`batches`](Self::batches).
    fn direct(
        &self,
        backend: &dyn Backend,
        column: usize,
        entry: &Entry,
        pieces: &[Piece],
    ) -> Result<Array>;
}

/// Rows of one group, counted from its start.
pub struct Piece {
    pub group: usize,
    pub rows: Range<usize>,
}

/// Ends [`Columnar::direct`] unless `condition` holds: at a null, a rare encoding, or damage. Nobody
/// sees the error, since Arrow's decoder then reads the column or says what is wrong with it.
pub fn ordinary(condition: bool) -> Result<()> {
    some(condition.then_some(()))
}

/// [`ordinary`] for what may be missing.
pub fn some<T>(value: Option<T>) -> Result<T> {
    value.ok_or_else(|| unsupported(""))
}

pub struct Columns {
    table: Box<dyn Columnar>,
    /// The first row of each group, and the number of rows.
    starts: Vec<usize>,
    catalog: Catalog,
    /// For each entry, its position in the schema and its type.
    columns: Vec<(usize, DataType)>,
}

impl Columns {
    pub fn new(
        table: impl Columnar,
        schema: &Schema,
        group_rows: impl IntoIterator<Item = i64>,
    ) -> Result<Self> {
        let (mut starts, mut rows) = (vec![0], 0usize);
        for more in group_rows {
            let total = usize::try_from(more).ok().and_then(|more| rows.checked_add(more));
            rows =
                total.ok_or_else(|| corrupt(format!("a group of rows claims {more} of them")))?;
            lists::push(&mut starts, rows)?;
        }
        let metadata = schema.metadata().iter().map(|(key, value)| (key.clone(), value.clone()));
        let (mut catalog, mut columns) = (Catalog::with_metadata(metadata), Vec::new());
        let any_lists = schema.fields().iter().any(|field| types::lists_numbers(field.data_type()));
        for (position, field) in schema.fields().iter().enumerate() {
            let (name, data_type) = (field.name(), field.data_type());
            let is_rival =
                types::has_numbers(data_type) && types::lists_numbers(data_type) == any_lists;
            match import::describe(name, data_type, rows) {
                Ok(entry) => {
                    catalog.add(entry);
                    columns.push((position, data_type.clone()));
                }
                Err(why) if is_rival => catalog.add_other(Unreadable::rival(name, why)),
                Err(why) => catalog.add_other(Unreadable::aside(name, why)),
            }
        }
        Ok(Self { table: Box::new(table), starts, catalog, columns })
    }

    /// The groups that hold `rows`.
    fn groups(&self, rows: &Range<usize>) -> Range<usize> {
        let first = self.starts[1..].partition_point(|&end| end <= rows.start);
        first..if rows.is_empty() {
            first
        } else {
            self.starts.partition_point(|&start| start < rows.end)
        }
    }

    fn pieces(&self, rows: &Range<usize>) -> Result<Vec<Piece>> {
        let piece = |group: usize| {
            let (start, end) = (self.starts[group], self.starts[group + 1]);
            Piece { group, rows: rows.start.max(start) - start..rows.end.min(end) - start }
        };
        lists::collect(self.groups(rows).map(piece).filter(|piece| !piece.rows.is_empty()))
    }

    fn arrays(&self, entries: &[usize], rows: Range<usize>) -> Result<Arrays> {
        let mut decoded = Vec::from_iter(entries.iter().map(|&entry| self.columns[entry].0));
        decoded.sort_unstable();
        let columns = entries.iter().map(|&entry| {
            let (position, data_type) = &self.columns[entry];
            (decoded.partition_point(|other| other < position), data_type.clone())
        });
        let groups = self.groups(&rows);
        Ok(Arrays {
            columns: columns.collect(),
            position: self.starts[groups.start],
            batches: self.table.batches(&decoded, groups)?,
            rest: Some(rows),
        })
    }

    /// For each column, whether skipping nulls makes its uniform dimensions ragged. All chunks need
    /// one shape, so this takes a pass of its own.
    fn loosened(&self, entries: &[usize], rows: &Range<usize>, nulls: Nulls) -> Result<Vec<bool>> {
        let (all, mut loosen) = (self.catalog.entries(), vec![false; entries.len()]);
        if nulls == Nulls::Skip && entries.iter().any(|&entry| !all[entry].inner.is_empty()) {
            let mut arrays = self.arrays(entries, rows.clone())?;
            while let Some((_, arrays)) = arrays.next()? {
                for ((loosen, array), &entry) in loosen.iter_mut().zip(arrays).zip(entries) {
                    *loosen |= import::has_fixed_nulls(&array, &all[entry]);
                }
            }
        }
        Ok(loosen)
    }

    /// One column through Arrow's decoder, a group a task.
    fn decode(&self, backend: &dyn Backend, entry: usize, request: &Request) -> Result<Array> {
        let (rows, nulls) = (&request.span.rows, request.span.nulls);
        let loosen = self.loosened(&[entry], rows, nulls)?[0];
        let parts =
            work::Parts::equal(self.groups(rows).len(), work::task_count(backend, usize::MAX));
        let first = self.groups(rows).start;
        let decoded = work::map(backend, parts.ranges(), |groups| {
            let [start, end] = [groups.start, groups.end].map(|group| self.starts[first + group]);
            let mut arrays = self.arrays(&[entry], start.max(rows.start)..end.min(rows.end))?;
            let chunks = std::iter::from_fn(|| arrays.next().transpose()).map(|chunk| {
                let (first_row, arrays) = chunk?;
                import::rows(&arrays[0], &self.catalog.entries()[entry], loosen, nulls, first_row)
            });
            lists::try_collect(chunks)
        });
        let chunks = lists::collect(lists::try_collect(decoded)?.into_iter().flatten())?;
        match chunks.as_slice() {
            // A lone chunk is copied too, so that what is loaded can always be written to.
            [only] => Array::copy_of(backend, &only.slab()),
            _ => Array::concat(backend, chunks),
        }
    }
}

impl Source for Columns {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn read(&self, backend: &dyn Backend, request: &Request) -> Result<Vec<Array>> {
        let pieces = self.pieces(&request.span.rows)?;
        let read = |entry: usize| {
            let (column, described) = (self.columns[entry].0, &self.catalog.entries()[entry]);
            match self.table.direct(backend, column, described, &pieces) {
                Err(error) if error.kind() != ErrorKind::OutOfMemory => {
                    self.decode(backend, entry, request)
                }
                direct => direct,
            }
        };
        request.columns.iter().map(|column| read(column.entry)).collect()
    }

    fn cursor(self: Arc<Self>, Request { columns, span }: Request) -> Result<Box<dyn Cursor>> {
        let entries = Vec::from_iter(columns.iter().map(|column| column.entry));
        let loosen = self.loosened(&entries, &span.rows, span.nulls)?;
        let arrays = self.arrays(&entries, span.rows)?;
        Ok(Box::new(Importing { source: self, entries, loosen, nulls: span.nulls, arrays }))
    }
}

/// Cuts a table's batches to the rows that are wanted.
struct Arrays {
    batches: Batches,
    /// For each column, its position in a batch and its type.
    columns: Vec<(usize, DataType)>,
    /// The first row of the next batch.
    position: usize,
    rest: Option<Range<usize>>,
}

impl Arrays {
    /// The number of the next row, and an array for each column. There is at least one chunk.
    fn next(&mut self) -> Result<Option<(usize, Vec<ArrayRef>)>> {
        let Some(rows) = self.rest.take() else { return Ok(None) };
        if rows.is_empty() {
            let empty = self.columns.iter().map(|(_, data_type)| new_empty_array(data_type));
            return Ok(Some((rows.start, empty.collect())));
        }
        loop {
            let start = self.position;
            let ends =
                || corrupt(format_args!("the column ends at row {start}: the file is damaged"));
            let batch = self.batches.next().ok_or_else(ends)??;
            self.position += batch.num_rows();
            let wanted = rows.start..self.position.min(rows.end);
            if wanted.is_empty() {
                continue;
            }
            let arrays = self.columns.iter().map(|(position, data_type)| {
                let array =
                    batch.columns().get(*position).filter(|array| array.data_type() == data_type);
                Ok(array.ok_or_else(ends)?.slice(wanted.start - start, wanted.len()))
            });
            let arrays = arrays.collect::<Result<_>>()?;
            self.rest = (wanted.end < rows.end).then_some(wanted.end..rows.end);
            return Ok(Some((wanted.start, arrays)));
        }
    }
}

struct Importing {
    source: Arc<Columns>,
    entries: Vec<usize>,
    loosen: Vec<bool>,
    nulls: Nulls,
    arrays: Arrays,
}

impl Cursor for Importing {
    fn next(&mut self, _: &dyn Backend) -> Result<Option<Vec<Array>>> {
        let Some((first_row, arrays)) = self.arrays.next()? else { return Ok(None) };
        let columns = arrays.iter().zip(&self.entries).zip(&self.loosen);
        let rows = columns.map(|((array, &entry), &loosen)| {
            let entry = &self.source.catalog.entries()[entry];
            import::rows(array, entry, loosen, self.nulls, first_row)
        });
        rows.collect::<Result<_>>().map(Some)
    }
}
