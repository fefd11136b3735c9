//! The walk over the whole table.
//!
//! The unit of work is a block of queries against a tile of items, so one query over many items and
//! many queries over few both use all threads.

use std::ops::Range;

use tensor_core::kernel::simd::{Simd, prefetch_after};
use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Buffer, Rows};
use tensor_core::{Backend, DType, Element, Result, vectorize};

use super::leaders::Leaders;
use super::metric::{Metric, Query};
use super::nominate::{GROUP, Item, Nominator};
use crate::rank::filter::Checked;
use crate::table::{Codec, Shard, Table};

/// Tasks take whole tiles, and look at the other tasks' progress once for each.
const TILE_ITEMS: usize = 384;
/// More scouts set the bar better, and break the run of memory that the hardware follows more often.
const TILES_PER_SCOUT: usize = 32;
/// A block of queries holds at most this many values, so that it stays in the L2 cache.
const BLOCK_VALUES: usize = 1 << 16;
/// Blocks are a multiple of this many queries, which fills the vectors of any instruction set.
const BLOCK_STEP: usize = 32;
/// This many queries are scored exactly in less time than a product of mostly empty vectors takes.
const FEW_QUERIES: usize = 2;

pub(super) struct Scan<'a, C: Codec> {
    pub(super) table: &'a Table<'a, C>,
    pub(super) queries: Rows<'a, f32>,
    pub(super) metric: Metric,
    pub(super) filter: &'a Checked<'a>,
    pub(super) leaders: &'a Leaders,
}

impl<C: Codec> Scan<'_, C> {
    pub(super) fn run(&self, backend: &dyn Backend) -> Result<()> {
        let (count, width) = (self.queries.count(), self.queries.width());
        let block =
            (BLOCK_VALUES / width.max(BLOCK_STEP)).max(BLOCK_STEP) / BLOCK_STEP * BLOCK_STEP;
        let shards = self.table.shards();
        let tiles = Tiles::new(&shards);
        let item_cost = self.table.row_cost() + count * (width / 2 + 4);
        let tasks = work::task_count(backend, item_cost.saturating_mul(self.table.nrows()));
        let blocks = Vec::from_iter(work::blocks(0..count, block));
        work::try_run(
            backend,
            &Parts::equal(blocks.len() * tiles.count(), tasks),
            (),
            |units, ()| {
                let mut unit = units.start;
                while unit < units.end {
                    let (block, first) = (&blocks[unit / tiles.count()], unit % tiles.count());
                    let numbers = first..tiles.count().min(first + units.end - unit);
                    unit += numbers.len();
                    let tiles = numbers.map(|turn| tiles.get(tiles.number_at(turn)));
                    if block.len() <= FEW_QUERIES || width == 0 {
                        self.score_all(block.clone(), tiles);
                    } else {
                        vectorize!(simd => self.score_nominees(simd, block.clone(), tiles))?;
                    }
                }
                Ok(())
            },
        )
    }

    fn widen(&self, block: Range<usize>) -> Vec<(usize, Query)> {
        Vec::from_iter(block.map(|number| {
            let mut query = Query::default();
            query.set(self.queries.row(number));
            (number, query)
        }))
    }

    fn score_all<'t>(
        &self,
        block: Range<usize>,
        tiles: impl Iterator<Item = Shard<'t, C::Stored>>,
    ) {
        let Self { metric, filter, leaders, .. } = *self;
        let (queries, mut contenders) = (self.widen(block), Vec::new());
        for tile in tiles {
            for (number, query) in &queries {
                let bar = leaders.bar(*number);
                vectorize!(simd => for (n, item) in tile.rows.iter().enumerate() {
                    let (id, score) = (tile.id(n), query.score::<C, _>(simd, metric, item));
                    if let Some(hit) = leaders.contender(bar, id, score)
                        && filter.passes(*number, id)
                    {
                        contenders.push(hit);
                    }
                });
                leaders.offer(*number, &mut contenders);
            }
        }
    }

    #[inline(always)]
    fn score_nominees<'t, S: Simd>(
        &self,
        simd: S,
        block: Range<usize>,
        tiles: impl Iterator<Item = Shard<'t, C::Stored>>,
    ) -> Result<()> {
        let Self { metric, filter, leaders, .. } = *self;
        let width = self.queries.width();
        let mut nominator = Nominator::new(simd, metric, self.queries.range(block.clone()))?;
        let mut decoded = Buffer::<f32>::scratch(GROUP * width)?;
        let (queries, mut nominees) = (self.widen(block), Vec::new());
        let mut contenders = vec![Vec::new(); queries.len()];
        for tile in tiles {
            for (slot, (number, query)) in queries.iter().enumerate() {
                nominator.set_bar(slot, query.norm, leaders.bar(*number).score());
            }
            let is_allowed = |&row: &usize| filter.allowed().is_none_or(|mask| mask[tile.id(row)]);
            let mut rest = (0..tile.rows.count()).filter(is_allowed).peekable();
            while rest.peek().is_some() {
                // A group that comes up short keeps stand-ins, whose nominations are ignored.
                let (mut items, mut rows, mut live) = ([Item::default(); GROUP], [0; GROUP], 0);
                for (spare, row) in decoded.chunks_exact_mut(width).zip(&mut rest) {
                    let stored = tile.rows.row(row);
                    prefetch_after(stored, 2 * GROUP * size_of_val(stored));
                    let values = match C::as_values(stored) {
                        Some(values) => values,
                        None => {
                            C::decode_row(simd, stored, spare);
                            spare
                        }
                    };
                    if let Some(item) = nominator.item(simd, values, C::Value::DTYPE == DType::F64)
                    {
                        (items[live], rows[live]) = (item, row);
                        live += 1;
                    }
                }
                if live == 0 {
                    continue;
                }
                let stand_in = items[0];
                items[live..].fill(stand_in);
                for panel in 0..nominator.panels() {
                    nominator.nominate(simd, panel, &items, &mut nominees);
                }
                for (slot, n) in nominees.drain(..) {
                    let ((number, query), id) = (&queries[slot], tile.id(rows[n]));
                    if n < live && filter.passes(*number, id) {
                        let score = query.score::<C, S>(simd, metric, tile.rows.row(rows[n]));
                        let contenders = &mut contenders[slot];
                        contenders.extend(leaders.contender(leaders.bar(*number), id, score));
                        if contenders.len() >= leaders.batch() {
                            leaders.offer(*number, contenders);
                            nominator.set_bar(slot, query.norm, leaders.bar(*number).score());
                        }
                    }
                }
            }
        }
        for ((number, _), contenders) in queries.iter().zip(&mut contenders) {
            leaders.offer(*number, contenders);
        }
        Ok(())
    }
}

/// The table's shards, cut into numbered tiles.
struct Tiles<'a, 't, S> {
    shards: &'a [Shard<'t, S>],
    /// The number of tiles before each shard, and in all.
    starts: Vec<usize>,
}

impl<'a, 't, S> Tiles<'a, 't, S> {
    fn new(shards: &'a [Shard<'t, S>]) -> Self {
        let mut starts = vec![0];
        for (number, shard) in shards.iter().enumerate() {
            starts.push(starts[number] + shard.rows.count().div_ceil(TILE_ITEMS));
        }
        Self { shards, starts }
    }

    fn count(&self) -> usize {
        self.starts[self.shards.len()]
    }

    /// The tile whose `turn` it is. A few scouts from all over the table come first, from its end
    /// back: if scores rise through it, every item would otherwise beat the bar set before it.
    fn number_at(&self, turn: usize) -> usize {
        let last = self.count() - 1;
        let from_end = match turn < self.count().div_ceil(TILES_PER_SCOUT) {
            true => turn * TILES_PER_SCOUT,
            false => (last - turn) + (last - turn) / (TILES_PER_SCOUT - 1) + 1,
        };
        last - from_end
    }

    fn get(&self, tile: usize) -> Shard<'t, S> {
        let number = self.starts.partition_point(|&start| start <= tile) - 1;
        let (shard, first) = (&self.shards[number], (tile - self.starts[number]) * TILE_ITEMS);
        let rows = shard.rows.range(first..shard.rows.count().min(first + TILE_ITEMS));
        Shard { rows, first_id: shard.id(first), id_step: shard.id_step }
    }
}
