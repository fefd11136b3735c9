//! A table's gradient, before its rows are added up, so that an optimizer can take a few sums at a time.

use std::ops::Range;

use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{
    Buffer, Indices, Packed, Real, Rows, RowsMut, cast, copy, ensure, join_shapes,
};
use tensor_core::{Backend, Error, ErrorKind, Result, SparseRows, Tensor, vectorize};
use tensor_ragged::kernel::Splits;

use super::ids::Ids;
use super::plan::BagPlan;
use super::pool::Totals;
use super::rules::Rules;
use super::terms::{Sum, Terms};

/// No sum of products of two numbers up to this overflows, however many terms memory can hold.
const HARMLESS: f64 = (1u64 << 40) as f64;
/// Sums are handed on this many at a time, and wait in this much of the L1 cache.
pub(crate) const SUM_BLOCK: usize = 32;
const STAGE_BYTES: usize = 8 << 10;

/// One row for each distinct id.
pub(crate) struct RowSums<'a, W> {
    /// Ascending.
    ids: Buffer<usize>,
    rows: Packed<'a, W>,
    /// If there are none, `rows` are the sums already.
    terms: Option<Terms<W>>,
}

impl<'a, W: Real> RowSums<'a, W> {
    /// From a row for each of the ascending `ids`.
    pub(super) fn summed(ids: Buffer<usize>, rows: Packed<'a, W>) -> Self {
        Self { ids, rows, terms: None }
    }

    /// From a row for each of `ids`, which may repeat, of a table of `nrows` rows.
    pub(crate) fn of_rows(
        backend: &dyn Backend,
        ids: &[i64],
        rows: Packed<'a, W>,
        nrows: usize,
    ) -> Result<Self> {
        let list = Indices::from(ids);
        if ids.is_sorted_by(|a, b| a < b) && !list.any_outside(nrows) {
            let mut distinct = Buffer::scratch(ids.len())?;
            list.widen_into(&mut distinct);
            return Ok(Self::summed(distinct, rows));
        }
        let describe = |position| format!("at [{position}]");
        Self::of_bags(
            backend,
            &BagPlan::singles(Ids::new(list, Rules::default(), nrows, &describe)),
            rows,
        )
    }

    /// From a `gradient`, if it fits a table of this `shape`.
    pub(crate) fn of_gradient(
        backend: &dyn Backend,
        gradient: &'a SparseRows<W>,
        shape: &[usize],
    ) -> Result<Self> {
        let (given, due) = (&gradient.rows().shape()[1..], &shape[1..]);
        ensure(given == due, ErrorKind::Shape, || {
            format!("the gradient's rows have shape {given:?}, but the table's have {due:?}")
        })?;
        let rows = Packed::Borrowed(gradient.rows().as_rows());
        Self::of_rows(backend, gradient.ids().as_slice(), rows, shape[0])
    }

    /// From a row for each id of a table.
    pub(crate) fn of_all(rows: Packed<'a, W>) -> Result<Self> {
        let mut ids = Buffer::scratch(rows.rows().count())?;
        ids.iter_mut().enumerate().for_each(|(id, slot)| *slot = id);
        Ok(Self::summed(ids, rows))
    }

    /// From the `upstream` gradient of bags that are linear in their rows.
    pub(super) fn of_bags(
        backend: &dyn Backend,
        plan: &BagPlan<'_>,
        upstream: Packed<'a, W>,
    ) -> Result<Self> {
        let (ids, terms) = Terms::new(backend, plan)?;
        Ok(Self { ids, rows: upstream, terms: Some(terms) })
    }

    pub(crate) fn ids(&self) -> &[usize] {
        &self.ids
    }

    pub(crate) fn width(&self) -> usize {
        self.rows.rows().width()
    }

    /// Ranges of the sums, for a caller who spends `cost_each` on each.
    pub(crate) fn parts(&self, backend: &dyn Backend, cost_each: usize) -> Parts {
        let Some(Terms { splits, .. }) = &self.terms else {
            return Parts::even(backend, self.ids.len(), cost_each);
        };
        let term_cost = self.width().saturating_mul(size_of::<W>()).saturating_add(2 * SCALAR_STEP);
        Splits::trusted(splits).parts(backend, cost_each, term_cost)
    }

    /// How many values of working memory [`drain`](Self::drain) needs.
    pub(crate) fn stage_len(&self) -> usize {
        let rows = (STAGE_BYTES / (self.width() * size_of::<W>()).max(1)).clamp(1, SUM_BLOCK);
        self.terms.as_ref().map_or(0, |_| rows.min(self.ids.len()).max(1) * self.width())
    }

    /// Hands the sums `own` to `take`, in order and some at a time.
    pub(crate) fn drain(
        &self,
        own: Range<usize>,
        stage: &mut [W],
        take: &mut dyn FnMut(&[Sum<'_, W>]),
    ) {
        let mut take_rows = |rows: Rows<'_, W>| {
            for own in work::blocks(0..rows.count(), SUM_BLOCK) {
                let mut block = [Sum::of(&[]); SUM_BLOCK];
                block
                    .iter_mut()
                    .zip(rows.range(own.clone()).iter())
                    .for_each(|(sum, row)| *sum = Sum::of(row));
                take(&block[..own.len()]);
            }
        };
        let Some(terms) = self.terms.as_ref().filter(|_| self.width() > 0) else {
            return take_rows(if self.width() > 0 {
                self.rows.rows().range(own)
            } else {
                Rows::new(&[], own.len(), 0)
            });
        };
        if terms.are_many(&own) {
            return terms.pool(self.rows.rows(), own, Totals::Drained(stage, &mut take_rows));
        }
        let mut next = own.start;
        while next < own.end {
            let mut block = [Sum::of(&[]); SUM_BLOCK];
            let room = SUM_BLOCK.min(own.end - next);
            let listed = terms.list(self.rows.rows(), next, stage, &mut block[..room]);
            take(&block[..listed]);
            next += listed;
        }
    }

    /// Fails unless every sum is finite. They are computed for this only if a term is huge or not finite.
    /// The error calls row `n` by the id `first + n * step`.
    pub(crate) fn check_finite(
        &self,
        backend: &dyn Backend,
        [first, step]: [usize; 2],
    ) -> Result<()> {
        let (rows, width) = (self.rows.rows(), self.width());
        let parts = Parts::even(backend, rows.count(), width * size_of::<W>());
        let harmless = work::map(backend, parts.ranges(), |own| all_harmless(rows.range(own)));
        let factors = self.terms.as_ref().and_then(|terms| terms.factors.as_deref()).unwrap_or(&[]);
        if harmless.iter().all(|&all| all) && all_harmless(Rows::new(factors, 1, factors.len())) {
            return Ok(());
        }
        work::try_run(backend, &self.parts(backend, width * SCALAR_STEP), (), |own, ()| {
            let (mut ids, mut culprit) = (self.ids[own.clone()].iter(), None);
            self.drain(own, &mut Buffer::scratch(self.stage_len())?, &mut |sums| {
                for (sum, id) in sums.iter().zip(&mut ids) {
                    let mut values = sum.row.iter().map(|&value| sum.scale(value)).enumerate();
                    let first = values.find(|&(_, value)| !cast::<W, f64>(value).is_finite());
                    culprit = culprit.or(first.map(|(column, value)| (id, column, value)));
                }
            });
            culprit.map_or(Ok(()), |(row, column, value)| {
                let id = first + row * step;
                let message = format!("the gradient of row {id} is {value} in column {column}");
                Err(Error::new(ErrorKind::InvalidArgument, message))
            })
        })
    }

    /// Writes the sums at the ascending `positions` to `out`, one after another.
    #[cfg(feature = "cluster")]
    pub(crate) fn write_picked(
        &self,
        backend: &dyn Backend,
        positions: &[i64],
        out: &mut [W],
    ) -> Result<()> {
        let (rows, width) = (self.rows.rows(), self.width());
        if out.is_empty() {
            return Ok(());
        }
        let (out, cost) = (RowsMut::new(out, positions.len(), width), 2 * width * size_of::<W>());
        let Some(terms) = &self.terms else {
            work::run(backend, &Parts::even(backend, positions.len(), cost), out, |own, out| {
                copy::gather_rows(out, |n| rows.row(positions[own.start + n] as usize));
            });
            return Ok(());
        };
        let terms = terms.pick(positions)?;
        let parts = Splits::trusted(&terms.splits).parts(backend, cost, cost / 2 + 2 * SCALAR_STEP);
        work::run(backend, &parts, out, |own, out| terms.write(rows, own, out));
        Ok(())
    }

    /// All the sums, for a table whose rows have `row_shape`.
    pub(crate) fn into_sparse(
        self,
        backend: &dyn Backend,
        row_shape: &[usize],
    ) -> Result<SparseRows<W>> {
        let ids = Tensor::build(&[self.ids.len()], |out| {
            copy::cast_values(&self.ids, out);
            Ok(())
        })?;
        let shape = join_shapes(&[&[ids.len()], row_shape]);
        SparseRows::new(ids, Tensor::from_buffer(self.into_parts(backend)?.1, &shape)?)
    }

    /// The ids, and all the sums one after another.
    pub(super) fn into_parts(self, backend: &dyn Backend) -> Result<(Buffer<usize>, Buffer<W>)> {
        if let (None, Packed::Copied { .. }) = (&self.terms, &self.rows) {
            let Packed::Copied { buffer, .. } = self.rows else { unreachable!("it was matched") };
            return Ok((self.ids, buffer));
        }
        let (count, width) = (self.ids.len(), self.width());
        let mut sums = Buffer::scratch(count.saturating_mul(width))?;
        let parts = self.parts(backend, 2 * width * size_of::<W>());
        work::run(backend, &parts, RowsMut::new(&mut sums, count, width), |own, out| {
            match &self.terms {
                Some(terms) if width > 0 => terms.write(self.rows.rows(), own, out),
                Some(_) => {}
                None => copy::gather_rows(out, |n| self.rows.rows().row(own.start + n)),
            }
        });
        Ok((self.ids, sums))
    }
}

fn all_harmless<W: Real>(rows: Rows<'_, W>) -> bool {
    let rows = rows.as_slice().map_or(rows, |all| Rows::new(all, 1, all.len()));
    let (limit, mut all) = (cast::<f64, W>(HARMLESS), true);
    vectorize!(@256 _simd => for row in rows.iter() {
        all &= row.iter().fold(true, |all, &value| all & (value <= limit) & (value >= -limit));
    });
    all
}
