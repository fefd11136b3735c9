//! One array in a file.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};

use tensor_core::kernel::ensure;
use tensor_core::{Backend, ErrorKind, Result};

use super::header::{Header, code_of};
use crate::data::{Array, DEFAULT_NAME, Entry, Slab};
use crate::formats::raw::read_rows;
use crate::formats::sink::{Output, Sink, nothing_written, only_one};
use crate::formats::source::{Catalog, Chunks, Request, Source, chunks_by_range};
use crate::io::{Cursor, Input, IoResult};

struct Npy {
    input: Input<'static>,
    header: Header,
    catalog: Catalog,
}

pub fn open(input: Input<'static>) -> Result<impl Source> {
    let header = Header::read(&mut Cursor::new(&input, 0), input.len())?;
    let catalog = Catalog { entries: vec![header.entry(DEFAULT_NAME)], ..Catalog::default() };
    Ok(Npy { input, header, catalog })
}

impl Source for Npy {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn chunks<'a>(&'a self, request: Request<'a>) -> Result<Chunks<'a>> {
        // In Fortran order any row costs the whole file, so all are one chunk.
        let width = if self.header.fortran { 0 } else { self.catalog.entries[0].item_bytes() };
        Ok(chunks_by_range(self, request, move |rows| rows.len() as u64 * width as u64))
    }

    fn read(&self, request: Request<'_>) -> Result<Array> {
        let entry = &self.catalog.entries[0];
        let read = |request: &Request<'_>| {
            self.header
                .arrange(request.backend, read_rows(&self.input, self.header.len, entry, request)?)
        };
        match self.header.fortran {
            true => read(&Request { rows: 0..entry.rows, ..request.clone() })?.slice(request.rows),
            false => read(&request),
        }
    }
}

struct NpySink {
    out: BufWriter<File>,
    written: bool,
}

pub fn create(output: Output) -> impl Sink {
    NpySink { out: BufWriter::new(output.file), written: false }
}

impl NpySink {
    fn write_header(&mut self, entry: &Entry, rows: usize) -> Result<()> {
        let header = Header::encode(entry.dtype, &entry.flat_shape(rows))?;
        self.out.rewind().and_then(|()| self.out.write_all(&header)).cannot("write")
    }
}

impl Sink for NpySink {
    fn accept(&self, entry: &Entry, earlier: usize) -> Result<()> {
        ensure(entry.ragged_rank == 0, ErrorKind::Unsupported, || {
            "a .npy file cannot hold a ragged tensor, but .npz can".into()
        })?;
        code_of(entry.dtype).and(only_one(earlier))
    }

    fn begin(&mut self, entry: &Entry) -> Result<()> {
        self.write_header(entry, 0)
    }

    fn append(&mut self, _: &dyn Backend, rows: &Slab<'_>) -> Result<()> {
        self.out.write_all(rows.bytes).cannot("write")
    }

    fn end(&mut self, _: &dyn Backend, entry: &Entry, items: usize) -> Result<()> {
        self.written = true;
        self.write_header(entry, items)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        if self.written { self.out.flush().cannot("write") } else { Err(nothing_written()) }
    }
}
