//! The second pass: the values of some fields, gathered into rows.

use tensor_core::kernel::{Buffer, lists};
use tensor_core::{AnyTensor, DType, Error, ErrorKind, Result, Tensor};

use super::number::Number;
use super::scanner::{Scanner, Token};
use crate::data::{Array, Entry};
use crate::formats::source::Nulls;

const WORD: usize = size_of::<u64>();
const CHANGED: &str = "the file changed while it was being read";

/// One field's rows in the making.
pub struct Gathered<'a> {
    /// `None` for bare rows.
    field: Option<&'a str>,
    dtype: DType,
    nulls: Nulls,
    /// The bits of each number, which for all but bools are of 64, and how many there are so far.
    words: Buffer<u8>,
    len: usize,
    levels: Vec<Vec<i64>>,
    /// The row after the last one that had the field.
    next_row: usize,
}

/// Adds row number `row`, which is the next value, to `columns`. A missing field is a null.
pub fn row(columns: &mut [Gathered<'_>], scanner: &mut Scanner, row: usize) -> Result<()> {
    let token = scanner.token()?;
    if token != Token::Object || columns[0].field.is_none() {
        return columns.iter_mut().try_for_each(|column| column.value(scanner, token, 0, row));
    }
    while let Some(key) = scanner.next_key()? {
        let wanted = columns.iter_mut().find(|column| column.field == Some(&key));
        let token = scanner.token()?;
        match wanted {
            Some(column) if column.next_row > row => return Err(scanner.fault(CHANGED)),
            Some(column) => {
                column.next_row = row + 1;
                column.value(scanner, token, 0, row)?;
            }
            None => scanner.skip_rest(token)?,
        }
    }
    columns.iter_mut().filter(|column| column.next_row <= row).try_for_each(|column| {
        match column.nulls {
            Nulls::Skip => column.value(scanner, Token::Null, 0, row),
            _ => Err(null_fault(scanner, row, "lacks the field")),
        }
    })
}

impl<'a> Gathered<'a> {
    /// With room for `most` numbers.
    pub fn new(entry: &Entry, field: Option<&'a str>, nulls: Nulls, most: usize) -> Result<Self> {
        let (words, levels) =
            (Buffer::scratch(most.saturating_mul(WORD))?, vec![vec![0]; entry.ragged_rank]);
        Ok(Self { field, dtype: entry.dtype, nulls, words, len: 0, levels, next_row: 0 })
    }

    /// Adds the open list's next plain numbers.
    fn plain_items(&mut self, scanner: &mut Scanner) {
        let mut slots = self.words.as_chunks_mut().0[self.len..].iter_mut();
        let mut put = |word: Option<u64>| {
            word.is_some_and(|word| slots.next().map(|slot| *slot = word.to_ne_bytes()).is_some())
        };
        self.len += match self.dtype {
            DType::Bool => 0,
            DType::F64 => scanner.plain_items(|number| match number {
                Number::Decimal(decimal) => put(decimal.value().map(f64::to_bits)),
                Number::Integer(integer) => {
                    put(i64::try_from(integer).ok().map(|n| (n as f64).to_bits()))
                }
            }),
            _ => scanner.plain_items(|number| match number {
                Number::Integer(integer) => put(Some(integer as u64)),
                Number::Decimal(_) => false,
            }),
        };
    }

    fn push(&mut self, scanner: &Scanner, word: u64) -> Result<()> {
        let slot = self.words.as_chunks_mut().0.get_mut(self.len);
        *slot.ok_or_else(|| scanner.fault(CHANGED))? = word.to_ne_bytes();
        self.len += 1;
        Ok(())
    }

    fn value(
        &mut self,
        scanner: &mut Scanner,
        token: Token,
        depth: usize,
        row: usize,
    ) -> Result<()> {
        let is_list = depth < self.levels.len();
        match (token, self.dtype) {
            (Token::Null, _) if self.nulls == Nulls::Skip => {}
            (Token::Null, _) => {
                return Err(null_fault(
                    scanner,
                    row,
                    if depth == 0 { "is null" } else { "holds a null" },
                ));
            }
            (Token::List, _) if is_list => loop {
                if depth + 1 == self.levels.len() {
                    self.plain_items(scanner);
                }
                if !scanner.next_item()? {
                    break;
                }
                let token = scanner.token()?;
                self.value(scanner, token, depth + 1, row)?;
            },
            (Token::Bool(value), DType::Bool) if !is_list => self.push(scanner, value.into())?,
            (Token::Float(value), DType::F64) if !is_list => self.push(scanner, value.to_bits())?,
            (Token::Integer(value), DType::F64) if !is_list => {
                self.push(scanner, (value as f64).to_bits())?
            }
            (Token::Integer(value), DType::I64 | DType::U64) if !is_list => {
                self.push(scanner, value as u64)?
            }
            _ => return Err(scanner.fault(CHANGED)),
        }
        if is_list {
            let end = self.levels.get(depth + 1).map_or(self.len, |below| below.len() - 1);
            lists::push(&mut self.levels[depth], end as i64)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Array> {
        self.words.truncate(self.len * WORD);
        let values = match self.dtype {
            DType::Bool => Tensor::from_fn([self.len], |n| self.words[n * WORD] != 0)?.into(),
            dtype => {
                let words = Tensor::from_buffer(self.words, &[self.len * WORD])?;
                AnyTensor::from_bytes(words, dtype, [self.len])?
            }
        };
        Ok(Array { values, levels: self.levels.into_iter().map(Tensor::from).collect() })
    }
}

fn null_fault(scanner: &Scanner, row: usize, what: &str) -> Error {
    let message =
        format!("line {}: row {row} {what}, and nulls are not being skipped", scanner.line);
    Error::new(ErrorKind::InvalidArgument, message)
}
