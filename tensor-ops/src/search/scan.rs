//! The walk over the whole table.
//!
//! The unit of work is a block of queries against a tile of items, so one query over many items and
//! many queries over few both use all threads.

use std::ops::Range;

use tensor_core::kernel::simd::Simd;
use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Buffer, Locator, cache_sizes};
use tensor_core::{Backend, Result, vectorize};

use super::items::Run;
use super::nominate::{Terms, squares};
use super::product::{GROUP, MOST_LANES, Outcome, Panels};
use super::shortlist::{Scope, Shortlists, list_bytes};

/// Tasks take whole tiles, and look at the other tasks' progress once for each.
const TILE_ITEMS: usize = 384;
/// More scouts set the bar better, and break the run of memory that the hardware follows more often.
const TILES_PER_SCOUT: usize = 32;
/// This many queries take less time one by one than as a product of mostly empty vectors.
const FEW_QUERIES: usize = 3;
/// Each task scores about k items for each query, so it should see this many times as many.
const ITEMS_PER_HIT: usize = 256;

/// Offers the leaders every item that may be a hit.
pub(super) fn scan(backend: &dyn Backend, scope: Scope<'_>) -> Result<()> {
    let (count, width, rows) =
        (scope.queries.count(), scope.queries.width(), scope.items.shape().0);
    let cost = (scope.items.cost() + count * (width / 2 + 4)).saturating_mul(rows);
    let (threads, tasks) = (work::useful_threads(backend, cost), work::task_count(backend, cost));
    let cuts_of_items = (rows / ITEMS_PER_HIT / scope.leaders.k()).max(1);
    // A block takes half of a core's cache, unless the threads need more blocks than that gives.
    let query_bytes = width.max(MOST_LANES) * size_of::<f32>()
        + list_bytes(scope.leaders.k(), rows) / cuts_of_items;
    let fitting = (cache_sizes().own / 2 / query_bytes).max(MOST_LANES);
    let blocks = count.div_ceil(fitting).next_multiple_of(threads.div_ceil(cuts_of_items));
    let block = count.div_ceil(blocks).next_multiple_of(MOST_LANES);
    let (blocks, tiles) = (count.div_ceil(block), Tiles::new(scope.items.layout()));
    let tasks = tasks.min(blocks.saturating_mul(cuts_of_items).next_multiple_of(threads));
    work::try_run(backend, &Parts::equal(blocks * tiles.count, tasks), (), |mut units, ()| {
        while !units.is_empty() {
            let (first, turn) = (units.start / tiles.count * block, units.start % tiles.count);
            let turns = turn..tiles.count.min(turn + units.len());
            units.start += turns.len();
            let queries = first..count.min(first + block);
            let mut lists = Shortlists::new(scope, queries, rows.min(turns.len() * TILE_ITEMS))?;
            let walk = Walk { scope, tiles: &tiles, turns };
            if lists.queries().count() <= FEW_QUERIES || width == 0 {
                walk.one_by_one(&mut lists)?;
            } else {
                vectorize!(simd => walk.in_panels(simd, &mut lists))?;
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
                items.products(&tile, values, &mut products);
                let slack = lists.nominator.slacks[query];
                for (row, &[product, squares]) in tile.rows.clone().zip(&products) {
                    let is_zero = || self.is_zero(items.values(tile.shard, row, &mut spare));
                    let Some(item) = lists.nominator.item(squares, is_zero) else { continue };
                    let best_case = product * item.scale + (slack * item.norm + item.shift);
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
    fn in_panels<S: Simd>(&self, simd: S, lists: &mut Shortlists<'_>) -> Result<()> {
        let (panels, allowed) = (Panels::new(simd, lists.queries())?, self.scope.filter.allowed());
        let mut spare = Buffer::scratch(GROUP * self.scope.queries.width())?;
        let mut outcomes = [Outcome::default(); GROUP];
        for tile in self.turns.clone().map(|turn| self.tiles.at(turn)) {
            lists.catch_up();
            let id = |row: usize| self.tiles.locator.id(tile.shard, row);
            let mut rest = tile
                .rows
                .clone()
                .filter(|&row| allowed.is_none_or(|mask| mask[id(row)]))
                .peekable();
            while rest.peek().is_some() {
                // A group that comes up short keeps stand-ins, whose nominations are ignored.
                let (mut items, mut ids, mut live) =
                    ([(&[][..], Terms::default()); GROUP], [0; GROUP], 0);
                for (spare, row) in
                    spare.chunks_exact_mut(self.scope.queries.width()).zip(&mut rest)
                {
                    let values = self.scope.items.values(tile.shard, row, spare);
                    if let Some(terms) =
                        lists.nominator.item(squares(simd, values), || self.is_zero(values))
                    {
                        (items[live], ids[live]) = ((values, terms), id(row));
                        live += 1;
                    }
                }
                if live == 0 {
                    continue;
                }
                let stand_in = items[0];
                items[live..].fill(stand_in);
                for first in panels.firsts() {
                    if panels.nominate(simd, first, &lists.nominator, &items, &mut outcomes) {
                        for (n, outcome) in outcomes[..live].iter().enumerate() {
                            enter(lists, first, ids[n], &items[n].1, outcome);
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Values that were rounded to zeros may stand for a vector that has a direction.
    #[cold]
    fn is_zero(&self, values: &[f32]) -> bool {
        !self.scope.items.is_rounded() && values.iter().all(|&value| value == 0.0)
    }
}

#[inline(always)]
fn enter(lists: &mut Shortlists<'_>, first: usize, id: usize, item: &Terms, outcome: &Outcome) {
    let mut bits = outcome.nominating;
    while bits != 0 {
        let lane = bits.trailing_zeros() as usize;
        lists.enter(first + lane, id, item, outcome.best_cases[lane]);
        bits &= bits - 1;
    }
}

/// The table's shards, each cut into as many tiles as the longest needs.
struct Tiles {
    locator: Locator,
    each: usize,
    count: usize,
}

impl Tiles {
    fn new((shards, locator): (usize, Locator)) -> Self {
        let each = locator.shard_rows(0).div_ceil(TILE_ITEMS);
        Self { locator, each, count: each * shards }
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
            ((last - from_end) / self.each, (last - from_end) % self.each * TILE_ITEMS);
        let rows = self.locator.shard_rows(shard);
        Run { shard, rows: first.min(rows)..rows.min(first + TILE_ITEMS) }
    }
}
