//! Running totals within ragged rows.

use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{Arithmetic, Buffer, operation};
use tensor_core::{Backend, Number, Parallel, Result};
use tensor_ragged::{MaybeRagged, RaggedTensor};

use super::axis::map_segments;
use crate::crew::Crew;
use crate::segments::bounds::Segments;
use crate::segments::fold::in_wide;
use crate::segments::spread::Spread;

/// A long row is summed in blocks of this many elements, to which the total of the blocks before is
/// added afterwards. That lets threads share it, and slows the growth of the rounding error.
const BLOCK: usize = 2048;
/// But a block has at least this many items, so that its totals are small next to it.
const LEAST_BLOCK_ITEMS: usize = 64;

/// The running total along an axis of a ragged tensor: `tf.cumsum`, `torch.cumsum`.
///
/// The result keeps the element type: integers wrap, and `f16` and `bf16` add up in `f32` and round
/// each total once. A row's last total may differ from its [`sum`](super::sum) by rounding.
///
/// ```
/// use tensor_ops::{Cumsum, Sequential, ragged};
///
/// let starts = Cumsum::along(1).exclusive(true).run_ragged(&Sequential, ragged![[1, 2, 3], [4]])?;
/// assert_eq!(starts, ragged![[0, 1, 3], [0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Cumsum {
    pub(crate) axis: isize,
    exclusive: bool,
    reverse: bool,
}

impl Cumsum {
    /// Sums along `axis`.
    pub fn along(axis: isize) -> Self {
        Self { axis, exclusive: false, reverse: false }
    }

    /// Whether each total leaves its own element out, so that the first is 0.
    pub fn exclusive(self, exclusive: bool) -> Self {
        Self { exclusive, ..self }
    }

    /// Whether totals run from the row's end.
    pub fn reverse(self, reverse: bool) -> Self {
        Self { reverse, ..self }
    }

    /// The running totals of `x`, in rows of the same lengths.
    ///
    /// # Errors
    ///
    /// If the axis does not exist, or comes before the last ragged one.
    pub fn run_ragged<T: Number>(
        &self,
        backend: &dyn Backend,
        x: impl MaybeRagged<T>,
    ) -> Result<RaggedTensor<T>> {
        operation("cumsum", || {
            map_segments(&x.open_rows(backend)?.view(), self.axis, &|x, out| {
                in_wide(backend, out, &mut |out| self.scan(backend, x, out))
            })
        })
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

/// The running total along `axis`. See [`Cumsum`] for the rules.
///
/// ```
/// # use tensor_ops::ragged;
/// assert_eq!(ragged::cumsum(ragged![[1, 2, 3], [], [4]], 1)?, ragged![[1, 3, 6], [], [4]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist, or comes before the last ragged one.
#[doc(alias("cumulative_sum", "prefix_sum"))]
#[expect(clippy::disallowed_methods)]
pub fn cumsum<T: Number>(x: impl MaybeRagged<T>, axis: isize) -> Result<RaggedTensor<T>> {
    Cumsum::along(axis).run_ragged(&Parallel::new(), x)
}
