//! Writing sections as their bytes arrive, and the footer last.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::PathBuf;

use tensor_core::kernel::{as_bytes, ensure, work};
use tensor_core::{Backend, ErrorKind, Result};

use super::blocks::worth;
use super::catalog::record;
use super::layout::{self, BLOCK, Footer, HEADER_BYTES, MAX_TENSORS, Section};
use crate::data::{Array, Entry, Parts, Slab};
use crate::formats::sink::{Output, Sink};
use crate::io::{IoResult, SplitsSpill, reserve};

/// Gathers small appends into one system call.
const BUFFER: usize = 256 << 10;

/// Where the bytes go.
pub(crate) trait Medium: Write + Seek + Send {
    /// Prepares for `len` bytes at `offset`, which may be the file's `last`.
    fn make_room(&mut self, offset: u64, len: usize, last: bool) -> io::Result<()>;
}

impl Medium for BufWriter<File> {
    /// Reserves all that is about to leave the buffer. One block that is not reserved makes ext4
    /// start writing the whole file out when it replaces another, which takes longer than the save.
    fn make_room(&mut self, offset: u64, len: usize, last: bool) -> io::Result<()> {
        let held = self.buffer().len();
        if last || held + len >= BUFFER {
            reserve(self.get_ref(), offset - held as u64, (held + len) as u64);
        }
        Ok(())
    }
}

impl Medium for io::Cursor<&mut Vec<u8>> {
    fn make_room(&mut self, _: u64, len: usize, _: bool) -> io::Result<()> {
        // With room for a footer, which would otherwise double the vector.
        Ok(self.get_mut().try_reserve(len + 1024 + len / 1024)?)
    }
}

pub(crate) struct TsrSink<M> {
    out: M,
    folder: Option<PathBuf>,
    footer: Footer<String>,
    /// The section being written. Between sections it is the last one, or stands for the header.
    section: Section,
    /// The finished sections of the tensor being written, and its splits so far.
    sections: Vec<Section>,
    levels: Vec<SplitsSpill>,
}

impl TsrSink<BufWriter<File>> {
    pub fn create(Output { file, folder, metadata }: Output) -> Result<Self> {
        Self::new(BufWriter::with_capacity(BUFFER, file), Some(folder), metadata)
    }
}

impl<M: Medium> TsrSink<M> {
    pub fn new(
        mut out: M,
        folder: Option<PathBuf>,
        metadata: BTreeMap<String, String>,
    ) -> Result<Self> {
        out.write_all(&layout::header()).cannot("write")?;
        let footer = Footer { tensors: Vec::new(), metadata: Vec::from_iter(metadata) };
        let section = Section { offset: HEADER_BYTES, ..Section::default() };
        Ok(Self { out, folder, footer, section, sections: Vec::new(), levels: Vec::new() })
    }

    fn position(&self) -> u64 {
        self.section.offset + self.section.len
    }

    /// Starts a section whose frame says `len`.
    fn open_section(&mut self, len: u64) -> Result<()> {
        self.section = Section::at(self.position());
        let frame = Section { len, ..self.section.clone() }.frame();
        self.section.frame_checksum = crc32fast::hash(&frame);
        self.out.write_all(&frame).cannot("write")
    }

    /// Corrects the frame of a section whose length was not known when it was opened.
    fn mend_frame(&mut self) -> io::Result<()> {
        let frame = self.section.frame();
        self.section.frame_checksum = crc32fast::hash(&frame);
        self.out.seek(SeekFrom::Start(self.section.frame_start()))?;
        self.out.write_all(&frame)?;
        self.out.seek(SeekFrom::Start(self.position())).map(drop)
    }

    /// Adds to the section. Writes to one file queue for its lock, so one task writes while another
    /// takes the checksums, which is the quicker job.
    fn push(&mut self, backend: &dyn Backend, bytes: &[u8]) -> Result<()> {
        self.out.make_room(self.position(), bytes.len(), false).cannot("write")?;
        let Self { out, section, .. } = self;
        let mut write = || out.write_all(bytes).cannot("write");
        let mut checksum = || {
            extend(section, bytes);
            Ok(())
        };
        let jobs: [&mut (dyn FnMut() -> Result<()> + Send); 2] = [&mut write, &mut checksum];
        work::try_for_each(worth(backend, bytes.len()), jobs.into_iter(), |job| job())
    }

    fn write_section(&mut self, backend: &dyn Backend, bytes: &[u8]) -> Result<()> {
        self.open_section(bytes.len() as u64)?;
        self.push(backend, bytes)?;
        self.sections.push(self.section.clone());
        Ok(())
    }

    fn add_record(&mut self, entry: &Entry, items: usize) {
        self.footer.tensors.push(record(entry, items, std::mem::take(&mut self.sections)));
    }
}

/// Counts `bytes` into the section's length and checksums.
fn extend(section: &mut Section, mut bytes: &[u8]) {
    while !bytes.is_empty() {
        let filled = (section.len % BLOCK as u64) as usize;
        let so_far = if filled > 0 { section.block_checksums.pop() } else { None };
        let (piece, rest) = bytes.split_at(bytes.len().min(BLOCK - filled));
        let mut hasher = crc32fast::Hasher::new_with_initial(so_far.unwrap_or(0));
        hasher.update(piece);
        section.block_checksums.push(hasher.finalize());
        section.len += piece.len() as u64;
        bytes = rest;
    }
}

impl<M: Medium> Sink for TsrSink<M> {
    fn accept(&self, _: &Entry, earlier: usize) -> Result<()> {
        ensure(earlier < MAX_TENSORS, ErrorKind::Unsupported, || {
            format!("a file holds at most {MAX_TENSORS} tensors")
        })
    }

    fn begin(&mut self, entry: &Entry) -> Result<()> {
        self.levels.resize_with(entry.ragged_rank, || SplitsSpill::new(self.folder.as_deref()));
        self.open_section(0)
    }

    fn append(&mut self, backend: &dyn Backend, rows: &Slab<'_>) -> Result<()> {
        self.levels.iter_mut().zip(&rows.levels).try_for_each(|(level, &new)| level.push(new))?;
        self.push(backend, rows.bytes)
    }

    fn end(&mut self, backend: &dyn Backend, entry: &Entry, items: usize) -> Result<()> {
        self.mend_frame().cannot("write")?;
        self.sections.push(self.section.clone());
        for SplitsSpill { mut bytes, .. } in std::mem::take(&mut self.levels) {
            self.open_section(bytes.len())?;
            bytes.replay(0..bytes.len(), |piece| self.push(backend, piece))?;
            self.sections.push(self.section.clone());
        }
        self.add_record(entry, items);
        Ok(())
    }

    fn whole(&mut self, backend: &dyn Backend, Parts { entry, shards }: &Parts<'_>) -> Result<()> {
        shards.iter().try_for_each(|shard| self.write_section(backend, shard.bytes))?;
        for &level in &shards[0].levels {
            match level.as_slice() {
                splits @ [0, ..] => self.write_section(backend, as_bytes(splits))?,
                _ => {
                    self.write_section(backend, as_bytes(Array::join_splits(&[level])?.as_slice()))?
                }
            }
        }
        self.add_record(entry, shards.iter().map(|shard| shard.shape[0]).sum());
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        let footer = layout::encode_footer(&self.footer)?;
        self.out.make_room(self.position(), footer.len(), true).cannot("write")?;
        self.out.write_all(&footer).and_then(|()| self.out.flush()).cannot("write")
    }
}
