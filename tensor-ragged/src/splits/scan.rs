//! Making row splits on a backend, and sharing the rows' items evenly among its tasks.

use std::ops::Range;

use tensor_core::kernel::work::{self, Parts, Split};
use tensor_core::kernel::{Buffer, ensure};
use tensor_core::{Backend, Element, ErrorKind, Result, Tensor};

use super::valid::Splits;

/// The cost of starting a row of unknown length, which is mostly a mispredicted branch.
pub(crate) const ROW_COST: usize = 8 * work::SCALAR_STEP;

/// The splits of `rows` rows. `measure` writes the lengths of a range of them, none negative, and
/// may fill its piece of `extra` on the way.
pub fn splits_from_lengths<O: Split>(
    backend: &dyn Backend,
    rows: usize,
    row_cost: usize,
    extra: O,
    measure: impl Fn(Range<usize>, &mut [i64], O) -> Result<()> + Sync,
) -> Result<Tensor<i64>> {
    Tensor::build(&[rows.saturating_add(1)], |splits| {
        splits[0] = 0;
        let (parts, ends) = (Parts::even(backend, rows, row_cost), &mut splits[1..]);
        let totals = work::map(backend, parts.cut((&mut *ends, extra)), |(rows, (ends, extra))| {
            measure(rows, ends, extra)?;
            // No length is negative, so the first total that overflows is.
            let (mut total, mut signs) = (0i64, 0);
            for end in ends {
                total = total.wrapping_add(*end);
                (*end, signs) = (total, signs | total);
            }
            Result::<i64>::Ok(if signs < 0 { i64::MAX } else { total })
        });
        let (mut total, mut shifts) = (0i64, Vec::new());
        for ((_, ends), part_total) in parts.cut(ends).zip(totals) {
            if total > 0 {
                shifts.push((ends, total));
            }
            total = total.saturating_add(part_total?);
        }
        ensure(total < isize::MAX as i64, ErrorKind::OutOfMemory, || {
            format!("the rows hold {} items or more", isize::MAX)
        })?;
        work::for_each(backend, shifts.into_iter(), |(ends, shift)| {
            ends.iter_mut().for_each(|end| *end += shift);
        });
        Ok(())
    })
}

/// The row splits of `rows` rows of these lengths.
pub fn splits_of(
    backend: &dyn Backend,
    rows: usize,
    len: &(dyn Fn(usize) -> usize + Sync),
) -> Result<Tensor<i64>> {
    splits_from_lengths(backend, rows, 2 * work::SCALAR_STEP, (), |rows, lengths, ()| {
        lengths.iter_mut().zip(rows).for_each(|(slot, row)| *slot = len(row) as i64);
        Ok(())
    })
}

/// The splits of `rows` rows of one length, whose product must not overflow.
pub(crate) fn uniform_splits(rows: usize, len: usize) -> Result<Tensor<i64>> {
    Tensor::from_fn([rows.saturating_add(1)], |row| (row * len) as i64)
}

/// One task's share of the items, which may start and end inside a row.
#[derive(Clone, Debug)]
pub struct Piece<'a> {
    splits: Splits<'a>,
    rows: Range<usize>,
    items: Range<usize>,
}

impl Piece<'_> {
    /// Each row that the piece touches, and the positions within that row which it covers.
    #[inline(always)]
    pub fn parts(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let (all, items) = (self.splits.as_slice(), self.items.clone());
        let (first, bounds) = (all[0], all[self.rows.start..=self.rows.end].windows(2));
        self.rows.clone().zip(bounds).map(move |(row, bounds)| {
            let (start, end) = ((bounds[0] - first) as usize, (bounds[1] - first) as usize);
            (row, items.start.saturating_sub(start)..end.min(items.end) - start)
        })
    }

    /// [`parts`](Self::parts) with their pieces of `out`, which has `width` elements for each item.
    #[inline(always)]
    pub fn rows<'o, T>(
        &self,
        mut out: &'o mut [T],
        width: usize,
    ) -> impl Iterator<Item = (usize, Range<usize>, &'o mut [T])> {
        self.parts().map(move |(row, part)| {
            let own = out.split_off_mut(..part.len() * width).expect("`out` holds the piece");
            (row, part, own)
        })
    }
}

/// New flat values for `splits`, of `width` elements an item, which `task` writes a piece at a
/// time. Pieces cost about the same however long a row is. The error is the earliest piece's.
pub fn fill_pieces<T: Element>(
    backend: &dyn Backend,
    splits: Splits<'_>,
    width: usize,
    [row_cost, item_cost]: [usize; 2],
    task: &(dyn Fn(Piece<'_>, &mut [T]) -> Result<()> + Sync),
) -> Result<Buffer<T>> {
    let mut out = Buffer::scratch(splits.items().saturating_mul(width))?;
    write_pieces(backend, splits, &mut out, [row_cost, item_cost], task)?;
    Ok(out)
}

/// [`fill_pieces`] into a slice that holds a whole number of elements for each item.
pub(crate) fn write_pieces<T: Element>(
    backend: &dyn Backend,
    splits: Splits<'_>,
    out: &mut [T],
    costs: [usize; 2],
    task: &(dyn Fn(Piece<'_>, &mut [T]) -> Result<()> + Sync),
) -> Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    let (rows, items) = (splits.nrows(), splits.items());
    let [row_cost, item_cost] = costs.map(|cost| cost.max(1));
    let cost_before = |row: usize| {
        row.saturating_mul(row_cost).saturating_add(splits.start(row).saturating_mul(item_cost))
    };
    let total = cost_before(rows);
    let tasks = work::task_count(backend, total);
    // The row and the item at which a task starts.
    let cut = |task: usize| {
        if task == tasks {
            return (rows - 1, items);
        }
        let target = total / tasks * task;
        let row = work::first_where(0..rows - 1, |row| cost_before(row + 1) > target);
        let inside = (target - cost_before(row)) / item_cost;
        (row, splits.start(row + 1).min(splits.start(row) + inside))
    };
    let width = out.len() / items;
    let (mut rest, mut from) = (out, (0, 0));
    let pieces = (0..tasks).map(|task| {
        let to = cut(task + 1);
        let piece = Piece { splits, rows: from.0..to.0 + 1, items: from.1..to.1 };
        from = to;
        let out = rest.split_off_mut(..piece.items.len() * width).expect("cuts never go back");
        (piece, out)
    });
    work::try_for_each(backend, pieces, |(piece, out)| task(piece, out))
}
