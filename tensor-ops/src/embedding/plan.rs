//! A call for bags, as far as it does not depend on the table's type.
//!
//! A task owns a range of bags and a range of columns. A cell's additions are serial, so one huge bag
//! is shared among threads by columns.

use std::ops::Range;

use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Grid, INDEX_BLOCK, cast};
use tensor_core::{Backend, Element};

use super::combiner::Combiner;
use super::ids::Ids;
use super::weights::FlatWeights;
use crate::segments::bounds::Bounds;
use crate::table::norm;

/// The most bags in a [`Sheet`].
pub(super) const MOST_BAGS: usize = 128;

/// Which ids go into which bag, and with what weight.
pub(super) struct BagPlan<'a> {
    pub(super) ids: Ids<'a>,
    pub(super) bags: Bounds<'a>,
    pub(super) combiner: Combiner,
    pub(super) weights: Option<FlatWeights<'a>>,
}

impl<'a> BagPlan<'a> {
    /// A lookup, as a bag for each id.
    pub(super) fn singles(ids: Ids<'a>) -> Self {
        Self { ids, bags: Bounds::even(ids.list.len(), 1), combiner: Combiner::Sum, weights: None }
    }

    /// Shares out rows of `width` values by what an id and a bag cost, in strips of `unit` columns.
    pub(super) fn grid(
        &self,
        backend: &dyn Backend,
        [id_cost, bag_cost]: [usize; 2],
        width: usize,
        unit: usize,
    ) -> Grid {
        let count = self.bags.count();
        let cost_before = |bag: usize| {
            self.bags
                .start(bag)
                .saturating_mul(id_cost)
                .saturating_add(bag.saturating_mul(bag_cost))
        };
        let threads = work::useful_threads(backend, cost_before(count));
        if threads == 1 {
            return Grid::whole(count, width);
        }
        let band = |bags: Range<usize>| {
            let cost = cost_before(bags.end) - cost_before(bags.start);
            (bags, (cost as f64 / cost_before(count) as f64 * threads as f64).round() as usize)
        };
        Grid::new(&mut Parts::by_cost(backend, count, cost_before).ranges().map(band), width, unit)
    }

    /// Whether a bag's result depends on its [`divisor`](Self::divisor).
    pub(super) fn has_divisors(&self) -> bool {
        self.combiner != Combiner::Sum
    }

    /// What the total of the ids at `positions` is divided by. Zero makes the result zeros.
    #[inline]
    pub(super) fn divisor<W: Element>(&self, positions: Range<usize>) -> f64 {
        match (&self.weights, self.ids.may_skip()) {
            (None, false) => self.divisor_of_count(positions.len()),
            (Some(weights), false) => {
                self.divisor_of(weights.as_slice::<W>()[positions].iter().copied())
            }
            (weights, true) => {
                let kept = positions.filter(|&at| matches!(self.ids.resolve(at), Ok(Some(_))));
                match weights.as_ref().map(FlatWeights::as_slice::<W>) {
                    None => self.divisor_of_count(kept.count()),
                    Some(weights) => self.divisor_of(kept.map(|at| weights[at])),
                }
            }
        }
    }

    #[inline]
    fn divisor_of_count(&self, count: usize) -> f64 {
        let count = count as isize as f64;
        match self.combiner {
            Combiner::Mean => count,
            Combiner::SqrtN => count.sqrt(),
            Combiner::Sum | Combiner::Max => count.min(1.0),
        }
    }

    pub(super) fn divisor_of<W: Element>(&self, weights: impl Iterator<Item = W> + Clone) -> f64 {
        let weights = weights.map(cast::<W, f64>);
        if self.combiner == Combiner::Mean {
            return weights.fold(0.0, |sum, weight| sum + weight);
        }
        let squares = weights.clone().fold(0.0, |sum, weight| sum + weight * weight);
        if norm::is_sound(squares) {
            return squares.sqrt();
        }
        let (greatest, rest) = norm::factored(weights);
        greatest * rest
    }
}

/// Consecutive ids that are pooled together, and where the bags end among them.
pub(super) struct Sheet {
    pub(super) positions: Range<usize>,
    /// The bags that have ids here, and any empty ones between.
    pub(super) bags: Range<usize>,
    /// Whether the first of them began in the sheet before.
    pub(super) resumes: bool,
    /// How many of them end here: all, or all but the last.
    pub(super) finished: usize,
    ends: [u16; MOST_BAGS],
}

impl Sheet {
    /// An empty sheet that the bags from `first` on follow.
    pub(super) fn before(bounds: Bounds<'_>, first: usize) -> Self {
        let (start, ends) = (bounds.start(first), [0; MOST_BAGS]);
        Self { positions: start..start, bags: first..first, resumes: false, finished: 0, ends }
    }

    /// Moves on by at most `most_ids` ids and `most_bags` bags, unless all before `end` are done.
    pub(super) fn advance(
        &mut self,
        bounds: Bounds<'_>,
        end: usize,
        [most_ids, most_bags]: [usize; 2],
    ) -> bool {
        let (first, start) = (self.bags.start + self.finished, self.positions.end);
        let (most_ids, mut bag, mut len) = (most_ids.min(INDEX_BLOCK), first, 0);
        for slot in self.ends.iter_mut().take(most_bags.min(end - first)) {
            (bag, len) = (bag + 1, bounds.start(bag + 1) - start);
            *slot = len.min(most_ids) as u16;
            if len >= most_ids {
                break;
            }
        }
        self.resumes = first < self.bags.end;
        self.finished = bag - first - usize::from(len > most_ids);
        (self.positions, self.bags) = (start..start + len.min(most_ids), first..bag);
        first < end
    }

    /// The slot at which each bag's ids stop.
    #[inline]
    pub(super) fn ends(&self) -> &[u16] {
        &self.ends[..self.bags.len()]
    }
}
