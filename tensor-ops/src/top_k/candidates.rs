//! The best k of a line where k is a good part of it: guess the k-th key from a sample, keep what is
//! at least as good, and sort that.

use std::ops::Range;

use tensor_core::Result;
use tensor_core::kernel::work::{self, Parts};

use super::lanes::MAX_K;
use super::line::{BLOCK, Line, Selector, Sieve};
use crate::crew::Crew;
use crate::rank::order::Key;
use crate::rank::positions::{best_positions, best_positions_unsorted};
use crate::rank::quicksort::{self, spread_positions};
use crate::room::Room;

/// Shorter lines cost less to partition whole than to sample.
pub(super) const SAMPLED_FROM: usize = 2048;
/// Neighbours that are sampled together, for the price of one.
const RUN: usize = 8;

/// A key that the winners very likely reach, and about how many values do at most.
#[derive(Clone, Copy)]
struct Guess<K> {
    bound: K,
    most: usize,
}

impl Selector {
    pub(super) fn rank_candidates<K: Key>(
        &mut self,
        crew: Crew<'_>,
        line: Line<'_, K>,
        out: &mut [i64],
    ) -> Result<()> {
        let guess = match line.allowed {
            Some(_) => Some(Guess { bound: K::LAST, most: line.len }),
            None => self.guess(line, out.len())?,
        };
        if let Some(guess) = guess
            && self.rank_within(crew, line, guess, out)?
        {
            return Ok(());
        }
        let keys = self.keys.take_as::<K>(line.len)?;
        crew.fill(keys, 2 * size_of::<K>(), &|start, keys| {
            line.write(start..start + keys.len(), keys)
        });
        rank(crew, keys, self.unsorted, &mut self.sorting, out)
    }

    /// `None` if a guess would not rule out enough to pay.
    fn guess<K: Key>(&mut self, line: Line<'_, K>, k: usize) -> Result<Option<Guess<K>>> {
        if line.len < SAMPLED_FROM {
            return Ok(None);
        }
        let count = sampled_runs(line.len).count() * RUN;
        let expected = k as f64 / line.len as f64 * count as f64;
        // Three standard deviations: about one guess in a thousand falls short.
        let rank = (expected + 3.0 * expected.sqrt()) as usize + RUN;
        if rank >= count / 2 {
            return Ok(None);
        }
        let sample = self.keys.take_as::<K>(count)?;
        for (run, keys) in sampled_runs(line.len).zip(sample.chunks_mut(RUN)) {
            line.write(run, keys);
        }
        quicksort::sort(Crew::Alone, sample, self.sorting[0].take_as(count)?, rank + 1);
        Ok(Some(Guess { bound: sample[rank], most: line.len / count * rank * 2 }))
    }

    /// Returns whether the guess left enough candidates, and not too many.
    fn rank_within<K: Key>(
        &mut self,
        crew: Crew<'_>,
        line: Line<'_, K>,
        Guess { bound, most }: Guess<K>,
        out: &mut [i64],
    ) -> Result<bool> {
        let parts = Parts::equal(line.len, crew.threads(line.len * work::SCALAR_STEP / 2));
        let room = most.div_ceil(parts.count());
        let keys = self.keys.take_as::<K>(parts.count() * room)?;
        let positions = self.positions.take_as::<i64>(keys.len())?;
        let pieces = parts.ranges().zip(keys.chunks_mut(room).zip(positions.chunks_mut(room)));
        let counts = work::map(crew.backend(), pieces, |(range, (keys, positions))| {
            line.collect(range, bound, keys, positions)
        });
        let mut found = 0;
        for (part, count) in counts.into_iter().enumerate() {
            let Some(count) = count else { return Ok(false) };
            if part > 0 {
                keys.copy_within(part * room..part * room + count, found);
                positions.copy_within(part * room..part * room + count, found);
            }
            found += count;
        }
        if found < out.len() {
            return Ok(false);
        }
        rank(crew, &keys[..found], self.unsorted, &mut self.sorting, out)?;
        crew.fill(out, work::SCALAR_STEP, &|_, out| {
            out.iter_mut().for_each(|slot| *slot = positions[*slot as usize]);
        });
        Ok(true)
    }
}

/// Whether lanes take a line depends on the backend, and they sort. So as few as they take are always
/// sorted, and the order is the same on every backend.
fn rank<K: Key>(
    crew: Crew<'_>,
    keys: &[K],
    unsorted: bool,
    rooms: &mut [Room; 2],
    out: &mut [i64],
) -> Result<()> {
    match unsorted && out.len() > MAX_K {
        true => best_positions_unsorted(keys, rooms, out),
        false => best_positions(crew, keys, rooms, out),
    }
}

fn sampled_runs(len: usize) -> impl Iterator<Item = Range<usize>> {
    spread_positions(len / RUN, len.isqrt() / 2).map(|run| run * RUN..(run + 1) * RUN)
}

impl<K: Key> Line<'_, K> {
    /// Writes the candidates in `range`, in order. Returns how many they are, unless they do not fit.
    fn collect(
        self,
        range: Range<usize>,
        bound: K,
        keys: &mut [K],
        positions: &mut [i64],
    ) -> Option<usize> {
        let (mut sieve, mut count) = (Sieve::new(), 0);
        for block in work::blocks(range, BLOCK) {
            self.prefetch_after(block.clone());
            let found = sieve.sift(self, block, bound);
            let places = count..count + found.len();
            count = places.end;
            let slots = keys.get_mut(places.clone())?.iter_mut().zip(&mut positions[places]);
            for (slot, (key, position)) in slots.zip(found) {
                (*slot.0, *slot.1) = (key, position as i64);
            }
        }
        Some(count)
    }
}

#[cfg(test)]
mod tests {
    use super::super::keys::Ranked;
    use super::*;
    use crate::Order;

    /// No input is sure to mislead the sample unless it knows where that looks.
    #[test]
    fn a_sample_that_sees_only_the_best_values_loses_none_of_the_rest() {
        let (mut values, k) = (vec![0; 4000], 600);
        sampled_runs(values.len()).for_each(|run| values[run].fill(1));
        let mut expected = Vec::from_iter(0..values.len() as i64);
        expected.sort_by_key(|&position| -values[position as usize]);

        let (mut selector, mut best) = (Selector::default(), vec![0; k]);
        let keys = &Ranked::line(&values, Order::Largest);
        let line = Line::<i32> { keys, row: 0, len: values.len(), allowed: None };
        assert_eq!(selector.guess(line, k).unwrap().map(|guess| guess.bound), Some(!1));
        selector.select(Crew::Alone, line, &mut best).unwrap();
        assert_eq!(best, expected[..k]);
    }
}
