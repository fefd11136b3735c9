//! Which upstream rows go into the gradient of each distinct id.
//!
//! Going backwards is pooling again, with the roles swapped: an id has a bag of the upstream rows that it
//! went into. So the kernel for bags adds them, in input order.

use std::ops::Range;

use tensor_core::kernel::simd::prefetch_row;
use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{
    Buffer, Cell, Groups, Indices, PlainCodec, Real, Rows, cache_sizes, cast, copy,
};
use tensor_core::{Backend, Element, Result, vectorize};
use tensor_ragged::kernel::Splits;

use super::combiner::Combiner;
use super::ids::Ids;
use super::plan::BagPlan;
use super::pool::{self, Totals};
use super::rules::{OutOfRange, Rules};
use super::weights::FlatWeights;
use crate::segments::bounds::Bounds;
use crate::table::Table;

/// Stands for the upstream row of a bag whose result is zeros whatever its rows are.
const VOID: usize = usize::MAX;

/// Which rows go into each sum.
pub(super) struct Terms<W> {
    pub(super) splits: Buffer<i64>,
    sources: Buffer<usize>,
    pub(super) factors: Option<Buffer<W>>,
}

#[cfg(feature = "cluster")]
impl<W: Real> Terms<W> {
    /// Those of the sums at `positions`, which ascend. Each has a term.
    pub(super) fn pick(&self, positions: &[i64]) -> Result<Self> {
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
    pub(super) fn of(row: &'a [W]) -> Self {
        Self { row, factor: W::MUL_IDENTITY }
    }

    /// As a sum that starts from zero would have it.
    #[inline(always)]
    pub(crate) fn scale(self, value: W) -> W {
        W::ADD_IDENTITY + value * self.factor
    }
}

impl<W: Real> Terms<W> {
    /// The distinct ids of bags that are linear in their rows, and the terms of each one's gradient.
    pub(super) fn new(backend: &dyn Backend, plan: &BagPlan<'_>) -> Result<(Buffer<usize>, Self)> {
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
        Ok((keys, Self { splits, sources, factors }))
    }

    /// Adds up the sums `own`.
    pub(super) fn pool(&self, upstream: Rows<'_, W>, own: Range<usize>, totals: Totals<'_, W>) {
        let rules = Rules::with_policy(OutOfRange::Skip);
        let (upstream, sources) = (Table::matrix(upstream), Indices::from(&*self.sources));
        let plan = BagPlan {
            ids: Ids::new(sources, rules, upstream.nrows(), &|_| String::new()),
            bags: Bounds::Ragged(Splits::trusted(&self.splits)),
            combiner: Combiner::Sum,
            weights: self.factors.as_deref().map(FlatWeights::of),
        };
        let cell = Cell { band: 0, rows: own, columns: 0..upstream.width() };
        pool::kernel::<PlainCodec<W>>()(
            &plan,
            &upstream,
            &cell,
            upstream.traffic(sources.len(), 0),
            totals,
        )
        .expect("no source is refused");
    }

    /// Lists the sums from `first` on, until `out` or `stage` is full, and says how many. A sum of one
    /// term is its upstream row, and is not copied.
    pub(super) fn list<'s>(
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
