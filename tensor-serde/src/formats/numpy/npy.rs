//! One array in a file.

use std::io::{Seek, Write};

use tensor_core::kernel::ensure;
use tensor_core::{Backend, ErrorKind, Result};

use super::header::{Header, code_of};
use crate::data::{Array, DEFAULT_NAME, Entry, Slab};
use crate::formats::catalog::Catalog;
use crate::formats::raw::read_rows;
use crate::formats::sink::{Output, Sink, Written, nothing_written};
use crate::formats::source::{Source, Span, Tensors};
use crate::io::{Input, IoResult, Outlet, Stream};

struct Npy {
    input: Input<'static>,
    header: Header,
    catalog: Catalog,
}

pub fn open(input: Input<'static>) -> Result<impl Source> {
    let header = Header::read(&mut Stream::new(&input, 0), input.len())?;
    let mut catalog = Catalog::default();
    catalog.add(header.entry(DEFAULT_NAME));
    Ok(Npy { input, header, catalog })
}

impl Tensors for Npy {
    fn listing(&self) -> &Catalog {
        &self.catalog
    }

    fn rows(&self, backend: &dyn Backend, _: usize, span: &Span) -> Result<Array> {
        let (header, entry) = (&self.header, &self.header.stored());
        let read = |rows| {
            header.arrange(backend, read_rows(backend, &self.input, header.len, entry, rows)?)
        };
        match header.fortran {
            true => read(0..entry.rows)?.slice(span.rows.clone()),
            false => read(span.rows.clone()),
        }
    }

    /// In Fortran order any row costs the whole file.
    fn size(&self, _: usize, span: &Span) -> u64 {
        let width = if self.header.fortran { 0 } else { self.header.stored().item_bytes() };
        span.rows.len() as u64 * width as u64
    }
}

struct NpySink {
    out: Outlet,
    written: bool,
}

pub fn create(output: Output) -> impl Sink {
    NpySink { out: output.file, written: false }
}

impl NpySink {
    fn write_header(&mut self, entry: &Entry, rows: usize) -> Result<()> {
        let header = Header::encode(entry.dtype, &entry.flat_shape(rows))?;
        self.out.rewind().and_then(|()| self.out.write_all(&header)).cannot("write")
    }
}

impl Sink for NpySink {
    fn accept(&self, columns: &[Entry], earlier: usize) -> Result<()> {
        ensure(columns[0].ragged_rank == 0, ErrorKind::Unsupported, || {
            "a .npy file cannot hold a ragged tensor, but .npz can".into()
        })?;
        code_of(columns[0].dtype)?;
        ensure(earlier + columns.len() == 1, ErrorKind::Unsupported, || {
            "a .npy file holds one tensor; .tsr, .npz and safetensors take several".into()
        })
    }

    fn begin(&mut self, columns: &[Entry]) -> Result<()> {
        self.write_header(&columns[0], 0)
    }

    fn append(&mut self, _: &dyn Backend, columns: &[Slab<'_>]) -> Result<()> {
        self.out.write_all(columns[0].bytes).cannot("write")
    }

    fn end(&mut self, _: &dyn Backend, columns: &[Written]) -> Result<()> {
        self.written = true;
        self.write_header(&columns[0].entry, columns[0].items)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        if self.written { self.out.flush().cannot("write") } else { Err(nothing_written()) }
    }
}
