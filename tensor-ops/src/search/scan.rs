//! The walk over the whole table.
//!
//! The unit of work is a block of queries against a tile of items, so one query over many items and
//! many queries over few both use all threads.

use std::ops::Range;

use fearless_simd::prelude::*;
use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Buffer, Locator, cache_sizes};
use tensor_core::{Backend, Result, vectorize};

use super::items::{Run, Selection, squares};
use super::nominate::Tolerance;
use super::opening::Opening;
use super::product::{BestCases, GROUP, Group, MOST_LANES, Panels, coarseness};
use super::shortlist::{Scope, Shortlists, list_bytes};

/// The most items in a tile. Tasks take whole tiles, and look at the other tasks' progress once for each.
const TILE_ITEMS: usize = 384;
/// More scouts set the bar better, and break the run of memory that the hardware follows more often.
const TILES_PER_SCOUT: usize = 32;
/// This many queries take less time one by one than as a product of mostly empty vectors.
const FEW_QUERIES: usize = 3;
/// Each task scores about k items for each query, so it should see this many times as many.
const ITEMS_PER_HIT: usize = 256;
/// The most memory that the shortlists of a block take.
const LIST_BYTES: usize = 1 << 20;

/// Offers the leaders every item that may be a hit.
pub(super) fn scan(backend: &dyn Backend, scope: Scope<'_>) -> Result<()> {
    let (count, width, rows) =
        (scope.queries.count(), scope.queries.width(), scope.items.shape().0);
    let cost = (scope.items.cost() + count * (width / 4 + 8)).saturating_mul(rows);
    let (threads, tasks) = (work::useful_threads(backend, cost), work::task_count(backend, cost));
    let cuts_of_items = (rows / ITEMS_PER_HIT / scope.leaders.k()).max(1);
    // Items are encoded again for each block, so its codes take half of a core's cache, unless the
    // threads need more blocks than that gives.
    let cached = cache_sizes().own / 2 / (width.max(MOST_LANES) * size_of::<i16>());
    let fitting = cached.min(LIST_BYTES / list_bytes(scope.leaders.k(), rows)).max(MOST_LANES);
    let blocks = count.div_ceil(fitting).next_multiple_of(threads.div_ceil(cuts_of_items));
    let block = count.div_ceil(blocks).next_multiple_of(MOST_LANES);
    let blocks = count.div_ceil(block);
    let tiles = Tiles::new(scope.items.layout(), rows, threads.div_ceil(blocks.max(1)));
    let tasks = tasks.min(blocks.saturating_mul(cuts_of_items).next_multiple_of(threads));
    work::try_run(backend, &Parts::equal(blocks * tiles.count, tasks), (), |mut units, ()| {
        while !units.is_empty() {
            let (first, turn) = (units.start / tiles.count * block, units.start % tiles.count);
            let turns = turn..tiles.count.min(turn + units.len());
            units.start += turns.len();
            let queries = first..count.min(first + block);
            let (is_few, items) =
                (queries.len() <= FEW_QUERIES || width == 0, rows.min(turns.len() * tiles.len));
            let tolerance =
                Tolerance::new(scope.metric, width, if is_few { 0.0 } else { coarseness(width) });
            let mut lists = Shortlists::new(scope, tolerance, queries, items)?;
            let walk = Walk { scope, tiles: &tiles, turns };
            if is_few {
                walk.one_by_one(&mut lists)?;
            } else {
                vectorize!(simd => walk.in_panels(simd, &mut lists, items))?;
            }
            lists.finish();
        }
        Ok(())
    })
}

/// One block of queries against some of the tiles.
struct Walk<'a> {
    scope: Scope<'a>,
    tiles: &'a Tiles,
    turns: Range<usize>,
}

impl Walk<'_> {
    fn one_by_one(&self, lists: &mut Shortlists<'_>) -> Result<()> {
        let (items, mut products) = (self.scope.items, [[0.0; 2]; TILE_ITEMS]);
        let mut spare = Buffer::scratch(self.scope.queries.width())?;
        for tile in self.turns.clone().map(|turn| self.tiles.at(turn)) {
            lists.catch_up();
            for (query, values) in lists.queries().iter().enumerate() {
                items.products(Selection::Run(&tile), values, &mut products);
                let (tolerance, margin) =
                    (lists.nominator.tolerance, lists.nominator.margins[query]);
                for (row, &[product, squares]) in tile.rows.clone().zip(&products) {
                    let is_zero = || self.is_zero(items.values(tile.shard, row, &mut spare));
                    let Some(item) = tolerance.item(squares, is_zero) else { continue };
                    let best_case = margin.best_case(&item, product);
                    if best_case < lists.nominator.cutoffs[query] {
                        continue;
                    }
                    lists.enter(query, self.tiles.locator.id(tile.shard, row), &item, best_case);
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn in_panels<S: Simd>(&self, simd: S, lists: &mut Shortlists<'_>, items: usize) -> Result<()> {
        let (queries, allowed) = (lists.queries(), self.scope.filter.allowed());
        let (panels, mut group) =
            (Panels::new(simd, queries, &lists.nominator)?, Group::new(queries.width())?);
        let mut spare = Buffer::scratch(queries.width())?;
        let mut opening = Some(Opening::new(queries.count(), self.scope.leaders.k(), items)?);
        for tile in self.turns.clone().map(|turn| self.tiles.at(turn)) {
            lists.catch_up();
            let mut rest = tile.rows.clone();
            while !rest.is_empty() {
                group.len = 0;
                while group.len < GROUP
                    && let Some(row) = rest.next()
                {
                    let id = self.tiles.locator.id(tile.shard, row);
                    if allowed.is_some_and(|mask| !mask[id]) {
                        continue;
                    }
                    let values = self.scope.items.values(tile.shard, row, &mut spare);
                    if let Some(terms) = lists
                        .nominator
                        .tolerance
                        .item(squares(simd, values), || self.is_zero(values))
                    {
                        group.push(simd, id, values, terms);
                    }
                }
                for first in panels.firsts().take_while(|_| group.len > 0) {
                    let best_cases = panels.best_cases(simd, first, &lists.nominator, &group);
                    match &mut opening {
                        Some(opening) => opening.keep::<S>(first, &best_cases),
                        None => enter(simd, lists, first, &group, &best_cases),
                    }
                }
                if let Some(full) = opening.take_if(|opening| !opening.advance(&group)) {
                    full.close(simd, lists);
                }
            }
        }
        if let Some(opening) = opening {
            opening.close(simd, lists);
        }
        Ok(())
    }

    /// Values that were rounded to zeros may stand for a vector that has a direction.
    #[cold]
    fn is_zero(&self, values: &[f32]) -> bool {
        !self.scope.items.is_rounded() && values.iter().all(|&value| value == 0.0)
    }
}

/// Usually no pair of a group and a panel is a nominee, which one branch finds out.
#[inline(always)]
fn enter<S: Simd>(
    simd: S,
    lists: &mut Shortlists<'_>,
    first: usize,
    group: &Group,
    best_cases: &BestCases<S>,
) {
    let (len, mut all_lose) = (S::f32s::LEN, true);
    for half in 0..2 {
        let cutoffs =
            S::f32s::from_slice(simd, &lists.nominator.cutoffs[first + half * len..][..len]);
        let mut lose = best_cases[0][half].simd_lt(cutoffs);
        for both in &best_cases[1..] {
            lose &= both[half].simd_lt(cutoffs);
        }
        all_lose &= lose.all_true();
    }
    if !all_lose {
        for (n, &best_cases) in best_cases[..group.len].as_flattened().iter().enumerate() {
            lists.enter_all(first + n % 2 * len, &group.items[n / 2], best_cases);
        }
    }
}

/// The table's shards, each cut into as many tiles as the longest needs.
struct Tiles {
    locator: Locator,
    /// The last page of a growing table has rows beyond these.
    rows: usize,
    /// The items in a tile, the tiles in a shard, and all tiles.
    len: usize,
    each: usize,
    count: usize,
}

impl Tiles {
    /// For so many `shares` of equal size.
    fn new((shards, locator): (usize, Locator), rows: usize, shares: usize) -> Self {
        let longest = locator.shard_rows(0);
        let each = longest.div_ceil(TILE_ITEMS).next_multiple_of(shares.div_ceil(shards));
        Self { locator, rows, len: longest.div_ceil(each.max(1)), each, count: each * shards }
    }

    /// The tile whose `turn` it is. A few scouts from all over the table come first, from its end
    /// back: if scores rise through it, every item would otherwise beat the bar set before it.
    fn at(&self, turn: usize) -> Run {
        let last = self.count - 1;
        let from_end = match turn < self.count.div_ceil(TILES_PER_SCOUT) {
            true => turn * TILES_PER_SCOUT,
            false => (last - turn) + (last - turn) / (TILES_PER_SCOUT - 1) + 1,
        };
        let (shard, first) =
            ((last - from_end) / self.each, (last - from_end) % self.each * self.len);
        let left = self.rows.saturating_sub(self.locator.id(shard, 0));
        let rows = self.locator.shard_rows(shard).min(left);
        Run { shard, rows: first.min(rows)..rows.min(first + self.len) }
    }
}
