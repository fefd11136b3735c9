//! The second pass: one field's values, gathered into rows.

use tensor_core::kernel::cast;
use tensor_core::{AnyTensor, DType, Error, ErrorKind, Result, Tensor};

use super::scanner::{Scanner, Token};
use crate::data::{Array, Entry};
use crate::formats::source::Nulls;

/// Rows in the making.
pub struct Gathered {
    dtype: DType,
    nulls: Nulls,
    /// The bits of each number, which for all but bools are of 64.
    words: Vec<u64>,
    levels: Vec<Vec<i64>>,
}

impl Gathered {
    pub fn new(entry: &Entry, nulls: Nulls) -> Self {
        Self {
            dtype: entry.dtype,
            nulls,
            words: Vec::new(),
            levels: vec![vec![0]; entry.ragged_rank],
        }
    }

    pub fn bytes(&self) -> usize {
        size_of::<u64>() * (self.words.len() + self.levels.iter().map(Vec::len).sum::<usize>())
    }

    /// Adds row number `row`, which is the next value or its `field`. A missing field is a null.
    pub fn row(&mut self, scanner: &mut Scanner, field: Option<&str>, row: usize) -> Result<()> {
        let token = scanner.token()?;
        let Some(field) = field.filter(|_| token == Token::Object) else {
            return self.value(scanner, token, 0, row);
        };
        let mut found = false;
        while let Some(key) = scanner.next_key()? {
            match scanner.token()? {
                token if key == field => {
                    self.value(scanner, token, 0, row)?;
                    found = true;
                }
                token => scanner.skip_rest(token)?,
            }
        }
        match (found, self.nulls) {
            (true, _) => Ok(()),
            (false, Nulls::Skip) => self.value(scanner, Token::Null, 0, row),
            (false, _) => Err(null_fault(scanner, row, "lacks the field")),
        }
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
            (Token::List, _) if is_list => {
                while scanner.next_item()? {
                    let token = scanner.token()?;
                    self.value(scanner, token, depth + 1, row)?;
                }
            }
            (Token::Bool(value), DType::Bool) if !is_list => self.words.push(value.into()),
            (Token::Float(value), DType::F64) if !is_list => self.words.push(value.to_bits()),
            (Token::Integer(value), DType::F64) if !is_list => {
                self.words.push((value as f64).to_bits())
            }
            (Token::Integer(value), DType::I64 | DType::U64) if !is_list => {
                self.words.push(value as u64)
            }
            _ => return Err(scanner.fault("the file changed while it was being read")),
        }
        if is_list {
            let end = self.levels.get(depth + 1).map_or(self.words.len(), |below| below.len() - 1);
            self.levels[depth].push(end as i64);
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Array> {
        let values: AnyTensor = match self.dtype {
            DType::Bool => Tensor::<bool>::from_iter(self.words.into_iter().map(cast)).into(),
            DType::F64 => Tensor::from(bytemuck::cast_vec::<u64, f64>(self.words)).into(),
            DType::I64 => Tensor::from(bytemuck::cast_vec::<u64, i64>(self.words)).into(),
            _ => Tensor::from(self.words).into(),
        };
        Ok(Array { values, levels: self.levels.into_iter().map(Tensor::from).collect() })
    }
}

fn null_fault(scanner: &Scanner, row: usize, what: &str) -> Error {
    let message =
        format!("line {}: row {row} {what}, and nulls are not being skipped", scanner.line);
    Error::new(ErrorKind::InvalidArgument, message)
}
