//! Which shard holds which id.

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

/// Divides by multiplying with a reciprocal, which is exact while both numbers fit in 31 bits.
#[derive(Clone, Copy, Debug)]
struct Divisor {
    value: usize,
    /// `2^63 / value`, rounded up, or `None` if the numbers are too large for it.
    reciprocal: Option<u64>,
}

impl Divisor {
    /// For dividends below `bound`. Division by zero gives zero.
    #[inline]
    fn new(value: usize, bound: usize) -> Self {
        let reciprocal = match value {
            0 => Some(0),
            _ => (value.max(bound) < 1 << 31).then(|| (1u64 << 63).div_ceil(value as u64)),
        };
        Self { value, reciprocal }
    }

    #[inline(always)]
    fn divide(self, dividend: usize) -> usize {
        match self.reciprocal {
            Some(reciprocal) => {
                ((u128::from(reciprocal) * u128::from(2 * dividend as u64)) >> 64) as usize
            }
            None => dividend / self.value,
        }
    }
}
