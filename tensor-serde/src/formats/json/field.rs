//! What the values of one field show of its type.

use tensor_core::{DType, MAX_RANK, Result};

use super::scanner::{Scanner, Token};
use crate::data::Entry;
use crate::formats::text::number::{EXACT, Number};

const UNEVEN: &str = "numbers and lists are mixed at one depth";

/// What the values of one field, or the bare rows, have shown so far.
#[derive(Clone, Default, PartialEq)]
pub struct Field {
    /// `None` for bare rows.
    pub name: Option<String>,
    /// Whether it lies in another field's object, and whether it is such a field.
    pub is_nested: bool,
    pub has_fields: bool,
    /// How many lists deep the numbers or strings lie, and the deepest list.
    number_depth: Option<usize>,
    pub list_depth: usize,
    bools: bool,
    integers: bool,
    floats: bool,
    strings: bool,
    negative: bool,
    /// The first line with an integer above `i64`, and with one that `f64` does not hold.
    above_i64: Option<usize>,
    inexact: Option<usize>,
    /// The first reason why it is no tensor.
    fault: Option<String>,
}

impl Field {
    pub fn named(name: Option<String>) -> Self {
        Self { name, ..Self::default() }
    }

    pub fn has_numbers(&self) -> bool {
        self.bools || self.integers || self.floats
    }

    pub fn refuse(&mut self, line: usize, why: &str) {
        self.fault.get_or_insert_with(|| format!("line {line}: {why}"));
    }

    /// Whether it is only objects, which their fields stand for.
    pub fn is_only_objects(&self) -> bool {
        self.has_fields
            && self.number_depth.is_none()
            && self.list_depth == 0
            && self.fault.is_none()
    }

    /// Notes a list that lies inside `depth` others.
    pub fn open_list(&mut self, line: usize, depth: usize) {
        if self.number_depth.is_some_and(|numbers| numbers <= depth) {
            self.refuse(line, UNEVEN);
        } else if depth + 1 == MAX_RANK {
            self.refuse(line, &format!("the lists nest beyond rank {MAX_RANK}"));
        }
        self.list_depth = self.list_depth.max(depth + 1);
    }

    /// Whether `number`, among others, shows nothing new.
    #[inline(always)]
    fn expects(&self, number: Number<'_>) -> bool {
        match number {
            Number::Decimal(_) => self.floats,
            Number::Integer(integer) => {
                let size_is_known = integer.unsigned_abs() <= EXACT
                    || self.inexact.is_some()
                        && (i64::try_from(integer).is_ok()
                            || integer > 0 && self.above_i64.is_some());
                self.integers & (self.negative | (integer >= 0)) & size_is_known
            }
        }
    }

    /// Takes in the value that `token` began, inside `depth` lists. Gives at most how many numbers,
    /// or bytes of strings, it has.
    pub fn observe(&mut self, scanner: &mut Scanner, token: Token, depth: usize) -> Result<usize> {
        let line = scanner.line;
        match token {
            Token::Null => return Ok(1),
            Token::List => {
                self.open_list(line, depth);
                let mut numbers = 0;
                loop {
                    if self.number_depth == Some(depth + 1) {
                        numbers += scanner.plain_items(|number| self.expects(number));
                    }
                    if !scanner.next_item()? {
                        return Ok(numbers);
                    }
                    let token = scanner.token()?;
                    numbers += self.observe(scanner, token, depth + 1)?;
                }
            }
            Token::String(_) => self.strings = true,
            Token::Object => self.refuse(line, "an object in a list is not read"),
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
                } else if integer.unsigned_abs() > EXACT {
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
        } else if self.strings && self.has_numbers() {
            self.refuse(line, "strings and numbers are mixed");
        }
        scanner.skip_rest(token).map(|()| if let Token::String(bytes) = token { bytes } else { 1 })
    }

    /// The tensor that the field makes, or why it makes none. `outer` lists are not part of a row.
    pub fn entry(&self, name: &str, rows: usize, outer: usize) -> Result<Entry, String> {
        let dtype = match *self {
            Self { fault: Some(ref fault), .. } => return Err(fault.clone()),
            Self { has_fields: true, .. } => {
                return Err("only some of its values are objects".into());
            }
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
        let new = Entry::new(name, dtype, &[rows], depth.max(unknown.into()));
        let entry = if self.strings { Entry::strings(name, &[rows], depth) } else { new };
        Ok(Entry { is_blank: self.number_depth.is_none(), ..entry })
    }
}
