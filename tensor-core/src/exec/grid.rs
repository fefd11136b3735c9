//! Cutting a matrix among tasks by rows, and where rows are not enough, by columns too.
#![doc(hidden)]

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::work::{Parts, Split};

/// An output whose items are rows, and which can be cut between columns as well.
pub trait SplitColumns: Split {
    /// The first `columns` columns, and the rest.
    fn split_columns(self, columns: usize) -> (Self, Self);
}

/// One task's part of a [`Grid`].
#[derive(Clone, Debug)]
pub struct Cell {
    /// The number of its band.
    pub band: usize,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

/// Bands of consecutive rows, each cut into its own number of strips.
#[derive(Clone, Debug)]
pub struct Grid {
    cells: SmallVec<[Cell; 1]>,
}

impl Grid {
    /// A single cell. It allocates nothing.
    #[inline]
    pub fn whole(rows: usize, width: usize) -> Self {
        Self { cells: smallvec![Cell { band: 0, rows: 0..rows, columns: 0..width }] }
    }

    /// From each band's rows and the most strips that it wants. Strips start at multiples of `unit`
    /// columns and are at least that wide, which keeps cache lines and packed values whole.
    pub fn new(
        bands: &mut dyn Iterator<Item = (Range<usize>, usize)>,
        width: usize,
        unit: usize,
    ) -> Self {
        let (units, mut cells) = ((width / unit).max(1), SmallVec::new());
        for (band, (rows, strips)) in bands.enumerate() {
            for strip in Parts::equal(units, strips).ranges() {
                let end = if strip.end == units { width } else { strip.end * unit };
                cells.push(Cell { band, rows: rows.clone(), columns: strip.start * unit..end });
            }
        }
        Self { cells }
    }

    /// The cells, band by band and from left to right.
    #[inline]
    pub fn cells(&self) -> &[Cell] {
        &self.cells
    }

    /// Each cell with its piece of `output`.
    pub fn cut<O: SplitColumns>(&self, output: O) -> impl ExactSizeIterator<Item = (&Cell, O)> {
        let (mut below, mut right) = (Some(output), None);
        self.cells.iter().map(move |cell| {
            let last = &self.cells[self.cells.len() - 1];
            if cell.columns.start == 0 {
                let rows = (cell.band < last.band).then_some(cell.rows.len());
                right = Some(take(&mut below, rows, O::split));
            }
            let columns = (cell.columns.end < last.columns.end).then_some(cell.columns.len());
            (cell, take(&mut right, columns, O::split_columns))
        })
    }
}

/// The first `count` items of `rest`, or all of it.
fn take<O>(rest: &mut Option<O>, count: Option<usize>, split: fn(O, usize) -> (O, O)) -> O {
    let whole = rest.take().expect("a rest is left until the last piece");
    let Some(count) = count else { return whole };
    let (piece, tail) = split(whole, count);
    *rest = Some(tail);
    piece
}
