//! The walk over the whole table.
//!
//! The unit of work is a block of queries against a tile of items, so one query over many items and
//! many queries over few both use all threads.

use std::ops::Range;

use tensor_core::kernel::simd::{LINE, prefetch};
use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Buffer, Rows, RowsMut};
use tensor_core::{Backend, Result, vectorize};

use super::leaders::Leaders;
use super::metric::{Metric, Query};
use super::nominate::{Products, STEP};
use crate::table::{Codec, Shard, Table};
use crate::top_k::filter::Checked;

/// A block's products with a tile should stay in the L2 cache, yet be enough to repay the packing.
const BLOCK_QUERIES: usize = 256;
const TILE_ITEMS: usize = 384;
/// Wide rows make blocks and tiles shorter, so that neither holds more than this many values.
const MOST_VALUES: usize = 1 << 18;
/// With fewer queries, scoring every item exactly is quicker than a matrix product.
const NOMINATE_FROM: usize = 3;
/// How far ahead of an exact scan to prefetch, in bytes.
const PREFETCH_DISTANCE: usize = 2048;

pub(super) struct Scan<'a, C: Codec> {
    pub(super) table: &'a Table<'a, C>,
    /// Contiguous.
    pub(super) queries: Rows<'a, f32>,
    pub(super) metric: Metric,
    pub(super) filter: &'a Checked<'a>,
    pub(super) leaders: &'a Leaders,
}

impl<C: Codec> Scan<'_, C> {
    pub(super) fn run(&self, backend: &dyn Backend) -> Result<()> {
        let (count, width) = (self.queries.count(), self.queries.width());
        let most_rows = (MOST_VALUES / width.max(1)).max(STEP);
        let blocks = Parts::equal(count, count.div_ceil(BLOCK_QUERIES.min(most_rows)));
        let (tile_items, shards) = (TILE_ITEMS.min(most_rows), self.table.shards());
        let tiles = Tiles::new(&shards, tile_items);
        let item_cost = self.table.row_cost() + count * (width / 2 + 4);
        let tasks = work::task_count(backend, item_cost.saturating_mul(self.table.nrows()));
        let blocks = Vec::from_iter(blocks.ranges());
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
                    let tiles = numbers.map(|number| tiles.get(number));
                    if block.len() < NOMINATE_FROM || width == 0 {
                        self.score_all(block.clone(), tiles);
                    } else {
                        self.score_nominees(
                            block.clone(),
                            tiles,
                            tile_items.min(self.table.nrows()),
                        )?;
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
                    for line in 0..size_of_val(item).min(PREFETCH_DISTANCE).div_ceil(LINE) {
                        prefetch(item.as_ptr().wrapping_byte_add(PREFETCH_DISTANCE + line * LINE));
                    }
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

    fn score_nominees<'t>(
        &self,
        block: Range<usize>,
        tiles: impl Iterator<Item = Shard<'t, C::Stored>>,
        tile_items: usize,
    ) -> Result<()> {
        let Self { metric, filter, leaders, .. } = *self;
        let (count, width) = (block.len(), self.queries.width());
        let matrix =
            self.queries.range(block.clone()).as_slice().expect("the queries are contiguous");
        let mut products = Products::new(metric, width, count, tile_items)?;
        let mut decoded = Buffer::scratch(tile_items * width)?;
        let (queries, mut contenders) = (self.widen(block), Vec::new());
        for tile in tiles {
            let items = tile.rows.count();
            vectorize!(simd => {
                let values = match tile.rows.as_slice().and_then(C::as_values) {
                    Some(values) => values,
                    None => {
                        let mut rows = RowsMut::new(&mut decoded[..items * width], items, width);
                        for (item, out) in tile.rows.iter().zip(rows.iter_mut()) {
                            C::decode_row(simd, item, out);
                        }
                        &decoded[..items * width]
                    }
                };
                products.compute(matrix, values);
                for (row, (number, query)) in queries.iter().enumerate() {
                    let mut from = 0;
                    loop {
                        let bar = leaders.bar(*number);
                        let cutoff = products.cutoff(query.norm, bar);
                        let Some((first, mut bits)) = products.next_nominees(row, from, cutoff) else {
                            break;
                        };
                        while bits != 0 {
                            let n = first + bits.trailing_zeros() as usize;
                            if filter.passes(*number, tile.id(n)) {
                                let score = query.score::<C, _>(simd, metric, tile.rows.row(n));
                                contenders.extend(leaders.contender(bar, tile.id(n), score));
                            }
                            bits &= bits - 1;
                        }
                        leaders.offer(*number, &mut contenders);
                        from = first + STEP;
                    }
                }
            });
        }
        Ok(())
    }
}

/// The table's shards, cut into numbered tiles.
struct Tiles<'a, 't, S> {
    shards: &'a [Shard<'t, S>],
    size: usize,
    /// The number of tiles before each shard, and in all.
    starts: Vec<usize>,
}

impl<'a, 't, S> Tiles<'a, 't, S> {
    fn new(shards: &'a [Shard<'t, S>], size: usize) -> Self {
        let mut starts = vec![0];
        for (number, shard) in shards.iter().enumerate() {
            starts.push(starts[number] + shard.rows.count().div_ceil(size));
        }
        Self { shards, size, starts }
    }

    fn count(&self) -> usize {
        self.starts[self.shards.len()]
    }

    fn get(&self, tile: usize) -> Shard<'t, S> {
        let number = self.starts.partition_point(|&start| start <= tile) - 1;
        let (shard, first) = (&self.shards[number], (tile - self.starts[number]) * self.size);
        let rows = shard.rows.range(first..shard.rows.count().min(first + self.size));
        Shard { rows, first_id: shard.id(first), id_step: shard.id_step }
    }
}
