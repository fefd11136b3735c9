//! What the cells of one column show of its type.

use tensor_core::{DType, Result};

use super::dialect::Dialect;
use super::value::{Cell, Item, Value, unescaped};
use crate::data::{Entry, Standing};
use crate::formats::text::number::{EXACT, Number};

/// A column with more cells of text is text. With fewer, among many numbers, they may be mistakes.
const FEW_TEXTS: usize = 16;

/// The kinds of value that a column has, as bits.
mod kinds {
    pub const BOOL: u16 = 1;
    pub const INTEGER: u16 = 1 << 1;
    pub const FLOAT: u16 = 1 << 2;
    pub const QUOTED: u16 = 1 << 3;
    pub const CODE: u16 = 1 << 4;
    pub const NULL: u16 = 1 << 5;
    pub const NEGATIVE: u16 = 1 << 6;
    pub const ABOVE_I64: u16 = 1 << 7;
    /// An integer that `f64` does not hold.
    pub const INEXACT: u16 = 1 << 8;
    /// A number in a notation that is not read, and one of those with a comma.
    pub const ODD: u16 = 1 << 9;
    pub const COMMA: u16 = 1 << 10;
    /// A float whose point cannot be one that groups thousands.
    pub const FRACTION: u16 = 1 << 11;
}
use kinds::*;

/// It does not depend on how the rows were cut into blocks, as far as it is used.
#[derive(Clone, Default)]
pub struct Seen {
    kinds: u16,
    /// A bit for each depth at which there are values, and the deepest list.
    depths: u64,
    list_depth: usize,
    /// How many cells are values or like numbers, and how many are text.
    values: usize,
    texts: usize,
    /// The offset of the first row whose cell is no value, and that cell.
    first_odd: Option<(u64, String)>,
    /// The bytes of all cells, and the items of all lists.
    pub bytes: u64,
    pub items: u64,
}

impl Seen {
    /// Whether it is text, whatever else may come.
    fn is_settled(&self) -> bool {
        self.texts > FEW_TEXTS
    }

    pub fn has_nulls(&self) -> bool {
        self.kinds & NULL != 0
    }

    pub fn has_decimal_commas(&self) -> bool {
        self.kinds & COMMA != 0 && self.texts == 0
    }

    /// Whether it has floats, but each could as well be an integer with a point after its thousands.
    pub fn may_be_grouped(&self) -> bool {
        self.kinds & (FLOAT | FRACTION) == FLOAT && self.list_depth == 0
    }

    /// What `cells` show, after the earlier rows have shown `self`. They are in the rows at the offsets
    /// that `offset_of` gives.
    #[inline(always)]
    pub fn next<'a>(
        &self,
        cells: impl Iterator<Item = Cell<'a>>,
        dialect: &Dialect,
        offset_of: impl Fn(usize) -> u64,
    ) -> Self {
        let (mut seen, mut cells) = (Self::default(), cells.enumerate());
        let (has_points, is_single) = (dialect.decimal_comma != Some(true), !dialect.is_lists);
        let (mut kinds, mut plain, mut bytes) = (0, 0, 0);
        while !self.is_settled()
            && let Some((row, cell)) = cells.next()
        {
            bytes += cell.len as u64;
            if is_single
                && kinds & FLOAT == 0
                && cell.small().is_some()
                && (cell.rest[0] != b'0') | (cell.len == 1)
            {
                (kinds, plain) = (kinds | INTEGER, plain + 1);
            } else if let Some(number) =
                cell.short().filter(|own| is_single & (has_points | own.is_integer()))
            {
                kinds |= match number.is_integer() {
                    true => INTEGER | (NEGATIVE * u16::from(number.is_negative)),
                    false if kinds & FRACTION == 0 && cell.may_be_grouped() => FLOAT,
                    false => FLOAT | FRACTION,
                };
                plain += 1;
            } else if cell.len == 0 {
                kinds |= NULL;
            } else if !seen.other(cell, dialect) {
                seen.first_odd.get_or_insert_with(|| (offset_of(row), cell.trimmed().to_string()));
                if seen.is_settled() {
                    break;
                }
            }
        }
        seen.kinds |= kinds;
        seen.values += plain;
        seen.depths |= u64::from(plain > 0);
        Self { bytes: bytes + cells.map(|(_, cell)| cell.len as u64).sum::<u64>(), ..seen }
    }

    /// Takes in a cell that is no short number, and says whether it is a value.
    #[inline(never)]
    fn other(&mut self, cell: Cell<'_>, dialect: &Dialect) -> bool {
        let value = match cell.plain() {
            _ if dialect.is_lists => Value::Text,
            // Which float it is makes no difference here.
            Some(Number::Decimal(_)) if dialect.decimal_comma != Some(true) => Value::Float(0.0),
            Some(Number::Integer(integer)) if integer >= i64::MIN.into() => Value::Integer(integer),
            _ => cell.value(dialect.decimal_comma),
        };
        if value != Value::Text {
            if matches!(value, Value::Float(_)) && !cell.trimmed().may_be_grouped() {
                self.kinds |= FRACTION;
            }
            self.kinds |= kinds_of(value);
            self.values += usize::from(value != Value::Null);
            self.depths |= u64::from(value != Value::Null);
            return true;
        }
        if (dialect.is_lists || cell.starts_a_list()) && self.list(cell).is_some() {
            return true;
        }
        if cell.is_like_a_number() {
            self.kinds |= if cell.bytes().contains(&b',') { ODD | COMMA } else { ODD };
            self.values += 1;
        } else {
            self.texts += 1;
        }
        false
    }

    fn list(&mut self, cell: Cell<'_>) -> Option<()> {
        let (mut kinds, mut depths, mut deepest, mut items) = (0, 0u64, 0, 0);
        cell.walk(|item, depth| {
            let own = match item {
                Item::Open | Item::Close => {
                    deepest = deepest.max(depth + 1);
                    return Some(());
                }
                Item::Plain(Number::Decimal(_)) => FLOAT,
                Item::Plain(Number::Integer(integer)) if integer >= i64::MIN.into() => {
                    kinds_of(Value::Integer(integer))
                }
                Item::Other(Value::Code(_) | Value::Text) | Item::Plain(_) => return None,
                Item::Other(value) => kinds_of(value),
                Item::Quoted(text) => {
                    (!text.contains(&b'\\') || unescaped(text).is_some()).then_some(QUOTED)?
                }
            };
            (kinds, depths, items) =
                (kinds | own, depths | u64::from(own != NULL) << depth, items + 1);
            Some(())
        })?;
        self.merge(Self {
            kinds,
            depths,
            list_depth: deepest,
            values: 1,
            items,
            ..Self::default()
        });
        Some(())
    }

    /// Adds what `later` rows showed.
    pub fn merge(&mut self, later: Self) {
        self.kinds |= later.kinds;
        self.depths |= later.depths;
        self.list_depth = self.list_depth.max(later.list_depth);
        self.values += later.values;
        self.texts += later.texts;
        self.first_odd = self.first_odd.take().or(later.first_odd);
        self.bytes += later.bytes;
        self.items += later.items;
    }

    /// The tensor that the column makes. `line_of` gives the line of an offset.
    pub fn entry(
        &self,
        name: &str,
        rows: usize,
        line_of: &dyn Fn(u64) -> Result<usize>,
    ) -> Result<Entry> {
        const AS_TEXT: &str = "to read the column as strings, use the option `text`";
        let has = |kinds: u16| self.kinds & kinds == kinds;
        let strings = Entry::strings(name, &[rows], 0);
        if self.is_settled() || 2 * self.texts > self.values || has(CODE) {
            return Ok(strings);
        }
        let sorts =
            [BOOL, INTEGER | FLOAT, QUOTED].iter().filter(|&&sort| self.kinds & sort != 0).count();
        let doubt = if let Some((offset, cell)) = &self.first_odd {
            let comma = if has(COMMA) {
                "use `Open::decimal_comma(true)` for 1.234,5 and `Open::decimal_comma(false)` for 1,234.5; "
            } else {
                ""
            };
            format!("line {}: {cell} is not a plain number; {comma}{AS_TEXT}", line_of(*offset)?)
        } else if sorts > 1 || self.depths & !(1 << self.list_depth) != 0 {
            format!("bools, numbers, strings or lists are mixed; {AS_TEXT}")
        } else if has(FLOAT | INEXACT) || has(NEGATIVE | ABOVE_I64) && !has(FLOAT) {
            format!(
                "no type holds all its numbers exactly; the option `dtype` rounds them to floats, and {AS_TEXT}"
            )
        } else if has(QUOTED) {
            return Ok(Entry::strings(name, &[rows], self.list_depth));
        } else {
            let types = [(BOOL, DType::Bool), (FLOAT, DType::F64), (ABOVE_I64, DType::U64)];
            let dtype = types
                .into_iter()
                .find(|&(kind, _)| has(kind))
                .map_or(DType::I64, |(_, dtype)| dtype);
            return Ok(Entry {
                is_blank: sorts == 0,
                ..Entry::new(name, dtype, &[rows], self.list_depth)
            });
        };
        Ok(Entry { doubt: Some(doubt), standing: Standing::Rival, ..strings })
    }
}

fn kinds_of(value: Value) -> u16 {
    let when = |holds: bool, kind: u16| if holds { kind } else { 0 };
    match value {
        Value::Null => NULL,
        Value::Bool(_) => BOOL,
        Value::Float(_) => FLOAT,
        Value::Code(_) | Value::Text => CODE,
        Value::Integer(integer) => {
            let is_inexact = integer.unsigned_abs() > EXACT && integer as f64 as i128 != integer;
            INTEGER
                | when(integer < 0, NEGATIVE)
                | when(integer > i64::MAX.into(), ABOVE_I64)
                | when(is_inexact, INEXACT)
        }
    }
}
