//! A table's gradient, before its rows are added up.
//!
//! Going backwards is pooling again, with the roles swapped: each distinct id has a bag of the upstream
//! rows that it went into. So the kernel for bags adds them, in input order, and an optimizer can take
//! the sums a few at a time.

use std::ops::Range;

use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{
    Buffer, Cell, Groups, Indices, Packed, PlainCodec, Real, Rows, RowsMut, cast, copy, ensure,
    join_shapes,
};
use tensor_core::{Backend, Error, ErrorKind, Result, SparseRows, Tensor, vectorize};
use tensor_ragged::kernel::Splits;

use super::combiner::Combiner;
use super::ids::Ids;
use super::plan::BagPlan;
use super::pool::{self, Drain, Totals};
use super::rules::{OutOfRange, Rules};
use super::weights::FlatWeights;
use crate::segments::bounds::Bounds;
use crate::table::Table;

/// No sum of products of two numbers up to this overflows, however many terms memory can hold.
const HARMLESS: f64 = (1u64 << 40) as f64;
/// Stands for the upstream row of a bag whose result is zeros whatever its rows are.
const VOID: usize = usize::MAX;

/// One row for each distinct id.
pub(crate) struct RowSums<'a, W> {
    /// Ascending.
    ids: Buffer<usize>,
    rows: Packed<'a, W>,
    /// If there are none, `rows` are the sums already.
    terms: Option<Terms<W>>,
}

/// Which rows go into each sum.
struct Terms<W> {
    splits: Buffer<i64>,
    sources: Buffer<usize>,
    factors: Option<Buffer<W>>,
}

#[cfg(feature = "cluster")]
impl<W: Real> Terms<W> {
    /// Those of the sums at `positions`, which ascend. Each has a term.
    fn pick(&self, positions: &[i64]) -> Result<Self> {
        let ends = |sum: i64| (self.splits[sum as usize], self.splits[sum as usize + 1]);
        let mut splits = Buffer::scratch(positions.len() + 1)?;
        splits[0] = 0;
        for (n, (start, end)) in positions.iter().copied().map(ends).enumerate() {
            splits[n + 1] = splits[n] + end - start;
        }
        // Most sums have one or two terms, so a loop over each would mostly be mispredicted. This notes
        // by how much each one's terms lie further on, and carries that forward.
        let mut sources = Buffer::scratch(splits[positions.len()] as usize)?;
        sources.fill(0);
        for (&sum, &start) in positions.iter().zip(&*splits) {
            sources[start as usize] = (ends(sum).0 - start) as usize;
        }
        let room = |_| Buffer::scratch(sources.len());
        let (mut factors, mut shift) = (self.factors.as_ref().map(room).transpose()?, 0);
        for (n, source) in sources.iter_mut().enumerate() {
            shift = shift.max(*source);
            *source = self.sources[n + shift];
            if let (Some(picked), Some(all)) = (&mut factors, &self.factors) {
                picked[n] = all[n + shift];
            }
        }
        Ok(Self { splits, sources, factors })
    }
}

/// The positions of each row that `ids` stand for. Those of ids that are left out come last, in no group.
pub(super) fn group(backend: &dyn Backend, ids: &Ids<'_>) -> Result<Groups> {
    if ids.rules.skip_id_in(ids.list).is_none()
        && ids.list.first_outside(backend, ids.rows).is_none()
    {
        return Groups::new(backend, ids.list, ids.rows);
    }
    let mut keys = Buffer::scratch(ids.list.len())?;
    let parts = Parts::even(backend, keys.len(), SCALAR_STEP);
    work::try_run(backend, &parts, &mut *keys, |own, keys| {
        own.zip(keys)
            .try_for_each(|(at, key)| ids.resolve(at).map(|row| *key = row.unwrap_or(ids.rows)))
    })?;
    let mut groups = Groups::new(backend, Indices::from(&*keys), ids.rows.saturating_add(1))?;
    let kept = groups.keys.partition_point(|&key| key < ids.rows);
    groups.keys.truncate(kept);
    groups.splits.truncate(kept + 1);
    Ok(groups)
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
        let Groups { keys, splits: ends, positions: mut sources } = group(backend, &plan.ids)?;
        let mut splits = Buffer::scratch(ends.len())?;
        copy::cast_values(&ends, &mut splits);
        sources.truncate(ends[keys.len()]);
        let factors = to_bags(backend, plan, &mut sources)?;
        Ok(Self { ids: keys, rows: upstream, terms: Some(Terms { splits, sources, factors }) })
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
        self.terms.as_ref().map_or(0, |_| pool::stage_len::<W>(self.width()))
    }

    /// Hands the sums `own` to `drain`, in order and some at a time.
    pub(crate) fn drain(&self, own: Range<usize>, stage: &mut [W], drain: Drain<'_, W>) {
        match &self.terms {
            Some(terms) if self.width() > 0 => self.pool(terms, own, Totals::Drained(stage, drain)),
            Some(_) => drain(Rows::new(&[], own.len(), 0)),
            None => drain(self.rows.rows().range(own)),
        }
    }

    fn pool(&self, terms: &Terms<W>, own: Range<usize>, totals: Totals<'_, W>) {
        let rules = Rules::with_policy(OutOfRange::Skip);
        let (upstream, sources) = (Table::matrix(self.rows.rows()), Indices::from(&*terms.sources));
        let plan = BagPlan {
            ids: Ids::new(sources, rules, upstream.nrows(), &|_| String::new()),
            bags: Bounds::Ragged(Splits::trusted(&terms.splits)),
            combiner: Combiner::Sum,
            weights: terms.factors.as_deref().map(FlatWeights::of),
        };
        let cell = Cell { band: 0, rows: own, columns: 0..self.width() };
        pool::kernel::<PlainCodec<W>>()(
            &plan,
            &upstream,
            &cell,
            upstream.traffic(sources.len(), 0),
            totals,
        )
        .expect("no source is refused");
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
                    let column = sum.iter().position(|&value| !cast::<W, f64>(value).is_finite());
                    culprit = culprit.or(column.map(|column| (id, column, sum[column])));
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
        work::run(backend, &parts, out, |own, out| self.pool(&terms, own, Totals::InPlace(out)));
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
                Some(terms) if width > 0 => self.pool(terms, own, Totals::InPlace(out)),
                Some(_) => {}
                None => copy::gather_rows(out, |n| self.rows.rows().row(own.start + n)),
            }
        });
        Ok((self.ids, sums))
    }
}

/// Replaces positions by their bags, and gives what each bag's upstream row is multiplied by there,
/// unless that is always 1.
fn to_bags<W: Real>(
    backend: &dyn Backend,
    plan: &BagPlan<'_>,
    positions: &mut [usize],
) -> Result<Option<Buffer<W>>> {
    let (bags, weights) = (plan.bags, plan.weights.as_ref().map(FlatWeights::as_slice::<W>));
    let has_factors = plan.has_divisors() || weights.is_some();
    if !has_factors && matches!(bags, Bounds::Even { len: 1, .. }) {
        return Ok(None);
    }
    let factor_count = |count: usize| if has_factors { count } else { 0 };
    let mut bag_at = Buffer::scratch(bags.items())?;
    let mut factor_at = Buffer::<W>::scratch(factor_count(bags.items()))?;
    for bag in 0..bags.count() {
        let own = bags.start(bag)..bags.start(bag + 1);
        let divisor = if plan.has_divisors() { plan.divisor::<W>(own.clone()) } else { 1.0 };
        bag_at[own.clone()].fill(if divisor == 0.0 { VOID } else { bag });
        let divisor: W = cast(if divisor == 0.0 { 1.0 } else { divisor });
        match weights {
            Some(weights) => own.for_each(|at| factor_at[at] = weights[at] / divisor),
            None if has_factors => factor_at[own].fill(W::MUL_IDENTITY / divisor),
            None => {}
        }
    }
    let mut factors = Buffer::scratch(factor_count(positions.len()))?;
    let parts = Parts::even(backend, positions.len(), 2 * SCALAR_STEP);
    let (bag_at, factor_at) = (&*bag_at, &*factor_at);
    if has_factors {
        work::run(backend, &parts, (positions, &mut *factors), |_, (positions, factors)| {
            for (at, factor) in positions.iter_mut().zip(factors) {
                (*factor, *at) = (factor_at[*at], bag_at[*at]);
            }
        });
    } else {
        work::run(backend, &parts, positions, |_, own| {
            own.iter_mut().for_each(|at| *at = bag_at[*at])
        });
    }
    Ok(has_factors.then_some(factors))
}

fn all_harmless<W: Real>(rows: Rows<'_, W>) -> bool {
    let rows = rows.as_slice().map_or(rows, |all| Rows::new(all, 1, all.len()));
    let (limit, mut all) = (cast::<f64, W>(HARMLESS), true);
    vectorize!(@256 _simd => for row in rows.iter() {
        all &= row.iter().fold(true, |all, &value| all & (value <= limit) & (value >= -limit));
    });
    all
}
