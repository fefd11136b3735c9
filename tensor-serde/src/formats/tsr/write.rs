//! Writing sections as their bytes arrive, and the footer last.

use std::collections::BTreeMap;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;

use tensor_core::kernel::{ensure, lists, work};
use tensor_core::{Backend, ErrorKind, Result};

use super::catalog::{SPLIT_BYTES, record};
use super::layout::{self, BLOCK, Footer, HEADER_BYTES, MAX_TENSORS, Section};
use crate::data::{Entry, Lent, Slab, with_splits_from_zero, worth};
use crate::formats::deferred::Deferred;
use crate::formats::sink::{Output, Sink, Written};
use crate::io::{IoResult, Outlet};

/// Where the bytes go.
pub(crate) trait Medium: Write + Seek + Send {
    /// Prepares for `len` more bytes.
    fn prepare(&mut self, _len: usize) -> Result<()> {
        Ok(())
    }
}

impl Medium for Outlet {}

impl Medium for io::Cursor<&mut Vec<u8>> {
    fn prepare(&mut self, len: usize) -> Result<()> {
        // With room for a footer, which would otherwise double the vector.
        lists::reserve(self.get_mut(), len + 1024 + len / 1024)
    }
}

pub(crate) struct TsrSink<M> {
    out: M,
    folder: Option<PathBuf>,
    footer: Footer<String>,
    /// The section being written. Between sections it is the last one, or stands for the header.
    section: Section,
    /// The finished sections of the tensor being written.
    sections: Vec<Section>,
    deferred: Deferred,
}

impl TsrSink<Outlet> {
    pub fn create(Output { file, folder, metadata }: Output) -> Result<Self> {
        Self::new(file, Some(folder), metadata)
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
        Ok(Self {
            out,
            folder,
            footer,
            section,
            sections: Vec::new(),
            deferred: Deferred::default(),
        })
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
        self.out.prepare(bytes.len())?;
        let Self { out, section, .. } = self;
        let mut write = || out.write_all(bytes).cannot("write");
        let mut checksum = || extend(section, bytes);
        let jobs: [&mut (dyn FnMut() -> Result<()> + Send); 2] = [&mut write, &mut checksum];
        work::try_for_each(worth(backend, bytes.len()), jobs.into_iter(), |job| job())
    }

    fn write_section(&mut self, backend: &dyn Backend, bytes: &[u8]) -> Result<()> {
        self.open_section(bytes.len() as u64)?;
        self.push(backend, bytes)?;
        self.close_section()
    }

    fn close_section(&mut self) -> Result<()> {
        let block_checksums = std::mem::take(&mut self.section.block_checksums);
        lists::push(&mut self.sections, Section { block_checksums, ..self.section })
    }

    fn add_record(&mut self, entry: &Entry, items: usize) {
        self.footer.tensors.push(record(entry, items, std::mem::take(&mut self.sections)));
    }
}

/// Which of the `parts` of some strings are splits that their shape implies, and so are not stored.
fn uniform_levels(strings: &Entry, parts: usize) -> Range<usize> {
    parts - 1 - strings.string_dims.len()..parts - 1
}

/// Counts `bytes` into the section's length and checksums.
fn extend(section: &mut Section, mut bytes: &[u8]) -> Result<()> {
    while !bytes.is_empty() {
        let filled = (section.len % BLOCK as u64) as usize;
        let so_far = if filled > 0 { section.block_checksums.pop() } else { None };
        let (piece, rest) = bytes.split_at(bytes.len().min(BLOCK - filled));
        let mut hasher = crc32fast::Hasher::new_with_initial(so_far.unwrap_or(0));
        hasher.update(piece);
        lists::push(&mut section.block_checksums, hasher.finalize())?;
        section.len += piece.len() as u64;
        bytes = rest;
    }
    Ok(())
}

impl<M: Medium> Sink for TsrSink<M> {
    fn accept(&self, columns: &[Entry], earlier: usize) -> Result<()> {
        ensure(earlier + columns.len() <= MAX_TENSORS, ErrorKind::Unsupported, || {
            format!("a file holds at most {MAX_TENSORS} tensors")
        })
    }

    fn begin(&mut self, columns: &[Entry]) -> Result<()> {
        self.deferred = Deferred::new(columns, self.folder.as_deref());
        self.open_section(0)
    }

    fn append(&mut self, backend: &dyn Backend, columns: &[Slab<'_>]) -> Result<()> {
        let values = self.deferred.push(columns)?;
        self.push(backend, values)
    }

    fn end(&mut self, backend: &dyn Backend, columns: &[Written]) -> Result<()> {
        self.mend_frame().cannot("write")?;
        self.close_section()?;
        for (Written { entry, items }, mut spills) in columns.iter().zip(self.deferred.take()) {
            let mut items = *items;
            if entry.is_text() {
                let uniform = uniform_levels(entry, spills.len());
                items = spills[uniform.start].len() as usize / SPLIT_BYTES - 1;
                spills.drain(uniform);
            }
            for mut spill in spills {
                self.open_section(spill.len())?;
                spill.replay(0..spill.len(), |piece| self.push(backend, piece))?;
                self.close_section()?;
            }
            self.add_record(entry, items);
        }
        Ok(())
    }

    fn whole(&mut self, backend: &dyn Backend, tensor: &Lent<'_>) -> Result<()> {
        if tensor.is_paged() {
            return self.append_whole(backend, tensor);
        }
        let Lent { entry, shards } = tensor;
        shards.iter().try_for_each(|shard| self.write_section(backend, shard.bytes))?;
        let mut levels = shards[0].levels.clone();
        let mut items = shards.iter().map(|shard| shard.shape[0]).sum();
        if entry.is_text() {
            let uniform = uniform_levels(entry, levels.len());
            items = levels[uniform.start].nrows();
            levels.drain(uniform);
        }
        for level in levels {
            with_splits_from_zero(level, |splits| self.write_section(backend, splits))?;
        }
        self.add_record(entry, items);
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        let footer = layout::encode_footer(&self.footer)?;
        self.out.prepare(footer.len())?;
        self.out.write_all(&footer).and_then(|()| self.out.flush()).cannot("write")
    }
}
