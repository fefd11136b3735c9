//! Arrays in a zip archive, compressed or not.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::sync::{Mutex, PoisonError};

use tensor_core::kernel::{ensure, join_shapes};
use tensor_core::{Error, ErrorKind, Result};
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::header::{Header, PICKLED, code_of};
use crate::data::{Array, Entry};
use crate::formats::members::{Archive, Grouped, Member, MemberSink};
use crate::formats::sink::{Output, Sink};
use crate::formats::source::{Catalog, Chunks, Request, Source, Unreadable};
use crate::io::{Cursor, Input, IoResult, Spill, corrupt, unsupported};

/// Deflate cannot shrink anything by more, so a member that claims to is damaged.
const MAX_COMPRESSION: u64 = 1032;

struct Npz {
    archive: Mutex<ZipArchive<BufReader<Cursor>>>,
    catalog: Catalog,
    /// For each entry, its position in the archive and its header.
    members: Vec<(usize, Header)>,
}

pub fn open(input: Input<'static>) -> Result<impl Source> {
    let mut archive = ZipArchive::new(BufReader::new(Cursor::new(&input, 0))).map_err(zip_fault)?;
    ensure(!archive.has_duplicate_names(), ErrorKind::Corrupt, || {
        "two members have one name".into()
    })?;
    let (mut catalog, mut members) = (Catalog::default(), Vec::new());
    for position in 0..archive.len() {
        let mut member = archive.by_index(position).map_err(zip_fault)?;
        let name = member.name().map_err(zip_fault)?;
        let (name, size) = (name.strip_suffix(".npy").unwrap_or(&name).to_owned(), member.size());
        let stored = member.compressed_size().min(input.len());
        ensure(size <= stored.saturating_mul(MAX_COMPRESSION), ErrorKind::Corrupt, || {
            format!("`{name}` claims {size} bytes, which its {stored} cannot hold")
        })?;
        match Header::read(&mut member, size) {
            Ok(header) => {
                catalog.entries.push(header.entry(&name));
                members.push((position, header));
            }
            Err(why) if why.kind() == ErrorKind::Unsupported => {
                // Damage to a header can look like an unknown type, and only the CRC tells.
                io::copy(&mut member, &mut io::sink()).map_err(member_fault)?;
                // Pickled objects are what NumPy makes of ragged rows.
                catalog.others.push(match why.to_string() {
                    why if why == PICKLED => Unreadable::rival(name, why),
                    why => Unreadable::aside(name, why),
                });
            }
            Err(error) => return Err(error.context(format_args!("`{name}`"))),
        }
    }
    Grouped::new(Npz { archive: Mutex::new(archive), catalog, members }, false)
}

impl Source for Npz {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// The whole member is read, since its one CRC covers all of it.
    fn chunks<'a>(&'a self, request: Request<'a>) -> Result<Chunks<'a>> {
        let (entry, (position, header)) =
            (&self.catalog.entries[request.entry], &self.members[request.entry]);
        let mut archive = self.archive.lock().unwrap_or_else(PoisonError::into_inner);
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
        Ok(Box::new(std::iter::once(header.arrange(request.backend, rows)?.slice(request.rows))))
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

struct NpzArchive(File);

pub fn create(output: Output) -> impl Sink {
    MemberSink::new(NpzArchive(output.file), output.folder)
}

impl Archive for NpzArchive {
    fn accept(&self, entry: &Entry, _: usize) -> Result<()> {
        code_of(entry.dtype).map(drop)
    }

    /// Uncompressed, as by `np.savez`.
    fn write(self, members: Vec<Member>, spill: &mut Spill) -> Result<()> {
        let mut zip = ZipWriter::new(BufWriter::new(self.0));
        for Member { name, dtype, shape, bytes } in members {
            let header = Header::encode(dtype, &shape)?;
            let large = header.len() as u64 + (bytes.end - bytes.start) >= zip::ZIP64_BYTES_THR;
            let options =
                SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
            zip.start_file(name + ".npy", options.large_file(large))
                .map_err(io::Error::from)
                .cannot("write")?;
            zip.write_all(&header).cannot("write")?;
            spill.replay(bytes, |piece| zip.write_all(piece).cannot("write"))?;
        }
        zip.finish().map_err(io::Error::from).and_then(|mut out| out.flush()).cannot("write")
    }
}
