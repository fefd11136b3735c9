//! The second pass: the cells of one column, gathered into rows.

use tensor_core::{DType, Error, ErrorKind, Result};

use super::value::{Cell, Item, Value, unescaped};
use crate::formats::source::{OnNull, null_fault};
use crate::formats::text::builder::Builder;
use crate::formats::text::number::Number;

/// Why a cell was not added.
pub enum Fault {
    /// What it is not.
    Misfit(&'static str),
    /// That it "is null" or "holds a null".
    Null(&'static str),
    Other(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl Fault {
    #[cold]
    pub fn at(self, cell: Cell<'_>, line: usize, row: usize) -> Error {
        let (kind, why) = match self {
            Self::Misfit(what) => (ErrorKind::Type, format!("{} is not {what}", cell.trimmed())),
            Self::Null(what) => (ErrorKind::InvalidArgument, null_fault(row, what).to_string()),
            Self::Other(error) => return error,
        };
        Error::new(kind, format!("line {line}: {why}"))
    }
}

/// Adds `cells` to `rows`. A fault comes with its cell's position among them.
#[inline(always)]
pub fn add<'a>(
    rows: &mut Builder,
    cells: impl Iterator<Item = Cell<'a>>,
    decimal_comma: Option<bool>,
) -> Result<(), (usize, Fault)> {
    let (mut cells, pick) = (cells.enumerate(), rows.pick);
    let is_empty_null = pick.nulls == OnNull::Fill;
    let has_points = decimal_comma != Some(true);
    macro_rules! each {
        ($cell:ident => $add:expr) => {
            cells.try_for_each(|(at, $cell)| $add.map_err(|fault| (at, fault)))
        };
    }
    match rows.wide {
        _ if pick.depth > 0 => each!(cell => list(rows, cell)),
        _ if pick.is_text => each!(cell => match cell.len == 0 && is_empty_null {
            true => rows.null(0),
            false => rows.string_in(cell.rest, cell.len),
        }.map_err(Fault::Other)),
        DType::F64 if has_points => each!(cell => match cell.short() {
            Some(number) => rows.word(number.float().to_bits()).map_err(Fault::Other),
            None => other(rows, cell, decimal_comma),
        }),
        DType::I64 => each!(cell => match cell.small() {
            Some(integer) => rows.word(integer).map_err(Fault::Other),
            None => other(rows, cell, decimal_comma),
        }),
        _ => each!(cell => other(rows, cell, decimal_comma)),
    }
}

#[inline(never)]
fn other(rows: &mut Builder, cell: Cell<'_>, decimal_comma: Option<bool>) -> Result<(), Fault> {
    let value = match (cell.len > 0).then(|| cell.plain()) {
        None => Value::Null,
        Some(Some(Number::Integer(integer))) => Value::Integer(integer),
        Some(Some(Number::Decimal(decimal))) if decimal_comma != Some(true) => {
            decimal.value().map_or(Value::Text, Value::Float)
        }
        Some(_) => cell.value(decimal_comma),
    };
    leaf(rows, value, 0)
}

/// Adds a value that lies inside `depth` lists.
#[inline]
fn leaf(rows: &mut Builder, value: Value, depth: usize) -> Result<(), Fault> {
    let word = match (value, rows.wide) {
        (Value::Null, _) if rows.pick.nulls == OnNull::Refuse => {
            return Err(Fault::Null(if depth == 0 { "is null" } else { "holds a null" }));
        }
        (Value::Null, _) => return Ok(rows.null(depth)?),
        _ if depth != rows.pick.depth || rows.pick.is_text => None,
        (Value::Bool(value), DType::F64) => Some(f64::from(u8::from(value)).to_bits()),
        (Value::Bool(value), _) => Some(value.into()),
        (Value::Float(float), DType::F64) => Some(float.to_bits()),
        (Value::Integer(integer) | Value::Code(integer), wide) => match wide {
            DType::F64 => Some((integer as f64).to_bits()),
            DType::U64 => u64::try_from(integer).ok(),
            _ => i64::try_from(integer).ok().map(|integer| integer as u64),
        },
        (Value::Float(float), _) if float.fract() == 0.0 => {
            return leaf(rows, Value::Integer(float as i128), depth);
        }
        (Value::Float(_), _) => None,
        (Value::Text, _) if depth == 0 => return Err(Fault::Misfit("a number")),
        (Value::Text, _) => None,
    };
    let what = if depth == 0 { "a number of the type that is read" } else { LIST };
    Ok(rows.word(word.ok_or(Fault::Misfit(what))?)?)
}

const LIST: &str = "a list of the type and depth that are read";

fn list(rows: &mut Builder, cell: Cell<'_>) -> Result<(), Fault> {
    if !cell.starts_a_list() && cell.value(None) == Value::Null {
        return leaf(rows, Value::Null, 0);
    }
    let (pick, mut fault) = (rows.pick, Fault::Misfit(LIST));
    let mut step = |item: Item<'_>, depth: usize| match item {
        Item::Open if depth < pick.depth => Ok(()),
        Item::Close => Ok(rows.close(depth)?),
        Item::Plain(Number::Integer(integer)) => leaf(rows, Value::Integer(integer), depth),
        Item::Plain(Number::Decimal(decimal)) => {
            leaf(rows, decimal.value().map_or(Value::Text, Value::Float), depth)
        }
        Item::Other(value) => leaf(rows, value, depth),
        Item::Quoted(text) if pick.is_text && depth == pick.depth => match text.contains(&b'\\') {
            true => Ok(rows.string(unescaped(text).ok_or(Fault::Misfit(LIST))?.as_bytes())?),
            false => Ok(rows.string(text)?),
        },
        Item::Open | Item::Quoted(_) => Err(Fault::Misfit(LIST)),
    };
    cell.walk(|item, depth| step(item, depth).map_err(|own| fault = own).ok()).ok_or(fault)
}
