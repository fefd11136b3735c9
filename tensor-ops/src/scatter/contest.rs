//! Finding the best update of each cell.
//!
//! A row's standings are the best key of each column, and then the update that each came from. Updates
//! are entered from the last to the first and win ties, so even the worst key beats an empty cell.

use std::hint::select_unpredictable;
use std::ops::Range;

use tensor_core::kernel::simd::{PLACES_AHEAD, prefetch_elements, rows_ahead};
use tensor_core::kernel::work::{self, Parts, RANDOM_ACCESS, SCALAR_STEP};
use tensor_core::kernel::{
    Buffer, Groups, INDEX_BLOCK, IndexBlock, Indices, Rows, RowsMut, cache_sizes, cast, lists,
};
use tensor_core::{Backend, Element, Result, vectorize};

use crate::rank::order::{Key, Order, Ranking};

/// Rows at least this wide repay grouping the updates by target, unless all standings fit the cache.
const GROUPED_FROM: usize = 16;

/// Updates whose targets are checked.
pub(super) struct Contest<'a, T> {
    pub(super) targets: Indices<'a>,
    pub(super) values: Rows<'a, T>,
    pub(super) order: Order,
}

impl<T: Element> Contest<'_, T> {
    /// Writes each cell's winner. `K` holds a value's key, and the number of any update.
    pub(super) fn decide<K: Key>(
        &self,
        backend: &dyn Backend,
        out: RowsMut<'_, i64>,
    ) -> Result<()> {
        let is_cached = out.count() * out.width() * size_of::<[K; 2]>() <= cache_sizes().own;
        match out.width() {
            0 => Ok(()),
            GROUPED_FROM.. if !is_cached => self.by_groups::<K>(backend, out),
            _ => self.by_heats::<K>(backend, is_cached, out),
        }
    }

    /// Each task has a stretch of the updates and standings of its own, which are then compared.
    fn by_heats<K: Key>(
        &self,
        backend: &dyn Backend,
        is_cached: bool,
        out: RowsMut<'_, i64>,
    ) -> Result<()> {
        let (updates, rows, width) = (self.targets.len(), out.count(), out.width());
        let row_cost = 2 * SCALAR_STEP + width * size_of::<[K; 2]>();
        let tasks = work::useful_threads(backend, updates.saturating_mul(row_cost));
        let stretches = Parts::equal(updates, tasks.min(updates / rows.max(1)));
        let mut heats = lists::try_collect(work::map(backend, stretches.ranges(), |updates| {
            let mut standings = Buffer::<K>::scratch(rows * width * 2)?;
            vectorize!(@256 _simd => match width {
                1 => self.run_heat(updates, 1, is_cached, &mut standings),
                _ => self.run_heat(updates, width, is_cached, &mut standings),
            });
            Ok(standings)
        }))?;
        let mut overall = heats.pop().expect("there is always a stretch");
        let parts = Parts::even(backend, rows, stretches.count() * row_cost);
        let overall = RowsMut::new(&mut overall, rows, 2 * width);
        work::run(backend, &parts, (overall, out), |rows, (mut overall, mut out)| {
            for (row, (standings, out)) in rows.zip(overall.iter_mut().zip(out.iter_mut())) {
                let (keys, winners) = standings.split_at_mut(width);
                for heat in heats.iter().rev() {
                    let (rivals, theirs) = heat[row * 2 * width..][..2 * width].split_at(width);
                    for column in 0..width {
                        let wins = (rivals[column] <= keys[column]) & (theirs[column] >= cast(0));
                        keys[column] = keys[column].min(rivals[column]);
                        winners[column] =
                            select_unpredictable(wins, theirs[column], winners[column]);
                    }
                }
                out.iter_mut().zip(winners).for_each(|(slot, winner)| *slot = cast(*winner));
            }
        });
        Ok(())
    }

    #[inline(always)]
    fn run_heat<K: Key>(
        &self,
        updates: Range<usize>,
        width: usize,
        is_cached: bool,
        all: &mut [K],
    ) {
        all.chunks_exact_mut(2 * width).for_each(clear);
        let (ranking, values, mut block) =
            (Ranking::new(self.order), self.values, IndexBlock::default());
        for start in updates.clone().step_by(INDEX_BLOCK).rev() {
            let targets =
                self.targets.read(start..updates.end.min(start + INDEX_BLOCK), &mut block);
            let values = values.range(start..start + targets.len());
            for (n, &target) in targets.iter().enumerate().rev() {
                if !is_cached && let Some(later) = targets.get(n.wrapping_sub(PLACES_AHEAD / 2)) {
                    prefetch_elements(all.as_ptr().wrapping_add(later * 2 * width), 2 * width);
                }
                let standings = &mut all[target * 2 * width..][..2 * width];
                enter(ranking, &values.row(n)[..width], cast(start + n), standings);
            }
        }
    }

    /// Each task has some rows, and decides one after another.
    fn by_groups<K: Key>(&self, backend: &dyn Backend, out: RowsMut<'_, i64>) -> Result<()> {
        let Groups { keys, splits, positions } = &Groups::new(backend, self.targets, out.count())?;
        let (width, groups_before) = (out.width(), |row| keys.partition_point(|&key| key < row));
        let parts = Parts::by_cost(backend, out.count(), |row| {
            splits[groups_before(row)] * (RANDOM_ACCESS + width * size_of::<K>())
                + row * width * size_of::<i64>()
        });
        let (values, ahead) = (self.values, rows_ahead(width * size_of::<T>()));
        work::try_run(backend, &parts, out, |rows, mut out| {
            let (mut standings, mut group) = (Buffer::scratch(2 * width)?, groups_before(rows.end));
            let (standings, ranking) = (&mut *standings, Ranking::<K>::new(self.order));
            vectorize!(@256 _simd => for row in rows.clone().rev() {
                clear(standings);
                if group > 0 && keys[group - 1] == row {
                    group -= 1;
                    for at in (splits[group]..splits[group + 1]).rev() {
                        prefetch_elements(values.address(positions[at.saturating_sub(ahead)]), width);
                        enter(ranking, values.row(positions[at]), cast(positions[at]), standings);
                    }
                }
                for (slot, &winner) in out.row(row - rows.start).iter_mut().zip(&standings[width..]) {
                    *slot = cast(winner);
                }
            });
            Ok(())
        })
    }
}

#[inline(always)]
fn clear<K: Key>(standings: &mut [K]) {
    let (keys, winners) = standings.split_at_mut(standings.len() / 2);
    keys.fill(K::LAST);
    winners.fill(cast(-1));
}

#[inline(always)]
fn enter<T: Element, K: Key>(ranking: Ranking<K>, values: &[T], update: K, standings: &mut [K]) {
    /// The last step may overlap the one before, since entering a value twice changes nothing.
    #[inline(always)]
    fn in_steps<T: Element, K: Key, const L: usize>(
        ranking: Ranking<K>,
        values: &[T],
        update: K,
        (keys, winners): (&mut [K], &mut [K]),
    ) {
        for at in (0..values.len().div_ceil(L)).map(|step| (step * L).min(values.len() - L)) {
            let values: &[T; L] = values[at..].first_chunk().expect("a step fits");
            let places =
                keys[at..].first_chunk_mut::<L>().zip(winners[at..].first_chunk_mut::<L>());
            let (keys, winners) = places.expect("a step fits");
            let (mut best, mut from) = (*keys, *winners);
            for lane in 0..L {
                let key = ranking.key(values[lane]);
                from[lane] = select_unpredictable(key <= best[lane], update, from[lane]);
                best[lane] = best[lane].min(key);
            }
            (*keys, *winners) = (best, from);
        }
    }
    let halves = standings.split_at_mut(values.len());
    match values.len() {
        ..4 => in_steps::<T, K, 1>(ranking, values, update, halves),
        4..8 => in_steps::<T, K, 4>(ranking, values, update, halves),
        _ => in_steps::<T, K, 8>(ranking, values, update, halves),
    }
}
