//! How a table is written, as its first lines show.

use std::collections::BTreeMap;

use tensor_core::kernel::ensure;
use tensor_core::{ErrorKind, Result};

use super::cells::{Cells, Row};
use super::value::{Cell, Item, Value};
use crate::formats::format::{Format, is_printable};
use crate::formats::hints::{Hints, Name};
use crate::formats::text::index::lines;
use crate::io::Input;

/// Where several cut the rows equally well, the first is taken: commas are the likeliest inside cells.
const SEPARATORS: [u8; 4] = [b'\t', b';', b',', b'|'];
/// A sample has this many lines, unless that takes more bytes than the first of these. It has a few
/// lines, unless that takes more than the second.
const SAMPLE_LINES: usize = 100;
const SAMPLE_BYTES: [usize; 2] = [64 << 10, 32 << 20];
const FEW_LINES: usize = 8;

#[derive(Clone, Copy)]
pub struct Dialect {
    /// `\n` if each line is one cell.
    pub separator: u8,
    pub quotes: bool,
    /// Whether a space follows each separator.
    pub is_spaced: bool,
    /// Whether each line is a list of numbers between spaces.
    pub is_lists: bool,
    pub decimal_comma: Option<bool>,
}

/// The first rows of a table.
pub struct Sample {
    pub dialect: Dialect,
    pub cells: Cells,
    /// How many cells most rows have, and how many rows have them.
    pub width: usize,
    agreeing: usize,
}

impl Sample {
    /// The sample of the text from `start` on, unless it is no table.
    pub fn take(text: &Input<'_>, start: u64, name: Name, hints: &Hints) -> Result<Option<Self>> {
        let (len, is_declared) = (sample_len(text, start)?, name.format == Some(Format::Csv));
        let head = text.head(start, len)?;
        let head = head.as_slice();
        let is_binary = head.contains(&0) && !is_printable(&head[..head.len().min(8)]);
        if is_binary || !is_declared && !name.is_txt && !head.is_empty() && !is_printable(head) {
            return Ok(None);
        }
        let (quotes, decimal_comma) = (hints.quotes.unwrap_or(true), hints.decimal_comma);
        let plain =
            Dialect { separator: b'\n', quotes, is_spaced: false, is_lists: false, decimal_comma };
        let read = |dialect: Dialect| {
            let end = text.len().min(start + (2 * len + SAMPLE_BYTES[0]) as u64);
            Cells::read(text, start..end, len, &dialect).map(|cells| Self::new(dialect, cells))
        };
        let cut_at =
            |separator| read(Dialect { separator, is_spaced: is_spaced(head, separator), ..plain });
        let lines = Dialect { quotes: hints.quotes.unwrap_or(false), ..plain };
        if let Some(separator) = hints.separator {
            let is_usable = separator.is_ascii() && !matches!(separator, b'"' | b'\r');
            ensure(is_usable, ErrorKind::InvalidArgument, || {
                format!("`{}` cannot be the separator", separator.escape_ascii())
            })?;
            return if separator == b'\n' { read(lines) } else { cut_at(separator) }.map(Some);
        }

        let mut best: Option<Self> = None;
        for separator in SEPARATORS.into_iter().filter(|separator| head.contains(separator)) {
            let sample = cut_at(separator)?;
            // Prose has commas too.
            let is_table = sample.has_columns()
                && (!name.is_txt || separator == b'\t' || sample.has_a_column_of_data());
            if is_table && best.as_ref().is_none_or(|best| sample.agreeing > best.agreeing) {
                best = Some(sample);
            }
        }
        if best.is_some() {
            return Ok(best);
        }
        let lines = read(lines)?;
        if lines.has_lists() {
            return Ok(Some(Self {
                dialect: Dialect { is_lists: true, ..lines.dialect },
                ..lines
            }));
        }
        let words = read(Dialect { separator: b' ', ..plain })?;
        let is_table = words.width > 1
            && words.agreeing == words.cells.rows.len()
            && words.has_a_column_of_data();
        if is_declared {
            read(Dialect { separator: b',', ..plain }).map(Some)
        } else if is_table {
            Ok(Some(words))
        } else {
            Ok((name.is_txt || lines.has_a_column_of_data()).then_some(lines))
        }
    }

    fn new(dialect: Dialect, cells: Cells) -> Self {
        let mut counts = BTreeMap::new();
        for &row in cells.rows.iter().filter(|&&row| !is_remark(&cells, row)) {
            *counts.entry(row.width as usize).or_insert(0) += 1;
        }
        let first = cells.rows.first().map_or(1, |row| row.width as usize);
        let (width, agreeing) =
            counts.into_iter().max_by_key(|&(_, rows)| rows).unwrap_or((first, 0));
        Self { dialect, cells, width, agreeing }
    }

    /// Whether it has several columns, on which most rows agree.
    fn has_columns(&self) -> bool {
        let rows = self.cells.rows.iter().filter(|&&row| !is_remark(&self.cells, row));
        self.width > 1 && 2 * self.agreeing >= rows.count()
    }

    /// Whether in some column there are numbers, and no text below the first row.
    pub fn has_a_column_of_data(&self) -> bool {
        let rows = self
            .cells
            .rows
            .iter()
            .filter(|&&row| row.width as usize == self.width && !is_remark(&self.cells, row));
        (0..self.width).any(|column| {
            let mut cells = rows.clone().map(|&row| self.cells.cell(row, column));
            let is_data = |cell: Cell<'_>| cell.is_data(self.dialect.decimal_comma);
            cells.clone().skip(1).all(|cell| is_data(cell) || cell.value(None) == Value::Null)
                && cells.any(is_data)
        })
    }

    /// Whether its lines are numbers between spaces, and some have several.
    fn has_lists(&self) -> bool {
        let mut longest = 0;
        let mut rows = self.cells.rows.iter().filter(|&&row| !is_remark(&self.cells, row));
        let all_are_numbers = rows.all(|&row| {
            let (cell, mut numbers) = (self.cells.cell(row, 0), 0);
            let walked = cell.walk(|item, _| {
                numbers += usize::from(matches!(item, Item::Plain(_) | Item::Other(_)));
                (!matches!(item, Item::Quoted(_) | Item::Other(Value::Text))).then_some(())
            });
            longest = longest.max(numbers);
            walked.is_some() && !cell.starts_a_list() && !cell.bytes().contains(&b',')
        });
        all_are_numbers && longest > 1
    }
}

/// Whether a row starts as a comment, a fence around code, or Excel's note of the separator.
pub fn is_remark(cells: &Cells, row: Row) -> bool {
    let text = &cells.raw()[row.offset as usize..];
    [&b"#"[..], b"```", b"sep="].iter().any(|start| text.starts_with(start))
}

/// Whether a space follows each `separator` in the first line that has one.
fn is_spaced(head: &[u8], separator: u8) -> bool {
    let mut lines =
        head.split(|byte| matches!(byte, b'\n' | b'\r')).filter(|line| line.contains(&separator));
    let first = lines.next().unwrap_or_default();
    let mut after = first.split(|&byte| byte == separator).skip(1).filter(|cell| !cell.is_empty());
    separator != b' ' && after.clone().next().is_some() && after.all(|cell| cell[0] == b' ')
}

fn sample_len(text: &Input<'_>, start: u64) -> Result<usize> {
    let mut len = SAMPLE_BYTES[0];
    loop {
        let head = text.head(start, len)?;
        let head = head.as_slice();
        if head.len() < len || len >= SAMPLE_BYTES[1] || lines(head) >= FEW_LINES {
            return Ok(memchr::memchr2_iter(b'\n', b'\r', head)
                .nth(SAMPLE_LINES)
                .unwrap_or(head.len()));
        }
        len *= 8;
    }
}
