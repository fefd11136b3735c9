//! Which shard holds which id.

use crate::base::divisor::Divisor;
use crate::index::indices::Indices;

/// How a table's ids are dealt to its `n` shards. Either way, the first `rows % n` shards hold one
/// row more than the others.
///
/// ```text
/// 7 rows, 3 shards    Mod: [0 3 6] [1 4] [2 5]    Div: [0 1 2] [3 4] [5 6]
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Partition {
    /// Id `i` is row `i / n` of shard `i % n`. TensorFlow 1's default.
    #[default]
    Mod,
    /// Each shard holds a contiguous range of ids. What TensorFlow 2 uses.
    Div,
}

/// Where an id lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Location {
    /// The shard's number.
    pub shard: usize,
    /// The row within that shard.
    pub row: usize,
}

/// Maps ids to locations and back, without a division instruction.
#[derive(Clone, Copy, Debug)]
pub struct Locator {
    partition: Partition,
    shards: Divisor,
    /// The rows of a shorter shard, and of a longer one.
    short: Divisor,
    long: Divisor,
    /// How many shards are of the longer kind.
    longer: usize,
}

impl Locator {
    /// For a table of `rows` rows in `shards` shards, of which there is at least one.
    #[inline]
    pub fn new(rows: usize, shards: usize, partition: Partition) -> Self {
        let short = rows / shards;
        Self {
            partition,
            shards: Divisor::new(shards, rows),
            short: Divisor::new(short, rows),
            long: Divisor::new(short + 1, rows),
            longer: rows % shards,
        }
    }

    /// The number of rows in `shard`.
    #[inline(always)]
    pub fn shard_rows(&self, shard: usize) -> usize {
        self.short.value + usize::from(shard < self.longer)
    }

    /// Where `id` lives. It must be inside the table.
    #[inline(always)]
    pub fn locate(&self, id: usize) -> Location {
        let (shard, row) = match self.partition {
            Partition::Mod => {
                let row = self.shards.divide(id);
                (id - row * self.shards.value, row)
            }
            Partition::Div => {
                // Each quotient is right on its own side of the last long shard and too small on
                // the other, so no branch is needed.
                let if_short = self.short.divide(id.saturating_sub(self.longer));
                let shard = self.long.divide(id).max(if_short);
                (shard, id - self.id(shard, 0))
            }
        };
        Location { shard, row }
    }

    /// [`locate`](Self::locate) for many ids at once, as `shard << 32 | row`. It declines if the
    /// table is too large for that.
    pub(super) fn locate_all(&self, ids: Indices<'_>, out: &mut [u64]) -> Option<()> {
        let (by_shards, by_short, by_long) =
            (self.shards.as_narrow()?, self.short.as_narrow()?, self.long.as_narrow()?);
        let [shards, short, longer] =
            [self.shards.value, self.short.value, self.longer].map(|n| n as u32);
        let times = |a: u32, b: u32| u64::from(a) * u64::from(b);
        crate::vectorize!(@256 _simd => match self.partition {
            Partition::Mod => ids.map_narrow(out, |id| {
                (u64::from(id) - times(by_shards(id), shards)) << 32 | u64::from(by_shards(id))
            }),
            Partition::Div => ids.map_narrow(out, |id| {
                let shard = by_long(id).max(by_short(id.saturating_sub(longer)));
                u64::from(shard) << 32 | (u64::from(id - shard.min(longer)) - times(shard, short))
            }),
        });
        Some(())
    }

    /// The id of a shard's row.
    #[inline(always)]
    pub fn id(&self, shard: usize, row: usize) -> usize {
        match self.partition {
            Partition::Mod => row * self.shards.value + shard,
            Partition::Div => shard * self.short.value + shard.min(self.longer) + row,
        }
    }

    /// How far apart the ids of a shard's neighbouring rows are.
    #[inline(always)]
    pub fn id_step(&self) -> usize {
        match self.partition {
            Partition::Mod => self.shards.value,
            Partition::Div => 1,
        }
    }
}
