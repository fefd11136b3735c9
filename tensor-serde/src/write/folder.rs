//! Saving tables as a folder, from one process or from one for each shard.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use tensor_core::kernel::{ensure, lists, operation};
use tensor_core::{Backend, Error, ErrorKind, Parallel, Partition, Result};

use super::options::Save;
use crate::data::{Entry, Kind, Lent, Saveable};
use crate::formats::Format;
use crate::formats::tables::{MANIFEST, Manifest, ShardFile, save_of, shard_name};
use crate::io::{Input, IoResult};
use crate::read::Reader;

/// Writes named tensors as a table folder: a file for each shard, and then a manifest.
///
/// Sharded and quantized tables go to the shards' files, and all else to the manifest. The folder is
/// created if need be, and holds its previous tensors until the manifest is replaced. So a crash or a
/// full disk leaves the previous checkpoint whole. Files of other names are left alone.
///
/// [`Reader`], [`load`](crate::load) and [`map`](crate::map) read the folder as they do one file, and
/// [`Load::read_resharded`](crate::Load::read_resharded) on any number of shards.
/// [`Save::run_folder`] takes options, and `tensor_ops::cluster` saves from a process for each shard.
///
/// ```
/// use tensor_serde::{Partition, Reader, Sharded, save_folder, tensor};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("checkpoint");
/// let items = Sharded::split(tensor![[1.0f32], [2.0], [3.0]], 2, Partition::Mod)?;
/// save_folder(&path, &[("items", &items), ("bias", &[0.5f32])])?;
/// assert_eq!(Reader::open(&path)?.get::<Sharded<f32>>("items")?, items);
/// # Ok::<(), tensor_serde::Error>(())
/// ```
///
/// # Errors
///
/// If a name is there twice, a file cannot be written, or another save to the folder is under way.
#[doc(alias = "checkpoint")]
#[expect(clippy::disallowed_methods)]
pub fn save_folder(path: impl AsRef<Path>, tensors: &[(&str, &dyn Saveable)]) -> Result<()> {
    Save::new().run_folder(&Parallel::new(), path, tensors)
}

/// A save to a table folder whose shards are written by other processes, on a shared file system.
///
/// One process creates it, and tells the others its [`number`](Self::number). Once each has
/// [written its shard](Save::run_shard), it [`finish`](Self::finish)es. Dropped before that, it
/// removes what they wrote. `tensor_ops::cluster` does all this in one call.
///
/// Shared with the sibling crates, and not part of the API.
///
/// ```
/// use tensor_serde::{Partition, Save, Sequential, Sharded, load};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("checkpoint");
/// let (save, cpu) = (Save::new(), Sequential);
/// let writer = save.create_folder(&path)?;
/// save.run_shard(&cpu, &path, writer.number(), 0, &[("items", Partition::Mod, &[10, 12])])?;
/// save.run_shard(&cpu, &path, writer.number(), 1, &[("items", Partition::Mod, &[11])])?;
/// writer.finish(&cpu, 2, &[])?;
/// assert_eq!(load::<Sharded<i32>>(&path)?.join()?, [10, 11, 12]);
/// # Ok::<(), tensor_serde::Error>(())
/// ```
#[derive(Debug)]
#[doc(hidden)]
#[must_use = "nothing is saved until `finish` is called"]
pub struct FolderWriter {
    options: Save,
    path: PathBuf,
    number: u64,
    lock: Option<File>,
}

impl Save {
    /// Writes `tensors` as [`save_folder`] does. The name and the format are ignored.
    ///
    /// # Errors
    ///
    /// As for [`save_folder`], and if the folder holds a checkpoint that may not be
    /// [replaced](Self::overwrite), or a key of the metadata starts with `tables.`.
    pub fn run_folder(
        &self,
        backend: &dyn Backend,
        path: impl AsRef<Path>,
        tensors: &[(&str, &dyn Saveable)],
    ) -> Result<()> {
        operation("save_folder", || {
            let (writer, mut copies) = (self.create_folder(path)?, vec![None; tensors.len()]);
            let lent = (tensors.iter().zip(&mut copies))
                .map(|((name, tensor), copy)| Ok(tensor.lend(backend, copy)?.named(name)));
            let (tables, whole): (Vec<_>, Vec<_>) = (lists::try_collect(lent)?.into_iter())
                .partition(|tensor| tensor.entry.sharding.is_some());
            let shards = tables.iter().map(|table| table.shards.len()).max().unwrap_or(0);
            for shard in 0..shards {
                let path = writer.path.join(shard_name(writer.number, shard));
                self.write_shard(backend, &path, tables.iter().filter_map(|all| all.shard(shard)))?;
            }
            let tables = lists::collect(tables.into_iter().map(|table| table.entry))?;
            let whole = whole.iter().map(|tensor| (&*tensor.entry.name, tensor as &dyn Saveable));
            writer.commit(backend, &tables, &lists::collect(whole)?)
        })
    }

    /// Starts a save to the table folder at `path`, with this metadata. Not part of the API.
    ///
    /// # Errors
    ///
    /// If the folder cannot be created, another save to it is under way, it holds a checkpoint that may
    /// not be [replaced](Self::overwrite), or a key of the metadata starts with `tables.`.
    #[doc(hidden)]
    pub fn create_folder(&self, path: impl AsRef<Path>) -> Result<FolderWriter> {
        let path = path.as_ref();
        let started = FolderWriter::start(self.clone().format(Format::Tsr), path);
        started.map_err(|error| error.during("create_folder").context(path.display()))
    }

    /// Writes one shard's file for the [`FolderWriter`] of this `number`. For each table it takes the
    /// name, the partition, and the shard's rows: a dense tensor, or a table of one shard. Not part of
    /// the API.
    ///
    /// # Errors
    ///
    /// If a name is there twice, the rows are of another kind, or the file exists or cannot be written.
    #[doc(hidden)]
    pub fn run_shard(
        &self,
        backend: &dyn Backend,
        path: impl AsRef<Path>,
        number: u64,
        shard: usize,
        tables: &[(&str, Partition, &dyn Saveable)],
    ) -> Result<()> {
        operation("save_shard", || {
            let mut copies = vec![None; tables.len()];
            let shares = tables.iter().zip(&mut copies).map(|((name, partition, rows), copy)| {
                rows.lend(backend, copy)?.named(name).into_share(*partition)
            });
            let path = path.as_ref().join(shard_name(number, shard));
            self.write_shard(backend, &path, lists::try_collect(shares)?.into_iter())
        })
    }

    fn write_shard<'a>(
        &self,
        backend: &dyn Backend,
        path: &Path,
        shares: impl Iterator<Item = Lent<'a>>,
    ) -> Result<()> {
        let options = Self::new().format(Format::Tsr).sync(self.sync).overwrite(false);
        let mut file = options.create(backend, path)?;
        for share in shares {
            file.add(&share.entry.name, &share)?;
        }
        file.finish()
    }
}

impl FolderWriter {
    fn start(options: Save, path: &Path) -> Result<Self> {
        let own = options.metadata.keys().find(|key| Manifest::is_own_key(key));
        ensure(own.is_none(), ErrorKind::InvalidArgument, || {
            format!("the metadata key `{}` is kept for the manifest", own.map_or("", |key| key))
        })?;
        let path = std::path::absolute(path).cannot("create the folder")?;
        create_folder(&path, options.sync).cannot("create the folder")?;
        let lock = lock(&path).cannot("save to the folder")?;
        let mut writer = Self { options, path, number: 0, lock };
        if !writer.options.overwrite && writer.path.join(MANIFEST).exists() {
            let why = "it holds a checkpoint, and overwriting is switched off";
            Err(io::Error::new(io::ErrorKind::AlreadyExists, why)).cannot("save to the folder")?;
        }
        let saves = writer.shard_files()?.into_iter().map(|(save, _)| save);
        let latest = saves.chain(writer.save_in_place().ok().flatten()).max();
        writer.number = latest.unwrap_or(0).wrapping_add(1);
        // What a killed save left behind may fill the disk.
        let _ = writer.sweep();
        Ok(writer)
    }

    /// Which save to the folder this is.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Checks the files of all `shards`, and writes the manifest, with `tensors` whole inside it. That
    /// makes this the folder's checkpoint, and the previous one is removed.
    ///
    /// # Errors
    ///
    /// If a shard's file is missing, the shards do not make up tables, a name is there twice, or the
    /// manifest cannot be written.
    pub fn finish(
        self,
        backend: &dyn Backend,
        shards: usize,
        tensors: &[(&str, &dyn Saveable)],
    ) -> Result<()> {
        operation("finish", || {
            let mut tables = self.with_shard(0, |first| {
                let shares = first.catalog().entries().iter();
                lists::try_collect(shares.map(|share| share.as_shard_of(0, shards.max(1))))
            })?;
            for shard in 0..shards {
                self.with_shard(shard, |file| {
                    let shares = file.catalog().entries();
                    let names =
                        |entries: &[Entry]| Vec::from_iter(entries.iter().map(|e| e.name.clone()));
                    ensure(names(shares) == names(&tables), ErrorKind::InvalidArgument, || {
                        format!("it has {:?}, but shard 0 {:?}", names(shares), names(&tables))
                    })?;
                    for (table, share) in tables.iter_mut().zip(shares) {
                        table.rows = table.rows.saturating_add(share.rows);
                    }
                    Ok(())
                })?;
            }
            self.commit(backend, &tables, tensors)
        })
    }

    fn commit(
        &self,
        backend: &dyn Backend,
        tables: &[Entry],
        tensors: &[(&str, &dyn Saveable)],
    ) -> Result<()> {
        for (name, _) in tensors {
            let is_free = tables.iter().all(|table| table.name != *name);
            ensure(is_free, ErrorKind::InvalidArgument, || {
                format!("two tensors are named `{name}`")
            })?;
        }
        let shards = lists::collect(tables.iter().filter_map(Entry::shard_count))?;
        let checksums = (0..shards.iter().copied().max().unwrap_or(0))
            .map(|n| self.with_shard(n, |file| file.check(tables, n).map(|()| file.checksum)));
        let manifest = Manifest {
            save: self.number,
            checksums: lists::try_collect(checksums)?,
            rows: lists::collect(tables.iter().map(Entry::nrows))?,
            shards,
        };
        let mut options = self.options.clone();
        options.metadata.extend(manifest.to_metadata());
        let mut file = options.create(backend, self.path.join(MANIFEST))?;
        tensors.iter().try_for_each(|(name, tensor)| file.add(name, tensor))?;
        file.finish()
    }

    fn with_shard<R>(&self, shard: usize, read: impl FnOnce(ShardFile) -> Result<R>) -> Result<R> {
        let path = self.path.join(shard_name(self.number, shard));
        let result = Input::open(&path).and_then(ShardFile::open).and_then(read);
        result.map_err(|error| error.context(path.display()))
    }

    /// The save that the manifest refers to, if there is one.
    fn save_in_place(&self) -> Result<Option<u64>> {
        match Reader::open(self.path.join(MANIFEST)) {
            Err(error) if error.io_kind() == Some(io::ErrorKind::NotFound) => Ok(None),
            manifest => Ok(Some(Manifest::from_metadata(manifest?.metadata())?.save)),
        }
    }

    /// The files of every save, each with its number.
    fn shard_files(&self) -> Result<Vec<(u64, PathBuf)>> {
        let files = fs::read_dir(&self.path).cannot("list the folder")?.flatten();
        lists::collect(files.filter_map(|file| Some((save_of(&file.file_name())?, file.path()))))
    }

    /// Removes the shards that the manifest does not refer to, and none if it cannot be read. A failure
    /// costs only space, until the next save.
    fn sweep(&self) -> Result<()> {
        let kept = self.save_in_place()?;
        let mut stale = self.shard_files()?.into_iter().filter(|&(save, _)| Some(save) != kept);
        stale.try_for_each(|(_, path)| fs::remove_file(path).cannot("remove the file"))
    }
}

impl Drop for FolderWriter {
    fn drop(&mut self) {
        let _ = self.sweep();
        // Closing would not be enough while a child process has inherited the handle.
        let _ = self.lock.as_ref().map(File::unlock);
    }
}

/// With `sync`, the folder is there after a power cut too.
fn create_folder(path: &Path, sync: bool) -> io::Result<()> {
    let new = path.ancestors().take_while(|folder| !folder.exists()).count();
    fs::create_dir_all(path)?;
    let changed = path.ancestors().skip(1).take(if sync && cfg!(unix) { new } else { 0 });
    changed.map(File::open).try_for_each(|parent| parent?.sync_all())
}

/// Keeps other saves out, where the file system has locks for folders.
fn lock(path: &Path) -> io::Result<Option<File>> {
    let Ok(folder) = File::open(path) else { return Ok(None) };
    match folder.try_lock() {
        Err(TryLockError::WouldBlock) => {
            Err(io::Error::new(io::ErrorKind::ResourceBusy, "another save is under way"))
        }
        locked => Ok(locked.is_ok().then_some(folder)),
    }
}

impl<'a> Lent<'a> {
    /// One shard of a table, as a table of its own.
    fn shard(&self, shard: usize) -> Option<Self> {
        let rows = self.shards.get(shard)?.clone();
        let sharding = self.entry.partition().map(|partition| (1, partition));
        let entry = Entry { rows: rows.rows(), sharding, ..self.entry.clone() };
        Some(Self { entry, shards: vec![rows] })
    }

    /// The same rows as a table of one shard.
    fn into_share(mut self, partition: Partition) -> Result<Self> {
        let entry = &mut self.entry;
        if entry.kind == Kind::Dense && !entry.scalar {
            entry.kind = Kind::Sharded;
        } else if entry.shard_count() != Some(1) {
            let message = format!("a shard is dense rows or a table of one shard, not {entry}");
            return Err(entry.blame(Error::new(ErrorKind::Type, message)));
        }
        entry.sharding = Some((1, partition));
        Ok(self)
    }
}
