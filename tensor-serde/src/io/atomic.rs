//! Replacing a file so that, whatever happens, its path holds the old bytes or all of the new.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};
use tensor_core::Result;

use super::fault::IoResult;

/// A new file beside its target. Dropping it leaves no trace.
pub(crate) struct Replacement {
    file: File,
    /// `None` while the file has no name, and so vanishes even if the process is killed.
    temporary: Option<TempPath>,
    target: PathBuf,
    overwrite: bool,
}

impl Replacement {
    pub fn create(path: &Path, overwrite: bool) -> Result<Self> {
        let target = follow_links(path).cannot("create the file")?;
        let old = fs::metadata(&target).ok();
        let refusal = match &old {
            Some(old) if !old.is_file() => Err(io::Error::other("it is not a regular file")),
            Some(_) if !overwrite => Err(already_exists()),
            Some(old) if old.permissions().readonly() => {
                Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"))
            }
            _ => Ok(()),
        };
        refusal.cannot("replace the file")?;
        let (file, temporary) = create_in(folder_of(&target)).cannot("create the file")?;
        if let Some(old) = old {
            inherit(&file, &old);
        }
        Ok(Self { file, temporary, target, overwrite })
    }

    /// A handle to write the content through.
    pub fn file(&self) -> Result<File> {
        self.file.try_clone().cannot("create the file")
    }

    pub fn folder(&self) -> &Path {
        folder_of(&self.target)
    }

    /// Puts the file in its place. With `sync`, it is there after a power cut too.
    pub fn commit(self, sync: bool) -> Result<()> {
        let folder = folder_of(&self.target);
        if sync {
            self.file.sync_all().cannot("sync the file")?;
        }
        let named = self.temporary.map_or_else(|| unnamed::link(&self.file, folder), Ok);
        let named = named.cannot("name the file")?;
        let moved = match self.overwrite {
            true => named.persist(&self.target),
            false => named.persist_noclobber(&self.target),
        };
        moved.map_err(|failure| failure.error).cannot("replace the file")?;
        if sync && cfg!(unix) {
            let synced = File::open(folder).and_then(|folder| folder.sync_all());
            synced.cannot(
                "sync the folder, so the new file is in place but a power cut may undo that",
            )?;
        }
        Ok(())
    }
}

/// Gives `file` the owner and the permissions of the `old` one, but not its right to run as that
/// owner. Only root may give a file away, and some file systems have neither, which is no reason to
/// refuse the data.
#[cfg(unix)]
fn inherit(file: &File, old: &fs::Metadata) {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

    let group = Some(old.gid());
    let _ = fchown(file, Some(old.uid()), group).or_else(|_| fchown(file, None, group));
    let _ = file.set_permissions(fs::Permissions::from_mode(old.mode() & 0o777));
}

#[cfg(not(unix))]
fn inherit(_: &File, _: &fs::Metadata) {}

fn already_exists() -> io::Error {
    io::Error::new(io::ErrorKind::AlreadyExists, "it exists, and overwriting is switched off")
}

/// Where `path` leads, so that a symbolic link stays a link. That need not exist yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    /// Linux's own limit.
    const MOST_LINKS: usize = 40;
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        match fs::read_link(&path) {
            Ok(next) => path = folder_of(&path).join(next),
            Err(_) => return Ok(path),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

fn folder_of(absolute: &Path) -> &Path {
    absolute.parent().unwrap_or(absolute)
}

fn temporary_names() -> Builder<'static, 'static> {
    let mut names = Builder::new();
    names.prefix(".tensor-").suffix(".tmp");
    names
}

fn create_in(folder: &Path) -> io::Result<(File, Option<TempPath>)> {
    if let Some(file) = unnamed::create(folder) {
        return Ok((file, None));
    }
    // Opened here, since `tempfile` would make it private to its owner.
    let (file, path) =
        temporary_names().make_in(folder, |path| File::create_new(path))?.into_parts();
    Ok((file, Some(path)))
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    use super::{File, Path, TempPath, io, temporary_names};

    /// `None` where the file system, or a missing `/proc`, would not let the file be named later.
    pub fn create(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::from(0o666)).ok()?);
        Path::new(&handle(&file)).exists().then_some(file)
    }

    pub fn link(file: &File, folder: &Path) -> io::Result<TempPath> {
        let link = |path: &Path| {
            Ok(rustix::fs::linkat(CWD, handle(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
        };
        Ok(temporary_names().make_in(folder, link)?.into_temp_path())
    }

    fn handle(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::{File, Path, TempPath, io};

    pub fn create(_: &Path) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> io::Result<TempPath> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
