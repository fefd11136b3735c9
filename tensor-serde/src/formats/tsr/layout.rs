//! The records of a file, and how they become bytes.

use bincode::enc::write::SizeWriter;
use serde::{Deserialize, Serialize};
use tensor_core::kernel::{ensure, lists};
use tensor_core::{ErrorKind, Result, Tensor};

use crate::io::{Input, corrupt, unsupported};

/// As in PNG, a transfer that drops the high bit or rewrites line ends changes it.
pub const MAGIC: [u8; 8] = *b"\x89TSR\r\n\x1a\n";
const VERSION: u32 = 1;
const END_MAGIC: [u8; 4] = *b"TSR\x89";

pub const HEADER_BYTES: u64 = 12;
const TRAILER_BYTES: u64 = 16;
/// The two lengths in a section's frame.
const LENGTHS_BYTES: u64 = 16;
const ALIGNMENT: u64 = 64;
/// How much of a section's data one checksum covers.
pub const BLOCK: usize = 1 << 20;

const MAX_FOOTER_BYTES: u64 = 64 << 20;
pub const MAX_TENSORS: usize = 1 << 16;

/// Little-endian, with lengths and integers of fixed width.
const CONFIG: bincode::config::Configuration<
    bincode::config::LittleEndian,
    bincode::config::Fixint,
> = bincode::config::legacy();

/// `S` is `&str` when decoding: borrowing keeps bincode from allocating what a length claims.
#[derive(Serialize, Deserialize)]
pub struct Footer<S> {
    pub tensors: Vec<Record<S>>,
    pub metadata: Vec<(S, S)>,
}

/// Kinds, types and attributes are text, so that a release can add some and earlier ones still read
/// the file's other tensors.
#[derive(Serialize, Deserialize)]
pub struct Record<S> {
    pub name: S,
    pub kind: S,
    pub dtype: S,
    pub shape: Vec<u64>,
    pub attributes: Vec<(S, S)>,
    pub sections: Vec<Section>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Section {
    /// Where the data starts.
    pub offset: u64,
    pub len: u64,
    /// The length of the padding in the frame that precedes the data.
    pub padding: u8,
    pub frame_checksum: u32,
    pub block_checksums: Vec<u32>,
}

impl Section {
    /// An empty section whose frame starts at `position`.
    pub fn at(position: u64) -> Self {
        let offset = (position + LENGTHS_BYTES).next_multiple_of(ALIGNMENT);
        Self { offset, padding: (offset - position - LENGTHS_BYTES) as u8, ..Self::default() }
    }

    pub fn frame_start(&self) -> u64 {
        self.offset - LENGTHS_BYTES - u64::from(self.padding)
    }

    /// The padding as a byte string, and the length that makes the data another.
    pub fn frame(&self) -> Vec<u8> {
        encode(&(vec![0u8; self.padding.into()], self.len))
    }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, CONFIG).expect("a record encodes into memory")
}

pub fn header() -> Vec<u8> {
    encode(&(MAGIC, VERSION))
}

fn footer_checksum(footer: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    for bytes in [&header(), footer, &(footer.len() as u64).to_le_bytes()] {
        hasher.update(bytes);
    }
    hasher.finalize()
}

/// The footer, and the trailer that locates and checks it.
pub fn encode_footer(footer: &Footer<String>) -> Result<Vec<u8>> {
    let mut size = SizeWriter::default();
    bincode::serde::encode_into_writer(footer, &mut size, CONFIG).map_err(unsupported)?;
    check_footer_size(size.bytes_written as u64, ErrorKind::Unsupported)?;
    let mut bytes = Vec::new();
    lists::reserve(&mut bytes, size.bytes_written + TRAILER_BYTES as usize)?;
    bincode::serde::encode_into_std_write(footer, &mut bytes, CONFIG).map_err(unsupported)?;
    bytes.extend(encode(&(bytes.len() as u64, footer_checksum(&bytes), END_MAGIC)));
    Ok(bytes)
}

/// Checks the header and the trailer, and gives the footer's offset and verified bytes.
pub fn read_footer(input: &Input<'_>) -> Result<(u64, Tensor<u8>)> {
    let len = input.len();
    ensure(len >= HEADER_BYTES + TRAILER_BYTES, ErrorKind::Corrupt, || {
        format!("{len} bytes are too few for a .tsr file: it is truncated")
    })?;
    let (magic, version): ([u8; 8], u32) = decode(&input.array_at::<12>(0)?)?;
    ensure(magic == MAGIC && version > 0, ErrorKind::Corrupt, || {
        "the header is not that of a .tsr file: it is damaged, or in another format".into()
    })?;
    if version > VERSION {
        return Err(unsupported(format_args!(
            "the file has format version {version}, and this release reads up to {VERSION}"
        )));
    }
    let trailer = input.array_at::<16>(len - TRAILER_BYTES)?;
    let (size, checksum, end): (u64, u32, [u8; 4]) = decode(&trailer)?;
    ensure(end == END_MAGIC, ErrorKind::Corrupt, || {
        format!("the file's {len} bytes do not end in a trailer: it is truncated or damaged")
    })?;
    ensure(size <= len - HEADER_BYTES - TRAILER_BYTES, ErrorKind::Corrupt, || {
        format!("a footer of {size} bytes does not fit in the file's {len} bytes")
    })?;
    check_footer_size(size, ErrorKind::Corrupt)?;
    let offset = len - TRAILER_BYTES - size;
    let footer = input.bytes_at(offset, size)?;
    ensure(footer_checksum(footer.as_slice()) == checksum, ErrorKind::Corrupt, || {
        "the footer does not match its checksum: the file is damaged".into()
    })?;
    Ok((offset, footer))
}

/// Decodes all of `bytes`.
pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    match bincode::serde::borrow_decode_from_slice(bytes, CONFIG) {
        Ok((value, used)) if used == bytes.len() => Ok(value),
        Ok((_, used)) => {
            Err(corrupt(format_args!("the footer ends after {used} of its {} bytes", bytes.len())))
        }
        Err(error) => Err(corrupt(format_args!("the footer cannot be decoded: {error}"))),
    }
}

fn check_footer_size(size: u64, kind: ErrorKind) -> Result<()> {
    ensure(size <= MAX_FOOTER_BYTES, kind, || {
        format!("a footer of {size} bytes is above the limit of {MAX_FOOTER_BYTES}")
    })
}
