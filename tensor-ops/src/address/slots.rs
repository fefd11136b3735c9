//! Copying numbered slots out of a tensor of any layout.

use std::ops::Range;

use smallvec::SmallVec;
use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Buffer, INDEX_BLOCK, Packed, RowsMut, Traffic, take_rows, unravel};
use tensor_core::{Backend, Element, Result, Selector, TensorView};

/// Writes the slot numbers of a range of at most [`INDEX_BLOCK`] items, or finds a bad index.
pub(crate) type Numbering<'a> = &'a (dyn Fn(Range<usize>, &mut [usize]) -> Result<()> + Sync);

/// How many elements can be packed in the time it takes to find one slot of a strided view.
const PACKED_PER_VISIT: usize = 32;
/// The cost of working out a slot's number and reading one element of it.
const SLOT_COST: usize = 2 * work::SCALAR_STEP;

/// Whether `visits` slots of `view` are better reached one at a time than by packing all of it.
pub(crate) fn is_visited_in_place<T: Element>(
    view: &TensorView<'_, T>,
    depth: usize,
    visits: usize,
) -> bool {
    let width: usize = view.shape()[depth..].iter().product();
    view.as_rows(depth).is_none() && visits.saturating_mul(PACKED_PER_VISIT + width) < view.len()
}

/// What selects `slot` from a tensor whose leading axes are `leading`.
pub(crate) fn select(slot: usize, leading: &[usize]) -> SmallVec<[Selector; 4]> {
    unravel(slot, leading).into_iter().map(Selector::from).collect()
}

/// A tensor whose slots are the positions on its first `depth` axes.
pub(crate) enum Slots<'a, T> {
    Matrix(Packed<'a, T>),
    Strided { view: TensorView<'a, T>, depth: usize },
}

impl<'a, T: Element> Slots<'a, T> {
    /// For a caller that will read about `visits` slots.
    pub(crate) fn new(
        backend: &dyn Backend,
        view: &TensorView<'a, T>,
        depth: usize,
        visits: usize,
    ) -> Result<Self> {
        if is_visited_in_place(view, depth, visits) {
            return Ok(Self::Strided { view: view.clone(), depth });
        }
        view.packed(backend, depth).map(Self::Matrix)
    }

    /// Fills each row of `out` with the slot that `numbering` gives for it.
    pub(crate) fn gather(
        &self,
        backend: &dyn Backend,
        numbering: Numbering<'_>,
        out: RowsMut<'_, T>,
    ) -> Result<()> {
        let row_cost = SLOT_COST.saturating_add(out.width().saturating_mul(2 * size_of::<T>()));
        let (parts, traffic) = (Parts::even(backend, out.count(), row_cost), self.traffic(&out));
        work::try_run(backend, &parts, out, |range, mut out| {
            let mut slots = [0; INDEX_BLOCK];
            for block in work::blocks(0..range.len(), INDEX_BLOCK) {
                let slots = &mut slots[..block.len()];
                numbering(range.start + block.start..range.start + block.end, slots)?;
                self.copy(slots, out.range(block), traffic);
            }
            Ok(())
        })
    }

    /// For a call that writes all of `out`.
    pub(crate) fn traffic(&self, out: &RowsMut<'_, T>) -> Traffic {
        let bytes = |count: usize| count.saturating_mul(out.width() * size_of::<T>());
        let count = if let Self::Matrix(packed) = self { packed.rows().count() } else { 0 };
        Traffic::new(bytes(count), bytes(out.count()), bytes(out.count()))
    }

    /// Fills the rows of `out` with these slots.
    pub(crate) fn copy(&self, slots: &[usize], out: RowsMut<'_, T>, traffic: Traffic) {
        match self {
            Self::Matrix(packed) => _ = take_rows(packed.rows(), slots.into(), out, traffic),
            Self::Strided { view, depth } => copy_strided(view, *depth, slots, out),
        }
    }
}

/// Fills the rows of `out` with these slots of a view of any layout.
pub(crate) fn copy_strided<T: Element>(
    view: &TensorView<'_, T>,
    depth: usize,
    slots: &[usize],
    mut out: RowsMut<'_, T>,
) {
    for (row, &slot) in out.iter_mut().zip(slots) {
        let values = view.slice(select(slot, &view.shape()[..depth])).expect("the slot exists");
        row.iter_mut().zip(values.iter()).for_each(|(cell, &value)| *cell = value);
    }
}

/// The slot numbers of `count` items.
pub(crate) fn list(
    backend: &dyn Backend,
    count: usize,
    numbering: Numbering<'_>,
) -> Result<Buffer<usize>> {
    let mut slots = Buffer::scratch(count)?;
    let parts = Parts::even(backend, count, SLOT_COST);
    work::try_run(backend, &parts, &mut *slots, |range, slots| {
        let mut blocks = work::blocks(range, INDEX_BLOCK).zip(slots.chunks_mut(INDEX_BLOCK));
        blocks.try_for_each(|(block, slots)| numbering(block, slots))
    })?;
    Ok(slots)
}

/// The part of a range of a matrix's elements that lies in one row.
pub(crate) struct Run {
    pub(crate) row: usize,
    /// The column of its first element.
    pub(crate) column: usize,
    /// Where it lies, counted from the start of the range.
    pub(crate) span: Range<usize>,
}

/// Cuts `range` where the rows of a matrix of `width` columns, at least one, end.
#[inline(always)]
pub(crate) fn runs(range: Range<usize>, width: usize) -> impl Iterator<Item = Run> {
    let (mut row, mut column, mut done) = (range.start / width, range.start % width, 0);
    std::iter::from_fn(move || {
        let run = Run { row, column, span: done..range.len().min(done + (width - column)) };
        (row, column, done) = (row + 1, 0, run.span.end);
        (!run.span.is_empty()).then_some(run)
    })
}
