//! Running totals within segments.

use tensor_core::kernel::simd::prefetch_far;
use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{Arithmetic, cache_sizes, same_type, same_type_mut};
use tensor_core::{Backend, Number, Result, vectorize};

use super::bounds::{Bounds, Segments};
use super::scaling::convert;
use super::spread::Spread;
use crate::crew::Crew;
use crate::room::Room;

/// A long row is summed in blocks of this many elements, to which the total of the blocks before is
/// added afterwards. That lets threads share it, and slows the growth of the rounding error.
const BLOCK: usize = 2048;
/// But a block has at least this many items, so that its totals are small next to it.
const LEAST_BLOCK_ITEMS: usize = 64;
/// Rows of scalars that are summed side by side, since each addition waits for the one before.
const ABREAST: usize = 4;
/// Items up to this wide have their totals in registers.
const NARROW: usize = 32;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Scan {
    pub(crate) exclusive: bool,
    pub(crate) reverse: bool,
}

type Kernel<'a, W> = &'a mut dyn FnMut(&[W], &mut [W]) -> Result<()>;

impl Scan {
    /// Writes the running totals of each column of each segment to `out`.
    pub(crate) fn apply<T: Number>(
        self,
        backend: &dyn Backend,
        x: Segments<'_, T>,
        out: &mut [T],
    ) -> Result<()> {
        let block = (BLOCK / x.width.max(1)).max(LEAST_BLOCK_ITEMS);
        let cost = if x.width == 1 { SCALAR_STEP } else { 2 * size_of::<T::Wide>() };
        x.share_out(backend, cost, out, &|crew, x, mut rest| {
            let (mut rooms, mut totals) = (Default::default(), Room::default());
            for batch in x.batches(ABREAST * BLOCK) {
                let out = rest.split_off_mut(..batch.values.len()).expect("the output is as long");
                let mut first = 0;
                while first < batch.count() {
                    let is_short = |&segment: &usize| batch.bounds.len(segment) <= block;
                    let short = (first..batch.count()).take_while(is_short).count();
                    let (x, out) =
                        (batch.range(first..first + short.max(1)), &mut out[batch.offset(first)..]);
                    let out = &mut out[..x.values.len()];
                    match short {
                        0 => self.scan_long(crew, x.blocks(0, block), &mut rooms, out)?,
                        _ => widened(crew, x.values, &mut rooms, out, &mut |values, out| {
                            self.scan_each(x.with_values(values), out, totals.take(x.width)?);
                            Ok(())
                        })?,
                    }
                    first += x.count();
                }
            }
            Ok(())
        })
    }

    /// Scans one segment that is cut into `blocks`, as many at a time as stay in the crew's caches.
    fn scan_long<T: Number>(
        self,
        crew: Crew<'_>,
        blocks: Segments<'_, T>,
        rooms: &mut [Room<T::Wide>; 2],
        out: &mut [T],
    ) -> Result<()> {
        let (width, len, zero) = (blocks.width, blocks.offset(1), T::Wide::ADD_IDENTITY);
        let threads = crew.threads(blocks.values.len() * SCALAR_STEP);
        let each = (cache_sizes().own / 4 / (len * size_of::<T::Wide>())).max(1);
        let (most, mut room) = ((each * threads).min(blocks.count()), Room::default());
        let (carry, all_totals) = room.take((most + 1) * width)?.split_at_mut(width);
        carry.fill(zero);
        let rounds = blocks.count().div_ceil(most);
        for round in (0..rounds).map(|n| if self.reverse { rounds - 1 - n } else { n }) {
            let range = round * most..blocks.count().min((round + 1) * most);
            let (x, out) = (
                blocks.range(range.clone()),
                &mut out[blocks.offset(range.start)..blocks.offset(range.end)],
            );
            let totals = &mut all_totals[..x.count() * width];
            widened(crew, x.values, rooms, out, &mut |values, out| {
                self.scan_blocks((crew.backend(), threads), x.with_values(values), out, totals);
                self.in_order(totals.chunks_exact_mut(width), |totals| {
                    for (total, carry) in totals.iter_mut().zip(&mut *carry) {
                        (*total, *carry) = (*carry, carry.plus(*total));
                    }
                });
                Spread { values: totals, bounds: x.bounds, width }.update(
                    crew,
                    out,
                    Arithmetic::plus,
                );
                Ok(())
            })?;
        }
        Ok(())
    }

    /// [`scan_each`](Self::scan_each) on some threads, with room for the totals of every block.
    fn scan_blocks<W: Number>(
        self,
        (backend, threads): (&dyn Backend, usize),
        x: Segments<'_, W>,
        mut out: &mut [W],
        mut totals: &mut [W],
    ) {
        let parts = Parts::equal(x.count(), threads);
        let pieces = parts.ranges().map(|range| {
            let x = x.range(range);
            let own = out
                .split_off_mut(..x.values.len())
                .zip(totals.split_off_mut(..x.count() * x.width));
            (x, own.expect("the parts cover the blocks"))
        });
        work::for_each(backend, pieces, |(x, (out, totals))| self.scan_each(x, out, totals));
    }

    /// Scans each segment from zero. `totals` gets the total of each if it has the room, and else of any.
    fn scan_each<W: Number>(self, x: Segments<'_, W>, out: &mut [W], totals: &mut [W]) {
        let (width, mut first) = (x.width, 0);
        let pitch = if totals.len() == x.count() * width { width } else { 0 };
        if let (1, Bounds::Even { len: len @ 1.., items, .. }) = (width, x.bounds) {
            let groups =
                x.values.chunks_exact(ABREAST * len).zip(out.chunks_exact_mut(ABREAST * len));
            for (group, (values, out)) in groups.enumerate() {
                for (n, total) in self.scan_abreast(values, out).into_iter().enumerate() {
                    totals[(group * ABREAST + n) * pitch] = total;
                }
            }
            first = items / (ABREAST * len) * ABREAST;
        }
        vectorize!(@256 _simd => for segment in first..x.count() {
            let place = x.offset(segment)..x.offset(segment + 1);
            let (values, out, totals) = (&x.values[place.clone()], &mut out[place], &mut totals[segment * pitch..][..width]);
            match width {
                1 => {
                    let mut total = W::ADD_IDENTITY;
                    self.in_order(values.iter().zip(out), |(&value, out)| *out = self.step(&mut total, value));
                    totals[0] = total;
                }
                2..4 => self.scan_narrow::<W, 2>(values, out, totals),
                4..8 => self.scan_narrow::<W, 4>(values, out, totals),
                8..=NARROW => self.scan_narrow::<W, 8>(values, out, totals),
                _ => self.scan_wide(values, out, totals),
            }
        });
    }

    /// For rows of one length, one after another. Returns their totals.
    fn scan_abreast<W: Number>(self, values: &[W], out: &mut [W]) -> [W; ABREAST] {
        let (len, mut totals) = (values.len() / ABREAST, [W::ADD_IDENTITY; ABREAST]);
        // The hardware loses track of so many short streams.
        let upcoming = [values.as_ptr_range().end, out.as_ptr_range().end];
        let (mut values, mut out) = (values.chunks_exact(len), out.chunks_exact_mut(len));
        let mut rows: [_; ABREAST] =
            std::array::from_fn(|_| values.next().zip(out.next()).expect("the rows are there"));
        self.in_order(0..len, |at| {
            prefetch_far(upcoming[at % 2].wrapping_add(at * ABREAST));
            for ((values, out), total) in rows.iter_mut().zip(&mut totals) {
                out[at] = self.step(total, values[at]);
            }
        });
        totals
    }

    /// A pass for each `L` columns, of which the last may overlap the one before.
    #[inline(always)]
    fn scan_narrow<W: Number, const L: usize>(self, values: &[W], out: &mut [W], totals: &mut [W]) {
        let width = totals.len();
        // Wrapping backwards saves a second loop.
        let last = values.len().wrapping_sub(width);
        let (start, stride) = if self.reverse { (last, width.wrapping_neg()) } else { (0, width) };
        for column in (0..width.div_ceil(L)).map(|pass| (pass * L).min(width - L)) {
            let (mut lanes, mut at) = ([W::ADD_IDENTITY; L], start.wrapping_add(column));
            while let Some(item) = values.get(at..).and_then(<[W]>::first_chunk::<L>) {
                let mut sums = *item;
                for lane in 0..L {
                    sums[lane] = self.step(&mut lanes[lane], sums[lane]);
                }
                out[at..at + L].copy_from_slice(&sums);
                at = at.wrapping_add(stride);
            }
            totals[column..column + L].copy_from_slice(&lanes);
        }
    }

    #[inline(always)]
    fn scan_wide<W: Number>(self, values: &[W], out: &mut [W], totals: &mut [W]) {
        let (width, count) = (totals.len(), values.len() / totals.len());
        totals.fill(W::ADD_IDENTITY);
        for item in (0..count).map(|n| if self.reverse { count - 1 - n } else { n }) {
            let (values, out) =
                (&values[item * width..][..width], &mut out[item * width..][..width]);
            for ((total, &value), out) in totals.iter_mut().zip(values).zip(out) {
                *out = self.step(total, value);
            }
        }
    }

    /// Adds `value` to `total`, and gives the result for its place.
    #[inline(always)]
    fn step<W: Number>(self, total: &mut W, value: W) -> W {
        let before = std::mem::replace(total, total.plus(value));
        if self.exclusive { before } else { *total }
    }

    #[inline(always)]
    fn in_order<I: DoubleEndedIterator>(self, items: I, visit: impl FnMut(I::Item)) {
        if self.reverse { items.rev().for_each(visit) } else { items.for_each(visit) }
    }
}

/// Has `kernel` compute `out` from `values` in the type that they accumulate in.
fn widened<T: Number>(
    crew: Crew<'_>,
    values: &[T],
    [input, output]: &mut [Room<T::Wide>; 2],
    out: &mut [T],
    kernel: Kernel<'_, T::Wide>,
) -> Result<()> {
    if let (Some(values), Some(out)) = (same_type(values), same_type_mut(out)) {
        return kernel(values, out);
    }
    let (input, output) = (input.take(values.len())?, output.take(values.len())?);
    convert(crew, values, input);
    kernel(input, output)?;
    convert(crew, output, out);
    Ok(())
}
