//! One file of a folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use tensor_core::kernel::ensure;
use tensor_core::{Backend, Error, ErrorKind, Result};

use crate::formats::hints::{Hints, Name};
use crate::formats::open::{Opened, Opener, open};
use crate::formats::source::Source;
use crate::io::{IoResult, decompressed};

/// Where the parts are, and how they are opened.
pub struct Access {
    pub root: PathBuf,
    pub opener: Opener,
    pub hints: Hints,
}

pub struct Part {
    /// Relative to the folder.
    pub path: PathBuf,
    /// The rows of its first column.
    pub rows: usize,
    /// `None` if it is opened anew for each use.
    pub kept: Option<Arc<dyn Source>>,
    stamp: Stamp,
}

/// A file's length, and when it was written.
type Stamp = (u64, Option<SystemTime>);

impl Part {
    /// `None` if it is an empty file of text, as Spark writes for a task without rows.
    pub fn open(
        backend: &dyn Backend,
        access: &Access,
        path: &Path,
    ) -> Result<Option<(Self, Opened)>> {
        let mut part = Self { path: path.into(), rows: 0, kept: None, stamp: (0, None) };
        let opened = part.stamp(access).and_then(|stamp| {
            part.stamp = stamp;
            let (full, opener) = (access.root.join(path), &access.opener);
            let (input, name) = (decompressed(opener(&full)?)?, Name::of(&full));
            let is_empty = input.len() == 0 && name.format.is_none_or(|format| format.is_text());
            (!is_empty).then(|| open(backend, input, name, &access.hints)).transpose()
        });
        let Some(opened) = opened.map_err(|error| part.blame(error))? else { return Ok(None) };
        part.rows = opened.1.catalog().entries().first().map_or(0, |entry| entry.rows);
        Ok(Some((part, opened)))
    }

    fn stamp(&self, access: &Access) -> Result<Stamp> {
        let metadata = fs::metadata(access.root.join(&self.path)).cannot("open the file")?;
        ensure(metadata.is_file(), ErrorKind::Io, || "it is not a regular file".into())?;
        Ok((metadata.len(), metadata.modified().ok()))
    }

    pub fn source(&self, backend: &dyn Backend, access: &Access) -> Result<Arc<dyn Source>> {
        if let Some(kept) = &self.kept {
            return Ok(kept.clone());
        }
        match Self::open(backend, access, &self.path)? {
            Some((now, (_, source))) if (now.stamp, now.rows) == (self.stamp, self.rows) => {
                Ok(source)
            }
            _ => Err(self.changed()),
        }
    }

    pub fn changed(&self) -> Error {
        self.blame(Error::new(ErrorKind::Io, "the file has changed since the folder was opened"))
    }

    pub fn blame(&self, error: Error) -> Error {
        error.context(self.path.display())
    }
}
