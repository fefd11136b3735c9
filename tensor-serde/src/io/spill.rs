//! Holding bytes that can only be written later, in memory that does not grow with them.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};

use tensor_core::kernel::{Buffer, as_bytes, ensure, lists};
use tensor_core::{ErrorKind, Result};
use tensor_ragged::kernel::Splits;

use super::fault::IoResult;

/// What stays in memory. Less would cost small files a temporary file of their own.
const IN_MEMORY: usize = 1 << 20;

/// Bytes that move to an unnamed file as they pile up.
pub(crate) struct Spill {
    /// The output's folder, since the system's temporary one may itself be memory. Without one,
    /// everything stays in memory.
    folder: Option<PathBuf>,
    file: Option<File>,
    spilled: u64,
    recent: Vec<u8>,
}

impl Spill {
    pub fn new(folder: Option<&Path>) -> Self {
        Self { folder: folder.map(Into::into), file: None, spilled: 0, recent: Vec::new() }
    }

    pub fn len(&self) -> u64 {
        self.spilled + self.recent.len() as u64
    }

    pub fn push(&mut self, bytes: &[u8]) -> Result<()> {
        let full = self.recent.len() + bytes.len() > IN_MEMORY;
        let Some(folder) = self.folder.as_ref().filter(|_| full) else {
            lists::reserve(&mut self.recent, bytes.len())?;
            self.recent.extend_from_slice(bytes);
            return Ok(());
        };
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(folder).cannot("create a temporary file")?),
        };
        let written = file.write_all(&self.recent).and_then(|()| file.write_all(bytes));
        self.spilled += (self.recent.len() + bytes.len()) as u64;
        self.recent.clear();
        written.cannot("write a temporary file")
    }

    /// Hands the bytes of `range` to `take`, a piece at a time. Nothing may be pushed afterwards.
    pub fn replay(
        &mut self,
        range: std::ops::Range<u64>,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut left = range.end.min(self.spilled).saturating_sub(range.start);
        if let Some(file) = &mut self.file {
            file.seek(std::io::SeekFrom::Start(range.start)).cannot("read a temporary file")?;
            let mut buffer = Buffer::scratch(left.min(IN_MEMORY as u64) as usize)?;
            while left > 0 {
                let piece = &mut buffer[..left.min(IN_MEMORY as u64) as usize];
                file.read_exact(piece).cannot("read a temporary file")?;
                take(piece)?;
                left -= piece.len() as u64;
            }
        }
        let in_recent = |offset: u64| offset.saturating_sub(self.spilled) as usize;
        take(&self.recent[in_recent(range.start)..in_recent(range.end)])
    }
}

/// One level of row splits, gathered from batches that each count from their own start.
pub(crate) struct SplitsSpill {
    pub bytes: Spill,
    items: i64,
}

impl SplitsSpill {
    pub fn new(folder: Option<&Path>) -> Self {
        let recent = 0i64.to_le_bytes().into();
        Self { bytes: Spill { recent, ..Spill::new(folder) }, items: 0 }
    }

    pub fn push(&mut self, window: Splits<'_>) -> Result<()> {
        const BLOCK: usize = 512;
        let splits = window.as_slice();
        let total = self.items.checked_add(window.items() as i64);
        ensure(total.is_some(), ErrorKind::OutOfMemory, || "the row splits overflow".into())?;
        let shift = self.items - splits[0];
        self.items += window.items() as i64;
        let mut shifted = [0; BLOCK];
        splits[1..].chunks(BLOCK).try_for_each(|ends| {
            shifted.iter_mut().zip(ends).for_each(|(slot, end)| *slot = end + shift);
            self.bytes.push(as_bytes(&shifted[..ends.len()]))
        })
    }
}
