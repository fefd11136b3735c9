//! The file that holds one shard of each table.

use std::ops::Range;

use tensor_core::kernel::ensure;
use tensor_core::{Backend, ErrorKind, Result};

use crate::data::{Array, Entry};
use crate::formats::catalog::Catalog;
use crate::formats::source::{Span, Tensors};
use crate::formats::tsr::TsrSource;
use crate::io::{Input, corrupt};

pub(crate) struct ShardFile {
    source: TsrSource<'static>,
    pub checksum: u32,
}

impl ShardFile {
    pub fn open(input: Input<'static>) -> Result<Self> {
        let source = TsrSource::open(input)?;
        Ok(Self { checksum: source.checksum()?, source })
    }

    pub fn catalog(&self) -> &Catalog {
        self.source.listing()
    }

    /// Fails unless this file holds `shard` of each of `tables` that has so many.
    pub fn check(&self, tables: &[Entry], shard: usize) -> Result<()> {
        for table in tables.iter().filter(|table| table.shard_count() > Some(shard)) {
            let own = &self.catalog().entries()[self.position(table)?];
            let (rows, name) = (table.locator().shard_rows(shard), &table.name);
            let fits = (own.kind, own.rows, own.partition())
                == (table.kind, rows, table.partition())
                && own.shard_count() == Some(1)
                && own.has_rows_like(table);
            ensure(fits, ErrorKind::Corrupt, || {
                format!("`{name}` is {own}, but shard {shard} of {table} has {rows} such rows")
            })?;
        }
        Ok(())
    }

    /// Rows of a table that has passed [`check`](Self::check).
    pub fn rows(
        &self,
        backend: &dyn Backend,
        table: &Entry,
        rows: Range<usize>,
        in_place: bool,
    ) -> Result<Array> {
        self.source.rows(backend, self.position(table)?, &Span { shard: None, rows, in_place })
    }

    pub fn verify_unlisted(&self, backend: &dyn Backend) -> Result<()> {
        self.source.verify_unlisted(backend)
    }

    fn position(&self, table: &Entry) -> Result<usize> {
        let position = self.catalog().named(&table.name).find_map(Result::ok);
        position.ok_or_else(|| corrupt(format_args!("it has no rows of `{}`", table.name)))
    }
}
