//! Checking the options against a file, before any value is read.

use std::slice;

use tensor_core::kernel::{ensure, lists, resolve_rows};
use tensor_core::{AnySharded, AnyTensor, Backend, ErrorKind, Partition, Result};

use super::choice;
use super::column::{ColumnPlan, Wanted, settle};
use super::options::Load;
use crate::data::{Array, Decoded, Entry, Kind, Stored};
use crate::formats::{Format, Request, Source, Span};

/// A read of one tensor that is known to make sense.
pub(super) struct Plan {
    column: ColumnPlan,
    pub request: Request,
    wanted: Wanted,
    /// Whether a table is read as all its shards.
    whole: bool,
}

impl Plan {
    pub fn new(
        options: &Load,
        format: Format,
        source: &dyn Source,
        wanted: Wanted,
    ) -> Result<Self> {
        let (catalog, shard) = (source.catalog(), options.shard);
        let position = match &options.name {
            Some(name) => choice::by_name(catalog, format, name)?,
            None if options.treatment.as_text => {
                choice::only(catalog, format, Some(Kind::Strings))?
            }
            None => choice::only(catalog, format, wanted.kind)?,
        };
        let entry = &catalog.entries()[position];
        let rows = available_rows(entry, shard).and_then(|available| {
            options.rows.map_or(Ok(0..available), |range| resolve_rows(range, available))
        });
        let rows = rows.map_err(|error| entry.blame(error))?;
        let whole = options.rows.is_none() && shard.is_none();
        let kind = |kind| if kind == Kind::Sharded && !whole { Kind::Dense } else { kind };
        let check = |own| wanted.check_kind(kind(own), format).map_err(|error| entry.blame(error));
        // The wrong kind is a better message than the wrong type, where no option can change it.
        if !format.is_columnar() {
            check(entry.kind)?;
        }
        let column =
            ColumnPlan::new((format, source), position, rows.clone(), &options.treatment, wanted)?;
        check(column.entry.kind)?;
        let request =
            Request { columns: vec![column.pick], span: Span { shard, rows, in_place: true } };
        Ok(Self { column, request, wanted, whole })
    }

    pub fn read(&self, backend: &dyn Backend, source: &dyn Source) -> Result<Stored> {
        let (entry, first_row) = (&self.column.entry, self.request.span.rows.start);
        let Some((shards, partition)) = entry.sharding.filter(|_| self.whole) else {
            let mut rows = self.settle(backend, source.read(backend, &self.request)?, first_row)?;
            return self.present(backend, rows.remove(0).array, first_row);
        };
        let shards =
            lists::try_collect((0..shards).map(|shard| self.read_shard(backend, source, shard)))?;
        let table = AnySharded::from_shards(shards, partition);
        let table = table.and_then(|table| Stored::from_table(entry.kind.row_format(), table));
        table.map_err(|error| entry.blame(error))
    }

    fn read_shard(
        &self,
        backend: &dyn Backend,
        source: &dyn Source,
        shard: usize,
    ) -> Result<AnyTensor> {
        let entry = &self.column.entry;
        let mut request = self.request.with_rows(0..entry.locator().shard_rows(shard));
        request.span.shard = Some(shard);
        let converted =
            source.read(backend, &request)?.remove(0).array.convert(backend, entry.dtype, 0);
        let blame =
            |error: tensor_core::Error| entry.blame(error.context(format_args!("shard {shard}")));
        Ok(converted.map_err(blame)?.values)
    }

    pub fn settle(
        &self,
        backend: &dyn Backend,
        chunk: Vec<Decoded>,
        first_row: usize,
    ) -> Result<Vec<Decoded>> {
        settle(backend, slice::from_ref(&self.column), chunk, first_row)
    }

    /// Turns settled rows into what the caller asked for.
    pub fn present(&self, backend: &dyn Backend, rows: Array, first_row: usize) -> Result<Stored> {
        let entry = &self.column.entry;
        let presented = match entry.kind.is_quantized() {
            true => AnySharded::from_shards([rows.values], Partition::Mod)
                .and_then(|table| Stored::from_table(entry.kind.row_format(), table)),
            false => (self.column.present(backend, rows, first_row))
                .and_then(|rows| self.wanted.shape(rows, first_row)),
        };
        presented.map_err(|error| entry.blame(error))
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
