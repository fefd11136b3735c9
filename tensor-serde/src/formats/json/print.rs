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

/// Appends `bytes`, or fails for lack of memory.
#[inline(always)]
pub fn put(out: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
    lists::reserve(out, bytes.len()).map(|()| out.extend_from_slice(bytes))
}

/// `name` as a key, with its colon.
pub fn key(name: &str) -> String {
    let escaped = name.chars().map(|character| match character {
        '"' | '\\' => format!("\\{character}"),
        ..' ' => format!("\\u{:04x}", character as u32),
        _ => character.into(),
    });
    format!("\"{}\":", String::from_iter(escaped))
}

pub struct Printer<'a> {
    rows: &'a Slab<'a>,
    /// Appends elements, each with a comma after it.
    elements: fn(&mut Vec<u8>, &[u8]),
}

impl<'a> Printer<'a> {
    pub fn new(rows: &'a Slab<'a>) -> Self {
        Self { rows, elements: with_dtype!(rows.dtype, T => elements::<T>) }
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
    for element in bytes.chunks_exact(size_of::<T>()) {
        let mut word = [0; 8];
        word[..element.len()].copy_from_slice(element);
        let bits = u64::from_le_bytes(word);
        match T::DTYPE {
            DType::F64 => float(out, f64::from_bits(bits), false),
            DType::F32 => float(out, f32::from_bits(bits as u32).into(), true),
            DType::F16 => float(out, cast(f16::from_bits(bits as u16)), true),
            DType::BF16 => float(out, cast(bf16::from_bits(bits as u16)), true),
            DType::Bool => out.extend_from_slice(if bits == 0 { b"false" } else { b"true" }),
            dtype if dtype.is_signed() => out.extend_from_slice(
                itoa::Buffer::new().format(cast::<T, i64>(cast(bits))).as_bytes(),
            ),
            _ => out.extend_from_slice(itoa::Buffer::new().format(bits).as_bytes()),
        }
        out.push(b',');
    }
}

/// As `{:?}` prints it, as an `f32` if it is `single`.
fn float(out: &mut Vec<u8>, value: f64, single: bool) {
    let mut buffer = zmij::Buffer::new();
    // Outside this range the two start to use exponents, at different sizes.
    if (2e-4..1e12).contains(&value.abs()) || value == 0.0 {
        let text =
            if single { buffer.format_finite(value as f32) } else { buffer.format_finite(value) };
        if !may_be_a_tie(value, text.as_bytes()) {
            return out.extend_from_slice(text.as_bytes());
        }
    }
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
