//! Values as text.

use std::io::Write;
use std::ops::Range;

use tensor_core::kernel::{cast, lists, survives_as_text};
use tensor_core::{DType, Element, Result, bf16, f16, with_dtype};

use crate::data::Slab;

/// More than any element takes, with its comma.
const ELEMENT_BYTES: usize = 32;
/// How many elements room is made for at a time.
const BLOCK: usize = 256;
/// How many floats are formatted before they are copied. A copy that follows at once has to wait for
/// the formatter's stores, and keeps the next float from starting meanwhile.
const FLOATS_AT_ONCE: usize = 16;

/// Appends `bytes`, or fails for lack of memory.
#[inline(always)]
pub fn put(out: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
    lists::reserve(out, bytes.len()).map(|()| out.extend_from_slice(bytes))
}

/// `name` as a key, with its colon, after `before`.
pub fn key(before: u8, name: &str) -> Result<Vec<u8>> {
    let mut key = vec![before];
    string(&mut key, name.as_bytes()).and_then(|()| put(&mut key, b":")).map(|()| key)
}

/// Appends UTF-8 `text` in quotes. Every control character is escaped, also those that JSON allows,
/// so that none reaches a terminal.
fn string(out: &mut Vec<u8>, mut text: &[u8]) -> Result<()> {
    put(out, b"\"")?;
    while let Some(at) =
        text.iter().position(|byte| matches!(byte, ..b' ' | b'"' | b'\\' | 0x7f | 0xc2))
    {
        put(out, &text[..at])?;
        let (len, code) = if text[at] == 0xc2 { (2, text[at + 1]) } else { (1, text[at]) };
        match code {
            b'"' | b'\\' => put(out, &[b'\\', code]),
            b'\n' => put(out, b"\\n"),
            b'\r' => put(out, b"\\r"),
            b'\t' => put(out, b"\\t"),
            0xa0.. => put(out, &text[at..at + len]),
            _ => put(out, format!("\\u{code:04x}").as_bytes()),
        }?;
        text = &text[at + len..];
    }
    put(out, text).and_then(|()| put(out, b"\""))
}

pub struct Printer<'a> {
    rows: &'a Slab<'a>,
    is_text: bool,
    /// Appends elements, each with a comma after it.
    elements: fn(&mut Vec<u8>, &[u8]),
}

impl<'a> Printer<'a> {
    pub fn new(rows: &'a Slab<'a>, is_text: bool) -> Self {
        Self { rows, is_text, elements: with_dtype!(rows.dtype, T => elements::<T>) }
    }

    /// Appends `items` of all those at `depth`, with commas between. The rows are at depth 0.
    pub fn items(&self, out: &mut Vec<u8>, depth: usize, items: Range<usize>) -> Result<()> {
        let (is_empty, size) = (items.is_empty(), self.rows.dtype.size());
        if depth == self.rows.depth() {
            for block in self.rows.bytes[items.start * size..items.end * size].chunks(BLOCK * size)
            {
                lists::reserve(out, block.len() * ELEMENT_BYTES)?;
                (self.elements)(out, block);
            }
        } else if self.is_text && depth + 1 == self.rows.depth() {
            for item in items {
                string(out, &self.rows.bytes[self.rows.children(depth, item)])?;
                put(out, b",")?;
            }
        } else {
            for list in items {
                put(out, b"[")?;
                self.items(out, depth + 1, self.rows.children(depth, list))?;
                put(out, b"],")?;
            }
        }
        out.truncate(out.len() - usize::from(!is_empty));
        Ok(())
    }
}

fn elements<T: Element>(out: &mut Vec<u8>, bytes: &[u8]) {
    let bits = |element: &[u8]| {
        let mut word = [0; 8];
        word[..element.len()].copy_from_slice(element);
        u64::from_le_bytes(word)
    };
    let all = bytes.chunks_exact(size_of::<T>()).map(bits);
    match T::DTYPE {
        DType::F64 => floats(out, all.map(f64::from_bits), false),
        DType::F32 => floats(out, all.map(|bits| f32::from_bits(bits as u32).into()), true),
        DType::F16 => floats(out, all.map(|bits| cast(f16::from_bits(bits as u16))), true),
        DType::BF16 => floats(out, all.map(|bits| cast(bf16::from_bits(bits as u16))), true),
        dtype => all.for_each(|bits| {
            let mut buffer = itoa::Buffer::new();
            let text = match dtype {
                DType::Bool if bits == 0 => "false",
                DType::Bool => "true",
                _ if dtype.is_signed() => buffer.format(cast::<T, i64>(cast(bits))),
                _ => buffer.format(bits),
            };
            out.extend_from_slice(text.as_bytes());
            out.push(b',');
        }),
    }
}

/// As `{:?}` prints them, as `f32` if they are `single`.
#[inline(always)]
fn floats(out: &mut Vec<u8>, mut values: impl ExactSizeIterator<Item = f64>, single: bool) {
    let mut buffers: [_; FLOATS_AT_ONCE] = std::array::from_fn(|_| zmij::Buffer::new());
    while values.len() > 0 {
        let (mut texts, count) = ([(0.0, ""); FLOATS_AT_ONCE], values.len().min(FLOATS_AT_ONCE));
        for ((slot, buffer), value) in texts.iter_mut().zip(&mut buffers).zip(&mut values) {
            *slot =
                (value, if single { buffer.format(value as f32) } else { buffer.format(value) });
        }
        for &(value, text) in &texts[..count] {
            // Outside this range `zmij` and `{:?}` start to use exponents, at different sizes.
            let is_moderate = (2e-4..1e12).contains(&value.abs()) || value == 0.0;
            match is_moderate && !may_be_a_tie(value, text.as_bytes()) {
                true => out.extend_from_slice(text.as_bytes()),
                false => rare_float(out, value, single),
            }
            out.push(b',');
        }
    }
}

#[cold]
fn rare_float(out: &mut Vec<u8>, value: f64, single: bool) {
    let printed = match value {
        _ if value.is_nan() => out.write_all(b"NaN"),
        f64::INFINITY => out.write_all(b"Infinity"),
        f64::NEG_INFINITY => out.write_all(b"-Infinity"),
        _ if single && survives_as_text(value as f32) => write!(out, "{:?}", value as f32),
        _ => write!(out, "{value:?}"),
    };
    printed.expect("a vector takes any bytes");
}

/// Whether `value` lies midway between `text` and its neighbour, where `zmij` and `{:?}` round
/// differently. It then has one decimal more than `text`, and as many binary places as decimals.
#[inline(always)]
fn may_be_a_tie(value: f64, text: &[u8]) -> bool {
    let (bits, stored) = (value.abs().to_bits(), f64::MANTISSA_DIGITS - 1);
    let lowest = (bits | 1 << stored).trailing_zeros();
    let places = (1023 + u64::from(stored - lowest)).saturating_sub(bits >> stored) as usize;
    places > 0 && text.len().checked_sub(places).is_some_and(|point| text[point] == b'.')
}
