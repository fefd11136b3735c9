//! A page as it lies in the file.

use parquet::basic::Compression;
use parquet::file::metadata::ColumnChunkMetaData;
use tensor_core::Result;
use tensor_core::kernel::{Buffer, lists};

use super::hybrid::varint;
use crate::formats::arrow::columns::{ordinary, some};
use crate::io::{Input, corrupt};

/// More than a header takes, with the statistics of numbers in it.
const MOST_HEADER_BYTES: u64 = 256;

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

/// Adds the pages of `chunk` to `pages`.
pub fn list(input: &Input<'_>, chunk: &ColumnChunkMetaData, pages: &mut Vec<Page>) -> Result<()> {
    let mut offset = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()) as u64;
    input.check_range(offset, chunk.compressed_size() as u64)?;
    let end = offset + chunk.compressed_size() as u64;
    while offset < end {
        let head = input.bytes_at(offset, MOST_HEADER_BYTES.min(end - offset))?;
        let (mut rest, mut header) = (head.as_slice(), Header::default());
        some(header.parse(&mut rest, &[]))?;
        let page = some(header.page(offset + (head.len() - rest.len()) as u64, chunk))?;
        offset = page.offset + page.stored as u64;
        lists::push(pages, page)?;
    }
    ordinary(offset == end)
}

impl Page {
    /// The bytes, verified and decompressed.
    pub fn load(&self, input: &Input<'_>) -> Result<Buffer<u8>> {
        let mut stored = Buffer::scratch(self.stored)?;
        input.read_at(self.offset, &mut stored)?;
        ordinary(self.checksum.is_none_or(|checksum| checksum == crc32fast::hash(&stored)))?;
        if self.compression == Compression::UNCOMPRESSED {
            return Ok(stored);
        }
        let levels = self.level_sizes.map_or(0, |[first, second]| first + second);
        let mut bytes = Buffer::scratch(self.size)?;
        let (from, to) =
            some(stored.split_at_checked(levels).zip(bytes.split_at_mut_checked(levels)))?;
        to.0.copy_from_slice(from.0);
        let written = match self.compression {
            _ if to.1.is_empty() => 0,
            Compression::SNAPPY => {
                snap::raw::Decoder::new().decompress(from.1, to.1).map_err(corrupt)?
            }
            _ => zstd::bulk::decompress_to_buffer(from.1, to.1).map_err(corrupt)?,
        };
        ordinary(written == to.1.len())?;
        Ok(bytes)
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
            id += usize::from(tag >> 4);
            let number = match (tag >> 4, tag & 0xf) {
                (0, 0) => return Some(()),
                (1.., 1 | 2) => Some((tag & 1).into()),
                (1.., 4..=6) => {
                    varint(bytes).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
                }
                (1.., 8) => {
                    let len = varint(bytes)?.try_into().ok()?;
                    bytes.split_off(..len).map(|_| 0)
                }
                (1.., 12) if path.len() < 2 => {
                    self.parse(bytes, &[path, &[id]].concat()).map(|()| 0)
                }
                _ => None,
            }?;
            let row = self.0.get_mut(path.first().copied().unwrap_or(0)).filter(|_| path.len() < 2);
            if let Some(slot) = row.and_then(|row| row.get_mut(id)) {
                *slot = Some(number);
            }
        }
    }

    /// The page that starts at `offset`, unless it has a rare encoding or compression.
    fn page(&self, offset: u64, chunk: &ColumnChunkMetaData) -> Option<Page> {
        let size = |number: Option<i64>| usize::try_from(i32::try_from(number?).ok()?).ok();
        let data = |encoding: Option<i64>| match encoding? {
            PLAIN => Some(Content::Values),
            PLAIN_DICTIONARY | RLE_DICTIONARY => Some(Content::Indices),
            _ => None,
        };
        let ([own, _, _, _, _, first, _, dictionary, second], column) =
            (&self.0, chunk.column_descr());
        let in_runs = |encoding, highest| encoding == Some(RLE) || highest == 0;
        let (content, count, level_sizes) = match own[1]? {
            0 if in_runs(first[3], column.max_def_level())
                && in_runs(first[4], column.max_rep_level()) =>
            {
                (data(first[2])?, first[1], None)
            }
            2 if matches!(dictionary[2]?, PLAIN | PLAIN_DICTIONARY) => {
                (Content::Dictionary, dictionary[1], None)
            }
            3 => (data(second[4])?, second[1], Some([size(second[6])?, size(second[5])?])),
            _ => return None,
        };
        let compression = match chunk.compression() {
            _ if second[7] == Some(0) => Compression::UNCOMPRESSED,
            known @ (Compression::UNCOMPRESSED | Compression::SNAPPY | Compression::ZSTD(_)) => {
                known
            }
            _ => return None,
        };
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
