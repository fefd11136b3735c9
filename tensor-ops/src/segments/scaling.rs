//! Softmax and its kin as passes that alternate between reducing segments and updating elements.
//!
//! The updates are flat loops, so rows of 3 vectorise as well as rows of 3000. Segments go through
//! all passes in batches that stay in the cache. One that is too large for a single thread has each
//! of its passes shared out instead.

use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Buffer, Real, cast, copy, same_type};
use tensor_core::{Backend, Float, Result, Sequential, vectorize};

use super::bounds::Segments;
use super::exp::exp;
use super::fold::{Fold, in_wide};
use super::spread::Spread;
use crate::stream::BLOCK;

/// The elements in a batch. Its input and output fit the L2 cache, and it repays its allocations.
const BATCH: usize = 16 * BLOCK;
/// The cost of an element in all passes together.
const TOTAL_COST: usize = 32;
/// The least that [`Scaling::L2Normalize`] divides by.
const LEAST_NORM: f64 = 1e-12;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Scaling {
    Softmax,
    LogSoftmax,
    L2Normalize,
}

impl Scaling {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Softmax => "softmax",
            Self::LogSoftmax => "log_softmax",
            Self::L2Normalize => "l2_normalize",
        }
    }

    /// Rescales each column of each segment into `out`.
    pub(crate) fn apply<T: Float>(
        self,
        backend: &dyn Backend,
        x: Segments<'_, T>,
        out: &mut [T],
    ) -> Result<()> {
        let small = |x: Segments<'_, T>, out: &mut [T]| self.in_batches(x, out);
        x.share_out(backend, TOTAL_COST, out, small, |x, out| self.widened(backend, x, out))
    }

    fn in_batches<T: Float>(self, x: Segments<'_, T>, out: &mut [T]) -> Result<()> {
        let mut first = 0;
        while first < x.count() {
            let (start, most) = (x.offset(first), x.count().min(first + BATCH.div_ceil(x.width)));
            let end = work::first_where(first + 1..most, |end| x.offset(end) >= start + BATCH);
            self.widened(&Sequential, x.range(first..end), &mut out[start..x.offset(end)])?;
            first = end;
        }
        Ok(())
    }

    fn widened<T: Float>(
        self,
        backend: &dyn Backend,
        x: Segments<'_, T>,
        out: &mut [T],
    ) -> Result<()> {
        in_wide(backend, out, |out| match same_type(x.values) {
            Some(values) => self.passes(backend, x.with_values(values), out),
            None => {
                let mut values = Buffer::scratch(x.values.len())?;
                copy::cast_slice(backend, x.values, &mut values);
                self.passes(backend, x.with_values(&values), out)
            }
        })
    }

    fn passes<W: Real>(
        self,
        backend: &dyn Backend,
        x: Segments<'_, W>,
        out: &mut [W],
    ) -> Result<()> {
        let totals = |fold: Fold, values: &[W]| {
            let mut totals = Buffer::scratch(x.count() * x.width)?;
            fold.totals(backend, x.with_values(values), &mut totals).map(|()| totals)
        };
        if let Self::L2Normalize = self {
            let parts = Parts::even(backend, out.len(), 2 * size_of::<W>());
            work::run(backend, &parts, &mut *out, |range, out| {
                let values = &x.values[range];
                vectorize!(out.iter_mut().zip(values).for_each(|(out, &x)| *out = x * x));
            });
            let mut norms = totals(Fold::Sum, out)?;
            adjust(backend, &mut norms, |sum| sum.square_root().greatest(cast(LEAST_NORM)));
            update(backend, x, &norms, out, |x, norm, _| x / norm);
            return Ok(());
        }
        let maxima = totals(Fold::Max, x.values)?;
        update(
            backend,
            x,
            &maxima,
            out,
            #[inline(always)]
            |x, maximum, _| exp(x - maximum),
        );
        let mut sums = totals(Fold::Sum, out)?;
        if let Self::Softmax = self {
            adjust(backend, &mut sums, |sum| W::MUL_IDENTITY / sum);
            update(backend, x, &sums, out, |_, scale, power| power * scale);
        } else {
            // Subtracting the two at once would lose the logarithm next to a large maximum.
            adjust(backend, &mut sums, |sum| cast(cast::<W, f64>(sum).ln()));
            update(backend, x, &maxima, out, |x, maximum, _| x - maximum);
            update(backend, x, &sums, out, |_, logarithm, shifted| shifted - logarithm);
        }
        Ok(())
    }
}

/// Replaces each statistic by a function of it. A short axis has nearly as many as it has elements.
fn adjust<W: Real>(backend: &dyn Backend, statistics: &mut [W], function: impl Fn(W) -> W + Sync) {
    let parts = Parts::even(backend, statistics.len(), work::SCALAR_STEP);
    work::run(backend, &parts, statistics, |_, statistics| {
        statistics.iter_mut().for_each(|statistic| *statistic = function(*statistic));
    });
}

/// Sets each element of `out` from the input's, its segment's statistic, and its own old value.
fn update<W: Real>(
    backend: &dyn Backend,
    x: Segments<'_, W>,
    statistics: &[W],
    out: &mut [W],
    function: impl Fn(W, W, W) -> W + Sync,
) {
    let spread = Spread { values: statistics, bounds: x.bounds, width: x.width };
    spread.update(backend, out, |start, statistics, out| {
        let pairs = x.values[start..].iter().zip(statistics);
        vectorize!(for (out, (&x, &statistic)) in out.iter_mut().zip(pairs) {
            *out = function(x, statistic, *out);
        });
    });
}
