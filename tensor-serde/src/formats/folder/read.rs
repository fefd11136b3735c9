//! The rows of a folder, one part after another.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tensor_core::kernel::work;
use tensor_core::kernel::{ensure, lists};
use tensor_core::{Backend, DType, Error, ErrorKind, Result, Sequential, Tensor};

use super::listing;
use super::part::{Access, Part};
use super::schema::{Column, Layout, Schema, Share};
use crate::data::{Array, Decoded, join_chunks};
use crate::formats::abreast::abreast;
use crate::formats::catalog::Catalog;
use crate::formats::format::Format;
use crate::formats::hints::Hints;
use crate::formats::open::{Opened, Opener};
use crate::formats::source::{Cursor, OnNull, Pick, Request, Source, null_fault};

/// This many parts stay open. The others are opened for each use, so that a folder of any size takes
/// few of the process's files and little memory.
const KEPT_PARTS: usize = 100;
/// The parts that each thread opens before the next wave.
const PARTS_PER_THREAD: usize = 8;
/// The rows of a chunk that is made without reading a file.
const MADE_UP_ROWS: usize = 1 << 16;

struct Folder {
    access: Access,
    format: Format,
    parts: Vec<Part>,
    catalog: Catalog,
    /// One for each entry.
    columns: Vec<Column>,
}

/// Opens the folder that `path` stands for. `progress` is told how many parts are open, of how many.
pub(crate) fn open(
    backend: &dyn Backend,
    path: &Path,
    opener: Opener,
    hints: &Hints,
    progress: &(dyn Fn(usize, usize) + Sync),
) -> Result<Opened> {
    let (root, paths) = listing::parts(path)?;
    let root = std::path::absolute(root.join(".")).unwrap_or(root);
    let (access, done) = (Access { root, opener, hints: hints.clone() }, AtomicUsize::new(0));
    let (mut parts, mut schema, mut catalog) =
        (Vec::<Part>::new(), Schema::default(), Catalog::default());
    let (mut first, mut without_rows) = (None::<Format>, None);
    for wave in paths.chunks(PARTS_PER_THREAD * backend.threads().get()) {
        let opened = work::map(backend, wave.iter(), |path| {
            let opened = Part::open(backend, &access, path);
            progress(done.fetch_add(1, Ordering::Relaxed) + 1, paths.len());
            opened
        });
        for (mut part, (format, source)) in lists::try_collect(opened)?.into_iter().flatten() {
            // Text without rows does not show its columns.
            if format.is_text() && part.rows == 0 && source.catalog().unreadable().next().is_none()
            {
                without_rows.get_or_insert((format, source));
                continue;
            }
            let first = *first.get_or_insert(format);
            ensure(format.feature() == first.feature(), ErrorKind::InvalidArgument, || {
                format!("{:?} is {first}, but {:?} is {format}", parts[0].path, part.path)
            })?;
            if parts.is_empty() {
                catalog.metadata = source.catalog().metadata.clone();
            }
            part.kept = (parts.len() < KEPT_PARTS).then(|| source.clone());
            lists::push(&mut parts, part)?;
            schema.add(&parts, source.catalog(), first)?;
        }
    }
    let Some(format) = first else {
        return without_rows
            .ok_or_else(|| Error::new(ErrorKind::Missing, "the folder's files are all empty"));
    };
    let columns = schema.finish(&parts, format, &mut catalog)?;
    Ok((format, Arc::new(Folder { access, format, parts, catalog, columns })))
}

impl Layout {
    /// Each place that has some of `rows`, with those counted from its start. There is at least one.
    fn pieces(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        let first = self.ends.partition_point(|&end| end <= rows.start);
        let pieces = (first..self.ends.len()).map(move |place| {
            let start = self.start(place);
            (place, rows.start.max(start) - start..rows.end.clamp(start, self.ends[place]) - start)
        });
        let pieces = pieces.take_while(move |&(place, _)| self.start(place) < rows.end);
        pieces
            .filter(|(_, rows)| !rows.is_empty())
            .chain((rows.start >= rows.end).then_some((0, 0..0)))
    }

    fn start(&self, place: usize) -> usize {
        place.checked_sub(1).map_or(0, |before| self.ends[before])
    }
}

/// A request for some rows of one part.
struct Reading {
    source: Arc<dyn Source>,
    /// For the columns that the file has, in its own terms.
    stored: Request,
}

impl Folder {
    fn layout(&self, pick: &Pick) -> &Arc<Layout> {
        &self.columns[pick.entry].layout
    }

    fn part(&self, picks: &[Pick], place: usize) -> &Part {
        &self.parts[self.layout(&picks[0]).parts[place]]
    }

    /// The request, cut into those whose columns lie in the same parts.
    fn aligned(&self, request: &Request) -> Vec<Request> {
        let runs = request.columns.chunk_by(|a, b| Arc::ptr_eq(self.layout(a), self.layout(b)));
        runs.map(|picks| Request { columns: picks.into(), span: request.span.clone() }).collect()
    }

    fn begin(
        &self,
        backend: &dyn Backend,
        request: &Request,
        place: usize,
        rows: Range<usize>,
    ) -> Result<Reading> {
        let part = self.part(&request.columns, place);
        let (source, mut columns) = (part.source(backend, &self.access)?, Vec::new());
        for pick in &request.columns {
            let Share::Stored(position) = self.columns[pick.entry].shares[place] else { continue };
            let own = source.catalog().entries().get(position);
            let own = own.filter(|own| {
                own.name == self.catalog.entries()[pick.entry].name && rows.end <= own.rows
            });
            columns.push(match own.ok_or_else(|| part.changed())? {
                own if own.is_blank && !self.format.is_text() => {
                    Pick::plain(position, own, pick.nulls)
                }
                _ => Pick { entry: position, ..*pick },
            });
        }
        Ok(Reading { source, stored: Request { columns, span: request.span.with_rows(rows) } })
    }

    /// All `picks` of the `rows` of a part, given those that were `stored` there.
    fn complete(
        &self,
        backend: &dyn Backend,
        picks: &[Pick],
        place: usize,
        rows: Range<usize>,
        stored: Vec<Decoded>,
    ) -> Result<Vec<Decoded>> {
        let mut stored = stored.into_iter();
        let mut column = |pick: &Pick| {
            let decoded = match &self.columns[pick.entry].shares[place] {
                Share::Stored(_) => {
                    stored.next().expect("a format gives each column that is asked for")
                }
                Share::Constant(value) => constant(backend, value, pick, rows.len())?,
                Share::Nulls if pick.nulls == OnNull::Refuse && !rows.is_empty() => {
                    return Err(null_fault(rows.start, "lacks the column"));
                }
                Share::Nulls => {
                    let array = Array::dense(Tensor::<i64>::zeros([rows.len()])?.into());
                    Decoded { array, is_text: false, nulls: lists::collect(0..rows.len())? }
                }
            };
            let decoded = deepened(decoded, pick)?;
            Ok(Decoded {
                array: decoded.array.convert(backend, pick.dtype, rows.start)?,
                ..decoded
            })
        };
        picks
            .iter()
            .map(|pick| column(pick).map_err(|e| self.catalog.entries()[pick.entry].blame(e)))
            .collect()
    }

    fn read_aligned(&self, backend: &dyn Backend, request: &Request) -> Result<Vec<Decoded>> {
        let pieces =
            lists::collect(self.layout(&request.columns[0]).pieces(request.span.rows.clone()))?;
        let chunks = work::map(backend, pieces.into_iter(), |(place, rows)| {
            let Reading { source, stored } = self.begin(backend, request, place, rows.clone())?;
            let stored = if stored.columns.is_empty() {
                Ok(Vec::new())
            } else {
                source.read(backend, &stored)
            };
            let chunk = stored
                .and_then(|stored| self.complete(backend, &request.columns, place, rows, stored));
            chunk.map_err(|error| self.part(&request.columns, place).blame(error))
        });
        join_chunks(backend, lists::try_collect(chunks)?)
    }
}

/// `rows` rows of a partition's value, which is an integer unless strings are picked.
fn constant(backend: &dyn Backend, value: &str, pick: &Pick, rows: usize) -> Result<Decoded> {
    let one = match value.parse::<i64>() {
        Ok(integer) if !pick.is_text => Array::dense(Tensor::from(vec![integer]).into()),
        _ => {
            ensure(pick.is_text && pick.depth == 0, ErrorKind::Type, || {
                format!("{value:?} is one string")
            })?;
            Array {
                values: Tensor::from(Vec::from(value)).into(),
                levels: vec![vec![0, value.len() as i64].into()],
            }
        }
    };
    Ok(Decoded {
        array: one.gather(backend, &lists::filled(0, rows)?)?,
        is_text: pick.is_text,
        nulls: Vec::new(),
    })
}

/// Rows that have only nulls and empty lists, as the deeper lists or the strings that are picked.
/// Any others are those already.
fn deepened(rows: Decoded, pick: &Pick) -> Result<Decoded> {
    let due = pick.depth + usize::from(pick.is_text);
    if rows.array.levels.len() + rows.array.values.shape().len() > due {
        return Ok(rows);
    }
    let Decoded { array: Array { values, mut levels }, nulls, .. } = rows;
    ensure(nulls.len() == values.shape()[0], ErrorKind::Type, || "it holds no lists".into())?;
    let nulls = if levels.len() == pick.depth { nulls } else { Vec::new() };
    levels.push(Tensor::zeros([values.shape()[0] + 1])?);
    levels.resize(due, vec![0].into());
    let values =
        Array::build(if pick.is_text { DType::U8 } else { pick.dtype }, &[0], |_| Ok(()))?.values;
    Ok(Decoded { array: Array { values, levels }, is_text: pick.is_text, nulls })
}

impl Source for Folder {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn read(&self, backend: &dyn Backend, request: &Request) -> Result<Vec<Decoded>> {
        let mut columns = Vec::new();
        for request in self.aligned(request) {
            columns.extend(self.read_aligned(backend, &request)?);
        }
        Ok(columns)
    }

    fn cursor(self: Arc<Self>, request: Request) -> Result<Box<dyn Cursor>> {
        let chain = |request: Request| {
            let pieces =
                lists::collect(self.layout(&request.columns[0]).pieces(request.span.rows.clone()))?;
            Ok(Box::new(Chain {
                folder: self.clone(),
                request,
                pieces: pieces.into_iter(),
                current: None,
            }) as _)
        };
        self.aligned(&request).into_iter().map(chain).collect::<Result<_>>().map(abreast)
    }

    fn runs(&self, entry: usize, rows: usize) -> Result<Vec<Range<usize>>> {
        let (Column { layout, shares }, mut all) = (&self.columns[entry], Vec::new());
        for (place, (&part, share)) in layout.parts.iter().zip(shares).enumerate() {
            let (start, end) = (layout.start(place), layout.ends[place]);
            let position = if let Share::Stored(position) = *share { position } else { 0 };
            match self.parts[part].kept.as_ref().filter(|_| start < end) {
                Some(source) => (source.runs(position, rows)?.into_iter()).try_for_each(|run| {
                    lists::push(&mut all, start + run.start..start + run.end)
                })?,
                None => lists::push(&mut all, start..end)?,
            }
        }
        Ok(all)
    }

    fn has_fixed_nulls(&self, entry: usize, rows: Range<usize>) -> Result<bool> {
        let Column { layout, shares } = &self.columns[entry];
        for (place, rows) in layout.pieces(rows).filter(|_| self.format.is_columnar()) {
            let (part, Share::Stored(position)) =
                (&self.parts[layout.parts[place]], &shares[place])
            else {
                continue;
            };
            let found = part.source(&Sequential, &self.access)?.has_fixed_nulls(*position, rows);
            if found.map_err(|error| part.blame(error))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn verify_others(&self, backend: &dyn Backend) -> Result<()> {
        self.parts.iter().try_for_each(|part| {
            part.source(backend, &self.access)?
                .verify_others(backend)
                .map_err(|error| part.blame(error))
        })
    }
}

/// The cursors of the parts, one after another.
struct Chain {
    folder: Arc<Folder>,
    request: Request,
    pieces: std::vec::IntoIter<(usize, Range<usize>)>,
    current: Option<Current>,
}

/// A place, its rows that are left, and its cursor unless it has none of the columns.
type Current = (usize, Range<usize>, Option<Box<dyn Cursor>>);

impl Cursor for Chain {
    fn next(&mut self, backend: &dyn Backend) -> Result<Option<Vec<Decoded>>> {
        let (folder, picks) = (&self.folder, &self.request.columns);
        let (place, rest, mut cursor) = match self.current.take() {
            Some(current) => current,
            None => {
                let Some((place, rows)) = self.pieces.next() else { return Ok(None) };
                let Reading { source, stored } =
                    folder.begin(backend, &self.request, place, rows.clone())?;
                let cursor =
                    (!stored.columns.is_empty()).then(|| source.cursor(stored)).transpose();
                (place, rows, cursor.map_err(|error| folder.part(picks, place).blame(error))?)
            }
        };
        let part = folder.part(picks, place);
        let stored = match &mut cursor {
            Some(cursor) => cursor
                .next(backend)
                .map_err(|error| part.blame(error))?
                .ok_or_else(|| part.changed())?,
            None => Vec::new(),
        };
        let end = rest.start + stored.first().map_or(rest.len().min(MADE_UP_ROWS), Decoded::rows);
        self.current = (end < rest.end).then_some((place, end..rest.end, cursor));
        let chunk = folder.complete(backend, picks, place, rest.start..end, stored);
        chunk.map(Some).map_err(|error| part.blame(error))
    }
}
