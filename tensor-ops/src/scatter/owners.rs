//! Cutting the destination's rows into ranges that receive about as many updates each.

use std::ops::Range;

use tensor_core::kernel::Indices;

use super::tally::{scale, scramble};

/// The most ranges there can be, so that a range's number is a byte.
const MOST_OWNERS: usize = 256;
/// More samples balance the ranges better, and take longer to sort on one thread.
const SAMPLES_PER_OWNER: usize = 8;
/// Enough to find the hot rows of a short index.
const LEAST_SAMPLES: usize = 128;
/// A longer index pays for a sample with every this many updates, up to [`AMPLE_SAMPLES`].
const UPDATES_PER_SAMPLE: usize = 512;
/// Enough that a few ranges come out within a few percent of even.
const AMPLE_SAMPLES: usize = 2048;
/// The size of the table that finds a row's owner. It should stay in L1 cache.
const BINS: usize = 4096;

/// Consecutive ranges that cover the rows, none of them empty.
///
/// They come from a sample of the index, so a row that gets many of the updates is a range of its
/// own. They decide who does the work, and never the result.
#[derive(Clone, Debug)]
pub(super) struct Owners {
    ends: Vec<usize>,
    /// The estimated fraction of the updates that go to each range.
    shares: Vec<f32>,
    busy_rows: usize,
}

impl Owners {
    /// About `wanted` ranges for `targets`, which are all below `rows`. There is at least one target.
    pub(super) fn new(targets: Indices<'_>, rows: usize, wanted: usize) -> Self {
        // A hot row can cut its neighbours' range short, which doubles the count at worst.
        let wanted = wanted.min(MOST_OWNERS / 2 - 1);
        let affordable = (targets.len() / UPDATES_PER_SAMPLE).min(AMPLE_SAMPLES);
        let count =
            (wanted * SAMPLES_PER_OWNER).max(LEAST_SAMPLES).max(affordable).min(targets.len());
        let draw = |n| targets.get(scale(scramble(n as u64), targets.len()));
        let mut sample = Vec::from_iter((0..count).map(draw));
        sample.sort_unstable();

        let quota = count.div_ceil(wanted);
        let spans = sample.iter().zip(&sample[count * 3 / 4..]).map(|(low, high)| high - low + 1);
        let busy_rows = spans.min().unwrap_or(rows);
        let mut owners = Self { ends: Vec::new(), shares: Vec::new(), busy_rows };
        let mut held = 0;
        let mut close = |end: usize, held: &mut usize| {
            owners.ends.push(end);
            owners.shares.push(std::mem::take(held) as f32 / count as f32);
        };
        let mut repeats = sample.chunk_by(|a, b| a == b).peekable();
        while let Some(same) = repeats.next() {
            if same.len() >= quota && held > 0 {
                close(same[0], &mut held);
            }
            held += same.len();
            if repeats.peek().is_none() {
                close(rows, &mut held);
            } else if held >= quota {
                close(same[0] + 1, &mut held);
            }
        }
        owners
    }

    pub(super) fn count(&self) -> usize {
        self.ends.len()
    }

    pub(super) fn rows(&self, owner: usize) -> Range<usize> {
        owner.checked_sub(1).map_or(0, |previous| self.ends[previous])..self.ends[owner]
    }

    pub(super) fn share(&self, owner: usize) -> f32 {
        self.shares[owner]
    }

    /// The length of the shortest range of rows that gets about three quarters of the updates.
    pub(super) fn busy_rows(&self) -> usize {
        self.busy_rows
    }

    /// A function from a row to its owner.
    pub(super) fn finder(&self) -> impl Fn(usize) -> u8 + Sync {
        // The table spans the cuts only, so it is as fine for a few hot rows of a huge destination.
        let (first, last) = (self.ends[0] - 1, self.rows(self.count() - 1).start);
        let shift = usize::BITS - (last.saturating_sub(first) / BINS).leading_zeros();
        let (mut table, mut owner) = ([0; BINS], 0);
        for (bin, entry) in table.iter_mut().enumerate() {
            while owner + 1 < self.count() && self.ends[owner] <= first + (bin << shift) {
                owner += 1;
            }
            *entry = owner as u8;
        }
        move |row| {
            let mut owner = table[(row.saturating_sub(first) >> shift).min(BINS - 1)];
            while row >= self.ends[usize::from(owner)] {
                owner += 1;
            }
            owner
        }
    }
}
