//! The second pass: the values of some fields, gathered into rows.

use std::collections::HashMap;

use tensor_core::{DType, Error, ErrorKind, Result};

use super::scanner::{Scanner, Token};
use super::survey::inside;
use crate::data::{Decoded, Entry};
use crate::formats::source::{OnNull, null_fault};
use crate::formats::text::builder::{Builder, CHANGED};
use crate::formats::text::number::Number;

/// The wanted fields of a block's rows, or its bare rows.
pub struct Gathering<'a> {
    columns: Vec<Column<'a>>,
    are_bare: bool,
    /// The position of each column, if there are too many to compare with each.
    positions: Option<HashMap<&'a str, usize>>,
    /// Whether a column may lie in an inner object.
    has_dots: bool,
}

struct Column<'a> {
    entry: &'a Entry,
    rows: Builder,
    /// The row after the last one that had the field.
    next_row: usize,
}

impl<'a> Gathering<'a> {
    pub fn new(columns: Vec<(&'a Entry, Builder)>, are_bare: bool) -> Self {
        const FEW: usize = 8;
        let names = columns.iter().map(|(entry, _)| entry.name());
        let has_dots = names.clone().any(|name| name.contains('.'));
        let positions = (columns.len() > FEW).then(|| names.zip(0..).collect());
        let columns = columns.into_iter().map(|(entry, rows)| Column { entry, rows, next_row: 0 });
        Self { columns: columns.collect(), are_bare, positions, has_dots }
    }

    /// Adds row number `row`, which is the next value. A missing field is a null.
    pub fn row(&mut self, scanner: &mut Scanner, row: usize) -> Result<()> {
        if self.are_bare {
            return self.columns[0].next(scanner, row);
        }
        let what = match scanner.token()? {
            Token::Object => self.object(scanner, None, row).map(|()| "lacks the field")?,
            Token::Null => "is null",
            _ => return Err(scanner.fault(CHANGED)),
        };
        let mut lacking = self.columns.iter_mut().filter(|column| column.next_row <= row);
        lacking.try_for_each(|column| {
            column.null(scanner, 0, row, what).map_err(|error| column.entry.blame(error))
        })
    }

    fn object(&mut self, scanner: &mut Scanner, prefix: Option<&str>, row: usize) -> Result<()> {
        let mut likely = 0;
        while let Some(key) = scanner.next_key()? {
            let dotted =
                || prefix.map_or_else(|| key.to_string(), |prefix| format!("{prefix}.{key}"));
            let is_it = |column: &Column<'_>| inside(&column.entry.name, prefix) == Some(&key);
            let wanted = match &self.positions {
                _ if self.columns.get(likely).is_some_and(is_it) => Some(likely),
                Some(positions) if prefix.is_none() => positions.get(&*key).copied(),
                Some(positions) => positions.get(&*dotted()).copied(),
                None => self.columns.iter().position(is_it),
            };
            if let Some(position) = wanted {
                self.columns[position].next(scanner, row)?;
                likely = position + 1;
                continue;
            }
            match (self.has_dots.then(dotted), scanner.token()?) {
                (Some(name), Token::Object) => self.object(scanner, Some(&name), row)?,
                (_, token) => scanner.skip_rest(token)?,
            }
        }
        Ok(())
    }

    pub fn finish(self, first_row: usize) -> Result<Vec<Decoded>> {
        let finish =
            |Column { entry, rows, .. }| rows.finish(first_row).map_err(|e| entry.blame(e));
        self.columns.into_iter().map(finish).collect()
    }
}

impl Column<'_> {
    /// Adds the next value as row number `row`.
    fn next(&mut self, scanner: &mut Scanner, row: usize) -> Result<()> {
        if std::mem::replace(&mut self.next_row, row + 1) > row {
            return Err(scanner.fault(CHANGED));
        }
        self.value(scanner, 0, row).map_err(|error| self.entry.blame(error))
    }

    /// Adds the open list's next plain numbers.
    fn plain_items(&mut self, scanner: &mut Scanner) {
        let wide = self.rows.wide;
        self.rows.words(|slots| {
            let mut slots = slots.iter_mut();
            let mut put = |word: Option<u64>| {
                word.is_some_and(|word| {
                    slots.next().map(|slot| *slot = word.to_ne_bytes()).is_some()
                })
            };
            match wide {
                DType::Bool => 0,
                DType::F64 => scanner.plain_items(|number| put(number.float_bits())),
                _ => scanner.plain_items(|number| match number {
                    Number::Integer(integer) => put(Some(integer as u64)),
                    Number::Decimal(_) => false,
                }),
            }
        });
    }

    fn value(&mut self, scanner: &mut Scanner, depth: usize, row: usize) -> Result<()> {
        let (pick, token) = (self.rows.pick, scanner.kept_token()?);
        let word = match (token, self.rows.wide) {
            (Token::Null, _) => {
                return self.null(
                    scanner,
                    depth,
                    row,
                    if depth == 0 { "is null" } else { "holds a null" },
                );
            }
            (Token::List, _) if depth < pick.depth => loop {
                if depth + 1 == pick.depth && !pick.is_text {
                    self.plain_items(scanner);
                }
                if !scanner.next_item()? {
                    return self.rows.close(depth);
                }
                self.value(scanner, depth + 1, row)?;
            },
            _ if depth < pick.depth => None,
            (Token::String(_), _) if pick.is_text => return self.rows.string(scanner.kept()),
            (Token::Bool(value), DType::Bool) => Some(value.into()),
            (Token::Float(value), DType::F64) => Some(value.to_bits()),
            (Token::Integer(value), DType::F64) => Some((value as f64).to_bits()),
            (Token::Integer(value), DType::I64 | DType::U64) => Some(value as u64),
            _ => None,
        };
        self.rows.word(word.ok_or_else(|| scanner.fault(CHANGED))?)
    }

    fn null(&mut self, scanner: &Scanner, depth: usize, row: usize, what: &str) -> Result<()> {
        if self.rows.pick.nulls != OnNull::Refuse {
            return self.rows.null(depth);
        }
        let message = format!("line {}: {}", scanner.line, null_fault(row, what));
        Err(Error::new(ErrorKind::InvalidArgument, message))
    }
}
