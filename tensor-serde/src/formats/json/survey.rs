//! The first pass: which fields there are, and what each holds.

use std::collections::HashMap;

use tensor_core::{DType, MAX_RANK, Result};

use super::scanner::{Scanner, Token};
use crate::data::Entry;

/// Bounds the memory that a file of ever new keys can take.
const MAX_FIELDS: usize = 1 << 16;

/// What the values of one field, or the bare rows, have shown so far.
#[derive(Default)]
pub struct Field {
    /// `None` for bare rows.
    pub name: Option<String>,
    /// How many lists deep the numbers lie, and the deepest list.
    number_depth: Option<usize>,
    pub list_depth: usize,
    bools: bool,
    integers: bool,
    floats: bool,
    negative: bool,
    /// The first line with an integer above `i64`, and with one that `f64` does not hold.
    above_i64: Option<usize>,
    inexact: Option<usize>,
    /// The items of its latest outermost list, and the last row that had it, counted from 1.
    pub items: usize,
    last_row: usize,
    /// The first reason why it is no tensor.
    fault: Option<String>,
}

impl Field {
    pub fn has_numbers(&self) -> bool {
        self.bools || self.integers || self.floats
    }

    fn refuse(&mut self, line: usize, why: &str) {
        self.fault.get_or_insert_with(|| format!("line {line}: {why}"));
    }

    /// Takes in the value that `token` began, inside `depth` lists.
    fn observe(&mut self, scanner: &mut Scanner, token: Token, depth: usize) -> Result<()> {
        const UNEVEN: &str = "numbers and lists are mixed at one depth";
        let line = scanner.line;
        match token {
            Token::Null => return Ok(()),
            Token::List => {
                if self.number_depth.is_some_and(|numbers| numbers <= depth) {
                    self.refuse(line, UNEVEN);
                } else if depth + 1 == MAX_RANK {
                    self.refuse(line, &format!("the lists nest beyond rank {MAX_RANK}"));
                }
                self.list_depth = self.list_depth.max(depth + 1);
                let mut items = 0;
                while scanner.next_item()? {
                    let token = scanner.token()?;
                    self.observe(scanner, token, depth + 1)?;
                    items += 1;
                }
                self.items = items;
                return Ok(());
            }
            Token::String => self.refuse(line, "a string is not a number"),
            Token::Object => self.refuse(line, "an object is not a number"),
            Token::Huge => {
                self.floats = true;
                self.refuse(line, "a number does not fit in f64");
            }
            Token::Bool(_) => self.bools = true,
            Token::Float(_) => self.floats = true,
            Token::Integer(integer) => {
                (self.integers, self.negative) = (true, self.negative || integer < 0);
                if integer < i64::MIN.into() || integer > u64::MAX.into() {
                    self.refuse(line, "an integer does not fit in 64 bits");
                } else if integer.unsigned_abs() > 1 << f64::MANTISSA_DIGITS {
                    self.above_i64 = self.above_i64.or((integer > i64::MAX.into()).then_some(line));
                    self.inexact =
                        self.inexact.or((integer as f64 as i128 != integer).then_some(line));
                }
            }
        }
        if *self.number_depth.get_or_insert(depth) != depth || self.list_depth > depth {
            self.refuse(line, UNEVEN);
        } else if self.bools && (self.integers || self.floats) {
            self.refuse(line, "bools and numbers are mixed");
        }
        scanner.skip_rest(token)
    }

    /// The tensor that the field makes, or why it makes none. `outer` lists are not part of a row.
    pub fn entry(&self, name: &str, rows: usize, outer: usize) -> Result<Entry, String> {
        let dtype = match *self {
            Self { fault: Some(ref fault), .. } => return Err(fault.clone()),
            Self { bools: true, .. } => DType::Bool,
            Self { floats: true, inexact: Some(line), .. } => {
                return Err(format!("line {line}: an integer among fractions does not fit in f64"));
            }
            Self { floats: true, .. } => DType::F64,
            Self { above_i64: Some(line), negative: true, .. } => {
                return Err(format!(
                    "line {line}: an integer among negative ones does not fit in i64"
                ));
            }
            Self { above_i64: Some(_), .. } => DType::U64,
            _ => DType::I64,
        };
        let depth = self.list_depth.checked_sub(outer).ok_or("it is not a list of rows")?;
        // Bare rows that never show a number are taken for lists, which is what rows usually are.
        let unknown = self.name.is_none() && self.number_depth.is_none();
        Ok(Entry::new(name, dtype, &[rows], depth.max(unknown.into())))
    }
}

/// A sequence of rows, surveyed.
#[derive(Default)]
pub struct Survey {
    pub fields: Vec<Field>,
    pub rows: usize,
    positions: HashMap<Option<String>, usize>,
    /// Whether the rows are objects, once one that is not null has shown it.
    objects: Option<bool>,
}

impl Survey {
    /// Takes in one more row.
    pub fn row(&mut self, scanner: &mut Scanner) -> Result<()> {
        self.rows += 1;
        let token = scanner.token()?;
        let is_object = token == Token::Object;
        if token == Token::Null {
            return Ok(());
        } else if *self.objects.get_or_insert(is_object) != is_object {
            return Err(scanner.fault("some rows are objects and some are not"));
        } else if !is_object {
            return self.field(scanner, None)?.observe(scanner, token, 0);
        }
        while let Some(key) = scanner.next_key()? {
            let token = scanner.token()?;
            self.field(scanner, Some(key))?.observe(scanner, token, 0)?;
        }
        Ok(())
    }

    /// The field called `name`, which the current row has.
    fn field(&mut self, scanner: &Scanner, name: Option<String>) -> Result<&mut Field> {
        let position = *self.positions.entry(name).or_insert_with_key(|name| {
            self.fields.push(Field { name: name.clone(), ..Field::default() });
            self.fields.len() - 1
        });
        if position == MAX_FIELDS {
            return Err(scanner.fault(format_args!("there are more than {MAX_FIELDS} fields")));
        }
        let field = &mut self.fields[position];
        if std::mem::replace(&mut field.last_row, self.rows) == self.rows {
            field.refuse(scanner.line, "a row has the field twice");
        }
        Ok(field)
    }
}
