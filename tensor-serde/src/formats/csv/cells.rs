//! Cutting text into rows and cells.
//!
//! `csv_core` reads a block that has quotes. In any other, every separator ends a cell, so they are
//! all found at once with vector instructions.

use std::ops::Range;

use csv_core::{ReadFieldResult, ReaderBuilder};
use tensor_core::kernel::{Buffer, WORD, lists, marks};
use tensor_core::{Result, vectorize};

use super::dialect::Dialect;
use super::value::Cell;
use crate::formats::text::number::WINDOW;
use crate::io::Input;

/// Zeros after the text, so that a number or a vector can be loaded from anywhere in it.
const PADDING: usize = 2 * WINDOW;

/// A row that is not blank.
#[derive(Clone, Copy)]
pub struct Row {
    /// Where it starts in the block.
    pub offset: u32,
    pub width: u32,
    /// The position of its first cell.
    first: u32,
}

impl Row {
    #[inline(always)]
    fn cell<'a>(self, text: &'a [u8], starts: &[u32], column: usize) -> Cell<'a> {
        let starts = &starts[self.first as usize + column..][..2];
        Cell { rest: &text[starts[0] as usize..], len: (starts[1] - starts[0] - 1) as usize }
    }
}

/// Why a block's rows end where they do.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    /// The next row starts at this offset in the block, or the file ends there.
    Next(usize),
    /// The row at this offset, or a later one, goes on beyond the text that was read.
    Cut(usize),
    /// The row at this offset has a quote that is stray or not closed.
    Quote(usize),
}

pub struct Cells {
    raw: Buffer<u8>,
    /// The cells without their quotes, a byte apart, if that is not what `raw` has.
    unquoted: Option<Buffer<u8>>,
    /// Where each cell starts. It ends a byte before the next.
    starts: Vec<u32>,
    pub rows: Vec<Row>,
    pub end: End,
}

impl Cells {
    /// Reads the `window` of `text`, which starts with a row and is under 4 GiB, and cuts the rows
    /// that start in its first `wanted` bytes.
    pub fn read(
        text: &Input<'_>,
        window: Range<u64>,
        wanted: usize,
        dialect: &Dialect,
    ) -> Result<Self> {
        let (len, is_all) = ((window.end - window.start) as usize, window.end == text.len());
        let mut raw = Buffer::scratch(len + PADDING)?;
        text.read_at(window.start, &mut raw[..len])?;
        raw[len..].fill(0);
        // The last line needs no end of its own.
        raw[len] = if is_all { b'\n' } else { 0 };
        let mut cells =
            Self { raw, unquoted: None, starts: vec![0], rows: Vec::new(), end: End::Cut(0) };
        let text = &cells.raw[..len + usize::from(is_all)];
        let last = wanted.min(len).saturating_sub(1);
        let Some(stop) = memchr::memchr2(b'\n', b'\r', &text[last..]).map(|at| last + at + 1)
        else {
            return Ok(cells);
        };
        let has_quotes = dialect.quotes && memchr::memchr(b'"', &text[..stop]).is_some();
        cells.end = match !has_quotes && !dialect.is_spaced {
            true => cells.split(stop, dialect.separator)?,
            false => cells.parse(text.len(), wanted.min(len), dialect)?,
        };
        cells.end = match cells.end {
            End::Next(stop) => match stop + breaks(&cells.raw[stop..]) {
                next if next < len || is_all => End::Next(next.min(len)),
                _ => End::Cut(stop),
            },
            End::Cut(row) if is_all => End::Quote(row),
            end => end,
        };
        Ok(cells)
    }

    pub fn raw(&self) -> &[u8] {
        &self.raw
    }

    #[inline(always)]
    pub fn cell(&self, row: Row, column: usize) -> Cell<'_> {
        row.cell(self.unquoted.as_ref().unwrap_or(&self.raw), &self.starts, column)
    }

    /// The cells at `column` of each of `rows`.
    #[inline(always)]
    pub fn column<'a>(
        &'a self,
        rows: &'a [Row],
        column: usize,
    ) -> impl Iterator<Item = Cell<'a>> + Clone {
        let (text, starts): (&[u8], &[u32]) =
            (self.unquoted.as_ref().unwrap_or(&self.raw), &self.starts);
        rows.iter().map(move |row| row.cell(text, starts, column))
    }

    pub fn row(&self, row: Row) -> impl Iterator<Item = Cell<'_>> + Clone {
        (0..row.width as usize).map(move |column| self.cell(row, column))
    }

    /// Adds the row whose cells are at `first..end`, unless it is blank or just separators.
    #[inline(always)]
    fn add(&mut self, offset: usize, first: usize, end: usize, separator: u8) -> Result<()> {
        let row = Row { offset: offset as u32, width: (end - first) as u32, first: first as u32 };
        let start = self.raw[offset];
        let may_be_blank = start <= b'"' || start == separator;
        if may_be_blank && self.is_blank(row) { Ok(()) } else { lists::push(&mut self.rows, row) }
    }

    #[inline(never)]
    fn is_blank(&self, row: Row) -> bool {
        // A table of one column needs quotes to tell an empty cell from an empty line.
        self.row(row).all(|cell| cell.trimmed().len == 0)
            && (row.width > 1 || self.raw[row.offset as usize] != b'"')
    }

    /// Cuts the first `len` bytes, which are whole lines, at every separator.
    fn split(&mut self, len: usize, separator: u8) -> Result<End> {
        let (raw, mut count, mut line_ends) = (&*self.raw, 1, Vec::new());
        let mut starts = std::mem::take(&mut self.starts);
        vectorize!(@256 simd => (0..len).step_by(WORD).try_for_each(|base| {
            let bytes: &[u8; WORD] = raw[base..].first_chunk().expect("the text is padded");
            let (mut is_break, mut is_separator) = ([false; WORD], [false; WORD]);
            for (n, &byte) in bytes.iter().enumerate() {
                is_break[n] = (byte == b'\n') | (byte == b'\r');
                is_separator[n] = byte == separator;
            }
            let inside = u64::MAX >> (WORD - (len - base).min(WORD));
            let mut breaks = marks(simd, &is_break) & inside;
            let mut ends = marks(simd, &is_separator) & inside | breaks;
            while breaks != 0 {
                let before = ends & (breaks ^ (breaks - 1));
                lists::push(&mut line_ends, count as u32 - 1 + before.count_ones())?;
                breaks &= breaks - 1;
            }
            if starts.len() < count + WORD {
                let more = starts.len().max(len / 4) + WORD;
                lists::reserve(&mut starts, more)?;
                starts.resize(starts.len() + more, 0);
            }
            // Eight at a time, since a loop of the exact count would be mispredicted.
            let found = ends.count_ones() as usize;
            for slots in starts[count..][..found.next_multiple_of(8)].as_chunks_mut::<8>().0 {
                for slot in slots {
                    *slot = base as u32 + ends.trailing_zeros() + 1;
                    ends &= ends.wrapping_sub(1);
                }
            }
            count += found;
            Result::<()>::Ok(())
        }))?;
        self.starts = starts;
        lists::reserve(&mut self.rows, line_ends.len())?;
        let mut first = 0;
        for end in line_ends.into_iter().map(|end| end as usize) {
            self.add(self.starts[first] as usize, first, end, separator)?;
            first = end;
        }
        Ok(End::Next(len))
    }

    /// Parses the first `len` bytes, up to the first row that starts at `wanted` or later.
    fn parse(&mut self, len: usize, wanted: usize, dialect: &Dialect) -> Result<End> {
        let mut reader =
            ReaderBuilder::new().delimiter(dialect.separator).quoting(dialect.quotes).build();
        // It would take the start of its first input for a byte-order mark.
        reader.read_field(b"\n", &mut [0]);
        self.unquoted = Some(Buffer::scratch(len + PADDING)?);
        let (mut read, mut written) = (breaks(&self.raw), 0);
        while read < wanted {
            let (offset, first) = (read, self.starts.len() - 1);
            let out = self.unquoted.as_mut().expect("it was just made");
            loop {
                read += usize::from(dialect.is_spaced && read > offset && self.raw[read] == b' ');
                let input = &self.raw[read..len];
                let (outcome, taken, made) = reader.read_field(input, &mut out[written..]);
                let outcome = if input.is_empty() { ReadFieldResult::InputEmpty } else { outcome };
                let ReadFieldResult::Field { record_end } = outcome else {
                    return Ok(End::Cut(offset));
                };
                // The reader would put up with text after the closing quote, and lose the quotes.
                let cell = &input[..taken - 1];
                let is_quoted = dialect.quotes && cell.first() == Some(&b'"');
                let spaces = if is_quoted { cell.len() - cell.trim_ascii_end().len() } else { 0 };
                if is_quoted && !is_well_quoted(&cell[..cell.len() - spaces], made - spaces) {
                    return Ok(End::Quote(offset));
                }
                written += made - spaces;
                out[written] = b'\n';
                (read, written) = (read + taken, written + 1);
                lists::push(&mut self.starts, written as u32)?;
                if record_end {
                    break;
                }
            }
            self.add(offset, first, self.starts.len() - 1, dialect.separator)?;
            read += breaks(&self.raw[read..]);
        }
        Ok(End::Next(read))
    }
}

/// Whether a `cell` that starts with a quote, and gave `len` bytes, ends with the closing one.
fn is_well_quoted(cell: &[u8], len: usize) -> bool {
    cell.ends_with(b"\"")
        && (len + 2 == cell.len()
            || 2 * (cell.len() - len - 1) == memchr::memchr_iter(b'"', cell).count())
}

/// How many line breaks `text` starts with.
pub fn breaks(text: &[u8]) -> usize {
    text.iter().take_while(|byte| matches!(byte, b'\n' | b'\r')).count()
}
