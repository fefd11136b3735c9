//! Rows as text.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use tensor_core::kernel::survives_as_text;
use tensor_core::kernel::{cast, ensure, operation};
use tensor_core::{Backend, DType, Element, ErrorKind, Parallel, Result, bf16, f16, with_dtype};

use crate::data::{Entry, Kind, Saveable, Slab};
use crate::formats::sink::{Output, Sink, nothing_written, only_one};
use crate::io::IoResult;

/// Writes each row as one JSON value on a line of its own. Feature `json`.
///
/// A float has the fewest digits that give it back, and always a fraction or an exponent. JSON has
/// no `NaN`, `Infinity` or `-Infinity`, so these are written as Python writes and reads them.
///
/// ```
/// let mut text = Vec::new();
/// tensor_serde::write_json_lines(&mut text, tensor_serde::tensor![[1.0f32, 0.1], [2.5, 3.0]])?;
/// assert_eq!(text, b"[1.0,0.1]\n[2.5,3.0]\n");
/// # Ok::<(), tensor_serde::Error>(())
/// ```
///
/// # Errors
///
/// If `out` fails, or `rows` is an int8 table.
pub fn write_json_lines(mut out: impl Write, rows: impl Saveable) -> Result<()> {
    operation("write_json_lines", || {
        let (backend, mut sink) =
            (Parallel::new(), JsonSink::new(&mut out as &mut dyn Write, true));
        rows.lend(&backend, &mut |parts| {
            ensure(parts.entry.kind != Kind::Int8, ErrorKind::Unsupported, || {
                "an int8 table must be dequantized first".into()
            })?;
            sink.whole(&backend, &parts)
        })?;
        sink.out.flush().cannot("write")
    })
}

struct JsonSink<W: Write> {
    out: BufWriter<W>,
    lines: bool,
    /// Whether the rows are inside a list, as a document's are unless it is a scalar.
    listed: bool,
    /// `None` until the tensor begins.
    rows: Option<usize>,
}

pub fn create(output: Output, lines: bool) -> impl Sink {
    JsonSink::<File>::new(output.file, lines)
}

impl<W: Write> JsonSink<W> {
    fn new(out: W, lines: bool) -> Self {
        Self { out: BufWriter::with_capacity(64 << 10, out), lines, listed: false, rows: None }
    }
}

impl<W: Write> Sink for JsonSink<W> {
    fn accept(&self, _: &Entry, earlier: usize) -> Result<()> {
        only_one(earlier)
    }

    fn begin(&mut self, entry: &Entry) -> Result<()> {
        (self.listed, self.rows) = (!self.lines && !entry.scalar, Some(0));
        self.out.write_all(if self.listed { b"[" } else { b"" }).cannot("write")
    }

    fn append(&mut self, _: &dyn Backend, slab: &Slab<'_>) -> Result<()> {
        let printer = Printer { slab, element: with_dtype!(slab.dtype, T => write_element::<T>) };
        let (out, written) = (&mut self.out, self.rows.get_or_insert(0));
        let rows = (0..slab.rows()).try_for_each(|row| {
            if self.listed {
                out.write_all(if *written == 0 { b"\n" } else { b",\n" })?;
            }
            *written += 1;
            printer.value(out, 0, row)?;
            out.write_all(if self.listed { b"" } else { b"\n" })
        });
        rows.cannot("write")
    }

    fn end(&mut self, _: &dyn Backend, _: &Entry, _: usize) -> Result<()> {
        self.out.write_all(if self.listed { b"\n]\n" } else { b"" }).cannot("write")
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.rows.ok_or_else(nothing_written)?;
        self.out.flush().cannot("write")
    }
}

struct Printer<'a> {
    slab: &'a Slab<'a>,
    element: fn(&mut dyn Write, &[u8]) -> io::Result<()>,
}

impl Printer<'_> {
    /// Writes item number `item` of all those at `depth`, where the rows are at depth 0.
    fn value(&self, out: &mut dyn Write, depth: usize, item: usize) -> io::Result<()> {
        let Slab { levels, shape, bytes, dtype } = self.slab;
        let children = match levels.get(depth) {
            Some(level) => level.row(item),
            None => match shape.get(depth - levels.len() + 1) {
                Some(dim) => item * dim..(item + 1) * dim,
                None => return (self.element)(out, &bytes[item * dtype.size()..][..dtype.size()]),
            },
        };
        out.write_all(b"[")?;
        for child in children.clone() {
            if child > children.start {
                out.write_all(b",")?;
            }
            self.value(out, depth + 1, child)?;
        }
        out.write_all(b"]")
    }
}

fn write_element<T: Element>(out: &mut dyn Write, bytes: &[u8]) -> io::Result<()> {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    let bits = u64::from_le_bytes(word);
    let float: f64 = match T::DTYPE {
        DType::F64 => f64::from_bits(bits),
        DType::F32 => f32::from_bits(bits as u32).into(),
        DType::F16 => f16::from_bits(bits as u16).into(),
        DType::BF16 => bf16::from_bits(bits as u16).into(),
        _ => return write!(out, "{}", cast::<u64, T>(bits)),
    };
    match float {
        _ if float.is_nan() => out.write_all(b"NaN"),
        f64::INFINITY => out.write_all(b"Infinity"),
        f64::NEG_INFINITY => out.write_all(b"-Infinity"),
        _ if T::DTYPE == DType::F64 || !survives_as_text(float as f32) => write!(out, "{float:?}"),
        _ => write!(out, "{:?}", float as f32),
    }
}
