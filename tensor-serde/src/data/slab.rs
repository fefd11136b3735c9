//! Borrowed rows of any element type: what every format is given to write.

use std::ops::Range;

use tensor_core::kernel::{Shape, as_bytes};
use tensor_core::{DType, Result};
use tensor_ragged::kernel::Splits;

/// Dense rows if there is no level, and ragged ones otherwise.
// Invariants: `shape` has at least one dimension and holds `bytes`. Each level's items are the rows
// of the next, and the last level's are the first dimension of `shape`.
#[derive(Clone, Debug)]
pub struct Slab<'a> {
    pub dtype: DType,
    pub shape: Shape,
    pub bytes: &'a [u8],
    pub levels: Vec<Splits<'a>>,
}

impl<'a> Slab<'a> {
    /// A scalar becomes one row.
    pub fn dense(dtype: DType, shape: &[usize], bytes: &'a [u8]) -> Self {
        let shape = Shape::from_slice(if shape.is_empty() { &[1] } else { shape });
        Self { dtype, shape, bytes, levels: Vec::new() }
    }

    pub fn rows(&self) -> usize {
        self.levels.first().map_or(self.shape[0], |level| level.nrows())
    }

    /// The size of one item of the flat values.
    pub fn item_bytes(&self) -> usize {
        self.bytes.len().checked_div(self.shape[0]).unwrap_or(0)
    }

    /// The bytes of the values and the splits of a range of the rows.
    pub fn size(&self, mut rows: Range<usize>) -> usize {
        let mut splits = 0;
        for level in &self.levels {
            splits += rows.len() + 1;
            rows = level.span(rows);
        }
        splits * size_of::<i64>() + rows.len() * self.item_bytes()
    }

    /// How many lists deep the elements lie in a row.
    pub fn depth(&self) -> usize {
        self.levels.len() + self.shape.len() - 1
    }

    /// What list number `list` of all those at `depth` holds. The rows are at depth 0.
    #[inline]
    pub fn children(&self, depth: usize, list: usize) -> Range<usize> {
        match self.levels.get(depth) {
            Some(level) => level.row(list),
            None => {
                let dim = self.shape[depth - self.levels.len() + 1];
                list * dim..(list + 1) * dim
            }
        }
    }

    /// A range of the rows, and the range of flat items that they hold.
    pub fn slice(&self, mut range: Range<usize>) -> (Self, Range<usize>) {
        let mut sliced = self.clone();
        for level in &mut sliced.levels {
            (*level, range) = (level.range(range.clone()), level.span(range));
        }
        sliced.bytes = &self.bytes[range.start * self.item_bytes()..range.end * self.item_bytes()];
        sliced.shape[0] = range.len();
        (sliced, range)
    }

    /// The row that holds the element at `offset` in the flat values.
    pub fn row_of_element(&self, offset: usize) -> usize {
        let item = offset * self.dtype.size() / self.item_bytes();
        self.levels.iter().rev().fold(item, |item, level| level.row_of(item))
    }
}

/// Lends the bytes that a file has for `level`. They are copied only if they do not start at 0.
pub(crate) fn with_splits_from_zero(
    level: Splits<'_>,
    take: impl FnOnce(&[u8]) -> Result<()>,
) -> Result<()> {
    match level.as_slice() {
        splits @ [0, ..] => take(as_bytes(splits)),
        _ => take(as_bytes(level.to_tensor()?.as_slice())),
    }
}
