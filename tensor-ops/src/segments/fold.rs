//! Reducing segments of any lengths, with the work shared evenly between threads.

use std::ops::Range;

use tensor_core::kernel::simd::{STREAM_AHEAD, prefetch_after};
use tensor_core::kernel::work::{self, Parts, Split};
use tensor_core::kernel::{Buffer, Grid, RowsMut, cast, copy, same_type_mut};
use tensor_core::{Backend, Number, Result};

use super::bounds::{Bounds, Segments, Share};
use super::columns::{STRIP, Strips};
use super::lanes::{BLOCK, LANES};
use super::monoid::{Max, Min, Monoid, Prod, Sum, any_order};
use super::rows::{LONGEST_ROW, fold_rows};
use super::vectors::{Items, NARROW, chain, fold_short, halve, most_in_one_pass};
use crate::crew::Crew;

/// Columns are dealt out to tasks in groups of this many, so that tasks read whole cache lines.
const COLUMN_GROUP: usize = 32;

/// A reduction of `T`. Only its loops are compiled for each operation, and only if it is used.
#[derive(Clone, Copy)]
pub(crate) struct Fold<T: Number> {
    pub(crate) name: &'static str,
    /// Whether a total is divided by its number of items.
    pub(crate) is_mean: bool,
    pub(super) own: Loops<T>,
    /// For partial totals.
    pub(super) wide: Loops<T::Wide>,
}

#[derive(Clone, Copy)]
#[expect(clippy::type_complexity, reason = "each is the signature of the function of its name")]
pub(super) struct Loops<T: Number> {
    pub(super) identity: T,
    pub(super) any_order: bool,
    pub(super) most_in_one_pass: usize,
    pub(super) fold_short: fn(Segments<'_, T>, usize, &[T], bool, &mut [T::Wide]) -> usize,
    fold_rows: fn(Segments<'_, T>, &mut [T::Wide]) -> bool,
    pub(super) halve: fn(Items<'_, T>, &[T], Option<T::Wide>, &mut [T::Wide]),
    pub(super) chain: fn(Items<'_, T>, bool, &mut [T::Wide]),
}

impl<T: Number> Loops<T> {
    fn of<M: Monoid>() -> Self {
        let identity = M::identity();
        Self {
            identity,
            any_order: any_order::<M, T>(),
            most_in_one_pass: most_in_one_pass::<M, T>(),
            fold_short: fold_short::<M, T>,
            fold_rows: fold_rows::<M, T>,
            halve: halve::<M, T>,
            chain: chain::<M, T>,
        }
    }
}

/// A way to reduce each segment to one item.
pub(crate) trait Reducer<T> {
    fn name(&self) -> &'static str;
    fn reduce(&self, backend: &dyn Backend, x: Segments<'_, T>, out: &mut [T]) -> Result<()>;
}

impl<T: Number> Reducer<T> for Fold<T> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn reduce(&self, backend: &dyn Backend, x: Segments<'_, T>, out: &mut [T]) -> Result<()> {
        Self::reduce(self, backend, x, out)
    }
}

/// A task's work: some columns of some segments, and the rows that their totals go to.
struct Piece<'a, T: Number> {
    segments: Segments<'a, T>,
    columns: Range<usize>,
    /// Whether to divide each total by its number of items.
    divides: bool,
    out: RowsMut<'a, T::Wide>,
}

impl<T: Number> Fold<T> {
    pub(crate) fn sum() -> Self {
        Self::of::<Sum>("sum")
    }

    pub(crate) fn prod() -> Self {
        Self::of::<Prod>("prod")
    }

    pub(crate) fn mean() -> Self {
        Self { is_mean: true, ..Self::of::<Sum>("mean") }
    }

    pub(crate) fn min() -> Self {
        Self::of::<Min>("min")
    }

    pub(crate) fn max() -> Self {
        Self::of::<Max>("max")
    }

    pub(super) fn of<M: Monoid>(name: &'static str) -> Self {
        let (own, wide) = (Loops::of::<M>(), Loops::of::<M::Totals>());
        Self { name, is_mean: false, own, wide }
    }

    /// What combines this one's partial totals. It divides nothing.
    pub(crate) fn of_totals(&self) -> Fold<T::Wide> {
        Fold { name: self.name, is_mean: false, own: self.wide, wide: self.wide }
    }

    /// Reduces each segment to one item of `out`.
    pub(crate) fn reduce(
        &self,
        backend: &dyn Backend,
        segments: Segments<'_, T>,
        out: &mut [T],
    ) -> Result<()> {
        in_wide(backend, out, &mut |totals| self.totals(Crew::Shared(backend), segments, totals))
    }

    /// Sets `totals` to the slices of `parts`, aligned at their starts and combined one after another.
    pub(crate) fn absorb<'a>(&self, totals: &mut [T::Wide], parts: impl Iterator<Item = &'a [T]>) {
        totals.fill(self.wide.identity);
        for values in parts {
            let len = values.len().min(totals.len());
            (self.own.chain)(Items { values, stride: 0, count: 1 }, false, &mut totals[..len]);
        }
    }

    /// Each segment's result, not yet rounded to `T`.
    pub(super) fn totals(
        &self,
        crew: Crew<'_>,
        segments: Segments<'_, T>,
        out: &mut [T::Wide],
    ) -> Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        let (width, divides) = (segments.width, self.is_mean);
        let out = RowsMut::new(out, segments.count(), width);
        if let Crew::Shared(backend) = crew
            && let Some(shares) =
                segments.bounds.shares(backend, width, size_of::<T::Wide>().max(4))
        {
            return self.run_shares(backend, segments, shares, out);
        }
        self.run(Piece { segments, columns: 0..width, divides, out })
    }

    fn run_shares(
        &self,
        backend: &dyn Backend,
        segments: Segments<'_, T>,
        shares: Vec<Share>,
        mut out: RowsMut<'_, T::Wide>,
    ) -> Result<()> {
        // An oversized segment of several blocks is reduced to their totals first.
        let (width, mut partials) = (segments.width, Vec::new());
        for share in shares.iter().filter(|share| share.tasks > 1) {
            let blocks = segments.blocks(share.segments.start, BLOCK).count();
            if blocks > 1 {
                partials.push((share.segments.start, Buffer::scratch(blocks * width)?));
            }
        }
        let (mut pieces, mut rest) = (Vec::new(), out.reborrow());
        let mut pending = partials.iter_mut().peekable();
        for share in shares {
            let own;
            (own, rest) = rest.split(share.segments.len());
            let (segments, divides, out) =
                match pending.next_if(|next| next.0 == share.segments.start) {
                    Some((segment, totals)) => {
                        let blocks = segments.blocks(*segment, BLOCK);
                        (blocks, false, RowsMut::new(totals, blocks.count(), width))
                    }
                    None => (segments.range(share.segments), self.is_mean, own),
                };
            for (cell, out) in grid(backend, segments.count(), width, share.tasks).cut(out) {
                let (segments, columns) = (segments.range(cell.rows.clone()), cell.columns.clone());
                pieces.push(Piece { segments, columns, divides, out });
            }
        }
        work::try_for_each(backend, pieces.into_iter(), |piece| self.run(piece))?;
        for (segment, totals) in &partials {
            let out = out.row(*segment);
            self.of_totals().totals(Crew::Shared(backend), Segments::single(totals, width), out)?;
            if self.is_mean {
                divide(out, segments.bounds.len(*segment));
            }
        }
        Ok(())
    }

    fn run(&self, mut piece: Piece<'_, T>) -> Result<()> {
        let (skipped, longest) = match piece.segments.width {
            1 => (self.run_on_scalars(&mut piece), LONGEST_ROW),
            _ => (self.run_on_vectors(&mut piece)?, BLOCK),
        };
        if !skipped {
            return Ok(());
        }
        let Piece { segments, columns, divides, mut out } = piece;
        let width = columns.len();
        for segment in (0..segments.count()).filter(|&n| segments.bounds.len(n) > longest) {
            // With the values that follow, the last block needs no padding.
            let onward = &segments.values[segments.offset(segment)..];
            let blocks = segments.blocks(segment, BLOCK).with_values(onward);
            let mut totals = Buffer::scratch(blocks.count() * width)?;
            let rows = RowsMut::new(&mut totals, blocks.count(), width);
            self.run(Piece {
                segments: blocks,
                columns: columns.clone(),
                divides: false,
                out: rows,
            })?;
            self.of_totals().totals(
                Crew::Alone,
                Segments::single(&totals, width),
                out.row(segment),
            )?;
            if divides {
                divide(out.row(segment), segments.bounds.len(segment));
            }
        }
        Ok(())
    }

    /// Returns whether it left segments that are longer than [`LONGEST_ROW`].
    fn run_on_scalars(&self, Piece { segments, divides, out, .. }: &mut Piece<'_, T>) -> bool {
        let out = out.as_mut_slice().expect("a single column has no gaps");
        let skipped = (self.own.fold_rows)(*segments, out);
        match segments.bounds {
            _ if !*divides => {}
            Bounds::Even { count, len, items } if items == count * len => divide(out, len),
            bounds => {
                (0..).zip(out.chunks_mut(1)).for_each(|(n, total)| divide(total, bounds.len(n)))
            }
        }
        skipped
    }

    /// Returns whether it left segments that are longer than a block.
    fn run_on_vectors(
        &self,
        Piece { segments, columns, divides, out }: &mut Piece<'_, T>,
    ) -> Result<bool> {
        let (mut rooms, mut skipped) = (Default::default(), false);
        let mut strips = Strips::new(self, columns.len().min(STRIP), &mut rooms)?;
        let (width, mut segment) = (segments.width, 0);
        while segment < segments.count() {
            if width <= NARROW
                && columns.len() == width
                && let Some(out) = out.as_mut_slice()
            {
                segment = strips.fold_short(*segments, segment, *divides, out);
                if segment == segments.count() {
                    break;
                }
                if segments.bounds.len(segment) <= LANES {
                    prefetch_after(segments.range(segment..segment + 1).values, STREAM_AHEAD);
                }
            }
            let (count, start) =
                (segments.bounds.len(segment), segments.offset(segment) + columns.start);
            let divisor = divides.then(|| cast(count as i64));
            skipped |= count > BLOCK;
            for (strip, out) in
                out.row(segment).chunks_mut(STRIP).enumerate().filter(|_| count <= BLOCK)
            {
                let values = segments.values.get(start + strip * STRIP..).unwrap_or_default();
                strips.fold(Items { values, stride: width, count }, divisor, out)?;
            }
            segment += 1;
        }
        Ok(skipped)
    }
}

/// Up to `tasks` cells, by segments as far as there are any and then by columns. Memory is read
/// fastest in long runs, so strips are narrow only where a thread would otherwise idle.
fn grid(backend: &dyn Backend, segments: usize, width: usize, tasks: usize) -> Grid {
    let bands = Parts::equal(segments, tasks);
    let least =
        if bands.count() < 2 * backend.threads().get() { backend.threads().get() } else { 1 };
    let strips = (tasks / bands.count()).min((width / STRIP).next_multiple_of(least).max(least));
    Grid::new(&mut bands.ranges().map(|band| (band, strips)), width, COLUMN_GROUP)
}

#[inline]
fn divide<W: Number>(totals: &mut [W], count: usize) {
    let count = cast(count as i64);
    totals.iter_mut().for_each(|total| *total = total.over(count));
}

/// Has `fill` compute `out` in the type that `T` accumulates in, and rounds once.
pub(crate) fn in_wide<T: Number>(
    backend: &dyn Backend,
    out: &mut [T],
    fill: &mut dyn FnMut(&mut [T::Wide]) -> Result<()>,
) -> Result<()> {
    if const { size_of::<T>() == size_of::<T::Wide>() } {
        return fill(same_type_mut(out).expect("only halves are widened"));
    }
    let mut wide = Buffer::scratch(out.len())?;
    fill(&mut wide)?;
    copy::cast_slice(backend, &wide, out);
    Ok(())
}
