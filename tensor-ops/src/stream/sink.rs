//! Handing out an output of any layout as blocks of adjacent positions.

use tensor_core::kernel::copy::copy_row;
use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Buffer, RowsMut, Traffic, spool};
use tensor_core::{Backend, Element, Result, TensorViewMut};

use super::BLOCK;

/// Rows with gaps between them are blocks of their own from this width on. Narrower ones are
/// computed several at a time and then copied, which costs less than a kernel call for each.
const DIRECT_FROM: usize = 128;
/// The bytes of a block that is written past the cache. Longer ones spare calls, and hold up reads.
const STREAMED_BYTES: usize = 2048;

/// One task's part of an output.
pub(crate) struct Sink<'a, T> {
    /// The position of the first element in the whole output.
    start: usize,
    rows: RowsMut<'a, T>,
    /// Whether the whole output is too large to stay in the cache, and so is written past it.
    streams: bool,
}

/// Writes some of a block, from its first element, which has the given position. Returns how many.
type Kernel<'a, T> = dyn FnMut(usize, &mut [T]) -> Result<usize> + 'a;

/// Cuts `out` into tasks, for elements that each cost `cost_each`.
pub(crate) fn write<T: Element>(
    backend: &dyn Backend,
    mut out: TensorViewMut<'_, T>,
    cost_each: usize,
    task: &(dyn Fn(Sink<'_, T>) -> Result<()> + Sync),
) -> Result<()> {
    let share = |rows: RowsMut<'_, T>| {
        let width = rows.width();
        let bytes = rows.count() * width * size_of::<T>();
        let streams = Traffic::of_pass(bytes, bytes).streams;
        let parts = Parts::even(backend, rows.count(), width.saturating_mul(cost_each));
        work::try_run(backend, &parts, rows, |range, rows| {
            task(Sink { start: range.start * width, rows, streams })
        })
    };
    match out.as_mut_slice() {
        Some([]) => Ok(()),
        Some(all) => share(RowsMut::new(all, all.len(), 1)),
        None => out.with_rows(backend, out.shape().len() - 1, share),
    }
}

impl<T: Element> Sink<'_, T> {
    /// Has `kernel` write every block, in order.
    pub(crate) fn fill(mut self, kernel: &mut Kernel<'_, T>) -> Result<()> {
        let mut start = self.start;
        let mut advance = |mut block: &mut [T]| {
            while !block.is_empty() {
                let len = kernel(start, block)?;
                (start, block) = (start + len, &mut block[len..]);
            }
            Ok(())
        };
        if let Some(all) = self.rows.as_mut_slice() {
            if !self.streams {
                return advance(all);
            }
            let mut blocks = work::blocks(0..all.len(), STREAMED_BYTES / size_of::<T>());
            return spool(all, true, |spool| {
                blocks.try_for_each(|block| advance(spool.next(block.len())))
            });
        }
        let (count, width) = (self.rows.count(), self.rows.width());
        if width >= DIRECT_FROM {
            return self.rows.iter_mut().try_for_each(advance);
        }
        let together = count.min(BLOCK / width);
        let mut staged = Buffer::scratch(together * width)?;
        for rows in work::blocks(0..count, together) {
            let staged = &mut staged[..rows.len() * width];
            advance(staged)?;
            for (out, row) in self.rows.range(rows).iter_mut().zip(staged.chunks_exact(width)) {
                copy_row(out, row);
            }
        }
        Ok(())
    }
}
