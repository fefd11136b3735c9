//! Running totals within segments.

use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{Arithmetic, Buffer};
use tensor_core::{Backend, Number, Result};

use super::bounds::Segments;
use super::fold::in_wide;
use super::spread::Spread;
use crate::crew::Crew;

/// A long row is summed in blocks of this many elements, to which the total of the blocks before is
/// added afterwards. That lets threads share it, and slows the growth of the rounding error.
const BLOCK: usize = 2048;
/// But a block has at least this many items, so that its totals are small next to it.
const LEAST_BLOCK_ITEMS: usize = 64;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Scan {
    pub(crate) exclusive: bool,
    pub(crate) reverse: bool,
}

impl Scan {
    /// Writes the running totals of each column of each segment to `out`.
    pub(crate) fn apply<T: Number>(
        &self,
        backend: &dyn Backend,
        x: Segments<'_, T>,
        out: &mut [T],
    ) -> Result<()> {
        in_wide(backend, out, &mut |out| self.scan(backend, x, out))
    }

    fn scan<T: Number>(
        &self,
        backend: &dyn Backend,
        x: Segments<'_, T>,
        out: &mut [T::Wide],
    ) -> Result<()> {
        let block = (BLOCK / x.width.max(1)).max(LEAST_BLOCK_ITEMS);
        x.share_out(backend, SCALAR_STEP, out, &|crew, x, out| {
            let mut totals = Buffer::scratch(x.width)?;
            for segment in 0..x.count() {
                let place = x.offset(segment)..x.offset(segment + 1);
                if x.bounds.len(segment) <= block {
                    self.scan_block(&x.values[place.clone()], &mut out[place], &mut totals);
                } else {
                    self.scan_blocks(crew, x.blocks(segment, block), &mut out[place])?;
                }
            }
            Ok(())
        })
    }

    /// Scans one segment that is cut into `blocks`.
    fn scan_blocks<T: Number>(
        &self,
        crew: Crew<'_>,
        blocks: Segments<'_, T>,
        out: &mut [T::Wide],
    ) -> Result<()> {
        let (backend, width, len) = (crew.backend(), blocks.width, blocks.offset(1));
        let mut totals = Buffer::scratch(blocks.count() * width)?;
        let parts = Parts::even(backend, blocks.count(), len * SCALAR_STEP);
        let (mut rest, mut rest_totals) = (&mut *out, &mut *totals);
        let pieces = parts.ranges().map(|range| {
            let blocks = blocks.range(range);
            let out = rest.split_off_mut(..blocks.values.len());
            let totals = rest_totals.split_off_mut(..blocks.count() * width);
            (blocks.values, out.zip(totals).expect("the parts cover the blocks"))
        });
        work::for_each(backend, pieces, |(values, (out, totals))| {
            let blocks = values.chunks(len).zip(out.chunks_mut(len));
            for ((values, out), totals) in blocks.zip(totals.chunks_mut(width)) {
                self.scan_block(values, out, totals);
            }
        });

        let mut carries = Buffer::scratch(totals.len())?;
        let before = Self { exclusive: true, ..*self };
        before.scan_block(&totals, &mut carries, &mut Buffer::scratch(width)?);
        let carries = Spread { values: &carries, bounds: blocks.bounds, width };
        carries.update(crew, out, Arithmetic::plus);
        Ok(())
    }

    /// Scans items as wide as `totals`, which is left holding their sum.
    #[inline]
    fn scan_block<T: Number>(&self, values: &[T], out: &mut [T::Wide], totals: &mut [T::Wide]) {
        let step = |total: &mut T::Wide, (value, out): (&T, &mut T::Wide)| {
            let before = std::mem::replace(total, total.plus(value.to_wide()));
            *out = if self.exclusive { before } else { *total };
        };
        if let [slot] = totals {
            let mut total = T::Wide::ADD_IDENTITY;
            self.in_order(values.iter().zip(out), |pair| step(&mut total, pair));
            *slot = total;
            return;
        }
        totals.fill(T::Wide::ADD_IDENTITY);
        let items = values.chunks_exact(totals.len()).zip(out.chunks_exact_mut(totals.len()));
        self.in_order(items, |(item, out)| {
            totals.iter_mut().zip(item.iter().zip(out)).for_each(|(total, pair)| step(total, pair));
        });
    }

    #[inline]
    fn in_order<I: DoubleEndedIterator>(&self, items: I, visit: impl FnMut(I::Item)) {
        if self.reverse { items.rev().for_each(visit) } else { items.for_each(visit) }
    }
}
