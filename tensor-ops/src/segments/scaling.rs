//! Softmax and its kin as passes that alternate between reducing segments and updating elements.
//!
//! Segments go through all passes in batches that stay in the cache. One that is too large for a
//! single thread has each of its passes shared out instead.

use std::ops::{Div, Mul, Sub};

use tensor_core::kernel::copy::cast_values;
use tensor_core::kernel::simd::prefetch_elements;
use tensor_core::kernel::{
    Arithmetic, Grid, Real, Rows, RowsMut, cache_sizes, cast, same_type, same_type_mut, work,
};
use tensor_core::{Backend, DType, Element, Float, Result, vectorize};

use super::bounds::Segments;
use super::exp::exponentials;
use super::fold::Fold;
use super::monoid::{Peak, SumOfSquares};
use super::spread::Spread;
use crate::crew::Crew;
use crate::room::Room;
use crate::stream::{BLOCK, LONG_RUN};

/// The elements in a batch. Its input and output about fill the L1 cache.
pub(super) const BATCH: usize = 4 * BLOCK;
/// Strips of fewer columns would be read in pieces that are too short.
const LEAST_STRIP: usize = 64;
/// The least that [`Scaling::l2_normalize`] divides by.
const LEAST_NORM: f64 = 1e-12;

/// A way to rescale segments of `T`.
pub(crate) struct Scaling<T: Float> {
    pub(crate) name: &'static str,
    /// The cost of an element in all passes together, for each of its bytes.
    cost: usize,
    passes: fn(Portion<'_, T::Wide>) -> Result<()>,
}

/// For two statistics, and for copies of a batch's input and output.
type Rooms<T> = [Room<<T as Arithmetic>::Wide>; 4];

/// Segments with their output, and two statistics for each column of each.
pub(super) struct Portion<'a, W> {
    pub(super) crew: Crew<'a>,
    pub(super) x: Segments<'a, W>,
    pub(super) statistics: [&'a mut [W]; 2],
    pub(super) out: &'a mut [W],
}

impl<T: Float> Scaling<T> {
    pub(crate) fn softmax() -> Self {
        Self { name: "softmax", cost: 4, passes: softmax }
    }

    pub(crate) fn log_softmax() -> Self {
        Self { name: "log_softmax", cost: 4, passes: log_softmax }
    }

    pub(crate) fn l2_normalize() -> Self {
        Self { name: "l2_normalize", cost: 2, passes: l2_normalize }
    }

    /// Rescales each column of each segment into `out`.
    pub(crate) fn apply(
        &self,
        backend: &dyn Backend,
        x: Segments<'_, T>,
        out: &mut [T],
    ) -> Result<()> {
        x.share_out(backend, self.cost * size_of::<T::Wide>(), out, &|crew, x, mut rest| {
            let mut rooms = Default::default();
            for x in x.batches(BATCH).filter(|x| !x.values.is_empty()) {
                let out = rest.split_off_mut(..x.values.len()).expect("the output is as long");
                if x.width < 2 * LEAST_STRIP
                    || self.is_light()
                    || size_of_val(x.values) <= cache_sizes().own / 8
                {
                    self.run_batch(crew, x, &mut rooms, out)?;
                    continue;
                }
                for segment in (0..x.count()).filter(|&segment| x.bounds.len(segment) > 0) {
                    let out = &mut out[x.offset(segment)..x.offset(segment + 1)];
                    self.run_wide(crew, x.range(segment..segment + 1), &mut rooms, out)?;
                }
            }
            Ok(())
        })
    }

    /// Whether its passes take less time than copying strips for them would.
    fn is_light(&self) -> bool {
        self.cost <= 2 && size_of::<T>() == size_of::<T::Wide>()
    }

    fn run_batch(
        &self,
        crew: Crew<'_>,
        x: Segments<'_, T>,
        rooms: &mut Rooms<T>,
        out: &mut [T],
    ) -> Result<()> {
        let [first, second, input, output] = rooms;
        let statistics = [first.take(x.count() * x.width)?, second.take(x.count() * x.width)?];
        if const { size_of::<T>() == size_of::<T::Wide>() } {
            let (values, out) =
                same_type(x.values).zip(same_type_mut(out)).expect("only halves are widened");
            return (self.passes)(Portion { crew, x: x.with_values(values), statistics, out });
        }
        let (values, wide) = (input.take(out.len())?, output.take(out.len())?);
        convert(crew, x.values, values);
        (self.passes)(Portion { crew, x: x.with_values(values), statistics, out: wide })?;
        convert(crew, wide, out);
        Ok(())
    }

    /// One large segment of wide items. If a strip of its columns fits the cache, it is copied there.
    fn run_wide(
        &self,
        crew: Crew<'_>,
        x: Segments<'_, T>,
        rooms: &mut Rooms<T>,
        out: &mut [T],
    ) -> Result<()> {
        let len = x.bounds.len(0);
        let strip = (2 * BATCH / len).next_multiple_of(LEAST_STRIP).max(LEAST_STRIP);
        if 2 * strip > x.width || len * strip * size_of::<T::Wide>() > cache_sizes().own / 2 {
            return self.run_batch(crew, x, rooms, out);
        }
        let (rows, out) = (Rows::new(x.values, len, x.width), RowsMut::new(out, len, x.width));
        let Crew::Shared(backend) = crew else { return self.run_strips(rows, strip, rooms, out) };
        let tasks = work::task_count(backend, size_of_val(x.values).saturating_mul(self.cost));
        let grid = Grid::new(&mut [(0..len, tasks)].into_iter(), x.width, strip);
        work::try_for_each(backend, grid.cut(out), |(cell, out)| {
            self.run_strips(rows.columns(cell.columns.clone()), strip, &mut Default::default(), out)
        })
    }

    fn run_strips(
        &self,
        rows: Rows<'_, T>,
        strip: usize,
        rooms: &mut Rooms<T>,
        mut out: RowsMut<'_, T>,
    ) -> Result<()> {
        let [first, second, input, output] = rooms;
        for columns in work::blocks(0..rows.width(), strip) {
            let (width, len) = (columns.len(), rows.count() * columns.len());
            let (values, wide) = (input.take(len)?, output.take(len)?);
            for (row, values) in rows.columns(columns.clone()).iter().zip(values.chunks_mut(width))
            {
                prefetch_row_after(row);
                cast_values(row, values);
            }
            let (x, statistics) =
                (Segments::single(values, width), [first.take(width)?, second.take(width)?]);
            (self.passes)(Portion { crew: Crew::Alone, x, statistics, out: wide })?;
            for (row, wide) in out.columns(columns).iter_mut().zip(wide.chunks(width)) {
                prefetch_row_after(row);
                cast_values(wide, row);
            }
        }
        Ok(())
    }
}

/// Asks for the start of the next strip's part of a row.
fn prefetch_row_after<T>(row: &[T]) {
    prefetch_elements(row.as_ptr_range().end, row.len());
}

pub(super) fn convert<T: Element, U: Element>(crew: Crew<'_>, values: &[T], out: &mut [U]) {
    crew.fill(out, size_of::<(T, U)>(), &|start, out| cast_values(&values[start..], out));
}

fn softmax<W: Real>(mut batch: Portion<'_, W>) -> Result<()> {
    batch.sum_exponentials()?;
    let Portion { crew, x, statistics: [_, sums], out } = batch;
    adjust(crew, sums, |sum| W::MUL_IDENTITY / sum);
    spread(x, sums).update(crew, out, Mul::mul);
    Ok(())
}

fn log_softmax<W: Real>(mut batch: Portion<'_, W>) -> Result<()> {
    batch.sum_exponentials()?;
    let Portion { crew, x, statistics: [maxima, sums], out } = batch;
    adjust(crew, sums, |sum| cast(cast::<W, f64>(sum).ln()));
    // Subtracting the two at once would lose the logarithm next to a large maximum.
    combine(crew, x, maxima, out, Sub::sub);
    spread(x, sums).update(crew, out, Sub::sub);
    Ok(())
}

fn l2_normalize<W: Real>(
    Portion { crew, x, statistics: [norms, scales], out }: Portion<'_, W>,
) -> Result<()> {
    // Squares that underflow are too small to show in a norm that is above the floor.
    let find_norms = |x: Segments<'_, W>, norms: &mut [W]| {
        Fold::of::<SumOfSquares>("norm").totals(crew, x, norms)?;
        adjust(crew, norms, |sum| sum.square_root().greatest(cast(LEAST_NORM)));
        Ok(())
    };
    find_norms(x, norms)?;
    let infinity: W = cast(f64::INFINITY);
    let overflowed = norms.iter().fold(false, |any, &norm| any | (norm == infinity));
    if overflowed {
        // Times this power of two, no sum of squares overflows, and none that did is below the floor.
        let shrink = cast(0.5f64.powi(if W::DTYPE == DType::F64 { 545 } else { 96 }));
        for (scale, &norm) in scales.iter_mut().zip(&*norms) {
            *scale = if norm == infinity { shrink } else { W::MUL_IDENTITY };
        }
        combine(crew, x, scales, out, Mul::mul);
        find_norms(x.with_values(out), norms)?;
    }
    combine(crew, x, norms, out, Div::div);
    if overflowed {
        spread(x, scales).update(crew, out, Mul::mul);
    }
    Ok(())
}

impl<W: Real> Portion<'_, W> {
    /// Sets the output to `e^(x - maximum)`, and the statistics to the maxima and its sums. A NaN
    /// that the maximum misses still reaches the sum.
    pub(super) fn sum_exponentials(&mut self) -> Result<()> {
        let Self { crew, x, statistics: [ref mut maxima, ref mut sums], ref mut out } = *self;
        Fold::of::<Peak>("max").totals(crew, x, maxima)?;
        let maxima = spread(x, maxima);
        let upcoming =
            |at: usize| x.values.as_ptr().wrapping_add(at + x.values.len().min(2 * BATCH));
        crew.fill(out, 3 * size_of::<W>(), &|mut start, out| {
            if x.width == 1 && x.values.len() >= LONG_RUN * x.count() {
                return maxima.for_runs(start, out, |start, maximum, out| {
                    exponentials(&x.values[start..], maximum, out, upcoming(start));
                });
            }
            let mut shifted = [W::ADD_IDENTITY; BLOCK];
            for out in out.chunks_mut(BLOCK) {
                maxima.combine(start, &x.values[start..], &mut shifted[..out.len()], Sub::sub);
                exponentials(&shifted, W::ADD_IDENTITY, out, upcoming(start));
                start += BLOCK;
            }
        });
        Fold::sum().totals(crew, x.with_values(out), sums)
    }
}

fn spread<'a, W>(x: Segments<'a, W>, statistics: &'a [W]) -> Spread<'a, W> {
    Spread { values: statistics, bounds: x.bounds, width: x.width }
}

/// Replaces each statistic by a function of it. A short axis has nearly as many as it has elements.
fn adjust<W: Real>(crew: Crew<'_>, statistics: &mut [W], function: impl Fn(W) -> W + Sync) {
    crew.fill(statistics, work::SCALAR_STEP, &|_, statistics| {
        vectorize!(@256 _simd => for statistic in &mut *statistics {
            *statistic = function(*statistic);
        });
    });
}

/// Sets each element of `out` from that of `x` and its segment's statistic.
fn combine<W: Real>(
    crew: Crew<'_>,
    x: Segments<'_, W>,
    statistics: &[W],
    out: &mut [W],
    function: impl Fn(W, W) -> W + Copy + Sync,
) {
    crew.fill(out, 2 * size_of::<W>(), &|start, out| {
        spread(x, statistics).combine(start, &x.values[start..], out, function);
    });
}
