//! The logarithm of each segment's sum of exponentials, by the first passes of a softmax.

use tensor_core::kernel::{Buffer, Real, cast, same_type};
use tensor_core::{Backend, Float, Number, Result, vectorize};

use super::bounds::Segments;
use super::exp::ln;
use super::fold::{Fold, Reducer, in_wide};
use super::monoid::LogSum;
use super::scaling::{BATCH, Portion, convert};
use crate::crew::Crew;
use crate::room::Room;

/// A long segment is reduced in blocks that stay in the cache, and then their results are. A block
/// has at least this many items, so that its result is small next to it.
const LEAST_BLOCK_ITEMS: usize = 32;

pub(crate) struct Exponentials;

impl Exponentials {
    /// The same reduction, a pair of values at a time.
    pub(crate) fn fold<T: Float>() -> Fold<T> {
        Fold::of::<LogSum>("logsumexp")
    }
}

impl<T: Float> Reducer<T> for Exponentials {
    fn name(&self) -> &'static str {
        "logsumexp"
    }

    fn reduce(&self, backend: &dyn Backend, x: Segments<'_, T>, out: &mut [T]) -> Result<()> {
        in_wide(backend, out, &mut |out| write(backend, x, out))
    }
}

fn write<T: Number<Wide: Real>>(
    backend: &dyn Backend,
    x: Segments<'_, T>,
    out: &mut [T::Wide],
) -> Result<()> {
    let block = (2 * BATCH / x.width.max(1)).max(LEAST_BLOCK_ITEMS);
    x.share_totals(backend, 3 * size_of::<T::Wide>(), out, &|crew, x, mut rest| {
        let mut rooms = Default::default();
        for batch in x.batches(BATCH) {
            // A batch ends with the segment that fills it, so only its last can be long.
            let last = batch.count() - 1;
            let short = last + usize::from(batch.bounds.len(last) <= block);
            let out = rest.split_off_mut(..batch.count() * x.width).expect("the output has room");
            let (of_short, of_long) = out.split_at_mut(short * x.width);
            if short > 0 {
                write_batch(crew, batch.range(0..short), &mut rooms, of_short)?;
            }
            if short == last {
                let blocks = batch.blocks(last, block);
                let mut partial = Buffer::scratch(blocks.count() * x.width)?;
                write(crew.backend(), blocks, &mut partial)?;
                write(crew.backend(), Segments::single(&partial, x.width), of_long)?;
            }
        }
        Ok(())
    })
}

fn write_batch<T: Number<Wide: Real>>(
    crew: Crew<'_>,
    x: Segments<'_, T>,
    [widened, exponentials, sums]: &mut [Room<T::Wide>; 3],
    out: &mut [T::Wide],
) -> Result<()> {
    let len = x.values.len();
    let x = x.with_values(match same_type(x.values) {
        Some(values) => values,
        None => widened.take(len).map(|wide| {
            convert(crew, x.values, wide);
            &*wide
        })?,
    });
    let sums = sums.take(out.len())?;
    Portion { crew, x, statistics: [out, sums], out: exponentials.take(len)? }
        .sum_exponentials()?;
    add_logarithms(x, sums, out);
    Ok(())
}

/// Adds the logarithm of each sum to the maximum that was taken out of it.
fn add_logarithms<W: Real>(x: Segments<'_, W>, sums: &[W], maxima: &mut [W]) {
    let is_usual = |sum: W| sum >= W::MUL_IDENTITY;
    let all_usual = vectorize!(@256 _simd => {
        let mut all_usual = true;
        for (maximum, &sum) in maxima.iter_mut().zip(sums) {
            all_usual &= is_usual(sum);
            *maximum = if is_usual(sum) { *maximum + ln(sum) } else { *maximum };
        }
        all_usual
    });
    if all_usual {
        return;
    }
    // The others have no items, an infinite maximum, which is their result, or a NaN.
    for at in (0..sums.len()).filter(|&at| !is_usual(sums[at])) {
        let segment = x.range(at / x.width..at / x.width + 1).values;
        let column = segment.iter().skip(at % x.width).step_by(x.width);
        maxima[at] = column.fold(cast(f64::NEG_INFINITY), |most: W, &value| most.greatest(value));
    }
}
