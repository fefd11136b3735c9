//! An open table.

use std::ops::Range;

use tensor_core::{Backend, DType, Result, Sequential};

use super::cells::{Cells, breaks};
use super::dialect::{Dialect, Sample};
use super::gather;
use super::seen::Seen;
use super::survey::Survey;
use crate::data::{Array, DEFAULT_NAME, Decoded, Entry};
use crate::formats::catalog::Catalog;
use crate::formats::hints::{Hints, Name};
use crate::formats::source::{OnNull, Pick};
use crate::formats::text::blocks::Blocks;
use crate::formats::text::builder::{Builder, CHANGED};
use crate::formats::text::index::{BLOCK, Index, Mark, Stretch, lines};
use crate::io::{Input, corrupt};

const GROUPED: &str = "its points may group thousands: use `Open::decimal_comma(true)` if 1.234 is an integer, \
                       and `Open::decimal_comma(false)` if not";

struct Table {
    text: Input<'static>,
    dialect: Dialect,
    index: Index,
    /// An entry for each column, and perhaps a last one for the matrix of them all.
    catalog: Catalog,
    columns: Vec<Seen>,
    /// How many cells a row has. Empty ones at its end may be no column.
    width: usize,
}

/// Opens the text from `start` on, unless it is no table.
pub fn open(
    backend: &dyn Backend,
    text: Input<'static>,
    start: Mark,
    name: Name,
    hints: &Hints,
) -> Result<Option<Box<dyn Blocks>>> {
    let start = after_lines(&text, start, hints.skip_lines.unwrap_or(0))?;
    let Some(sample) = Sample::take(&text, start.offset, name, hints)? else { return Ok(None) };
    let (heading, dialect) = (sample.heading(hints, start.line)?, sample.dialect);
    let line = start.line + lines(&sample.cells.raw()[..heading.len]);
    let data = Mark { offset: text.len().min(start.offset + heading.len as u64), line, row: 0 };
    let width = heading.columns.len();
    let mut survey = Survey { text: &text, dialect, columns: vec![Seen::default(); width] };
    let (index, mut columns) = (survey.run(backend, data)?, survey.columns);

    // A separator at the end of each row makes no column.
    let is_column = |(seen, (_, is_named)): (&Seen, &(String, bool))| seen.bytes > 0 || *is_named;
    columns.truncate(columns.iter().zip(&heading.columns).rposition(is_column).unwrap_or(0) + 1);
    let line_of = |offset: u64| {
        let mark = index.mark_before(offset);
        Ok(mark.line + lines(text.bytes_at(mark.offset, offset - mark.offset)?.as_slice()))
    };
    // Those who write a decimal comma separate by semicolons, and group thousands with a point.
    let has_commas = dialect.separator != b',' && columns.iter().any(Seen::has_decimal_commas);
    let points_may_group =
        dialect.decimal_comma.is_none() && (dialect.separator == b';' || has_commas);
    let mut catalog = Catalog::default();
    for (seen, (name, _)) in columns.iter().zip(&heading.columns) {
        let mut entry = seen.entry(name, index.rows(), &line_of)?;
        if points_may_group && !entry.is_text() && seen.may_be_grouped() {
            entry.doubt = Some(GROUPED.into());
        }
        catalog.add(entry);
    }
    if heading.columns.iter().all(|(_, is_named)| !is_named) {
        matrix(catalog.entries()).into_iter().for_each(|matrix| catalog.add(matrix));
    }
    Ok(Some(Box::new(Table { text, dialect, index, catalog, columns, width })))
}

/// All `columns` as one tensor, if there are several and they are numbers.
fn matrix(columns: &[Entry]) -> Option<Entry> {
    let is_numbers =
        |entry: &Entry| entry.depth() == 0 && !entry.is_text() && entry.doubt.is_none();
    let has = |dtype| columns.iter().any(|entry| entry.dtype == dtype);
    let dtype = [DType::F64, DType::U64, DType::I64].into_iter().find(|&dtype| has(dtype));
    (columns.len() > 1 && columns.iter().all(is_numbers)).then(|| {
        Entry::new(DEFAULT_NAME, dtype.unwrap_or(DType::Bool), &[columns[0].rows, columns.len()], 0)
    })
}

/// The place after `count` lines, and any empty ones that follow.
fn after_lines(text: &Input<'_>, mut at: Mark, count: usize) -> Result<Mark> {
    let due = at.line.saturating_add(count);
    while at.offset < text.len() {
        let block = text.head(at.offset, BLOCK as usize)?;
        let (block, mut len) = (block.as_slice(), 0);
        while len < block.len() && (at.line < due || breaks(&block[len..=len]) > 0) {
            // A CR is counted with the LF that follows it.
            let is_crlf =
                || text.array_at(at.offset + len as u64).is_ok_and(|pair| pair == *b"\r\n");
            at.line += usize::from(block[len] == b'\n' || block[len] == b'\r' && !is_crlf());
            len += 1;
        }
        at.offset += len as u64;
        if len < block.len() {
            break;
        }
    }
    Ok(at)
}

impl Table {
    /// The columns that an entry is made of.
    fn columns_of(&self, entry: usize) -> Range<usize> {
        if entry < self.columns.len() { entry..entry + 1 } else { 0..self.columns.len() }
    }

    fn column(&self, cells: &Cells, stretch: &Stretch, pick: &Pick) -> Result<Decoded> {
        let (entry, columns) = (&self.catalog.entries()[pick.entry], self.columns_of(pick.entry));
        let rows =
            &cells.rows[stretch.rows.start - stretch.from.row..stretch.rows.end - stretch.from.row];
        let wide = match pick.dtype {
            _ if !entry.is_text() && !entry.is_blank => entry.dtype,
            dtype if dtype.is_float() => DType::F64,
            DType::U64 => DType::U64,
            _ => DType::I64,
        };
        let own = cells.column(rows, columns.start);
        let bytes = || own.clone().map(|cell| cell.len).sum::<usize>();
        let (comma, count) = (self.dialect.decimal_comma, rows.len() * columns.len());
        let (mut builder, added);
        if columns.len() > 1 {
            builder = Builder::new(Pick { depth: 0, ..*pick }, wide, count)?;
            let all = rows.iter().flat_map(|&row| cells.row(row).take(columns.len()));
            added = gather::add(&mut builder, all, comma);
        } else {
            let most = if pick.depth == 0 { count } else { bytes() / 2 + count };
            builder = Builder::new(*pick, wide, most)?;
            if pick.is_text {
                builder.reserve(count, bytes())?;
            }
            added = gather::add(&mut builder, own, comma);
        }
        added.map_err(|(at, fault)| {
            let (row, column) = (at / columns.len(), columns.start + at % columns.len());
            let line = stretch.from.line + lines(&cells.raw()[..rows[row].offset as usize]);
            fault.at(cells.cell(rows[row], column), line, stretch.rows.start + row)
        })?;
        if columns.len() == 1 {
            return builder.finish(stretch.rows.start);
        }
        // As a matrix first, so that an error of its conversion names the right row.
        builder.pick.dtype = wide;
        let flat = builder.finish(0)?;
        let matrix = Array::dense(flat.array.values.reshape([rows.len(), columns.len()])?);
        let matrix = matrix.convert(&Sequential, pick.dtype, stretch.rows.start)?;
        Ok(Decoded {
            array: if pick.nulls == OnNull::Loosen { matrix.loosened()? } else { matrix },
            ..flat
        })
    }
}

impl Blocks for Table {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn index(&self, _: usize) -> &Index {
        &self.index
    }

    fn most_values(&self, pick: &Pick, rows: usize, bytes: u64) -> usize {
        let Some(seen) = self.columns.get(pick.entry) else { return rows * self.columns.len() };
        let (bytes, is_lists) =
            (seen.bytes.min(bytes), self.catalog.entries()[pick.entry].depth() > 0);
        match pick.depth {
            _ if pick.is_text => bytes as usize,
            0 => rows,
            _ if is_lists => seen.items.min(bytes) as usize,
            _ => bytes as usize / 2 + rows,
        }
    }

    fn gather(&self, picks: &[Pick], stretch: &Stretch) -> Result<Vec<Decoded>> {
        // With the start of the next row, which shows that the last one is whole.
        let (start, end) = (stretch.from.offset, stretch.from.offset + stretch.bytes);
        let window = start..self.text.len().min(end + u64::from(stretch.bytes > 0));
        let cells = Cells::read(&self.text, window, stretch.bytes as usize, &self.dialect)?;
        let is_as_surveyed = stretch.from.row + cells.rows.len() >= stretch.rows.end
            && cells.rows.iter().all(|row| row.width as usize == self.width);
        if !is_as_surveyed {
            return Err(corrupt(CHANGED));
        }
        let column = |pick: &Pick| {
            self.column(&cells, stretch, pick)
                .map_err(|error| self.catalog.entries()[pick.entry].blame(error))
        };
        picks.iter().map(column).collect()
    }

    fn utf8(&self) -> Option<&Input<'static>> {
        Some(&self.text)
    }

    fn has_fixed_nulls(&self, _: usize) -> bool {
        self.columns.iter().any(Seen::has_nulls)
    }
}
