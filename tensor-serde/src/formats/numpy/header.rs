//! The header of a `.npy` file, in versions 1 to 3.

use std::io::Read;

use tensor_core::kernel::{Buffer, Shape, element_count, ensure, join_shapes, lists};
use tensor_core::{AnyTensor, Backend, DType, ErrorKind, Result, Tensor, with_dtype};

use super::literal::Literal;
use crate::data::{Array, Entry, Standing};
use crate::io::{IoResult, corrupt, unsupported};

const MAGIC: &[u8] = b"\x93NUMPY";
const ALIGNMENT: usize = 64;
/// Only a structured type, which is refused anyway, needs more than a few hundred bytes.
const MAX_HEADER_BYTES: usize = 1 << 20;

const CODES: [(DType, &str); 12] = [
    (DType::Bool, "b1"),
    (DType::I8, "i1"),
    (DType::I16, "i2"),
    (DType::I32, "i4"),
    (DType::I64, "i8"),
    (DType::U8, "u1"),
    (DType::U16, "u2"),
    (DType::U32, "u4"),
    (DType::U64, "u8"),
    (DType::F16, "f2"),
    (DType::F32, "f4"),
    (DType::F64, "f8"),
];

pub const NOT_AN_ARRAY: &str = "it is not a NumPy array";
const PICKLED: &str = "it is an array of pickled Python objects, which is never loaded; save ragged \
    rows as `np.savez(path, values=[x for row in rows for x in row], \
    row_splits=np.cumsum([0, *map(len, rows)]))`";

/// What an array's elements are.
#[derive(Clone, Copy, PartialEq)]
pub enum Elements {
    Numbers,
    /// Dates or durations, which are read as their `i64`.
    Times,
    /// Strings of this many bytes or characters, with zeros after a shorter one.
    Strings(usize),
}

pub struct Header {
    pub elements: Elements,
    /// Of strings, the type of a byte or a character.
    pub dtype: DType,
    pub shape: Shape,
    pub big_endian: bool,
    /// Column-major, and of a rank at which that matters.
    pub fortran: bool,
    /// Where the data starts.
    pub len: u64,
}

impl Header {
    /// Reads the start of a file of `total` bytes, which must be what the header describes.
    pub fn read(input: &mut dyn Read, total: u64) -> Result<Self> {
        let mut start = [0; 8];
        input.read_exact(&mut start).cannot("read")?;
        let width = match start.strip_prefix(MAGIC) {
            Some([1, 0]) => 2,
            Some([2 | 3, 0]) => 4,
            Some(&[major, minor]) => {
                return Err(unsupported(format!(
                    "it has version {major}.{minor}, and 1.0 to 3.0 are read"
                )));
            }
            _ => return Err(unsupported(NOT_AN_ARRAY)),
        };
        let mut size = [0; 4];
        input.read_exact(&mut size[..width]).cannot("read")?;
        let size = u32::from_le_bytes(size) as usize;
        ensure(size <= MAX_HEADER_BYTES, ErrorKind::Corrupt, || {
            format!("a header of {size} bytes is above the limit of {MAX_HEADER_BYTES}")
        })?;
        let mut text = Buffer::scratch(size)?;
        input.read_exact(&mut text).cannot("read")?;
        let header = Self::parse(Literal(&text), (start.len() + width + size) as u64)?;
        let Self { dtype, shape, .. } = &header;
        let due =
            element_count(&header.stored_shape()).map_err(corrupt)? as u128 * dtype.size() as u128;
        let present = total.saturating_sub(header.len);
        ensure(due == present.into(), ErrorKind::Corrupt, || {
            format!("shape {shape:?} of {dtype} takes {due} bytes, but {present} follow the header")
        })?;
        Ok(header)
    }

    fn parse(mut text: Literal<'_>, len: u64) -> Result<Self> {
        let (mut code, mut fortran, mut shape) = (None, None, None);
        text.sequence(["{", "}"], |text| {
            let key = text.string()?;
            text.expect(":")?;
            match key {
                b"descr" if text.eat("[") => {
                    return Err(unsupported("it is a structured array; save each field alone"));
                }
                b"descr" => code = Some(text.string()?),
                b"fortran_order" => fortran = Some(text.boolean()?),
                b"shape" => {
                    let shape = shape.insert(Shape::new());
                    text.sequence(["(", ")"], |text| text.dimension().map(|dim| shape.push(dim)))?;
                }
                _ => {
                    return Err(corrupt(format!(
                        "the header has an unknown key `{}`",
                        key.escape_ascii()
                    )));
                }
            }
            Ok(())
        })?;
        if !text.0.trim_ascii().is_empty() {
            return Err(text.expected("its end"));
        }
        let (Some(code), Some(fortran), Some(shape)) = (code, fortran, shape) else {
            return Err(corrupt("the header lacks `descr`, `fortran_order` or `shape`"));
        };
        let (elements, dtype, big_endian) = parse_code(code)?;
        Ok(Self { elements, dtype, big_endian, fortran: fortran && shape.len() > 1, shape, len })
    }

    /// The header of a row-major array. Its length does not depend on the first dimension, so it
    /// can be written again once that is known.
    pub fn encode(dtype: DType, shape: &[usize]) -> Result<Vec<u8>> {
        let (code, order) = (code_of(dtype)?, if dtype.size() == 1 { '|' } else { '<' });
        let dims = Vec::from_iter(shape.iter().map(usize::to_string));
        let comma = if shape.len() == 1 { "," } else { "" };
        let text = format!(
            "{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({}{comma}), }}",
            dims.join(", ")
        );
        let spare = u64::MAX.to_string().len() - dims.first().map_or(0, String::len);
        let prelude = MAGIC.len() + 4;
        let size = (prelude + text.len() + spare + 1).next_multiple_of(ALIGNMENT) - prelude;
        let text = format!("{text:0$}\n", size - 1);
        Ok([MAGIC, &[1, 0], &(size as u16).to_le_bytes(), text.as_bytes()].concat())
    }

    pub fn entry(&self, name: &str) -> Entry {
        let numbers = Entry::new(name, self.dtype, &self.shape, 0);
        match self.elements {
            Elements::Numbers => numbers,
            Elements::Times => Entry { standing: Standing::Aside, ..numbers },
            Elements::Strings(_) => Entry::strings(name, &self.shape, 0),
        }
    }

    /// The shape of the bytes or characters of strings, and otherwise of the array.
    fn stored_shape(&self) -> Shape {
        match self.elements {
            Elements::Strings(width) if self.shape.is_empty() => join_shapes(&[&[1, width]]),
            Elements::Strings(width) => join_shapes(&[&self.shape, &[width]]),
            _ => self.shape.clone(),
        }
    }

    /// The numbers that the file has for the array.
    pub fn stored(&self) -> Entry {
        Entry::new("", self.dtype, &self.stored_shape(), 0)
    }

    /// Rows that were read as if they were little-endian and row-major, put right.
    pub fn arrange(&self, backend: &dyn Backend, mut rows: Array) -> Result<Array> {
        if self.big_endian {
            rows = Array::build(self.dtype, rows.values.shape(), |out| {
                out.copy_from_slice(rows.values.as_bytes());
                out.chunks_exact_mut(self.dtype.size()).for_each(<[u8]>::reverse);
                Ok(())
            })?;
        }
        if self.fortran {
            let (rank, shape) = (self.shape.len(), self.stored_shape());
            let axes = Vec::from_iter((0..rank).rev().chain(rank..shape.len()));
            let stored =
                rows.values.reshape(Shape::from_iter(axes.iter().map(|&axis| shape[axis])))?;
            let axes = Vec::from_iter(axes.into_iter().map(|axis| axis as isize));
            rows.values = with_dtype!(self.dtype, T => {
                AnyTensor::from(Tensor::copy_of(backend, &stored.downcast::<T>()?.transpose(axes)?)?)
            });
        }
        if let Elements::Strings(width) = self.elements { strings(rows, width) } else { Ok(rows) }
    }
}

/// The strings whose bytes or characters are the last axis of `padded`, as UTF-8.
fn strings(padded: Array, width: usize) -> Result<Array> {
    let (unit, Array { values, mut levels }) = (padded.values.dtype().size(), padded.loosened()?);
    let (mut text, mut ends) = (Vec::new(), lists::with_capacity(levels[levels.len() - 1].len())?);
    ends.push(0);
    for string in values.as_bytes().chunks_exact(width * unit) {
        let len = string.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        let string = &string[..len.next_multiple_of(unit)];
        lists::reserve(&mut text, string.len())?;
        if unit == 1 {
            text.extend_from_slice(string);
        } else {
            for code in string.as_chunks().0.iter().map(|&code| u32::from_le_bytes(code)) {
                let character = char::from_u32(code)
                    .ok_or_else(|| corrupt(format!("{code:#x} is no character")))?;
                text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            }
        }
        ends.push(text.len() as i64);
    }
    levels.pop();
    levels.push(ends.into());
    Ok(Array { values: Tensor::from(text).into(), levels })
}

/// What the elements are, their type, and whether it is big-endian.
fn parse_code(full: &[u8]) -> Result<(Elements, DType, bool)> {
    let (order, code) = match full {
        [order @ (b'<' | b'>' | b'|' | b'='), code @ ..] => (*order, code),
        code => (b'=', code),
    };
    let width = code.get(1..).and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
    let (width, big_endian) = (width.filter(|&width: &usize| width > 0), order == b'>');
    match (code, width) {
        ([b'U', ..], Some(width)) => return Ok((Elements::Strings(width), DType::U32, big_endian)),
        ([b'S', ..], Some(width)) => return Ok((Elements::Strings(width), DType::U8, false)),
        ([b'M' | b'm', b'8', ..], _) => return Ok((Elements::Times, DType::I64, big_endian)),
        _ => {}
    }
    match CODES.iter().find(|(_, known)| known.as_bytes() == code) {
        Some(&(dtype, _)) => Ok((Elements::Numbers, dtype, big_endian)),
        None if code.starts_with(b"O") => Err(unsupported(PICKLED)),
        None => Err(unsupported(format!(
            "its elements are `{}`, not numbers, bools, times or strings",
            full.escape_ascii()
        ))),
    }
}

pub fn code_of(dtype: DType) -> Result<&'static str> {
    let code = CODES.iter().find(|(known, _)| *known == dtype).map(|(_, code)| *code);
    code.ok_or_else(|| unsupported(format!("NumPy has no {dtype}; convert it to f32")))
}
