//! safetensors: a JSON header, and then the tensors' bytes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;

use safetensors::tensor::{Dtype, Metadata, TensorInfo};
use serde_json::{Map, json};
use tensor_core::kernel::{element_count, ensure};
use tensor_core::{DType, ErrorKind, Result};

use super::members::{Archive, Grouped, Member, MemberSink};
use super::raw::read_rows;
use super::sink::{Output, Sink};
use super::source::{Catalog, Chunks, Request, Source, Unreadable, chunks_by_range};
use crate::data::{Array, Entry};
use crate::io::{Input, IoResult, Spill, corrupt, unsupported};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;
const METADATA: &str = "__metadata__";
/// With this, and wider types first, every tensor can be used in place.
const ALIGNMENT: usize = 64;

const DTYPES: [(DType, Dtype); 13] = [
    (DType::Bool, Dtype::BOOL),
    (DType::I8, Dtype::I8),
    (DType::I16, Dtype::I16),
    (DType::I32, Dtype::I32),
    (DType::I64, Dtype::I64),
    (DType::U8, Dtype::U8),
    (DType::U16, Dtype::U16),
    (DType::U32, Dtype::U32),
    (DType::U64, Dtype::U64),
    (DType::F16, Dtype::F16),
    (DType::BF16, Dtype::BF16),
    (DType::F32, Dtype::F32),
    (DType::F64, Dtype::F64),
];

struct Tensors {
    input: Input<'static>,
    catalog: Catalog,
    offsets: Vec<u64>,
}

pub(super) fn open(input: Input<'static>) -> Result<impl Source> {
    let size = u64::from_le_bytes(input.array_at(0)?);
    ensure(size <= MAX_HEADER_BYTES, ErrorKind::Corrupt, || {
        format!("a header of {size} bytes is above the limit of {MAX_HEADER_BYTES}")
    })?;
    // Decoding checks that the shapes fit the offsets, and that these leave no gap.
    let header: Metadata = serde_json::from_slice(input.bytes_at(8, size)?.as_slice())
        .map_err(|error| corrupt(format_args!("the header is not valid: {error}")))?;
    let (due, present) = (header.data_len() as u64, input.len() - 8 - size);
    ensure(due == present, ErrorKind::Corrupt, || {
        format!(
            "the header describes {due} bytes, but {present} follow it: the file is truncated or damaged"
        )
    })?;
    let metadata =
        header.metadata().iter().flatten().map(|(key, value)| (key.clone(), value.clone()));
    let mut catalog = Catalog { metadata: metadata.collect(), ..Catalog::default() };
    let mut infos = Vec::from_iter(header.tensors());
    infos.sort_by(|a, b| (a.1.data_offsets, &a.0).cmp(&(b.1.data_offsets, &b.0)));
    let mut offsets = Vec::new();
    for (name, info) in infos {
        match describe(&name, info) {
            Ok(entry) => {
                catalog.entries.push(entry);
                offsets.push(8 + size + info.data_offsets.0 as u64);
            }
            Err(why) => catalog.others.push(Unreadable::rival(name, why)),
        }
    }
    Grouped::new(Tensors { input, catalog, offsets }, true)
}

fn describe(name: &str, info: &TensorInfo) -> Result<Entry> {
    let known = DTYPES.iter().find(|(_, theirs)| *theirs == info.dtype);
    let (dtype, _) =
        known.ok_or_else(|| unsupported(format!("its elements are {:?}", info.dtype)))?;
    element_count(&info.shape)?;
    Ok(Entry::new(name, *dtype, &info.shape, 0))
}

impl Source for Tensors {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn chunks<'a>(&'a self, request: Request<'a>) -> Result<Chunks<'a>> {
        let width = self.catalog.entries[request.entry].item_bytes() as u64;
        Ok(chunks_by_range(self, request, move |rows| rows.len() as u64 * width))
    }

    fn read(&self, request: Request<'_>) -> Result<Array> {
        read_rows(
            &self.input,
            self.offsets[request.entry],
            &self.catalog.entries[request.entry],
            &request,
        )
    }
}

struct Safetensors {
    file: File,
    metadata: BTreeMap<String, String>,
}

pub(super) fn create(Output { file, folder, metadata }: Output) -> impl Sink {
    MemberSink::new(Safetensors { file, metadata }, folder)
}

impl Archive for Safetensors {
    fn accept(&self, entry: &Entry, _: usize) -> Result<()> {
        ensure(entry.name != METADATA, ErrorKind::InvalidArgument, || {
            format!("safetensors keeps the name `{METADATA}` for itself")
        })
    }

    fn write(mut self, mut members: Vec<Member>, spill: &mut Spill) -> Result<()> {
        members.sort_by_key(|member| std::cmp::Reverse(member.dtype.size()));
        let (mut header, mut offset) = (Map::new(), 0);
        if !self.metadata.is_empty() {
            header.insert(METADATA.into(), json!(self.metadata));
        }
        for Member { name, dtype, shape, bytes } in &members {
            let dtype = DTYPES.iter().find(|(ours, _)| ours == dtype).map(|(_, theirs)| theirs);
            let end = offset + (bytes.end - bytes.start);
            let info =
                json!({ "dtype": dtype, "shape": shape.as_slice(), "data_offsets": [offset, end] });
            header.insert(name.clone(), info);
            offset = end;
        }
        let mut header = serde_json::Value::from(header).to_string().into_bytes();
        header.resize((8 + header.len()).next_multiple_of(ALIGNMENT) - 8, b' ');
        ensure(header.len() as u64 <= MAX_HEADER_BYTES, ErrorKind::Unsupported, || {
            format!("a header of {} bytes is above the limit of {MAX_HEADER_BYTES}", header.len())
        })?;
        let mut write = |bytes: &[u8]| self.file.write_all(bytes).cannot("write");
        write(&(header.len() as u64).to_le_bytes())?;
        write(&header)?;
        members.into_iter().try_for_each(|member| spill.replay(member.bytes, &mut write))
    }
}
