//! Arrays in a zip archive, compressed or not.

use std::io::{self, Read, Write};

use tensor_core::kernel::{ensure, join_shapes};
use tensor_core::{Backend, Error, ErrorKind, Result};
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::header::{Header, NOT_AN_ARRAY, code_of};
use crate::data::{Array, Entry};
use crate::formats::catalog::{Catalog, Unreadable};
use crate::formats::members::{Archive, Content, Grouped, Member, MemberSink};
use crate::formats::open::PICKLE;
use crate::formats::sink::{Output, Sink};
use crate::formats::source::{Source, Span, Tensors};
use crate::io::{Input, IoResult, Outlet, Stream, corrupt, unsupported};

/// Deflate cannot shrink anything by more, so a member that claims to is damaged.
const MAX_COMPRESSION: u64 = 1032;

struct Npz {
    /// Each read has a clone, which shares the directory, so that reads never wait for each other.
    archive: ZipArchive<Stream>,
    catalog: Catalog,
    /// For each entry, its position in the archive and its header.
    members: Vec<(usize, Header)>,
}

pub fn open(input: Input<'static>) -> Result<impl Source> {
    let mut archive = ZipArchive::new(Stream::new(&input, 0)).map_err(zip_fault)?;
    ensure(!archive.has_duplicate_names(), ErrorKind::Corrupt, || {
        "two members have one name".into()
    })?;
    let (mut catalog, mut members) = (Catalog::default(), Vec::new());
    for position in 0..archive.len() {
        let mut member = archive.by_index(position).map_err(zip_fault)?;
        let name = member.name().map_err(zip_fault)?;
        if name.ends_with('/') {
            continue;
        } else if name.ends_with("/data.pkl") {
            return Err(unsupported(PICKLE));
        }
        let (name, size) = (name.strip_suffix(".npy").unwrap_or(&name).to_owned(), member.size());
        let stored = member.compressed_size().min(input.len());
        ensure(size <= stored.saturating_mul(MAX_COMPRESSION), ErrorKind::Corrupt, || {
            format!("`{name}` claims {size} bytes, which its {stored} cannot hold")
        })?;
        match Header::read(&mut member, size) {
            Ok(header) => {
                catalog.add(header.entry(&name));
                members.push((position, header));
            }
            Err(why) if why.kind() == ErrorKind::Unsupported => {
                // Damage to a header can look like an unknown type, and only the CRC tells.
                io::copy(&mut member, &mut io::sink()).map_err(member_fault)?;
                catalog.add_other(match why.to_string() {
                    why if why == NOT_AN_ARRAY => Unreadable::aside(name, why),
                    why => Unreadable::rival(name, why),
                });
            }
            Err(error) => return Err(error.context(format_args!("`{name}`"))),
        }
    }
    Grouped::new(Npz { archive, catalog, members })
}

impl Tensors for Npz {
    fn listing(&self) -> &Catalog {
        &self.catalog
    }

    /// The whole member is read, since its one CRC covers all of it.
    fn rows(&self, backend: &dyn Backend, entry: usize, span: &Span) -> Result<Array> {
        let (position, header) = &self.members[entry];
        let (entry, mut archive) = (header.stored(), self.archive.clone());
        let mut member = archive.by_index(*position).map_err(zip_fault)?;
        let rows =
            Array::build(entry.dtype, &join_shapes(&[&[entry.rows], &entry.inner]), |out| {
                io::copy(&mut member.by_ref().take(header.len), &mut io::sink())
                    .map_err(member_fault)?;
                member.read_exact(out).map_err(member_fault)?;
                // Reaching the end is what checks the CRC.
                let more = member.read(&mut [0]).map_err(member_fault)?;
                ensure(more == 0, ErrorKind::Corrupt, || "a member is longer than it claims".into())
            })?;
        header.arrange(backend, rows)?.slice(span.rows.clone())
    }

    fn size(&self, _: usize, _: &Span) -> u64 {
        0
    }
}

fn member_fault(error: io::Error) -> Error {
    corrupt(format_args!("a member of the archive is damaged: {error}"))
}

fn zip_fault(error: ZipError) -> Error {
    match error {
        ZipError::UnsupportedArchive(_) => unsupported(error),
        _ => corrupt(format_args!("the archive is truncated or damaged: {error}")),
    }
}

struct NpzArchive(Outlet);

pub fn create(output: Output) -> impl Sink {
    MemberSink::new(NpzArchive(output.file), output.folder)
}

impl Archive for NpzArchive {
    fn accept(&self, entry: &Entry) -> Result<()> {
        code_of(entry.dtype).map(drop)
    }

    /// Uncompressed, as by `np.savez`.
    fn write(self, members: &[Member], content: Content<'_>) -> Result<()> {
        let mut zip = ZipWriter::new(self.0);
        for (position, member) in members.iter().enumerate() {
            let header = Header::encode(member.dtype, &member.shape)?;
            let large = header.len() as u64 + member.len() >= zip::ZIP64_BYTES_THR;
            let options =
                SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
            zip.start_file(format!("{}.npy", member.name), options.large_file(large))
                .map_err(io::Error::from)
                .cannot("write")?;
            zip.write_all(&header).cannot("write")?;
            content(position, &mut zip)?;
        }
        zip.finish().map_err(io::Error::from).and_then(|mut out| out.flush()).cannot("write")
    }
}
