//! Numbering the distinct words of a list in the order of their first appearance.
//!
//! Every hash table here is meant to stay in a core's cache. While the distinct words are few, each
//! thread numbers a stretch of the list, and the stretches are merged. When they are many, the words
//! are first dealt into buckets by their hash.

use std::hint::select_unpredictable;

use hashbrown::HashTable;
use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{Buckets, Buffer, WORD, for_each_mark, lists};
use tensor_core::{Backend, Result, vectorize};
use tensor_ragged::kernel::{RaggedRowsMut, Splits, splits_of};

use super::words::{BLOCK, Entry, Seed};

/// What finding a word in a table costs.
const PROBE_COST: usize = 3 * SCALAR_STEP;
/// With more distinct words than this, a stretch's table is slower than dealing into buckets.
const MOST_PER_STRETCH: usize = 1 << 16;
/// Threads give up on stretches if more than one word in this many is new, since the merge is serial.
const LEAST_REPEATS: usize = 8;
/// The words that a bucket is meant to hold, and the most buckets, which are all written at once.
const BUCKET_LEN: usize = 1 << 12;
const MOST_BUCKETS: usize = 1 << 9;
/// Picks bits of a hash that a table uses neither for a place nor as a tag.
const BUCKET_SHIFT: u32 = 40;
/// The buckets' results go back to this many positions at a time, which stay in cache meanwhile.
const RETURNED: usize = 1 << 15;

/// The distinct words, by number.
#[derive(Default)]
pub(super) struct Numbering {
    /// Where each first appears.
    pub(super) firsts: Vec<usize>,
    pub(super) counts: Vec<i64>,
}

impl Numbering {
    /// Numbers `words`, and writes each one's number to `ids`.
    pub(super) fn new(
        backend: &dyn Backend,
        seed: &Seed,
        words: &[u64],
        ids: &mut [i64],
    ) -> Result<Self> {
        match by_stretches(backend, seed, words, ids)? {
            Some(numbering) => Ok(numbering),
            None => by_buckets(backend, seed, words, ids),
        }
    }

    /// Counts `count` more of the word `id`. If that is the next number, it is new at `position`.
    #[inline(always)]
    pub(super) fn count(&mut self, id: usize, position: usize, count: i64) -> Result<()> {
        match self.counts.get_mut(id) {
            Some(total) => *total += count,
            None => {
                lists::push(&mut self.firsts, position)?;
                lists::push(&mut self.counts, count)?;
            }
        }
        Ok(())
    }
}

/// A numbering that is under way.
#[derive(Default)]
struct Tally {
    table: HashTable<Entry>,
    found: Numbering,
}

impl Tally {
    /// Starts afresh, with room for `distinct` words.
    fn reset(&mut self, seed: &Seed, distinct: usize) -> Result<()> {
        self.table.clear();
        self.found.firsts.clear();
        self.found.counts.clear();
        lists::reserve(&mut self.found.firsts, distinct)?;
        lists::reserve(&mut self.found.counts, distinct)?;
        seed.reserve(&mut self.table, distinct)
    }

    /// Counts `word`, and gives its number.
    #[inline(always)]
    fn add(&mut self, seed: &Seed, word: u64, position: usize, count: i64) -> Result<usize> {
        let id = match self.table.find(seed.hash(word), |entry| entry.0 == word) {
            Some(entry) => entry.1,
            None => {
                let id = self.table.len();
                seed.insert(&mut self.table, (word, id))?;
                id
            }
        };
        self.found.count(id, position, count).map(|()| id)
    }
}

/// Gives up if the distinct words are too many.
fn by_stretches(
    backend: &dyn Backend,
    seed: &Seed,
    words: &[u64],
    ids: &mut [i64],
) -> Result<Option<Numbering>> {
    let threads = work::useful_threads(backend, words.len().saturating_mul(PROBE_COST));
    let stretches = Parts::equal(words.len(), threads);
    let most = match threads {
        // `Buckets` holds a word in a `usize`.
        _ if usize::BITS < u64::BITS => usize::MAX,
        1 => MOST_PER_STRETCH,
        _ => MOST_PER_STRETCH.min(words.len() / threads / LEAST_REPEATS),
    };
    let tallies = work::map(backend, stretches.cut(&mut *ids), |(own, ids)| {
        let mut tally = Tally::default();
        tally.reset(seed, own.len().min(most).min(MOST_PER_STRETCH))?;
        for (block, ids) in work::blocks(own, BLOCK).zip(ids.chunks_mut(BLOCK)) {
            for ((position, &word), id) in block.clone().zip(&words[block]).zip(ids) {
                *id = tally.add(seed, word, position, 1)? as i64;
            }
            if tally.table.len() > most {
                return Ok(None);
            }
        }
        Ok(Some(tally))
    });
    let Some(mut tallies) = tallies.into_iter().collect::<Result<Option<Vec<_>>>>()? else {
        return Ok(None);
    };

    let mut whole = tallies.remove(0);
    let renumberings = lists::try_collect(tallies.iter().map(|Tally { found, .. }| {
        let distinct = found.firsts.iter().zip(&found.counts);
        lists::try_collect(distinct.map(|(&at, &count)| whole.add(seed, words[at], at, count)))
    }))?;
    for ((_, ids), new) in stretches.cut(ids).skip(1).zip(&renumberings) {
        work::run(backend, &Parts::even(backend, ids.len(), SCALAR_STEP), ids, |_, ids| {
            ids.iter_mut().for_each(|id| *id = new[*id as usize] as i64);
        });
    }
    Ok(Some(whole.found))
}

fn by_buckets(
    backend: &dyn Backend,
    seed: &Seed,
    words: &[u64],
    ids: &mut [i64],
) -> Result<Numbering> {
    let least = work::task_count(backend, words.len().saturating_mul(PROBE_COST));
    let count = (words.len() / BUCKET_LEN).max(least).next_power_of_two().min(MOST_BUCKETS);
    let bucket_of = |word: usize| (seed.hash(word as u64) >> BUCKET_SHIFT) as usize & (count - 1);
    let mut buckets = Buckets::new(backend, words.into(), count, bucket_of)?;
    let mut buckets = lists::collect(buckets.iter_mut())?;

    // A word's first entry becomes its count, and each other the inverted position of the first.
    let parts = Parts::equal(count, least);
    work::try_run(backend, &parts, &mut *buckets, |_, buckets| {
        let mut tally = Tally::default();
        for entries in buckets {
            tally.reset(seed, entries.len().min(2 * words.len() / count))?;
            for n in 0..entries.len() {
                let id = tally.add(seed, entries[n][0] as u64, n, 1)?;
                entries[n][0] = !entries[tally.found.firsts[id]][1];
            }
            for (&n, &count) in tally.found.firsts.iter().zip(&tally.found.counts) {
                entries[n][0] = count as usize;
            }
        }
        Ok(())
    })?;

    let mut is_first = Buffer::<u64>::scratch(words.len().div_ceil(WORD))?;
    let stretch = RETURNED.min(words.len().div_ceil(least).next_multiple_of(WORD));
    let pieces = ids.chunks_mut(stretch).zip(is_first.chunks_mut(stretch / WORD)).enumerate();
    work::for_each(backend, pieces, |(piece, (ids, is_first))| {
        let start = piece * stretch;
        for entries in &buckets {
            let own = &entries[entries.partition_point(|&[_, position]| position < start)..];
            for &[result, position] in own {
                let Some(id) = ids.get_mut(position - start) else { break };
                *id = result as i64;
            }
        }
        for (bits, ids) in is_first.iter_mut().zip(ids.chunks(WORD)) {
            *bits = ids.iter().rev().fold(0, |bits, &id| bits << 1 | u64::from(id > 0));
        }
    });
    rank_firsts(backend, &is_first, ids)
}

/// Turns what [`by_buckets`] leaves in `ids` into numbers: that of a word is how many other words
/// appear first before it.
fn rank_firsts(backend: &dyn Backend, is_first: &[u64], ids: &mut [i64]) -> Result<Numbering> {
    let before = splits_of(backend, is_first.len(), &|n| is_first[n].count_ones() as usize)?;
    let before = Splits::trusted(before.as_slice());
    let rank = |position: usize| {
        let earlier = is_first[position / WORD] & !(u64::MAX << (position % WORD));
        before.as_slice()[position / WORD] + i64::from(earlier.count_ones())
    };
    let distinct = before.items();
    let mut found =
        Numbering { firsts: lists::filled(0, distinct)?, counts: lists::filled(0, distinct)? };
    let outputs = (
        RaggedRowsMut { values: &mut found.firsts, splits: before, width: 1 },
        RaggedRowsMut { values: &mut found.counts, splits: before, width: 1 },
    );
    let parts = Parts::even(backend, is_first.len(), WORD * SCALAR_STEP);
    let pieces = parts.cut(outputs).map({
        let mut rest = ids;
        move |(own, outputs)| {
            let ids = rest.split_off_mut(..rest.len().min(own.len() * WORD));
            (own, outputs, ids.expect("the length was clamped"))
        }
    });
    work::for_each(backend, pieces, |(own, (mut firsts, mut counts), ids)| {
        vectorize!(@256 _simd => for ((n, word), ids) in own.enumerate().zip(ids.chunks_mut(WORD)) {
            for_each_mark(is_first[word], firsts.row(n), |first, bit| *first = word * WORD + bit);
            for_each_mark(is_first[word], counts.row(n), |count, bit| *count = ids[bit]);
            for (position, id) in (word * WORD..).zip(ids) {
                *id = rank(select_unpredictable(*id > 0, position, !*id as usize));
            }
        });
    });
    Ok(found)
}
