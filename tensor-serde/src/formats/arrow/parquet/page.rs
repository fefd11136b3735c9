//! A page as it lies in the file.

use std::io::Read;

use parquet::basic::Compression;
use parquet::file::metadata::ColumnChunkMetaData;
use tensor_core::kernel::{Buffer, ensure, lists};
use tensor_core::{Error, ErrorKind, Result};

use super::hybrid::varint;
use crate::io::{Input, check_expansion, corrupt, unsupported};

/// More than a header takes with the statistics of numbers, with those of ordinary strings, and at all.
const HEADER_BYTES: [u64; 3] = [256, 16 << 10, 16 << 20];

// The numbers that Parquet gives to encodings.
const PLAIN: i64 = 0;
const PLAIN_DICTIONARY: i64 = 2;
const RLE: i64 = 3;
const RLE_DICTIONARY: i64 = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Dictionary,
    Values,
    Indices,
    /// In an encoding that is left to the `parquet` crate.
    Rare,
}

pub struct Page {
    pub content: Content,
    /// The number of a dictionary's values, and otherwise of pairs of levels.
    pub count: usize,
    /// The size once it is decompressed.
    pub size: usize,
    offset: u64,
    stored: usize,
    checksum: Option<u32>,
    compression: Compression,
    /// In version 2, the sizes of the repetition and definition levels, which are not compressed.
    /// In version 1, each is preceded by its size.
    level_sizes: Option<[usize; 2]>,
}

fn damaged() -> Error {
    corrupt("a page is damaged")
}

/// The pages of `chunk`. Their sizes are within the limits.
pub fn list(input: &Input<'_>, chunk: &ColumnChunkMetaData) -> Result<Vec<Page>> {
    let mut offset = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()) as u64;
    input.check_range(offset, chunk.compressed_size() as u64)?;
    let (end, mut pages) = (offset + chunk.compressed_size() as u64, Vec::new());
    while offset < end {
        let mut page = None;
        for len in HEADER_BYTES {
            let head = input.bytes_at(offset, len.min(end - offset))?;
            let (mut rest, mut header) = (head.as_slice(), Header::default());
            if header.parse(&mut rest, &[]).is_some() {
                page = header.page(offset + (head.len() - rest.len()) as u64, chunk);
                break;
            }
        }
        let page =
            page.filter(|page| page.offset + page.stored as u64 <= end).ok_or_else(damaged)?;
        check_expansion(page.stored as u64, page.size as u64)?;
        offset = page.offset + page.stored as u64;
        lists::push(&mut pages, page)?;
    }
    Ok(pages)
}

/// Checks what the `parquet` crate would allocate for the pages of `chunk` on their word, and abort if
/// it could not.
pub fn check_all(input: &Input<'_>, chunk: &ColumnChunkMetaData) -> Result<()> {
    /// What the crate takes for a value of a dictionary, beside its bytes.
    const VALUE_BYTES: usize = 16;
    for page in list(input, chunk)? {
        let size = match page.compression {
            // These never write more than the page claims.
            Compression::LZ4 | Compression::LZ4_RAW | Compression::ZSTD(_) => page.size,
            Compression::UNCOMPRESSED => page.stored,
            _ => page.load(input)?.len(),
        };
        let values = if page.content == Content::Dictionary { page.count } else { 0 };
        ensure(values <= size.saturating_mul(8), ErrorKind::Corrupt, || {
            format!("a dictionary of {size} bytes claims {values} values")
        })?;
        lists::check_room(1, size.saturating_add(values.saturating_mul(VALUE_BYTES)))?;
    }
    Ok(())
}

impl Page {
    /// The bytes, verified and decompressed.
    pub fn load(&self, input: &Input<'_>) -> Result<Buffer<u8>> {
        let mut stored = scratch(self.stored)?;
        input.read_at(self.offset, &mut stored)?;
        let is_intact = self.checksum.is_none_or(|checksum| checksum == crc32fast::hash(&stored));
        ensure(is_intact, ErrorKind::Corrupt, || "a page does not match its checksum".into())?;
        if self.compression == Compression::UNCOMPRESSED {
            return Ok(stored);
        }
        let levels = self.level_sizes.map_or(0, |[first, second]| first + second);
        let mut bytes = scratch(self.size)?;
        let halves = stored.split_at_checked(levels).zip(bytes.split_at_mut_checked(levels));
        let ((levels, from), (place, to)) = halves.ok_or_else(damaged)?;
        place.copy_from_slice(levels);
        let is_whole = match self.compression {
            _ if to.is_empty() => true,
            Compression::SNAPPY => snap::raw::Decoder::new().decompress(from, to) == Ok(to.len()),
            Compression::ZSTD(_) => {
                zstd::bulk::decompress_to_buffer(from, to).ok() == Some(to.len())
            }
            Compression::GZIP(_) => fills(&mut flate2::bufread::MultiGzDecoder::new(from), to),
            #[cfg(feature = "brotli")]
            Compression::BROTLI(_) => fills(&mut brotli::Decompressor::new(from, 64 << 10), to),
            #[cfg(not(feature = "brotli"))]
            Compression::BROTLI(_) => {
                return Err(unsupported("Brotli needs the `brotli` feature of tensor-serde"));
            }
            other => return Err(unsupported(format!("it is compressed with {other}"))),
        };
        if is_whole { Ok(bytes) } else { Err(damaged()) }
    }

    /// Takes the repetition and definition levels, where they are `present`, from the front of the
    /// loaded `bytes`.
    pub fn levels<'a>(&self, bytes: &mut &'a [u8], present: [bool; 2]) -> Option<[&'a [u8]; 2]> {
        let mut take = |which: usize| {
            let size = match self.level_sizes {
                Some(sizes) => sizes[which],
                None if present[which] => {
                    u32::from_le_bytes(*bytes.split_off(..4)?.first_chunk()?) as usize
                }
                None => 0,
            };
            bytes.split_off(..size)
        };
        Some([take(0)?, take(1)?])
    }
}

/// A buffer for a page. Its memory has one of a few sizes, so that a later page can reuse it.
pub fn scratch(len: usize) -> Result<Buffer<u8>> {
    const ORDINARY: usize = 4 << 20;
    let mut buffer = Buffer::scratch(if len < ORDINARY { len.next_power_of_two() } else { len })?;
    buffer.truncate(len);
    Ok(buffer)
}

/// Whether `decoder` gives just enough to fill `out`.
fn fills(decoder: &mut dyn Read, out: &mut [u8]) -> bool {
    decoder.read_exact(out).is_ok() && decoder.read(&mut [0]).is_ok_and(|more| more == 0)
}

/// The numbers in a header, by their field's id: the header's own in row 0, and those of the
/// struct in field `n` in row `n`.
#[derive(Default)]
struct Header([[Option<i64>; 9]; 9]);

impl Header {
    /// Takes a struct in Thrift's compact protocol, which lies inside the fields `path`.
    fn parse(&mut self, bytes: &mut &[u8], path: &[usize]) -> Option<()> {
        let mut id = 0;
        loop {
            let tag = *bytes.split_off_first()?;
            let integer = |bytes: &mut &[u8]| {
                varint(bytes).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
            };
            id = match tag >> 4 {
                _ if tag == 0 => return Some(()),
                0 => u16::try_from(integer(bytes)?).ok()?.into(),
                step => id + usize::from(step),
            };
            let number = match tag & 0xf {
                1 | 2 => Some((tag & 1).into()),
                3 => bytes.split_off(..1).map(|_| 0),
                4..=6 => integer(bytes),
                7 => bytes.split_off(..8).map(|_| 0),
                8 => {
                    let len = varint(bytes)?.try_into().ok()?;
                    bytes.split_off(..len).map(|_| 0)
                }
                12 if path.len() < 8 => self.parse(bytes, &[path, &[id]].concat()).map(|()| 0),
                _ => None,
            }?;
            let row = self.0.get_mut(path.first().copied().unwrap_or(0)).filter(|_| path.len() < 2);
            if let Some(slot) = row.and_then(|row| row.get_mut(id)) {
                *slot = Some(number);
            }
        }
    }

    /// The page that starts at `offset`, unless the header is not valid.
    fn page(&self, offset: u64, chunk: &ColumnChunkMetaData) -> Option<Page> {
        let size = |number: Option<i64>| usize::try_from(i32::try_from(number?).ok()?).ok();
        let data = |encoding: Option<i64>| match encoding {
            Some(PLAIN) => Content::Values,
            Some(PLAIN_DICTIONARY | RLE_DICTIONARY) => Content::Indices,
            _ => Content::Rare,
        };
        let ([own, _, _, _, _, first, _, dictionary, second], column) =
            (&self.0, chunk.column_descr());
        let in_runs = |encoding, highest| encoding == Some(RLE) || highest == 0;
        let (content, count, level_sizes) = match own[1]? {
            0 if in_runs(first[3], column.max_def_level())
                && in_runs(first[4], column.max_rep_level()) =>
            {
                (data(first[2]), first[1], None)
            }
            2 if matches!(dictionary[2]?, PLAIN | PLAIN_DICTIONARY) => {
                (Content::Dictionary, dictionary[1], None)
            }
            2 => return None,
            3 => (data(second[4]), second[1], Some([size(second[6])?, size(second[5])?])),
            _ => (Content::Rare, first[1].or(Some(0)), None),
        };
        let is_compressed = level_sizes.is_none() || second[7] != Some(0);
        let compression =
            if is_compressed { chunk.compression() } else { Compression::UNCOMPRESSED };
        let (count, stored, checksum) = (size(count)?, size(own[3])?, own[4].map(|crc| crc as u32));
        Some(Page {
            content,
            count,
            size: size(own[2])?,
            offset,
            stored,
            checksum,
            compression,
            level_sizes,
        })
    }
}
