//! A page's numbers or strings, plain or as indices into a dictionary.

use parquet::basic::Type as Physical;
use parquet::schema::types::ColumnDescriptor;
use tensor_core::kernel::copy::copy_row;
use tensor_core::kernel::{Buffer, lists};
use tensor_core::{DType, Result};

use super::hybrid::look_up;
use super::levels::Lists;
use super::page;
use crate::data::Entry;
use crate::formats::arrow::columns::{ordinary, some};

/// How a column's values lie in a page.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// The bytes of a value in a page, and in the result. Narrow integers are stored in 32 bits.
    Numbers {
        stored: usize,
        element: usize,
    },
    Bits,
    /// Each after its length.
    Strings,
}

/// Where a string starts in its page, and its length.
type Place = [u32; 2];

/// The elements of numbers, or the page of strings and the place of each.
pub struct Dictionary {
    bytes: Buffer<u8>,
    places: Vec<Place>,
}

impl Layout {
    pub fn of(column: &ColumnDescriptor, entry: &Entry) -> Option<Self> {
        use DType::*;
        let stored = match (column.physical_type(), entry.dtype) {
            (Physical::BYTE_ARRAY, _) if entry.is_text() => return Some(Self::Strings),
            _ if entry.is_text() || entry.is_blank => return None,
            (Physical::BOOLEAN, Bool) => return Some(Self::Bits),
            (Physical::INT32, I8 | U8 | I16 | U16 | I32 | U32) | (Physical::FLOAT, F32) => 4,
            (Physical::INT64, I64 | U64) | (Physical::DOUBLE, F64) => 8,
            (Physical::FIXED_LEN_BYTE_ARRAY, F16) if column.type_length() == 2 => 2,
            _ => return None,
        };
        Some(Self::Numbers { stored, element: entry.dtype.size() })
    }

    /// The bytes of an element of the result.
    pub fn element(self) -> usize {
        if let Self::Numbers { element, .. } = self { element } else { 1 }
    }

    pub fn dictionary(self, page: Buffer<u8>, count: usize) -> Result<Dictionary> {
        ordinary(count <= page.len())?;
        if self == Self::Strings {
            return Ok(Dictionary { places: places(&page, count)?, bytes: page });
        }
        let mut bytes = Buffer::scratch(count * self.element())?;
        self.plain(&page, &mut bytes)?;
        Ok(Dictionary { bytes, places: Vec::new() })
    }

    /// Fills `out` with the numbers or bools of a `page`, and zeros at its `nulls`.
    pub fn numbers(
        self,
        page: &[u8],
        dictionary: Option<&Dictionary>,
        nulls: &[u32],
        out: &mut [u8],
    ) -> Result<()> {
        fn typed<const N: usize>(
            page: &[u8],
            dictionary: Option<&Dictionary>,
            nulls: &[u32],
            out: &mut [u8],
        ) -> Result<()> {
            let (present, out) = (out.len() / N - nulls.len(), out.as_chunks_mut::<N>().0);
            if let Some(dictionary) = dictionary.filter(|_| present > 0) {
                look_up(page, dictionary.bytes.as_chunks().0, &mut out[..present])?;
            }
            spread(out, nulls, [0; N]);
            Ok(())
        }
        if dictionary.is_none() {
            let present = out.len() - nulls.len() * self.element();
            self.plain(page, &mut out[..present])?;
        }
        match self.element() {
            1 => typed::<1>(page, dictionary, nulls, out),
            2 => typed::<2>(page, dictionary, nulls, out),
            4 => typed::<4>(page, dictionary, nulls, out),
            _ => typed::<8>(page, dictionary, nulls, out),
        }
    }

    fn plain(self, page: &[u8], out: &mut [u8]) -> Result<()> {
        let Self::Numbers { stored, element } = self else {
            let bits = some(page.get(..out.len().div_ceil(8)))?;
            out.iter_mut().enumerate().for_each(|(n, slot)| *slot = bits[n / 8] >> (n % 8) & 1);
            return Ok(());
        };
        let values = some(page.get(..out.len() / element * stored))?;
        let words = values.as_chunks::<4>().0;
        match element {
            _ if element == stored => out.copy_from_slice(values),
            1 => out.iter_mut().zip(words).for_each(|(slot, word)| *slot = word[0]),
            _ => (out.as_chunks_mut().0.iter_mut().zip(words))
                .for_each(|(slot, word)| *slot = [word[0], word[1]]),
        }
        Ok(())
    }
}

/// The bytes of the strings of a `page`. They become the values of `lists`, a level deeper.
pub fn strings(
    page: &[u8],
    dictionary: Option<&Dictionary>,
    lists: &mut Lists,
) -> Result<Buffer<u8>> {
    let present = lists.values - lists.nulls.len();
    let (text, mut own) = match dictionary {
        Some(dictionary) => {
            let mut own = lists::filled([0, 0], lists.values)?;
            if present > 0 {
                look_up(page, &dictionary.places, &mut own[..present])?;
            }
            (&*dictionary.bytes, own)
        }
        None => (page, places(page, present)?),
    };
    lists::reserve(&mut own, lists.nulls.len())?;
    own.resize(lists.values, [0, 0]);
    spread(&mut own, &lists.nulls, [0, 0]);
    let total: usize = own.iter().map(|&[_, len]| len as usize).sum();
    let (mut bytes, mut end) = (page::scratch(total)?, 0);
    ordinary(u32::try_from(total).is_ok())?;
    let mut starts = lists::with_capacity(own.len())?;
    starts.extend(own.iter().map(|&[start, len]| {
        let (at, len) = (end, len as usize);
        end += len;
        // A short string is copied with what follows it, which the next one overwrites.
        match (bytes[at..].first_chunk_mut::<16>(), text[start as usize..].first_chunk()) {
            (Some(to), Some(from)) if len <= 16 => *to = *from,
            _ => copy_row(&mut bytes[at..end], &text[start as usize..][..len]),
        }
        at as u32
    }));
    lists.starts.push(starts);
    lists.values = total;
    Ok(bytes)
}

fn places(page: &[u8], count: usize) -> Result<Vec<Place>> {
    ordinary(count <= page.len() / size_of::<u32>())?;
    let (mut places, mut end) = (lists::with_capacity(count)?, 0);
    for _ in 0..count {
        let len = u32::from_le_bytes(*some(page.get(end..).and_then(<[u8]>::first_chunk))?);
        places.push([(end + size_of::<u32>()) as u32, len]);
        end += size_of::<u32>() + len as usize;
    }
    ordinary(end <= page.len()).map(|()| places)
}

/// Moves the values at the start of `out` to their places between the `nulls`, without a branch.
fn spread<T: Copy>(out: &mut [T], nulls: &[u32], null: T) {
    let (mut at, mut left) = (out.len(), nulls.len());
    while left > 0 {
        at -= 1;
        let is_null = nulls[left - 1] as usize == at;
        out[at] = std::hint::select_unpredictable(is_null, null, out[at.saturating_sub(left)]);
        left -= usize::from(is_null);
    }
}
