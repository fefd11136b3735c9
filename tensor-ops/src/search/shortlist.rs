//! One task's nominees for a block of queries.
//!
//! Most nominees are overtaken later. So they wait here, where their own error bounds raise the
//! cutoff, and only those that are left at the end are scored. That is about k for each query.

use std::ops::Range;

use fearless_simd::prelude::*;
use tensor_core::Result;
use tensor_core::kernel::{Buffer, Rows, lists};

use super::items::Items;
use super::leaders::{Contenders, Leaders};
use super::metric::{Metric, Query};
use super::nominate::{Nominator, Terms, Tolerance};
use super::product::MOST_LANES;
use crate::crew::Crew;
use crate::rank::filter::Checked;
use crate::rank::quicksort;

/// What all tasks of a search share.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub(super) items: &'a dyn Items,
    pub(super) queries: Rows<'a, f32>,
    pub(super) metric: Metric,
    pub(super) filter: &'a Checked<'a>,
    pub(super) leaders: &'a Leaders,
}

#[derive(Clone, Copy, Default)]
struct Nominee {
    best_case: f32,
    /// The cutoff that it justifies.
    cutoff: f32,
    id: usize,
}

pub(super) struct Shortlists<'a> {
    scope: Scope<'a>,
    /// The block's queries. Elsewhere in this type they count from its start.
    numbers: Range<usize>,
    pub(super) nominator: Nominator,
    /// `room` places for each query, of which `lens` are taken.
    nominees: Vec<Nominee>,
    room: usize,
    lens: Buffer<usize>,
    /// For pruning one list.
    keys: Buffer<i32>,
    /// For scoring one list.
    query: Query,
    ids: Buffer<usize>,
    scores: Buffer<f32>,
    contenders: Contenders,
}

impl<'a> Shortlists<'a> {
    /// For a task that visits at most `items` items.
    pub(super) fn new(
        scope: Scope<'a>,
        tolerance: Tolerance,
        numbers: Range<usize>,
        items: usize,
    ) -> Result<Self> {
        let (queries, count) = (scope.queries.range(numbers.clone()), numbers.len());
        let room = room(scope.leaders.k(), items);
        Ok(Self {
            scope,
            numbers,
            nominator: Nominator::new(tolerance, queries, count.next_multiple_of(MOST_LANES))?,
            nominees: lists::filled(Nominee::default(), count.saturating_mul(room))?,
            room,
            lens: Buffer::zeroed(count)?,
            keys: Buffer::scratch(2 * room)?,
            query: Query::new(scope.metric, queries.width())?,
            ids: Buffer::scratch(room)?,
            scores: Buffer::scratch(room)?,
            contenders: Contenders::with_room(room)?,
        })
    }

    pub(super) fn queries(&self) -> Rows<'a, f32> {
        self.scope.queries.range(self.numbers.clone())
    }

    /// Takes in what the other tasks have found.
    pub(super) fn catch_up(&mut self) {
        for (query, number) in self.numbers.clone().enumerate() {
            self.nominator.raise_to_score(query, self.scope.leaders.bar(number).score());
        }
    }

    /// How many items must beat one for it to be none of `query`'s hits, if some may be excluded.
    pub(super) fn rivals(&self, query: usize) -> usize {
        self.scope
            .leaders
            .k()
            .saturating_add(self.scope.filter.excluded(self.numbers.start + query).len())
    }

    /// [`enter`](Self::enter) for a vector of queries from `first` on.
    #[inline(always)]
    pub(super) fn enter_all<S: Simd, V: SimdFloat<S, Element = f32>>(
        &mut self,
        first: usize,
        (id, item): &(usize, Terms),
        best_cases: V,
    ) {
        let cutoffs = V::from_slice(best_cases.token(), &self.nominator.cutoffs[first..][..V::LEN]);
        let mut nominating = !best_cases.simd_lt(cutoffs).to_bitmask() & ((1 << V::LEN) - 1);
        while nominating != 0 {
            let lane = nominating.trailing_zeros() as usize;
            if first + lane < self.numbers.len() {
                self.enter(first + lane, *id, item, best_cases[lane]);
            }
            nominating &= nominating - 1;
        }
    }

    /// Lists item `id` for `query`, unless it is ruled out.
    #[inline(always)]
    pub(super) fn enter(&mut self, query: usize, id: usize, item: &Terms, best_case: f32) {
        if best_case < self.nominator.cutoffs[query]
            || !self.scope.filter.passes(self.numbers.start + query, id)
        {
            return;
        }
        let cutoff = self.nominator.margins[query].justified_by(item, best_case);
        if self.scope.leaders.k() == 1 {
            self.nominator.raise(query, cutoff);
        }
        self.nominees[query * self.room + self.lens[query]] = Nominee { best_case, cutoff, id };
        self.lens[query] += 1;
        // Only exact scores can tell ties apart.
        if self.lens[query] == self.room && self.prune(query) > self.room * 3 / 4 {
            self.score(query);
        }
    }

    /// Hands all that may be hits to the leaders.
    pub(super) fn finish(mut self) {
        self.catch_up();
        for query in 0..self.numbers.len() {
            if self.prune(query) > 0 {
                self.score(query);
            }
        }
    }

    /// Drops the nominees that k others are certain to beat, and counts the rest.
    #[inline(never)]
    fn prune(&mut self, query: usize) -> usize {
        let (list, k) =
            (&mut self.nominees[query * self.room..][..self.lens[query]], self.scope.leaders.k());
        if list.len() > k && k > 1 {
            // Bare integers are selected several times as fast as nominees would be.
            let (keys, spare) = self.keys[..2 * list.len()].split_at_mut(list.len());
            keys.iter_mut()
                .zip(&*list)
                .for_each(|(key, nominee)| *key = ordered(nominee.cutoff.to_bits().cast_signed()));
            quicksort::sort(Crew::Alone, keys, spare, list.len() - k + 1);
            let kth = keys[list.len() - k];
            self.nominator.raise(query, f32::from_bits(ordered(kth).cast_unsigned()));
        }
        let (cutoff, mut kept) = (self.nominator.cutoffs[query], 0);
        for next in 0..list.len() {
            list[kept] = list[next];
            kept += 1 - usize::from(list[next].best_case < cutoff);
        }
        self.lens[query] = kept;
        kept
    }

    /// Empties a list into the leaders.
    #[inline(never)]
    fn score(&mut self, query: usize) {
        let Scope { items, queries, leaders, .. } = self.scope;
        let (number, len) = (self.numbers.start + query, std::mem::take(&mut self.lens[query]));
        let (ids, scores) = (&mut self.ids[..len], &mut self.scores[..len]);
        ids.iter_mut()
            .zip(&self.nominees[query * self.room..])
            .for_each(|(id, nominee)| *id = nominee.id);
        self.query.set(queries.row(number));
        items.score(&self.query, (&*ids).into(), scores);
        leaders.rank(number, ((&*ids).into(), scores), &mut self.contenders);
        leaders.offer(number, &self.contenders);
        self.nominator.raise_to_score(query, leaders.bar(number).score());
    }
}

/// The places in one list. A longer list is pruned less often, and holds the cutoff back for longer.
fn room(k: usize, items: usize) -> usize {
    k.saturating_mul(2).saturating_add(8).min(items + 1)
}

/// The bytes of one query's list.
pub(super) fn list_bytes(k: usize, items: usize) -> usize {
    room(k, items).saturating_mul(size_of::<Nominee>())
}

/// Turns the bits of a float into an integer of the same order, and back.
#[inline(always)]
fn ordered(bits: i32) -> i32 {
    bits ^ ((bits >> 31).cast_unsigned() >> 1).cast_signed()
}
