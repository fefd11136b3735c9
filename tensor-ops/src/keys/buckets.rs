//! Numbering many distinct keys: their words are dealt into buckets that each fit a core's cache.

use std::hint::select_unpredictable;

use tensor_core::kernel::simd::prefetch_row;
use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{Buckets, Buffer, Contiguous, WORD, for_each_mark, lists};
use tensor_core::{Backend, Result, Tensor, vectorize};
use tensor_ragged::kernel::{RaggedRowsMut, Splits, splits_of};

use super::blocks::BLOCK;
use super::list::KeyList;
use super::numbering::Counted;
use super::table::WordTable;
use super::words::{Seed, confirm, word_cost};

/// The words that a bucket is meant to hold, and the most buckets, which are all written at once.
const BUCKET_LEN: usize = 1 << 12;
const MOST_BUCKETS: usize = 1 << 8;
/// What a pass over the buckets spends on a word.
const STEP_COST: usize = 8 * SCALAR_STEP;
/// Picks bits of a hash that a table does not use.
const BUCKET_SHIFT: u32 = 40;
/// The buckets' results go back to this many positions at a time, which stay in cache meanwhile.
const RETURNED: usize = 1 << 15;

/// Gives up if two long strings turn out to share a word.
pub(super) fn by_buckets(
    backend: &dyn Backend,
    keys: KeyList<'_>,
    ids: &mut [i64],
) -> Result<Option<Counted>> {
    number_words(backend, keys, &all_words(backend, &Seed::random(), keys)?, ids)
}

fn all_words<'a>(
    backend: &dyn Backend,
    seed: &Seed,
    keys: KeyList<'a>,
) -> Result<Contiguous<'a, u64>> {
    if let KeyList::Integers(integers) = keys {
        return Ok(Contiguous::Borrowed(integers));
    }
    let mut words = Buffer::scratch(keys.len())?;
    let parts = Parts::even(backend, keys.len(), word_cost(keys));
    work::run(backend, &parts, &mut *words, |own, words| {
        let blocks = keys.range(own).blocks().zip(words.chunks_mut(BLOCK));
        blocks.for_each(|(keys, words)| _ = seed.words(keys, words));
    });
    Ok(Contiguous::Copied(words))
}

fn number_words(
    backend: &dyn Backend,
    keys: KeyList<'_>,
    words: &[u64],
    ids: &mut [i64],
) -> Result<Option<Counted>> {
    let tasks = work::task_count(backend, words.len().saturating_mul(STEP_COST));
    let count = (words.len() / BUCKET_LEN).max(tasks).next_power_of_two().min(MOST_BUCKETS);
    let seed = Seed::random();
    let bucket_of = |word: usize| (seed.hash(word as u64) >> BUCKET_SHIFT) as usize & (count - 1);
    let mut buckets = Buckets::new(backend, words.into(), count, bucket_of)?;
    let mut buckets = lists::collect(buckets.iter_mut())?;
    work::try_run(backend, &Parts::equal(count, tasks), &mut *buckets, |_, buckets| {
        let (mut table, mut firsts) = (WordTable::new(seed.clone()), Vec::new());
        table.reserve(words.len() / count)?;
        buckets.iter_mut().try_for_each(|entries| link(entries, &mut table, &mut firsts))
    })?;
    let is_first = collect_links(backend, &buckets, ids)?;
    let (firsts, counts) = rank_firsts(backend, &is_first, ids)?;

    let values = keys.take(backend, (&*firsts).into(), &[firsts.len()])?;
    let parts = Parts::even(backend, ids.len(), word_cost(keys));
    let confirmed = work::map(backend, parts.ranges(), |own| {
        let mut blocks = keys.range(own.clone()).blocks().zip(ids[own].chunks(BLOCK));
        blocks.all(|(keys, ids)| confirm(keys, ids, values.list()))
    });
    Ok((!confirmed.contains(&false)).then_some((values, counts)))
}

/// Replaces the word in each of a bucket's entries by a link: its count if this is its first entry,
/// and otherwise the position of the first, with the bits inverted. The rest is room to reuse.
fn link(
    entries: &mut [[usize; 2]],
    table: &mut WordTable,
    firsts: &mut Vec<[usize; 3]>,
) -> Result<()> {
    table.truncate(0);
    firsts.clear();
    let (mut words, mut ids) = ([0; BLOCK], [0; BLOCK]);
    for (start, entries) in (0..).step_by(BLOCK).zip(entries.chunks_mut(BLOCK)) {
        let (words, ids) = (&mut words[..entries.len()], &mut ids[..entries.len()]);
        words.iter_mut().zip(&*entries).for_each(|(word, entry)| *word = entry[0] as u64);
        for n in table.guess(words, ids, true).iter() {
            ids[n] = match table.find(words[n], |_| true) {
                Some(id) => id,
                None => lists::push(firsts, [start + n, entries[n][1], 0])
                    .and_then(|()| table.push(words[n]))?,
            } as i64;
        }
        for ([link, _], &id) in entries.iter_mut().zip(&*ids) {
            let [_, position, count] = &mut firsts[id as usize];
            (*link, *count) = (!*position, *count + 1);
        }
    }
    firsts.iter().for_each(|&[entry, _, count]| entries[entry][0] = count);
    Ok(())
}

/// Puts the buckets' links in input order, and gives a bit for each that says whether it is a count.
fn collect_links(
    backend: &dyn Backend,
    buckets: &[&mut [[usize; 2]]],
    links: &mut [i64],
) -> Result<Buffer<u64>> {
    let mut is_first = Buffer::scratch(links.len().div_ceil(WORD))?;
    // Finding its place in every bucket is dear, so a thread does it once.
    let threads = work::useful_threads(backend, links.len().saturating_mul(STEP_COST));
    let share = is_first.len().div_ceil(threads);
    let shares = links.chunks_mut(share * WORD).zip(is_first.chunks_mut(share)).enumerate();
    work::try_for_each(backend, shares, |(task, (links, is_first))| {
        let first = task * share * WORD;
        let mut rests = lists::collect(buckets.iter().map(|entries| {
            &entries[entries.partition_point(|&[_, position]| position < first)..]
        }))?;
        let pieces = links.chunks_mut(RETURNED).zip(is_first.chunks_mut(RETURNED / WORD));
        for (start, (links, is_first)) in (first..).step_by(RETURNED).zip(pieces) {
            for bucket in 0..rests.len() {
                prefetch_row(rests[(bucket + 2) % rests.len()]);
                let mut rest = rests[bucket];
                while let [[link, position], later @ ..] = rest
                    && let Some(slot) = links.get_mut(position - start)
                {
                    (*slot, rest) = (*link as i64, later);
                }
                rests[bucket] = rest;
            }
            for (bits, links) in is_first.iter_mut().zip(links.chunks(WORD)) {
                *bits = links.iter().rev().fold(0, |bits, &link| bits << 1 | u64::from(link > 0));
            }
        }
        Ok(())
    })?;
    Ok(is_first)
}

/// Turns links into numbers: that of a word is how many others appear first before it does. Gives
/// each number's first position and its count.
fn rank_firsts(
    backend: &dyn Backend,
    is_first: &[u64],
    mut links: &mut [i64],
) -> Result<(Buffer<usize>, Tensor<i64>)> {
    let before = splits_of(backend, is_first.len(), &|n| is_first[n].count_ones() as usize)?;
    let before = Splits::trusted(before.as_slice());
    let distinct = before.items();
    let (mut firsts, mut counts) = (Buffer::scratch(distinct)?, Buffer::scratch(distinct)?);
    let outputs = (
        RaggedRowsMut { values: &mut firsts, splits: before, width: 1 },
        RaggedRowsMut { values: &mut counts, splits: before, width: 1 },
    );
    let parts = Parts::even(backend, is_first.len(), 2 * WORD * SCALAR_STEP);
    let pieces = parts.cut(outputs).map(|(own, outputs)| {
        let links = links.split_off_mut(..links.len().min(own.len() * WORD));
        (own, outputs, links.expect("the length was clamped"))
    });
    work::for_each(backend, pieces, |(own, (mut firsts, mut counts), links)| {
        vectorize!(@256 _simd => for ((n, word), links) in own.enumerate().zip(links.chunks_mut(WORD)) {
            for_each_mark(is_first[word], firsts.row(n), |first, bit| *first = word * WORD + bit);
            for_each_mark(is_first[word], counts.row(n), |count, bit| *count = links[bit]);
            for (position, link) in (word * WORD..).zip(links) {
                let first = select_unpredictable(*link > 0, position, !*link as usize);
                let earlier = is_first[first / WORD] & !(u64::MAX << (first % WORD));
                *link = before.as_slice()[first / WORD] + i64::from(earlier.count_ones());
            }
        });
    });
    Ok((firsts, Tensor::from_buffer(counts, &[distinct])?))
}

#[cfg(test)]
mod tests {
    use tensor_core::Sequential;

    use super::*;
    use crate::keys::AsKeys;

    /// No caller can make two strings share a word, since the seed is secret.
    #[test]
    fn buckets_give_up_on_strings_that_share_a_word() {
        let strings = ["a long string", "b long string", "a long string"];
        let (keys, mut ids) = (strings.as_keys(&Sequential).unwrap(), [0; 3]);
        assert!(number_words(&Sequential, keys.list(), &[7; 3], &mut ids).unwrap().is_none());
        assert!(number_words(&Sequential, keys.list(), &[7, 8, 7], &mut ids).unwrap().is_some());
        assert_eq!(ids, [0, 1, 0]);
    }
}
