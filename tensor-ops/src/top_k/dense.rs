//! Selection along an axis of a dense tensor: sees it as lines, which are rows or columns.

use smallvec::SmallVec;
use tensor_core::kernel::AroundAxis;
use tensor_core::{Backend, Element, Result, TensorView, TensorViewMut};

use super::job::Job;
use super::lanes::LANES;
use super::winners::Winners;
use crate::rank::order::{Key, Order, Ranking, is_narrow};

/// Selects `k` along `axis`, both valid. The outputs have `x`'s shape with `k`, or 0, on that axis.
pub(super) fn select<T: Element>(
    backend: &dyn Backend,
    x: &TensorView<'_, T>,
    (axis, k, order): (usize, usize, Order),
    values: TensorViewMut<'_, T>,
    indices: TensorViewMut<'_, i64>,
) -> Result<()> {
    if x.is_empty() || k == 0 {
        return Ok(());
    }
    let last = x.rank() - 1;
    let axis_last =
        (0..=last).filter(|&other| other != axis).chain([axis]).map(|axis| axis as isize);
    let axis_last = SmallVec::<[isize; 4]>::from_iter(axis_last);
    let (mut values, mut indices) =
        (values.into_transposed(&axis_last)?, indices.into_transposed(&axis_last)?);
    values.with_rows(backend, last, |values| {
        indices.with_rows(backend, last, |indices| {
            let (lines, out) = (x.transpose(&axis_last)?, Winners { values, indices });
            match is_narrow::<T>(x.shape()[axis]) {
                true => run(
                    Job::<i32> { backend, k, ranking: Ranking::new(order) },
                    x,
                    &lines,
                    axis,
                    out,
                ),
                false => run(
                    Job::<i64> { backend, k, ranking: Ranking::new(order) },
                    x,
                    &lines,
                    axis,
                    out,
                ),
            }
        })
    })
}

/// `lines` is `x` with `axis` moved to the end.
fn run<T: Element, K: Key>(
    job: Job<'_, K>,
    x: &TensorView<'_, T>,
    lines: &TensorView<'_, T>,
    axis: usize,
    out: Winners<'_, T>,
) -> Result<()> {
    let (last, around) = (x.rank() - 1, AroundAxis::new(x.shape(), axis));
    if around.inner >= LANES / 2 && lines.as_rows(last).is_none() {
        return job.columns(x.packed(job.backend, axis + 1)?.rows(), around, out);
    }
    job.rows(lines.packed(job.backend, last)?.rows(), out);
    Ok(())
}
