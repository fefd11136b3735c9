//! Which upstream rows go into the gradient of each distinct id.
//!
//! Going backwards is pooling again, with the roles swapped: an id has a bag of the upstream rows that it
//! went into. So the kernel for bags adds them, in input order.

use std::ops::Range;

use tensor_core::kernel::simd::{prefetch_elements, prefetch_row, rows_ahead};
use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{
    Buffer, Cell, Groups, Indices, PlainCodec, Real, Rows, RowsMut, cache_sizes, cast, copy,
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
/// The kernel for bags pays when there are more terms than this, and more than one sum in so many has a
/// second.
const FEW_TERMS: usize = 64;
const MOSTLY_SINGLE: usize = 3;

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
        let is_far = is_far(upstream);
        vectorize!(@256 _simd => {
            let (lists, splits) = (self.lists(upstream), &self.splits[first..]);
            let (mut stage, mut listed) = (stage.chunks_exact_mut(upstream.width()), 0);
            for (slot, ends) in out.iter_mut().zip(splits.array_windows()) {
                let [start, end] = ends.map(|end| end as usize);
                *slot = if let Some(only) = lists.term(start).filter(|_| end - start == 1) {
                    if is_far {
                        prefetch_row(only.row);
                    }
                    only
                } else {
                    let Some(sums) = stage.next() else { break };
                    lists.add_up(start..end, sums);
                    Sum::of(sums)
                };
                listed += 1;
            }
            listed
        })
    }

    /// Whether the sums `own` have enough terms for the kernel for bags to pay.
    pub(super) fn are_many(&self, own: &Range<usize>) -> bool {
        let count = (self.splits[own.end] - self.splits[own.start]) as usize;
        count > FEW_TERMS && count > own.len() + own.len() / MOSTLY_SINGLE
    }

    /// Writes the sums `own` to `out`.
    pub(super) fn write(&self, upstream: Rows<'_, W>, own: Range<usize>, mut out: RowsMut<'_, W>) {
        if self.are_many(&own) {
            return self.pool(upstream, own, Totals::InPlace(out));
        }
        let is_far = is_far(upstream);
        let ahead = rows_ahead(upstream.width() * size_of::<W>());
        vectorize!(@256 _simd => {
            let lists = self.lists(upstream);
            for (sums, ends) in out.iter_mut().zip(self.splits[own.start..].array_windows()) {
                let [start, end] = ends.map(|end| end as usize);
                if is_far && let Some(&later) = lists.sources.get(start + ahead) {
                    prefetch_elements(upstream.address(later), upstream.width());
                }
                lists.add_up(start..end, sums);
            }
        });
    }

    #[inline(always)]
    fn lists<'s>(&self, upstream: Rows<'s, W>) -> Lists<'_, 's, W> {
        Lists { upstream, sources: &self.sources, factors: self.factors.as_deref().unwrap_or(&[]) }
    }
}

/// Whether `rows` outgrow a core's cache, and so are worth prefetching.
fn is_far<W: Real>(rows: Rows<'_, W>) -> bool {
    rows.count() * rows.width() * size_of::<W>() > cache_sizes().own
}

/// The terms as slices, which a loop can keep in registers.
#[derive(Clone, Copy)]
struct Lists<'t, 's, W> {
    upstream: Rows<'s, W>,
    sources: &'t [usize],
    factors: &'t [W],
}

impl<'s, W: Real> Lists<'_, 's, W> {
    #[inline(always)]
    fn term(self, at: usize) -> Option<Sum<'s, W>> {
        let factor = self.factors.get(at).copied().unwrap_or(W::MUL_IDENTITY);
        let source = self.sources[at];
        if source == VOID { None } else { Some(Sum { row: self.upstream.row(source), factor }) }
    }

    /// Sets `sums` to the total of these terms, of which there is at least one.
    #[inline(always)]
    fn add_up(self, terms: Range<usize>, sums: &mut [W]) {
        match self.term(terms.start) {
            Some(first) => in_eights(sums, first.row, |_, value| first.scale(value)),
            None => sums.fill(W::ADD_IDENTITY),
        }
        for at in terms.start + 1..terms.end {
            if let Some(Sum { row, factor }) = self.term(at) {
                in_eights(sums, row, |sum, value| sum + value * factor);
            }
        }
    }
}

/// Sets each of `sums` to a function of it and its value. The compiler's own loop would leave more of a
/// short row to single steps.
#[inline(always)]
fn in_eights<W: Real>(sums: &mut [W], values: &[W], function: impl Fn(W, W) -> W) {
    let (values, last_values) = values[..sums.len()].as_chunks::<8>();
    let (sums, last_sums) = sums.as_chunks_mut::<8>();
    for (sums, &(mut lanes)) in sums.iter_mut().zip(values) {
        for lane in 0..8 {
            lanes[lane] = function(sums[lane], lanes[lane]);
        }
        *sums = lanes;
        // Keeps the compiler from vectorising across steps, with a shuffle for every element.
        std::hint::black_box(());
    }
    last_sums.iter_mut().zip(last_values).for_each(|(sum, &value)| *sum = function(*sum, value));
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
    let (all, mut start) = (&mut *numbers, 0);
    vectorize!(@256 _simd => for bag in 0..bags.count() {
        let end = bags.start(bag + 1);
        *all[start..].first_chunk_mut().expect("there is room") = [bag; BLIND];
        if end > start + BLIND {
            all[start + BLIND..end].fill(bag);
        }
        start = end;
    });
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
