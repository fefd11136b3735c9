//! What precedes a table's data: a title, and the names of the columns.

use std::collections::{HashMap, HashSet};

use tensor_core::kernel::ensure;
use tensor_core::{Error, ErrorKind, Result};

use super::cells::{End, Row};
use super::dialect::{Sample, is_remark};
use super::value::{Cell, Value};
use crate::data::DEFAULT_NAME;
use crate::formats::hints::Hints;
use crate::formats::text::index::lines;
use crate::io::corrupt;

/// Far more than any program writes.
const MAX_COLUMNS: usize = 1 << 16;

pub struct Heading {
    /// A name for each column, and whether the file or the caller gave it.
    pub columns: Vec<(String, bool)>,
    /// How many bytes of the sample precede the data.
    pub len: usize,
}

impl Sample {
    /// The sample starts at `first_line`.
    pub fn heading(&self, hints: &Hints, first_line: usize) -> Result<Heading> {
        let (all, width) = (&self.cells.rows[..], self.width);
        ensure(width <= MAX_COLUMNS, ErrorKind::Unsupported, || {
            format!("{width} columns are above the limit of {MAX_COLUMNS}")
        })?;
        let line = |row: &Row| first_line + lines(&self.cells.raw()[..row.offset as usize]);
        let is_lines = self.dialect.separator == b'\n';
        let is_text = is_lines && !self.dialect.is_lists && !self.has_a_column_of_data();
        let skip = |is_above: &dyn Fn(Row) -> bool| match all.iter().position(|&row| !is_above(row))
        {
            Some(first) if hints.skip_lines.is_none() && !is_text => &all[first..],
            _ => all,
        };
        // A remark of the full width may be NumPy's header, or data.
        let rows =
            skip(&|row| is_remark(&self.cells, row) && (row.width as usize != width || width == 1));
        let titled = skip(&|row| self.is_title(row));
        let said = hints.header.or(hints.names.as_ref().map(|_| false));
        // Where all is text, nothing tells a title of the full width from a row with empty cells.
        let above = &rows[..rows.len().saturating_sub(titled.len())];
        let may_be_data = above.iter().any(|row| row.width as usize == width)
            && !titled.iter().flat_map(|&row| self.cells.row(row)).any(|cell| self.is_data(cell));
        let header = match said {
            Some(false) => None,
            _ if may_be_data => return Err(ambiguous(line(&rows[0]), TITLE_OR_DATA)),
            Some(true) => Some(titled),
            None if is_text || self.dialect.is_lists => None,
            None => match self.starts_with_a_header(titled) {
                Some(true) => Some(titled),
                Some(false)
                    if titled.len() < rows.len() && self.is_data(self.cells.cell(titled[0], 0)) =>
                {
                    return Err(ambiguous(line(&rows[0]), TITLE_OR_DATA));
                }
                Some(false) => None,
                None => return Err(ambiguous(line(&titled[0]), NAMES_OR_DATA)),
            },
        };
        let (header, data) = header
            .and_then(<[Row]>::split_first)
            .map_or((None, rows), |(row, data)| (Some(row), data));
        let width = header.or(data.first()).map_or(width, |row| row.width as usize);
        let names = match (&hints.names, header) {
            (Some(names), _) => {
                ensure(
                    names.len() == width || data.is_empty() && !names.is_empty(),
                    ErrorKind::InvalidArgument,
                    || {
                        format!(
                            "{} names were given, but the table has {width} columns",
                            names.len()
                        )
                    },
                )?;
                names.clone()
            }
            (None, Some(row)) => self.names(*row).ok_or_else(|| {
                corrupt(format_args!("line {} is not UTF-8: save the file as UTF-8", line(row)))
            })?,
            (None, None) => vec![String::new(); width],
        };
        let (End::Next(end) | End::Cut(end) | End::Quote(end)) = self.cells.end;
        Ok(Heading {
            columns: distinct(names),
            len: data.first().map_or(end, |row| row.offset as usize),
        })
    }

    fn is_data(&self, cell: Cell<'_>) -> bool {
        cell.is_data(self.dialect.decimal_comma)
    }

    /// Whether a row above the header could be a title or a note.
    fn is_title(&self, row: Row) -> bool {
        let (cells, is_full) = (self.cells.row(row), row.width as usize == self.width);
        let is_lone = cells.clone().skip(1).all(|cell| cell.trimmed().len == 0);
        match is_full && self.width > 1 {
            _ if is_remark(&self.cells, row) && (!is_full || is_lone) => true,
            true => is_lone && !cells.clone().any(|cell| self.is_data(cell)),
            false => {
                (row.width as usize) < self.width && !cells.take(1).any(|cell| self.is_data(cell))
            }
        }
    }

    /// Whether the first of `rows` names the columns, unless there are signs of both.
    fn starts_with_a_header(&self, rows: &[Row]) -> Option<bool> {
        let Some((&first, below)) = rows.split_first() else { return Some(false) };
        let below = below.iter().filter(|row| row.width == first.width);
        let heads_data = self.cells.row(first).enumerate().any(|(column, cell)| {
            let cells = below.clone().map(|&row| self.cells.cell(row, column));
            let cells = cells.filter(|cell| cell.value(None) != Value::Null);
            let is_name = cell.value(None) == Value::Text && !self.is_data(cell);
            is_name && 2 * cells.clone().filter(|&cell| self.is_data(cell)).count() > cells.count()
        });
        let data = Vec::from_iter(self.cells.row(first).filter(|&cell| self.is_data(cell)));
        // pandas numbers the columns that have no names, and statistics have one for each year.
        let is_a_series = match data.first().map(|cell| cell.value(None)) {
            Some(Value::Integer(from @ (0 | 1900..2100))) if data.len() > 1 => {
                data.iter().zip(from..).all(|(cell, due)| cell.value(None) == Value::Integer(due))
            }
            _ => false,
        };
        let has_an_index = self.cells.cell(first, 0).len == 0;
        match (data.is_empty(), heads_data, is_a_series) {
            (true, true, _) => Some(true),
            // All is text. Other tools take that for a header, but a name does not return below itself.
            (true, false, _) => Some(!self.cells.row(first).enumerate().any(|(column, cell)| {
                let again = below
                    .clone()
                    .filter(|&&row| self.cells.cell(row, column).bytes() == cell.bytes());
                cell.len > 0 && again.count() > 1
            })),
            (false, false, false) => Some(false),
            (false, _, true) if heads_data || has_an_index => Some(true),
            (false, ..) => None,
        }
    }

    fn names(&self, header: Row) -> Option<Vec<String>> {
        let name = |(column, cell): (usize, Cell<'_>)| {
            let name = str::from_utf8(cell.bytes()).ok()?;
            Some(name.strip_prefix("# ").filter(|_| column == 0).unwrap_or(name).trim().to_owned())
        };
        self.cells.row(header).enumerate().map(name).collect()
    }
}

const TITLE_OR_DATA: &str = "a title or a row of the table: use `Open::skip_lines`";
const NAMES_OR_DATA: &str =
    "the columns' names or data: use `Open::header(true)` or `Open::header(false)`";

fn ambiguous(line: usize, what: &str) -> Error {
    Error::new(ErrorKind::InvalidArgument, format!("line {line} may be {what}"))
}

/// An empty name becomes `column_3`, say, and a repeated one `x.1`, as in pandas.
fn distinct(names: Vec<String>) -> Vec<(String, bool)> {
    let (is_lone, mut taken, mut repeats) = (names.len() == 1, HashSet::new(), HashMap::new());
    let own = |(name, number): (String, usize)| {
        let is_given = !name.is_empty();
        let base = match is_given {
            true => name,
            false if is_lone => DEFAULT_NAME.into(),
            false => format!("column_{number}"),
        };
        let (mut name, repeats) = (base.clone(), repeats.entry(base.clone()).or_insert(0usize));
        while !taken.insert(name.clone()) {
            *repeats += 1;
            name = format!("{base}.{repeats}");
        }
        (name, is_given)
    };
    names.into_iter().zip(1..).map(own).collect()
}
