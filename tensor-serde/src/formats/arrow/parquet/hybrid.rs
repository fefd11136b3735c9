//! Parquet's hybrid of repeated and bit-packed runs of small integers.

use tensor_core::Result;
use tensor_core::kernel::lists;

use crate::formats::arrow::columns::{ordinary, some};

/// A level below the highest, and its position. Most are the highest, so only these are listed.
pub type Dip = (u32, u8);

enum Run<'a> {
    Repeated(u32),
    /// The bytes go on past the run, so that they can be loaded a word at a time.
    Packed(&'a [u8]),
}

/// Takes an unsigned LEB128 number.
#[inline(always)]
pub fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// The next run of values of `width` bits, and its length, cut to the `wanted` number.
#[inline(always)]
fn next_run<'a>(bytes: &mut &'a [u8], width: usize, wanted: usize) -> Option<(Run<'a>, usize)> {
    let header = u32::try_from(varint(bytes)?).ok()?;
    let (rest, count) = (*bytes, (header >> 1) as usize);
    if header & 1 == 0 {
        let value = bytes.split_off(..width.div_ceil(8))?;
        let value = value.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte));
        return Some((Run::Repeated(value), count.min(wanted)));
    }
    // Some writers leave out the padding of the last run.
    let len = count.saturating_mul(8).min(wanted);
    bytes.split_off(..len.checked_mul(width)?.div_ceil(8))?;
    Some((Run::Packed(rest), len))
}

/// The `N` bytes at `start`, with zeros for those past the end.
#[inline(always)]
fn window<const N: usize>(bytes: &[u8], start: usize) -> [u8; N] {
    let rest = &bytes[start..];
    rest.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; N];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    })
}

fn width_of(highest: u32) -> usize {
    (u32::BITS - highest.leading_zeros()) as usize
}

/// Calls `visit` with each of `count` levels that is not `highest`, which is above 0.
#[inline(always)]
pub fn for_each_dip(
    mut bytes: &[u8],
    highest: u8,
    count: usize,
    mut visit: impl FnMut(Dip) -> Result<()>,
) -> Result<()> {
    let width = width_of(highest.into());
    // How many levels a word holds, in whole bytes, and a word with the lowest bit of each.
    let per_word = 8 * (8 / width);
    let lowest = (0..per_word).fold(0u64, |word, level| word | 1 << (level * width));
    // Multiplying by it and shifting by 16 divides a bit's number by the width.
    let reciprocal = (1usize << 16).div_ceil(width);
    let mut position = 0;
    while position < count {
        let (run, len) = some(next_run(&mut bytes, width, count - position))?;
        match run {
            Run::Repeated(level) if level == u32::from(highest) => {}
            Run::Repeated(level) => {
                (position..position + len).try_for_each(|at| visit((at as u32, level as u8)))?
            }
            Run::Packed(packed) => {
                let mut start = 0;
                while start < len {
                    let word = u64::from_le_bytes(window(packed, start / 8 * width));
                    let differences = word ^ (lowest * u64::from(highest));
                    let mut dips =
                        (1..width).fold(differences, |any, bit| any | differences >> bit) & lowest;
                    dips &= u64::MAX >> (64 - (len - start).min(per_word) * width);
                    while dips != 0 {
                        let bit = dips.trailing_zeros() as usize;
                        let level = (word >> bit) as u8 & (u8::MAX >> (8 - width));
                        visit(((position + start + ((bit * reciprocal) >> 16)) as u32, level))?;
                        dips &= dips - 1;
                    }
                    start += per_word;
                }
            }
        }
        position += len;
    }
    Ok(())
}

/// Fills `out` from `dictionary`, by indices that follow their width.
pub fn look_up<T: Copy>(mut bytes: &[u8], dictionary: &[T], mut out: &mut [T]) -> Result<()> {
    let width = usize::from(*some(bytes.split_off_first())?);
    ordinary(width <= 32)?;
    let mask = (1u64 << width) - 1;
    while !out.is_empty() {
        let (run, len) = some(next_run(&mut bytes, width, out.len()))?;
        let own = some(out.split_off_mut(..len))?;
        match run {
            Run::Repeated(index) => own.fill(*some(dictionary.get(index as usize))?),
            Run::Packed(packed) => {
                let unpack = |group: usize, out: &mut [T]| {
                    let bytes: [u8; 40] = window(packed, group * width);
                    for (n, slot) in out.iter_mut().enumerate() {
                        let word = u64::from_le_bytes(*bytes[n * width / 8 % 32..].first_chunk()?);
                        *slot = *dictionary.get((word >> (n * width % 8) & mask) as usize)?;
                    }
                    Some(())
                };
                let (groups, rest) = own.as_chunks_mut::<8>();
                let whole =
                    groups.iter_mut().enumerate().try_for_each(|(group, out)| unpack(group, out));
                some(whole.and_then(|()| unpack(len / 8, rest)))?;
            }
        }
    }
    Ok(())
}

fn put_varint(out: &mut Vec<u8>, mut value: usize) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Appends `count` levels that are `highest` but for the `dips`, after their length in bytes.
pub fn put_levels(out: &mut Vec<u8>, highest: u8, count: usize, dips: &[Dip]) -> Result<()> {
    /// About what a dip and the run after it take, which is weighed against packing every level.
    const DIP_BYTES: usize = 4;
    const MOST_RUN_BYTES: usize = 6;
    let (width, start) = (width_of(highest.into()), out.len());
    let packed_len = count.div_ceil(8) * width;
    let in_runs = dips.len() * DIP_BYTES < packed_len;
    lists::reserve(
        out,
        4 + MOST_RUN_BYTES + if in_runs { 2 * MOST_RUN_BYTES * dips.len() } else { packed_len },
    )?;
    out.extend([0; 4]);
    if in_runs {
        let mut repeat = |level: u8, len: usize| {
            if len > 0 {
                put_varint(out, len << 1);
                out.push(level);
            }
        };
        let mut next = 0;
        for &(at, level) in dips {
            repeat(highest, at as usize - next);
            repeat(level, 1);
            next = at as usize + 1;
        }
        repeat(highest, count - next);
    } else {
        put_varint(out, count.div_ceil(8) << 1 | 1);
        let (first, eight) =
            (out.len(), (0..8).fold(0u64, |word, _| word << width | u64::from(highest)));
        out.extend(eight.to_le_bytes()[..width].iter().cycle().take(packed_len));
        for &(at, level) in dips {
            let bit = at as usize * width;
            let flips = (u16::from(level ^ highest) << (bit % 8)).to_le_bytes();
            out[first + bit / 8..].iter_mut().zip(flips).for_each(|(byte, flip)| *byte ^= flip);
        }
    }
    let len = (out.len() - start - 4) as u32;
    out[start..][..4].copy_from_slice(&len.to_le_bytes());
    Ok(())
}

/// Appends the start of `count` dictionary indices, none above `highest`, and gives their width.
pub fn begin_indices(out: &mut Vec<u8>, highest: u32, count: usize) -> Result<usize> {
    let width = width_of(highest.max(1));
    lists::reserve(out, 32 + count.div_ceil(8) * width)?;
    out.push(width as u8);
    put_varint(out, count.div_ceil(8) << 1 | 1);
    Ok(width)
}

/// Appends how far each of `values` is above `least`. All but the last call have a multiple of 8.
pub fn put_indices(out: &mut Vec<u8>, width: usize, values: &[i64], least: i64) {
    let start = out.len();
    let end = start + values.len().div_ceil(8) * width;
    // Each index is written as a whole word, whose upper bytes the next ones overwrite.
    out.resize(end + 8, 0);
    let (packed, mut pending, mut bit) = (&mut out[start..], 0u64, 0);
    for value in values {
        pending |= (value.wrapping_sub(least) as u64) << (bit % 8);
        packed[bit / 8..][..8].copy_from_slice(&pending.to_le_bytes());
        (pending, bit) = (pending >> ((bit % 8 + width) & !7), bit + width);
    }
    out.truncate(end);
}
