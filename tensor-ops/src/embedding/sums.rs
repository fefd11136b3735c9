//! A table's gradient, before its rows are added up.
//!
//! Going backwards is pooling again, with the roles swapped: each distinct id has a bag of the upstream
//! rows that it went into. So the kernel for bags adds them, in input order, and an optimizer can take
//! the sums a few at a time.

use std::ops::Range;

use tensor_core::kernel::simd::prefetch_row;
use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{
    Buffer, Cell, Groups, Indices, Packed, PlainCodec, Real, Rows, RowsMut, cache_sizes, cast,
    copy, ensure, join_shapes,
};
use tensor_core::{Backend, Element, Error, ErrorKind, Result, SparseRows, Tensor, vectorize};
use tensor_ragged::kernel::Splits;

use super::combiner::Combiner;
use super::ids::Ids;
use super::plan::BagPlan;
use super::pool::{self, Totals};
use super::rules::{OutOfRange, Rules};
use super::weights::FlatWeights;
use crate::segments::bounds::Bounds;
use crate::table::Table;

/// No sum of products of two numbers up to this overflows, however many terms memory can hold.
const HARMLESS: f64 = (1u64 << 40) as f64;
/// Sums are handed on this many at a time, and wait in this much of the L1 cache.
const BLOCK: usize = 32;
const STAGE_BYTES: usize = 8 << 10;
/// The kernel for bags pays when there are more terms than this, and more than one sum in so many has a
/// second.
const FEW_TERMS: usize = 64;
const MOSTLY_SINGLE: usize = 3;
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

/// One sum: a row of values that are still to be [scaled](Self::scale).
#[derive(Clone, Copy)]
pub(crate) struct Sum<'a, W> {
    pub(crate) row: &'a [W],
    factor: W,
}

impl<'a, W: Real> Sum<'a, W> {
    #[inline(always)]
    fn of(row: &'a [W]) -> Self {
        Self { row, factor: W::MUL_IDENTITY }
    }

    /// As a sum that starts from zero would have it.
    #[inline(always)]
    pub(crate) fn scale(self, value: W) -> W {
        W::ADD_IDENTITY + value * self.factor
    }
}

impl<W: Real> Terms<W> {
    /// Lists the sums from `first` on, until `out` or `stage` is full, and says how many. A sum of one
    /// term is its upstream row, and is not copied.
    fn list<'s>(
        &self,
        upstream: Rows<'s, W>,
        first: usize,
        stage: &'s mut [W],
        out: &mut [Sum<'s, W>],
    ) -> usize {
        let (mut stage, mut listed) = (stage.chunks_exact_mut(upstream.width()), 0);
        let term = |at: usize| {
            let factor = self.factors.as_ref().map_or(W::MUL_IDENTITY, |factors| factors[at]);
            (self.sources[at] != VOID).then(|| Sum { row: upstream.row(self.sources[at]), factor })
        };
        let is_far = upstream.count() * upstream.width() * size_of::<W>() > cache_sizes().own;
        vectorize!(@256 _simd => for (slot, ends) in out.iter_mut().zip(self.splits[first..].array_windows()) {
            let [start, end] = ends.map(|end| end as usize);
            *slot = if let Some(only) = term(start).filter(|_| end - start == 1) {
                if is_far {
                    prefetch_row(only.row);
                }
                only
            } else {
                let Some(sums) = stage.next() else { break };
                sums.fill(W::ADD_IDENTITY);
                for Sum { row, factor } in (start..end).filter_map(term) {
                    for (sum, &value) in sums.iter_mut().zip(row) {
                        *sum = *sum + value * factor;
                    }
                }
                Sum::of(sums)
            };
            listed += 1;
        });
        listed
    }
}

/// The positions, or their `labels`, of each row that `ids` stand for. Those of ids that are left out
/// come last, in no group.
pub(super) fn group(
    backend: &dyn Backend,
    ids: &Ids<'_>,
    labels: Option<&[usize]>,
) -> Result<Groups> {
    if ids.rules.skip_id_in(ids.list).is_none()
        && ids.list.first_outside(backend, ids.rows).is_none()
    {
        return Groups::labelled(backend, ids.list, ids.rows, labels);
    }
    let mut keys = Buffer::scratch(ids.list.len())?;
    let parts = Parts::even(backend, keys.len(), SCALAR_STEP);
    work::try_run(backend, &parts, &mut *keys, |own, keys| {
        own.zip(keys)
            .try_for_each(|(at, key)| ids.resolve(at).map(|row| *key = row.unwrap_or(ids.rows)))
    })?;
    let mut groups =
        Groups::labelled(backend, Indices::from(&*keys), ids.rows.saturating_add(1), labels)?;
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
        let is_weighted = plan.weights.is_some();
        let is_lookup = !is_weighted && matches!(plan.bags, Bounds::Even { len: 1, .. });
        let mut bag_at = bag_numbers(if is_lookup { Bounds::even(0, 0) } else { plan.bags })?;
        // A weight goes with a position. Anything else goes with its bag.
        let labels = (!is_weighted && !is_lookup).then_some(&*bag_at);
        let Groups { keys, splits: ends, positions: mut sources } =
            group(backend, &plan.ids, labels)?;
        let mut splits = Buffer::scratch(ends.len())?;
        copy::cast_values(&ends, &mut splits);
        sources.truncate(ends[keys.len()]);
        let factors = match &plan.weights {
            Some(weights) => {
                let factors = pick(
                    backend,
                    &weight_factors(plan, weights.as_slice(), &mut bag_at)?,
                    &sources,
                )?;
                sources = pick(backend, &bag_at, &sources)?;
                Some(factors)
            }
            None if plan.has_divisors() => Some(pick(backend, &bag_factors(plan)?, &sources)?),
            None => None,
        };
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
        let rows = (STAGE_BYTES / (self.width() * size_of::<W>()).max(1)).clamp(1, BLOCK);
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
            for own in work::blocks(0..rows.count(), BLOCK) {
                let mut block = [Sum::of(&[]); BLOCK];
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
        let count = (terms.splits[own.end] - terms.splits[own.start]) as usize;
        if count > FEW_TERMS && count > own.len() + own.len() / MOSTLY_SINGLE {
            return self.pool(terms, own, Totals::Drained(stage, &mut take_rows));
        }
        let mut next = own.start;
        while next < own.end {
            let mut block = [Sum::of(&[]); BLOCK];
            let room = BLOCK.min(own.end - next);
            let listed = terms.list(self.rows.rows(), next, stage, &mut block[..room]);
            take(&block[..listed]);
            next += listed;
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

/// The bag of each position.
fn bag_numbers(bags: Bounds<'_>) -> Result<Buffer<usize>> {
    /// A bag's first numbers are written whatever its length, which could not be predicted.
    const BLIND: usize = 8;
    let mut numbers = Buffer::scratch(bags.items() + BLIND)?;
    for bag in 0..bags.count() {
        let own = &mut numbers[bags.start(bag)..];
        own[..BLIND].fill(bag);
        own[BLIND..bags.len(bag).max(BLIND)].fill(bag);
    }
    numbers.truncate(bags.items());
    Ok(numbers)
}

/// What each unweighted bag's upstream row is multiplied by.
fn bag_factors<W: Real>(plan: &BagPlan<'_>) -> Result<Buffer<W>> {
    let mut factors = Buffer::scratch(plan.bags.count())?;
    for (bag, factor) in factors.iter_mut().enumerate() {
        *factor = W::MUL_IDENTITY
            / cast(plan.divisor::<W>(plan.bags.start(bag)..plan.bags.start(bag + 1)));
    }
    Ok(factors)
}

/// What each position's upstream row is multiplied by. Those of a zero divisor lose their bag.
fn weight_factors<W: Real>(
    plan: &BagPlan<'_>,
    weights: &[W],
    bag_at: &mut [usize],
) -> Result<Buffer<W>> {
    let mut factors = Buffer::copy_of(weights)?;
    for bag in (0..plan.bags.count()).filter(|_| plan.has_divisors()) {
        let own = plan.bags.start(bag)..plan.bags.start(bag + 1);
        match plan.divisor::<W>(own.clone()) {
            0.0 => bag_at[own].fill(VOID),
            divisor => factors[own].iter_mut().for_each(|factor| *factor = *factor / cast(divisor)),
        }
    }
    Ok(factors)
}

fn pick<T: Element>(backend: &dyn Backend, values: &[T], positions: &[usize]) -> Result<Buffer<T>> {
    let mut picked = Buffer::scratch(positions.len())?;
    work::run(
        backend,
        &Parts::even(backend, positions.len(), SCALAR_STEP),
        &mut *picked,
        |own, out| {
            out.iter_mut().zip(&positions[own]).for_each(|(slot, &at)| *slot = values[at]);
        },
    );
    Ok(picked)
}

fn all_harmless<W: Real>(rows: Rows<'_, W>) -> bool {
    let rows = rows.as_slice().map_or(rows, |all| Rows::new(all, 1, all.len()));
    let (limit, mut all) = (cast::<f64, W>(HARMLESS), true);
    vectorize!(@256 _simd => for row in rows.iter() {
        all &= row.iter().fold(true, |all, &value| all & (value <= limit) & (value >= -limit));
    });
    all
}
