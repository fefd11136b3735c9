//! Sharing pooling among tasks, and the kernel for any call.
//!
//! A task owns a range of bags and a range of columns. It adds up each bag a tile of columns at a
//! time, with the tile's sums in registers. A cell's additions are serial, so one huge bag is shared
//! among threads by columns.

use std::ops::Range;

use tensor_core::kernel::simd::{LINE, Simd, cast8, prefetch_row, streaming};
use tensor_core::kernel::work::{self, Parts, Split};
use tensor_core::kernel::{Arithmetic, RowsMut, cast};
use tensor_core::{Backend, DType, Element, Number, Result, vectorize};

use super::combine::{Bags, Combiner, Wide};
use super::direct::Direct;
use super::fetch::{AHEAD, Fetch, WINDOW, Window};
use super::rules::{OutOfRange, norm_scale};
use crate::table::Codec;

/// The most columns pooled in one pass over the ids, so that their sums fit on the stack.
const PANEL: usize = 1024;

pub(super) struct Pool<'a, C: Codec<Value: Number>> {
    pub(super) fetch: Fetch<'a, C>,
    pub(super) bags: Bags<'a>,
    pub(super) combiner: Combiner,
    pub(super) weights: Option<&'a [Wide<C>]>,
}

/// A window of rows, with what each is multiplied by: first to limit its norm, then its weight.
struct Terms<'a, C: Codec<Value: Number>> {
    window: Window<'a, C::Stored>,
    factors: [[Wide<C>; 2]; WINDOW],
}

impl<'a, C: Codec<Value: Number>> Pool<'a, C> {
    pub(super) fn run<U: Element>(&self, backend: &dyn Backend, out: RowsMut<'_, U>) -> Result<()> {
        let (count, width) = (out.count(), out.width());
        if width == 0 {
            return self.fetch.check();
        }
        let (row_cost, bag_cost) = (self.fetch.table.row_cost(), 2 * width * size_of::<U>());
        let cost_before = |bag| self.bags.start(bag).saturating_mul(row_cost) + bag * bag_cost;
        let threads = work::useful_threads(backend, cost_before(count));
        let past_cache = self.fetch.streams_to(&out);
        if threads == 1 {
            return self.pool(0..count, 0, past_cache, out);
        }
        // Threads that share a pair of cache lines fetch each other's, and gain nothing.
        let strips = width.div_ceil(2 * LINE / size_of::<C::Stored>());
        let (parts, mut pieces) = (Parts::by_cost(backend, count, cost_before), Vec::new());
        for (bags, out) in parts.cut(out) {
            let cost = cost_before(bags.end) - cost_before(bags.start);
            let share = (cost as f64 / cost_before(count) as f64 * threads as f64).round() as usize;
            let mut rest = out.by_columns();
            for strip in Parts::equal(strips, share).ranges() {
                let (first, end) = (width * strip.start / strips, width * strip.end / strips);
                let piece;
                (piece, rest) = rest.split(end - first);
                pieces.push((bags.clone(), first, piece.0));
            }
        }
        work::try_for_each(backend, pieces.into_iter(), |(bags, first, out)| {
            self.pool(bags, first, past_cache, out)
        })
    }

    /// Pools `bags` into `out`, which holds their columns from `first` on.
    fn pool<U: Element>(
        &self,
        bags: Range<usize>,
        first: usize,
        past_cache: bool,
        mut out: RowsMut<'_, U>,
    ) -> Result<()> {
        if let Some(direct) = self.direct(past_cache)
            && direct.pool(bags.clone(), first, out.reborrow()).is_some()
        {
            return Ok(());
        }
        let end = self.bags.start(bags.end);
        let mut totals = [Wide::<C>::ADD_IDENTITY; PANEL];
        let factors = [[Wide::<C>::MUL_IDENTITY; 2]; WINDOW];
        let mut terms = Terms { window: Window::new(), factors };
        let mut staged = past_cache.then(|| [U::default(); PANEL]);
        for panel in work::blocks(0..out.width(), PANEL) {
            let (totals, first) = (&mut totals[..panel.len()], first + panel.start);
            let mut out = out.columns(panel);
            let rows = bags.clone().zip(out.iter_mut());
            streaming(|writer| {
                vectorize!(simd => {
                    for (bag, out) in rows {
                        let mut ids = self.bags.start(bag)..self.bags.start(bag + 1);
                        let (mut divisor, mut fresh) = (0.0, true);
                        if !past_cache {
                            prefetch_row(out);
                        }
                        while !ids.is_empty() {
                            let position = ids.start;
                            let slots = self.fetch.advance(&mut ids, end, &mut terms.window)?;
                            if self.has_factors() {
                                self.set_factors(position, slots.clone(), &mut terms);
                            }
                            divisor = self.count(&terms, slots.clone(), divisor);
                            self.add(simd, Run { terms: &terms, slots, first, fresh }, totals);
                            fresh = false;
                        }
                        let row = staged.as_mut().map_or(&mut *out, |staged| &mut staged[..totals.len()]);
                        self.finish(simd, totals, divisor, row);
                        if let Some(staged) = &staged {
                            writer.copy(simd, out, &staged[..totals.len()]);
                        }
                    }
                    Ok(())
                })
            })?;
        }
        Ok(())
    }

    /// The quicker kernel, if it suits the call. It leaves an id outside the table for this one to report.
    fn direct(&self, past_cache: bool) -> Option<Direct<'a, C>> {
        let Self { fetch: Fetch { table, ids, rules, .. }, bags, combiner, .. } = *self;
        let plain = combiner != Combiner::Max
            && !self.has_factors()
            && rules.skip_id_in(ids).is_none()
            && rules.out_of_range == OutOfRange::Error;
        let rows = table.as_rows().filter(|_| plain)?;
        Some(Direct { rows, ids, bags, combiner, past_cache })
    }

    #[inline(always)]
    fn has_factors(&self) -> bool {
        self.weights.is_some() || self.fetch.rules.max_norm.is_some()
    }

    /// Sets the factors of `slots`, which hold the ids from `position` on.
    #[inline(never)]
    fn set_factors(&self, position: usize, slots: Range<usize>, terms: &mut Terms<'a, C>) {
        let factors = &mut terms.factors[slots.clone()];
        if let Some(weights) = self.weights {
            for (factor, &weight) in factors.iter_mut().zip(&weights[position..]) {
                factor[1] = weight;
            }
        }
        if let Some(limit) = self.fetch.rules.max_norm {
            let (rows, width) = (&terms.window.rows, self.fetch.table.width());
            vectorize!(simd => for (slot, factor) in slots.zip(factors) {
                prefetch_row(rows[slot + AHEAD]);
                factor[0] = cast(norm_scale::<C, _>(simd, rows[slot], width, limit));
            });
        }
    }

    /// Adds the window's `slots` to the running divisor, which for a sum or a maximum only tells
    /// whether there was a row. It is an `f64` because an `f32` stops counting at 2^24.
    #[inline(always)]
    fn count(&self, terms: &Terms<'a, C>, slots: Range<usize>, divisor: f64) -> f64 {
        let weighted = self.weights.is_some() && self.combiner != Combiner::Sum;
        if !weighted && !terms.window.has_gaps {
            return divisor + slots.len() as f64;
        }
        let kept = slots.filter(|&slot| !terms.window.rows[slot].is_empty());
        let weights = kept.map(|slot| cast::<_, f64>(terms.factors[slot][1]));
        match self.combiner {
            Combiner::Mean => weights.fold(divisor, |sum, weight| sum + weight),
            Combiner::SqrtN => weights.fold(divisor, |sum, weight| sum + weight * weight),
            Combiner::Sum | Combiner::Max => divisor + weights.count() as f64,
        }
    }

    #[inline(always)]
    fn add<S: Simd>(&self, simd: S, run: Run<'_, 'a, C>, totals: &mut [Wide<C>]) {
        if self.combiner == Combiner::Max {
            run.fold::<S, Maximum>(simd, totals);
        } else if self.has_factors() {
            run.fold::<S, WeightedSum>(simd, totals);
        } else {
            run.fold::<S, Sum>(simd, totals);
        }
    }

    #[inline(always)]
    fn finish<S: Simd, U: Element>(
        &self,
        simd: S,
        totals: &mut [Wide<C>],
        divisor: f64,
        out: &mut [U],
    ) {
        if divisor == 0.0 {
            return out.fill(U::default());
        }
        if let Some(divisor) = self.combiner.divisor(divisor) {
            totals.iter_mut().for_each(|total| *total = total.over(divisor));
        }
        let ((groups, rest), (totals, totals_rest)) = (out.as_chunks_mut(), totals.as_chunks());
        for (out, totals) in groups.iter_mut().zip(totals) {
            *out = cast8(simd, totals);
            // Keeps the compiler from vectorising across groups, with a shuffle for every element.
            std::hint::black_box(());
        }
        rest.iter_mut().zip(totals_rest).for_each(|(out, &total)| *out = cast(total));
    }
}

/// How a value joins a column's total.
trait Fold {
    /// Whether a step is one instruction that reads memory.
    const IN_PLACE: bool = false;

    fn identity<W: Number>() -> W {
        W::ADD_IDENTITY
    }

    fn step<W: Number>(total: W, value: W, factors: [W; 2]) -> W;
}

struct Sum;
struct WeightedSum;
struct Maximum;

impl Fold for Sum {
    const IN_PLACE: bool = true;

    #[inline(always)]
    fn step<W: Number>(total: W, value: W, _: [W; 2]) -> W {
        total.plus(value)
    }
}

impl Fold for WeightedSum {
    #[inline(always)]
    fn step<W: Number>(total: W, value: W, [scale, weight]: [W; 2]) -> W {
        total.plus(value.times(scale).times(weight))
    }
}

impl Fold for Maximum {
    fn identity<W: Number>() -> W {
        W::MAX_IDENTITY
    }

    #[inline(always)]
    fn step<W: Number>(total: W, value: W, [scale, _]: [W; 2]) -> W {
        total.greatest(value.times(scale))
    }
}

/// The part of one bag that lies in the window.
struct Run<'w, 'a, C: Codec<Value: Number>> {
    terms: &'w Terms<'a, C>,
    slots: Range<usize>,
    /// The table's column for the first total.
    first: usize,
    /// Whether the bag starts here, so that the totals hold nothing yet.
    fresh: bool,
}

impl<C: Codec<Value: Number>> Run<'_, '_, C> {
    #[inline(always)]
    fn fold<S: Simd, F: Fold>(&self, simd: S, totals: &mut [Wide<C>]) {
        let mut done = 0;
        // Sixteen registers hold this many sums only if a step needs none of its own.
        if const { F::IN_PLACE && matches!(C::Stored::DTYPE, DType::F32) } {
            self.fold_tiles::<S, F, 128>(simd, totals, &mut done);
        }
        self.fold_tiles::<S, F, 64>(simd, totals, &mut done);
        if done < totals.len() {
            self.fold_tiles::<S, F, 32>(simd, totals, &mut done);
            self.fold_tiles::<S, F, 16>(simd, totals, &mut done);
            self.fold_tiles::<S, F, 8>(simd, totals, &mut done);
            self.fold_tiles::<S, F, 4>(simd, totals, &mut done);
            self.fold_tiles::<S, F, 1>(simd, totals, &mut done);
        }
    }

    /// Folds as many tiles of `N` columns as fit after the `done` ones.
    #[inline(always)]
    fn fold_tiles<S: Simd, F: Fold, const N: usize>(
        &self,
        simd: S,
        totals: &mut [Wide<C>],
        done: &mut usize,
    ) {
        let Terms { window, factors } = self.terms;
        for totals in totals[*done..].as_chunks_mut::<N>().0 {
            let column = self.first + *done;
            let mut tile = if self.fresh { [F::identity(); N] } else { *totals };
            #[expect(clippy::needless_range_loop, reason = "the slot indexes three places")]
            for slot in self.slots.start..self.slots.end.min(WINDOW) {
                C::prefetch::<N>(window.rows[slot + AHEAD], column);
                if let Some(values) = C::decode::<S, Wide<C>, N>(simd, window.rows[slot], column) {
                    for lane in 0..N {
                        tile[lane] = F::step(tile[lane], values[lane], factors[slot]);
                    }
                }
            }
            *totals = tile;
            *done += N;
        }
    }
}
