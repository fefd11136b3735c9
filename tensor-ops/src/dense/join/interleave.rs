//! Matrices side by side: each row of the result is a row of each part.

use tensor_core::kernel::copy::copy_row;
use tensor_core::kernel::{Rows, lists};
use tensor_core::{Element, Result, vectorize};

use crate::stream::Source;

pub(super) struct Interleave<'a, T> {
    /// Each part, with the column of the result at which it starts. None is empty.
    parts: Vec<(usize, Rows<'a, T>)>,
    width: usize,
}

impl<'a, T: Element> Interleave<'a, T> {
    pub(super) fn new(parts: impl Iterator<Item = Rows<'a, T>>) -> Result<Self> {
        let mut width = 0;
        let place = |part: Rows<'a, T>| {
            width += part.width();
            (width - part.width(), part)
        };
        Ok(Self { parts: lists::collect(parts.map(place))?, width })
    }

    /// Fills `out` from one row of the result, starting at `column`.
    fn copy_within_row(&self, row: usize, mut column: usize, mut out: &mut [T]) {
        let mut part = self.parts.partition_point(|&(start, _)| start <= column) - 1;
        while !out.is_empty() {
            let (start, rows) = self.parts[part];
            let rest = &rows.row(row)[column - start..];
            let (piece, tail) = out.split_at_mut(rest.len().min(out.len()));
            copy_row(piece, &rest[..piece.len()]);
            (part, column, out) = (part + 1, column + piece.len(), tail);
        }
    }

    /// Fills `out` with whole rows of the result, a part at a time so that the copies are alike.
    fn copy_rows(&self, first: usize, out: &mut [T]) {
        let rows = first..first + out.len() / self.width;
        if let [(0, a), (1, b)] = self.parts[..]
            && self.width == 2
            && let (Some(a), Some(b)) = (a.as_slice(), b.as_slice())
        {
            // Pairs of coordinates are common, and a strided loop would not vectorise.
            let pairs = a[rows.clone()].iter().zip(&b[rows]);
            return vectorize!(@256 _simd =>
                for (slot, (&a, &b)) in out.as_chunks_mut().0.iter_mut().zip(pairs) {
                    *slot = [a, b];
                }
            );
        }
        for &(start, part) in &self.parts {
            let pairs = out.chunks_exact_mut(self.width).zip(part.range(rows.clone()).iter());
            match part.width() {
                1 => pairs.for_each(|(out, row)| out[start] = row[0]),
                width => pairs.for_each(|(out, row)| copy_row(&mut out[start..][..width], row)),
            }
        }
    }
}

impl<T: Element> Source<T> for Interleave<'_, T> {
    fn copy_to(&self, start: usize, out: &mut [T]) {
        let (row, column) = (start / self.width, start % self.width);
        let (head, rest) = out.split_at_mut(out.len().min(self.width - column));
        self.copy_within_row(row, column, head);
        let whole = rest.len() / self.width;
        let (body, tail) = rest.split_at_mut(whole * self.width);
        if whole > 0 {
            self.copy_rows(row + 1, body);
        }
        self.copy_within_row(row + 1 + whole, 0, tail);
    }
}
