//! Reading the columns of a file that is a sequence of record batches or row groups.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{RecordBatch, new_empty_array};
use arrow_schema::SchemaRef;
use tensor_core::kernel::{lists, work};
use tensor_core::{Backend, ErrorKind, Result, Sequential};

use super::guard::decode;
use super::import;
use super::types::{self, Described, Leaf};
use crate::data::{Array, Decoded, Entry, Standing, each_column, join_chunks, size_of_chunk};
use crate::formats::abreast::{abreast, share_of_a_chunk};
use crate::formats::catalog::{Catalog, Unreadable};
use crate::formats::source::{CHUNK_BYTES, Cursor, OnNull, Pick, Request, Source, Span, by_range};
use crate::io::{corrupt, unsupported};

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// IPC or Parquet. A *group* is a record batch of the one, and a row group of the other.
pub trait Columnar: Send + Sync + 'static {
    /// The rows of `groups` as Arrow's own decoder gives them: the `columns`, which ascend, with at
    /// least the `leaves`.
    fn batches(&self, columns: &[usize], leaves: &[usize], groups: Range<usize>)
    -> Result<Batches>;

    /// Rows of one leaf, decoded on all threads and straight into the result. It fails on all that
    /// is out of the [`ordinary`], and leaves that to [`batches`](Self::batches).
    fn direct(&self, backend: &dyn Backend, target: Target) -> Result<Decoded>;

    /// The size of a group, if it has to be read at once. Otherwise there are [`steps`](Self::steps).
    fn whole_bytes(&self, _group: usize) -> Option<u64> {
        None
    }

    /// [`direct`](Self::direct) in chunks of about `bytes`.
    fn steps(&self, _: Target, _bytes: usize) -> Result<Box<dyn Cursor>> {
        some(None)
    }
}

/// Some rows of one leaf.
pub struct Target {
    pub leaf: Leaf,
    pub entry: Entry,
    pub on_null: OnNull,
    pub pieces: Vec<Piece>,
}

/// Rows of one group, counted from its start.
pub struct Piece {
    pub group: usize,
    pub rows: Range<usize>,
}

/// Ends [`Columnar::direct`] unless `condition` holds: at a rare type or encoding, a null that is
/// refused, or damage. Nobody sees the error, since Arrow's decoder then reads the column or says
/// what is wrong with it.
pub fn ordinary(condition: bool) -> Result<()> {
    some(condition.then_some(()))
}

/// [`ordinary`] for what may be missing.
pub fn some<T>(value: Option<T>) -> Result<T> {
    value.ok_or_else(|| unsupported(""))
}

/// What came of the direct way, unless it has to be left to Arrow's decoder.
fn if_ordinary<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() != ErrorKind::OutOfMemory => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Columns(Arc<Shared>);

struct Shared {
    table: Box<dyn Columnar>,
    schema: SchemaRef,
    /// The first row of each group, and the number of rows.
    starts: Vec<usize>,
    catalog: Catalog,
    /// One for each entry.
    leaves: Vec<Leaf>,
}

impl Columns {
    pub fn new(
        table: impl Columnar,
        schema: SchemaRef,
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
        let (mut catalog, mut leaves) = (Catalog::with_metadata(metadata), Vec::new());
        let all = types::describe(schema.fields().iter().map(AsRef::as_ref), rows);
        let any_lists = all.iter().any(|own| own.has_numbers && own.has_lists);
        for Described { name, leaf, entry, has_numbers, has_lists } in all {
            let is_rival = has_numbers && has_lists == any_lists;
            match entry {
                Ok(mut entry) => {
                    if entry.standing == Standing::Rival && !is_rival {
                        entry.standing = Standing::Aside;
                    }
                    catalog.add(entry);
                    leaves.push(leaf);
                }
                Err(why) if is_rival => catalog.add_other(Unreadable::rival(name, why)),
                Err(why) => catalog.add_other(Unreadable::aside(name, why)),
            }
        }
        Ok(Self(Arc::new(Shared { table: Box::new(table), schema, starts, catalog, leaves })))
    }

    fn entry(&self, pick: &Pick) -> &Entry {
        &self.0.catalog.entries()[pick.entry]
    }

    /// The groups that hold `rows`.
    fn groups(&self, rows: &Range<usize>) -> Range<usize> {
        let first = self.0.starts[1..].partition_point(|&end| end <= rows.start);
        let end = self.0.starts.partition_point(|&start| start < rows.end);
        first..if rows.is_empty() { first } else { end }
    }

    fn target(&self, pick: &Pick, rows: &Range<usize>) -> Result<Target> {
        let piece = |group: usize| {
            let (start, end) = (self.0.starts[group], self.0.starts[group + 1]);
            Piece { group, rows: rows.start.max(start) - start..rows.end.min(end) - start }
        };
        let pieces =
            lists::collect(self.groups(rows).map(piece).filter(|piece| !piece.rows.is_empty()))?;
        let (leaf, entry) = (self.0.leaves[pick.entry].clone(), self.entry(pick).clone());
        let is_permuted = leaf.tensor.as_ref().is_some_and(|tensor| tensor.permutation.is_some());
        ordinary(
            pick.nulls != OnNull::Loosen && !is_permuted && !entry.uniform_dims().contains(&0),
        )?;
        Ok(Target { leaf, entry, on_null: pick.nulls, pieces })
    }

    /// A cursor through Arrow's decoder, whose chunks have at least `bytes`.
    fn importing(&self, picks: &[Pick], rows: Range<usize>, bytes: usize) -> Result<Importing> {
        let leaves = picks.iter().map(|pick| &self.0.leaves[pick.entry]);
        let mut columns = Vec::from_iter(leaves.clone().map(|leaf| leaf.column));
        columns.sort_unstable();
        columns.dedup();
        let (numbers, groups) =
            (Vec::from_iter(leaves.map(|leaf| leaf.number)), self.groups(&rows));
        Ok(Importing {
            source: self.clone(),
            picks: picks.into(),
            position: self.0.starts[groups.start],
            batches: self.0.table.batches(&columns, &numbers, groups)?,
            columns,
            rest: Some(rows),
            bytes,
        })
    }

    /// Columns through Arrow's decoder, a group a task.
    fn decode(
        &self,
        backend: &dyn Backend,
        picks: &[Pick],
        rows: &Range<usize>,
    ) -> Result<Vec<Decoded>> {
        let groups = self.groups(rows);
        let parts = work::Parts::equal(groups.len(), work::task_count(backend, usize::MAX));
        let decoded = work::map(backend, parts.ranges(), |own| {
            let [start, end] =
                [own.start, own.end].map(|group| self.0.starts[groups.start + group]);
            let mut batches = self.importing(picks, start.max(rows.start)..end.min(rows.end), 0)?;
            lists::try_collect(std::iter::from_fn(|| batches.next_batch().transpose()))
        });
        let mut chunks = lists::collect(lists::try_collect(decoded)?.into_iter().flatten())?;
        if let [only] = chunks.as_mut_slice() {
            // A lone chunk is copied too, so that what is loaded can always be written to.
            for column in only {
                column.array = Array::copy_of(backend, &column.array.slab())?;
            }
        }
        join_chunks(backend, chunks)
    }

    /// The row at which a chunk of whole groups that starts with `rows` should end.
    fn chunk_end(&self, rows: &Range<usize>) -> usize {
        let mut bytes = 0;
        let last = self.groups(rows).find(|&group| {
            bytes += self.0.table.whole_bytes(group).unwrap_or(0);
            bytes >= CHUNK_BYTES as u64
        });
        last.map_or(rows.end, |group| self.0.starts[group + 1].min(rows.end))
    }
}

impl Source for Columns {
    fn catalog(&self) -> &Catalog {
        &self.0.catalog
    }

    fn read(
        &self,
        backend: &dyn Backend,
        Request { columns, span }: &Request,
    ) -> Result<Vec<Decoded>> {
        let direct = each_column(backend, usize::MAX, columns.iter(), |backend, pick| {
            if_ordinary(
                self.target(pick, &span.rows)
                    .and_then(|target| self.0.table.direct(backend, target)),
            )
        })?;
        let left = columns.iter().zip(&direct).filter(|(_, direct)| direct.is_none());
        let mut decoded = match Vec::from_iter(left.map(|(pick, _)| *pick)).as_slice() {
            [] => Vec::new(),
            left => self.decode(backend, left, &span.rows)?,
        }
        .into_iter();
        Ok(direct.into_iter().filter_map(|direct| direct.or_else(|| decoded.next())).collect())
    }

    fn cursor(self: Arc<Self>, request: Request) -> Result<Box<dyn Cursor>> {
        let rows = &request.span.rows;
        if rows.is_empty() || self.0.table.whole_bytes(self.groups(rows).start).is_some() {
            return Ok(by_range(self.clone(), request, move |request| {
                self.chunk_end(&request.span.rows)
            }));
        }
        let bytes = share_of_a_chunk(request.columns.len());
        let lane = |&pick: &Pick| {
            let direct =
                self.target(&pick, rows).and_then(|target| self.0.table.steps(target, bytes));
            let (source, rest, direct) = (Self::clone(&self), rows.clone(), if_ordinary(direct)?);
            Ok(Box::new(Lane { source, pick, rest, bytes, direct, importing: None }) as _)
        };
        request.columns.iter().map(lane).collect::<Result<_>>().map(abreast)
    }

    fn runs(&self, _: usize, _: usize) -> Result<Vec<Range<usize>>> {
        lists::collect(self.0.starts.windows(2).map(|ends| ends[0]..ends[1]))
    }

    fn has_fixed_nulls(&self, entry: usize, rows: Range<usize>) -> Result<bool> {
        let pick = Pick::plain(entry, &self.0.catalog.entries()[entry], OnNull::Fill);
        let request =
            Request { columns: vec![pick], span: Span { shard: None, rows, in_place: true } };
        let mut cursor = Arc::new(self.clone()).cursor(request)?;
        while let Some(chunk) = cursor.next(&Sequential)? {
            if !chunk[0].nulls.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// One column in steps: directly for as long as that goes, and from there on through Arrow's decoder.
struct Lane {
    source: Columns,
    pick: Pick,
    rest: Range<usize>,
    bytes: usize,
    direct: Option<Box<dyn Cursor>>,
    importing: Option<Importing>,
}

impl Cursor for Lane {
    fn next(&mut self, backend: &dyn Backend) -> Result<Option<Vec<Decoded>>> {
        if self.rest.is_empty() {
            return Ok(None);
        }
        if let Some(mut direct) = self.direct.take()
            && let Some(Some(chunk)) = if_ordinary(direct.next(backend))?
        {
            (self.direct, self.rest.start) = (Some(direct), self.rest.start + chunk[0].rows());
            return Ok(Some(chunk));
        }
        match &mut self.importing {
            Some(importing) => importing,
            none => {
                none.insert(self.source.importing(&[self.pick], self.rest.clone(), self.bytes)?)
            }
        }
        .next(backend)
    }
}

/// Cuts a table's batches to the rows that are wanted, and imports those.
struct Importing {
    source: Columns,
    picks: Vec<Pick>,
    batches: Batches,
    /// The columns of a batch, by their position in the schema.
    columns: Vec<usize>,
    /// The first row of the next batch.
    position: usize,
    rest: Option<Range<usize>>,
    bytes: usize,
}

impl Importing {
    /// There is at least one.
    fn next_batch(&mut self) -> Result<Option<Vec<Decoded>>> {
        let Some(rows) = self.rest.take() else { return Ok(None) };
        let shared = &self.source.0;
        let (mut batch, mut wanted) = (None, rows.start..rows.start);
        while wanted.is_empty() && !rows.is_empty() {
            let start = self.position;
            let ends =
                || corrupt(format_args!("the column ends at row {start}: the file is damaged"));
            let whole = self.batches.next().ok_or_else(ends)??;
            if whole.num_columns() != self.columns.len() {
                return Err(ends());
            }
            self.position += whole.num_rows();
            wanted.end = self.position.clamp(rows.start, rows.end);
            batch = (!wanted.is_empty()).then(|| whole.slice(wanted.start - start, wanted.len()));
        }
        self.rest = (wanted.end < rows.end).then_some(wanted.end..rows.end);
        let import = |pick: &Pick| {
            let (leaf, entry) = (&shared.leaves[pick.entry], self.source.entry(pick));
            let array = match &batch {
                Some(batch) => {
                    batch.column(self.columns.partition_point(|&at| at < leaf.column)).clone()
                }
                None => decode(|| {
                    Result::<_>::Ok(new_empty_array(shared.schema.field(leaf.column).data_type()))
                })?,
            };
            import::rows(&array, leaf, entry, pick.nulls, wanted.start)
                .map_err(|error| entry.blame(error))
        };
        self.picks.iter().map(import).collect::<Result<_>>().map(Some)
    }
}

impl Cursor for Importing {
    fn next(&mut self, backend: &dyn Backend) -> Result<Option<Vec<Decoded>>> {
        let (mut chunks, mut bytes) = (Vec::new(), 0);
        while bytes <= self.bytes
            && let Some(chunk) = self.next_batch()?
        {
            bytes += size_of_chunk(&chunk) + size_of::<Decoded>();
            lists::push(&mut chunks, chunk)?;
        }
        (!chunks.is_empty()).then(|| join_chunks(backend, chunks)).transpose()
    }
}
