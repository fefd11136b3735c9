//! Checking the options against a file, before any value is read.

use tensor_core::kernel::{ensure, lists, resolve_rows};
use tensor_core::{AnySharded, AnyTensor, Backend, DType, Error, ErrorKind, Partition, Result};

use super::options::Load;
use crate::data::{Array, DEFAULT_NAME, Entry, Kind, Loadable, Stored};
use crate::formats::{Catalog, Format, Pick, Request, Source, Span};
use crate::io::unsupported;

/// The kind and the element type that the caller's Rust type stands for, where it fixes them.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    kind: Option<Kind>,
    dtype: Option<DType>,
}

impl Wanted {
    pub fn of<L: Loadable>() -> Self {
        Self { kind: L::STORED_KIND, dtype: L::STORED_DTYPE }
    }
}

/// A read that is known to make sense.
pub(super) struct Plan {
    pub entry: Entry,
    pub request: Request,
    /// The kind and the element type of the result.
    kind: Kind,
    dtype: DType,
    wants_dense: bool,
    /// Whether a table is read as all its shards.
    whole: bool,
}

impl Plan {
    pub fn new(options: &Load, format: Format, catalog: &Catalog, wanted: Wanted) -> Result<Self> {
        let position = pick(catalog, format, options.name.as_deref())?;
        let entry = &catalog.entries()[position];
        let plan = || {
            let whole = options.rows.is_none() && options.shard.is_none();
            let kind = if entry.kind == Kind::Sharded && !whole { Kind::Dense } else { entry.kind };
            let may_be_dense = format.is_columnar() && kind == Kind::Ragged;
            let wants_dense = wanted.kind == Some(Kind::Dense);
            match wanted.kind {
                // Skipping nulls can turn a column of fixed-size lists ragged.
                Some(Kind::Ragged) if format.is_columnar() && !entry.inner.is_empty() => {}
                Some(wanted) if wanted != kind && !(wants_dense && may_be_dense) => {
                    return Err(kind.mistaken_for(wanted));
                }
                _ => {}
            }
            let (shard, nulls) = (options.shard, options.nulls);
            let rows = match (options.rows, available_rows(entry, shard)?) {
                (Some(range), available) => resolve_rows(range, available)?,
                (None, available) => 0..available,
            };
            let dtype = result_dtype(options, format, entry, wanted)?;
            let span = Span { shard, rows, nulls, in_place: true };
            let request = Request { columns: vec![Pick { entry: position, dtype }], span };
            Ok(Self { entry: entry.clone(), request, kind, dtype, wants_dense, whole })
        };
        plan().map_err(|error| about(entry, error))
    }

    pub fn read(&self, backend: &dyn Backend, source: &dyn Source) -> Result<Stored> {
        let read = || match self.entry.sharding.filter(|_| self.whole) {
            Some((shards, partition)) => {
                let shards = (0..shards).map(|shard| self.read_shard(backend, source, shard));
                let table = AnySharded::from_shards(lists::try_collect(shards)?, partition)?;
                Stored::from_table(self.kind.row_format(), table)
            }
            None => {
                let rows = source.read(backend, &self.request)?.remove(0);
                self.present(backend, rows, self.request.span.rows.start)
            }
        };
        read().map_err(|error| about(&self.entry, error))
    }

    fn read_shard(
        &self,
        backend: &dyn Backend,
        source: &dyn Source,
        shard: usize,
    ) -> Result<AnyTensor> {
        let mut request = self.request.clone();
        (request.span.shard, request.span.rows) =
            (Some(shard), 0..self.entry.locator().shard_rows(shard));
        let converted = source.read(backend, &request)?.remove(0).convert(backend, self.dtype, 0);
        Ok(converted.map_err(|error| error.context(format_args!("shard {shard}")))?.values)
    }

    /// Turns rows as a format gave them into what the caller asked for.
    pub fn present(&self, backend: &dyn Backend, rows: Array, first_row: usize) -> Result<Stored> {
        let rows = rows.convert(backend, self.dtype, first_row)?;
        match self.kind {
            kind if kind.is_quantized() => Stored::from_table(
                kind.row_format(),
                AnySharded::from_shards([rows.values], Partition::Mod)?,
            ),
            _ if self.entry.scalar && rows.rows() == 1 => {
                rows.values.reshape([0usize; 0]).map(Stored::Dense)
            }
            _ if self.wants_dense => Stored::from_array(rows.into_uniform(first_row)?),
            _ => Stored::from_array(rows),
        }
    }
}

/// Puts the tensor's name on an error, if it has one of its own.
pub(super) fn about(entry: &Entry, error: Error) -> Error {
    match entry.name.as_str() {
        DEFAULT_NAME => error,
        name => error.context(format_args!("`{name}`")),
    }
}

/// The position of the entry called `name`, or without a name of the only one that qualifies.
pub(super) fn pick(catalog: &Catalog, format: Format, name: Option<&str>) -> Result<usize> {
    let entries = catalog.entries();
    let has_lists = |entry: &Entry| entry.ragged_rank + entry.inner.len() > 0;
    let only_lists = name.is_none() && format.is_columnar() && entries.iter().any(has_lists);
    let qualifying = Vec::from_iter((0..entries.len()).filter(|&position| {
        let entry = &entries[position];
        name.map_or(!only_lists || has_lists(entry), |name| entry.name == name)
    }));
    // Once the pick is in doubt, the caller is told of all that there is to choose from.
    let in_doubt = qualifying.is_empty() || catalog.others().iter().any(|other| other.is_rival);
    let others =
        catalog.others().iter().filter(|other| name.map_or(in_doubt, |name| other.name == name));
    let reasons = others.map(|other| format!("`{}` cannot be read: {}", other.name, other.reason));
    let reasons = Vec::from_iter(reasons).join("; ");
    let listed = |positions: &mut dyn Iterator<Item = usize>| {
        Vec::from_iter(positions.map(|position| format!("`{}`", entries[position].name))).join(", ")
    };
    match (qualifying.as_slice(), name, reasons.is_empty()) {
        (&[only], _, true) | (&[only], Some(_), _) => Ok(only),
        ([], _, false) => Err(unsupported(reasons)),
        (_, None, false) => {
            let names = listed(&mut (0..entries.len()));
            Err(unsupported(format!("{reasons}; for another, pick one by name: {names}")))
        }
        ([], Some(name), true) if !entries.is_empty() => {
            let known = listed(&mut (0..entries.len()));
            let message = format!("nothing is named `{name}`; the file has {known}");
            Err(Error::new(ErrorKind::Missing, message))
        }
        ([], ..) => Err(Error::new(ErrorKind::Missing, "the file holds no tensor")),
        (several, ..) => {
            let (count, names) = (several.len(), listed(&mut several.iter().copied()));
            let message = format!("{count} tensors qualify, so pick one by name: {names}");
            Err(Error::new(ErrorKind::InvalidArgument, message))
        }
    }
}

fn available_rows(entry: &Entry, shard: Option<usize>) -> Result<usize> {
    let Some(shard) = shard else { return Ok(entry.rows) };
    let shards = entry.shard_count().ok_or_else(|| entry.kind.mistaken_for(Kind::Sharded))?;
    ensure(shard < shards, ErrorKind::OutOfRange, || {
        format!("shard {shard} is outside the table's {shards} shards")
    })?;
    Ok(entry.locator().shard_rows(shard))
}

fn result_dtype(options: &Load, format: Format, entry: &Entry, wanted: Wanted) -> Result<DType> {
    ensure(options.dtype.is_none() || !entry.kind.is_quantized(), ErrorKind::Type, || {
        format!(
            "an {} table has no element type to convert; load it and `dequantize()` it",
            entry.kind
        )
    })?;
    // JSON declares no type, so there is none to contradict the caller's.
    let assumed = wanted.dtype.filter(|_| matches!(format, Format::Json | Format::JsonLines));
    let dtype = options.dtype.or(assumed).unwrap_or(entry.dtype);
    match wanted.dtype {
        Some(wanted) if wanted != dtype => Err(Error::new(
            ErrorKind::Type,
            format!("the elements are {dtype}, not {wanted}; `Load::dtype` converts them"),
        )),
        _ => Ok(dtype),
    }
}
