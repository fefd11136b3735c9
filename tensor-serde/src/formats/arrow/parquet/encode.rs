//! From rows to compressed pages.

use std::ops::Range;

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page};
use parquet::file::statistics::Statistics;
use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Buffer, cast, ensure, lists};
use tensor_core::{Backend, DType, Element, ErrorKind, Result, Tensor, vectorize};

use super::hybrid::{begin_indices, put_indices};
use super::levels;
use crate::data::Slab;
use crate::formats::arrow::export::pack_bits;
use crate::io::unsupported;

/// About how many bytes of rows make a page, as in other writers.
const PAGE_BYTES: usize = 1 << 20;
/// What a row may take, so that its page's size and count fit in 31 bits however it is encoded.
const MOST_ROW_BYTES: usize = 1 << 30;
/// A dictionary is used if there are this many values for each of its entries.
const USES_PER_ENTRY: usize = 4;
const MOST_ENTRIES: usize = 1 << 20;
/// How many integers are widened at a time. A multiple of 8, which are packed together.
const BLOCK: usize = 512;

/// One column of a row group, and how its values are encoded.
pub struct Chunk<'a> {
    rows: &'a Slab<'a>,
    is_text: bool,
    /// The least and the greatest value, of integers. Those of a `u64` are its bits.
    bounds: Option<[i64; 2]>,
    /// The size of the dictionary, if there is one. It holds every integer from the least to the
    /// greatest, so a value's index takes a subtraction and no hashing.
    entries: Option<usize>,
}

impl<'a> Chunk<'a> {
    pub fn new(backend: &dyn Backend, rows: &'a Slab<'a>, is_text: bool) -> Self {
        let (dtype, count) = (rows.dtype, rows.bytes.len() / rows.dtype.size());
        let is_integer = !dtype.is_float() && dtype != DType::Bool && !is_text;
        let bounds = (is_integer && count > 0).then(|| bounds(backend, dtype, rows.bytes));
        let most = (count / USES_PER_ENTRY).min(MOST_ENTRIES) as u64;
        let spread = bounds.map(|[least, greatest]| greatest.wrapping_sub(least) as u64);
        Self {
            rows,
            is_text,
            bounds,
            entries: spread.filter(|&spread| spread < most).map(|spread| spread as usize + 1),
        }
    }

    pub fn encodings(&self) -> Vec<Encoding> {
        let indices = self.entries.map(|_| Encoding::RLE_DICTIONARY);
        [Encoding::PLAIN, Encoding::RLE].into_iter().chain(indices).collect()
    }

    pub fn statistics(&self) -> Option<Statistics> {
        let [least, greatest] = self.bounds?;
        // An empty list would count as a null.
        let nulls = self.rows.levels.is_empty().then_some(0);
        Some(match self.rows.dtype.size() {
            8 => Statistics::int64(Some(least), Some(greatest), None, nulls, false),
            _ => Statistics::int32(Some(least as i32), Some(greatest as i32), None, nulls, false),
        })
    }

    /// `None` for the dictionary, if there is one, and then the rows of each data page.
    pub fn pages(&self) -> Vec<Option<Range<usize>>> {
        let (rows, size) = (self.rows.rows(), |end| self.rows.size(0..end));
        let data = Parts::balanced(rows, size(rows).div_ceil(PAGE_BYTES), size);
        self.entries.map(|_| None).into_iter().chain(data.ranges().map(Some)).collect()
    }

    pub fn dictionary_page(&self) -> Result<Option<CompressedPage>> {
        let Some((entries, [least, _])) = self.entries.zip(self.bounds) else { return Ok(None) };
        let (mut bytes, size) = (Vec::new(), self.rows.dtype.size().max(4));
        lists::reserve(&mut bytes, entries * size)?;
        for value in (0..entries as i64).map(|index| least.wrapping_add(index)) {
            bytes.extend_from_slice(&value.to_le_bytes()[..size]);
        }
        let (buf, num_values) = (compress(&bytes)?, entries as u32);
        let page =
            Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false };
        Ok(Some(CompressedPage::new(page, bytes.len())))
    }

    pub fn data_page(&self, rows: Range<usize>) -> Result<CompressedPage> {
        let (size, (rows, _)) = (self.rows.size(rows.clone()), self.rows.slice(rows));
        let (dtype, count) = (rows.dtype, rows.bytes.len() / rows.dtype.size());
        let size = if self.is_text { size } else { size.max(count.saturating_mul(4)) };
        ensure(size <= MOST_ROW_BYTES, ErrorKind::Unsupported, || {
            format!("a row of about {size} bytes is above Parquet's limit of {MOST_ROW_BYTES}")
        })?;
        let mut bytes = Vec::new();
        let num_values =
            levels::encode(&mut bytes, &rows, rows.depth() - usize::from(self.is_text))? as u32;
        let mut put = |values: &[u8]| {
            lists::reserve(&mut bytes, values.len()).map(|()| bytes.extend_from_slice(values))
        };
        if let Some((entries, [least, _])) = self.entries.zip(self.bounds) {
            let width = begin_indices(&mut bytes, entries as u32 - 1, count)?;
            widened(dtype, rows.bytes, &mut |values| put_indices(&mut bytes, width, values, least));
        } else if let Some(strings) = rows.levels.last().filter(|_| self.is_text) {
            for string in strings.iter() {
                put(&(string.len() as u32).to_le_bytes())
                    .and_then(|()| put(&rows.bytes[string]))?;
            }
        } else if dtype == DType::Bool {
            put(pack_bits(rows.bytes)?.as_slice())?;
        } else if dtype.is_float() || dtype.size() >= 4 {
            put(rows.bytes)?;
        } else {
            lists::reserve(&mut bytes, 4 * count)?;
            widened(dtype, rows.bytes, &mut |values| {
                bytes.extend(values.iter().flat_map(|&value| (value as i32).to_le_bytes()));
            });
        }
        let page = Page::DataPage {
            buf: compress(&bytes)?,
            num_values,
            encoding: self.entries.map_or(Encoding::PLAIN, |_| Encoding::RLE_DICTIONARY),
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        Ok(CompressedPage::new(page, bytes.len()))
    }
}

/// With snappy, which is every reader's default.
fn compress(bytes: &[u8]) -> Result<Bytes> {
    let mut out = Buffer::scratch(snap::raw::max_compress_len(bytes.len()))?;
    let len = snap::raw::Encoder::new().compress(bytes, &mut out).map_err(unsupported)?;
    out.truncate(len);
    Tensor::from_buffer(out, &[len]).map(Bytes::from_owner)
}

fn bounds(backend: &dyn Backend, dtype: DType, bytes: &[u8]) -> [i64; 2] {
    // With its top bit flipped, a `u64` is ordered as an `i64` is.
    let (flip, size) = (if dtype == DType::U64 { i64::MIN } else { 0 }, dtype.size());
    let join = |a: [i64; 2], b: [i64; 2]| [a[0].min(b[0]), a[1].max(b[1])];
    let none = [i64::MAX, i64::MIN];
    let parts = Parts::even(backend, bytes.len() / size, 2 * size_of::<i64>());
    let each = work::map(backend, parts.ranges(), |range| {
        let mut own = none;
        widened(dtype, &bytes[range.start * size..range.end * size], &mut |values| {
            own = vectorize!(values.iter().fold(own, |own, value| join(own, [value ^ flip; 2])));
        });
        own
    });
    each.into_iter().fold(none, join).map(|bound| bound ^ flip)
}

/// Gives `take` the integers in `bytes`, a block at a time.
fn widened(dtype: DType, bytes: &[u8], take: &mut dyn FnMut(&[i64])) {
    fn typed<T: Element + bytemuck::Pod>(bytes: &[u8], take: &mut dyn FnMut(&[i64])) {
        let mut wide = [0; BLOCK];
        for block in bytemuck::cast_slice::<u8, T>(bytes).chunks(BLOCK) {
            wide.iter_mut().zip(block).for_each(|(slot, &value)| *slot = cast(value));
            take(&wide[..block.len()]);
        }
    }
    match dtype {
        _ if bytes.is_empty() => {}
        DType::I8 => typed::<i8>(bytes, take),
        DType::U8 => typed::<u8>(bytes, take),
        DType::I16 => typed::<i16>(bytes, take),
        DType::U16 => typed::<u16>(bytes, take),
        DType::I32 => typed::<i32>(bytes, take),
        DType::U32 => typed::<u32>(bytes, take),
        _ => bytemuck::cast_slice(bytes).chunks(BLOCK).for_each(take),
    }
}
