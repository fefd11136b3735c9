//! safetensors: a JSON header, and then the tensors' bytes.

use std::collections::BTreeMap;
use std::io::Write;

use safetensors::tensor::{Dtype, Metadata, TensorInfo};
use serde_json::{Map, json};
use tensor_core::kernel::{element_count, ensure};
use tensor_core::{Backend, DType, ErrorKind, Result};

use super::catalog::{Catalog, Unreadable};
use super::members::{Archive, Content, Grouped, Member, MemberSink};
use super::raw::read_rows;
use super::sink::{Output, Sink};
use super::source::{Source, Span, Tensors};
use crate::data::{Array, Entry};
use crate::io::{Input, IoResult, Outlet, corrupt, unsupported};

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

struct Members {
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
    let mut catalog = Catalog::with_metadata(metadata);
    let mut infos = Vec::from_iter(header.tensors());
    infos.sort_by(|a, b| (a.1.data_offsets, &a.0).cmp(&(b.1.data_offsets, &b.0)));
    let mut offsets = Vec::new();
    for (name, info) in infos {
        match describe(&name, info) {
            Ok(entry) => {
                catalog.add(entry);
                offsets.push(8 + size + info.data_offsets.0 as u64);
            }
            Err(why) => catalog.add_other(Unreadable::rival(name, why)),
        }
    }
    Grouped::new(Members { input, catalog, offsets })
}

fn describe(name: &str, info: &TensorInfo) -> Result<Entry> {
    let known = DTYPES.iter().find(|(_, theirs)| *theirs == info.dtype);
    let (dtype, _) =
        known.ok_or_else(|| unsupported(format!("its elements are {:?}", info.dtype)))?;
    element_count(&info.shape)?;
    Ok(Entry::new(name, *dtype, &info.shape, 0))
}

impl Tensors for Members {
    fn listing(&self) -> &Catalog {
        &self.catalog
    }

    fn rows(&self, backend: &dyn Backend, entry: usize, span: &Span) -> Result<Array> {
        let (offset, entry) = (self.offsets[entry], &self.catalog.entries()[entry]);
        read_rows(backend, &self.input, offset, entry, span.rows.clone())
    }

    fn size(&self, entry: usize, span: &Span) -> u64 {
        (span.rows.len() as u64).saturating_mul(self.catalog.entries()[entry].item_bytes() as u64)
    }
}

struct Safetensors {
    file: Outlet,
    metadata: BTreeMap<String, String>,
}

pub(super) fn create(Output { file, folder, metadata }: Output) -> impl Sink {
    MemberSink::new(Safetensors { file, metadata }, folder)
}

impl Archive for Safetensors {
    fn accept(&self, entry: &Entry) -> Result<()> {
        ensure(entry.name != METADATA, ErrorKind::InvalidArgument, || {
            format!("safetensors keeps the name `{METADATA}` for itself")
        })
    }

    fn write(mut self, members: &[Member], content: Content<'_>) -> Result<()> {
        let mut members = Vec::from_iter(members.iter().enumerate());
        members.sort_by_key(|(_, member)| std::cmp::Reverse(member.dtype.size()));
        let (mut header, mut offset) = (Map::new(), 0);
        if !self.metadata.is_empty() {
            header.insert(METADATA.into(), json!(self.metadata));
        }
        for (_, member @ Member { name, dtype, shape }) in &members {
            let dtype = DTYPES.iter().find(|(ours, _)| ours == dtype).map(|(_, theirs)| theirs);
            let end = offset + member.len();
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
        members.iter().try_for_each(|&(position, _)| content(position, &mut self.file))?;
        self.file.flush().cannot("write")
    }
}
