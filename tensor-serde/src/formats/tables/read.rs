//! A table folder as one file, which has the tables and then the manifest's own tensors.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tensor_core::kernel::{element_count, ensure, lists};
use tensor_core::{Backend, ErrorKind, Result};

use super::manifest::{MANIFEST, Manifest, shard_name};
use super::shard::ShardFile;
use crate::data::{Array, Entry};
use crate::formats::catalog::{Catalog, Column};
use crate::formats::format::Format;
use crate::formats::open::{Opened, Opener};
use crate::formats::source::{Span, Tensors};
use crate::formats::tsr::TsrSource;
use crate::io::{IoResult, corrupt};

/// This many shards' files stay open, and so outlive a later save. The others are opened for each
/// use, so that a folder of any size takes few of the process's files.
const KEPT_FILES: usize = 100;

pub(crate) fn is_table_folder(path: &Path) -> bool {
    path.join(MANIFEST).exists()
}

pub(crate) fn open(path: &Path, opener: &Opener) -> Result<Opened> {
    let root = std::path::absolute(path).cannot("open the folder")?;
    let mut folder = TableFolder::new(&root, opener)?;
    while let Err(error) = folder.list() {
        // A save that ends just now removes the files of the one before.
        let newest = TableFolder::new(&root, opener)?;
        if newest.manifest.save == folder.manifest.save {
            return Err(error);
        }
        folder = newest;
    }
    Ok((Format::Tsr, Arc::new(folder)))
}

struct TableFolder {
    root: PathBuf,
    opener: Opener,
    manifest: Manifest,
    /// The manifest's own tensors.
    whole: TsrSource<'static>,
    kept: Vec<ShardFile>,
    catalog: Catalog,
    /// How many of the catalog's entries, from the first on, are in the shards' files.
    tables: usize,
}

impl TableFolder {
    /// Reads the manifest alone.
    fn new(root: &Path, opener: &Opener) -> Result<Self> {
        let opened = opener(&root.join(MANIFEST))
            .and_then(TsrSource::open)
            .and_then(|whole| Ok((Manifest::from_metadata(&whole.listing().metadata)?, whole)));
        let (manifest, whole) = opened.map_err(|error| error.context(MANIFEST))?;
        let metadata = whole.listing().metadata.clone().into_iter();
        let mut catalog =
            Catalog::with_metadata(metadata.filter(|(key, _)| !Manifest::is_own_key(key)));
        catalog.save = Some(manifest.save);
        let (root, opener) = (root.into(), opener.clone());
        Ok(Self { root, opener, manifest, whole, kept: Vec::new(), catalog, tables: 0 })
    }

    /// Fills the catalog, and opens the files that are kept.
    fn list(&mut self) -> Result<()> {
        let files = self.manifest.checksums.len();
        if files > 0 {
            self.list_tables(&self.open_file(0)?)?;
        }
        self.tables = self.catalog.entries().len();
        for column in self.whole.listing().columns() {
            let name = column.name();
            ensure(self.catalog.named(name).next().is_none(), ErrorKind::Corrupt, || {
                format!("two tensors are named `{name}`")
            })?;
            match column {
                Column::Tensor(entry) => self.catalog.add(entry.clone()),
                Column::Unreadable(other) => self.catalog.add_other(other.clone()),
            }
        }
        self.kept = lists::try_collect((0..files.min(KEPT_FILES)).map(|n| self.open_file(n)))?;
        Ok(())
    }

    fn list_tables(&mut self, first: &ShardFile) -> Result<()> {
        let (columns, Manifest { rows, shards, .. }) = (first.catalog().columns(), &self.manifest);
        ensure(columns.len() == rows.len(), ErrorKind::Corrupt, || {
            format!("the manifest has {} tables, but the first shard {}", rows.len(), columns.len())
        })?;
        for (column, (&rows, &shards)) in columns.zip(rows.iter().zip(shards)) {
            match column {
                Column::Tensor(share) => {
                    let table = share.as_shard_of(rows, shards)?;
                    element_count(&table.flat_shape(rows)).map_err(corrupt)?;
                    self.catalog.add(table);
                }
                Column::Unreadable(other) => self.catalog.add_other(other.clone()),
            }
        }
        Ok(())
    }

    fn open_file(&self, shard: usize) -> Result<ShardFile> {
        let name = shard_name(self.manifest.save, shard);
        let file = (self.opener)(&self.root.join(&name)).and_then(|input| {
            let file = ShardFile::open(input)?;
            ensure(file.checksum == self.manifest.checksums[shard], ErrorKind::Corrupt, || {
                "it is not the file that was saved with the manifest".into()
            })?;
            file.check(&self.catalog.entries()[..self.tables], shard).map(|()| file)
        });
        file.map_err(|error| error.context(name))
    }

    fn with_file<R>(&self, shard: usize, read: impl FnOnce(&ShardFile) -> Result<R>) -> Result<R> {
        let result = match self.kept.get(shard) {
            Some(file) => read(file),
            None => read(&self.open_file(shard)?),
        };
        result.map_err(|error| error.context(shard_name(self.manifest.save, shard)))
    }
}

impl Tensors for TableFolder {
    fn listing(&self) -> &Catalog {
        &self.catalog
    }

    fn rows(&self, backend: &dyn Backend, entry: usize, span: &Span) -> Result<Array> {
        if let Some(entry) = entry.checked_sub(self.tables) {
            return self.whole.rows(backend, entry, span).map_err(|error| error.context(MANIFEST));
        }
        let table: &Entry = &self.catalog.entries()[entry];
        let read = |shard, rows| {
            self.with_file(shard, |file| file.rows(backend, table, rows, span.in_place))
        };
        match span.shard.or((table.shard_count() == Some(1)).then_some(0)) {
            Some(shard) => read(shard, span.rows.clone()),
            None => Array::by_id(table, span.rows.clone(), |n, rows| Ok(read(n, rows)?.values)),
        }
    }

    fn size(&self, entry: usize, span: &Span) -> u64 {
        match entry.checked_sub(self.tables) {
            Some(entry) => self.whole.size(entry, span),
            None => {
                span.rows.len().saturating_mul(self.catalog.entries()[entry].item_bytes()) as u64
            }
        }
    }

    fn verify_unlisted(&self, backend: &dyn Backend) -> Result<()> {
        self.whole.verify_unlisted(backend).map_err(|error| error.context(MANIFEST))?;
        (0..self.manifest.checksums.len())
            .try_for_each(|shard| self.with_file(shard, |file| file.verify_unlisted(backend)))
    }
}
