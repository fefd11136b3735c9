//! A growing set of keys, each with the id that its place in the set gives it.

use tensor_core::kernel::work::{self, Parts, RANDOM_ACCESS, SCALAR_STEP};
use tensor_core::kernel::{cache_sizes, lists};
use tensor_core::{Backend, Result};

use super::blocks::BLOCK;
use super::list::{KeyKind, KeyList, StringList};
use super::table::{UNKNOWN, WordTable};
use super::words::{Seed, confirm, same_key, word_cost};

#[derive(Clone)]
pub(super) struct Dictionary {
    table: WordTable,
    /// The keys by id, if they are strings. Integers are their own words.
    strings: Option<Strings>,
}

#[derive(Clone)]
struct Strings {
    bytes: Vec<u8>,
    splits: Vec<i64>,
}

/// What finding one of `keys` in a dictionary costs.
pub(super) fn lookup_cost(keys: KeyList<'_>) -> usize {
    2 * word_cost(keys) + 6 * SCALAR_STEP
}

impl Dictionary {
    pub(super) fn new(kind: KeyKind) -> Self {
        let strings = (kind == KeyKind::String).then(|| Strings { bytes: vec![], splits: vec![0] });
        Self { table: WordTable::new(Seed::random()), strings }
    }

    pub(super) fn len(&self) -> usize {
        self.table.words().len()
    }

    #[inline(always)]
    pub(super) fn keys(&self) -> KeyList<'_> {
        match &self.strings {
            Some(Strings { bytes, splits }) => KeyList::Strings(StringList { bytes, splits }),
            None => KeyList::Integers(self.table.words()),
        }
    }

    /// Makes room in the table for `total` keys.
    pub(super) fn reserve(&mut self, total: usize) -> Result<()> {
        self.table.reserve(total)
    }

    /// Writes the ids of `keys`, and hands each block of both to `finish`.
    pub(super) fn find(
        &self,
        backend: &dyn Backend,
        keys: KeyList<'_>,
        ids: &mut [i64],
        finish: &(dyn Fn(KeyList<'_>, &mut [i64]) + Sync),
    ) {
        let is_far = size_of_val(self.table.words()) > cache_sizes().own;
        let cost = lookup_cost(keys) + if is_far { RANDOM_ACCESS } else { 0 };
        work::run(backend, &Parts::even(backend, ids.len(), cost), ids, |own, ids| {
            let mut room = [0; BLOCK];
            for (keys, ids) in keys.range(own).blocks().zip(ids.chunks_mut(BLOCK)) {
                let words = self.table.seed.words(keys, &mut room);
                for n in self.table.guess(words, ids, false).iter() {
                    ids[n] = self.table.find(words[n], |_| true).map_or(UNKNOWN, |id| id as i64);
                }
                if !confirm(keys, ids, self.keys()) {
                    for (n, id) in ids.iter_mut().enumerate() {
                        *id = self.find_exactly(keys, n, words[n]).map_or(UNKNOWN, |id| id as i64);
                    }
                }
                finish(keys, ids);
            }
        });
    }

    #[inline(always)]
    fn find_exactly(&self, keys: KeyList<'_>, n: usize, word: u64) -> Option<usize> {
        self.table.find(word, |id| same_key(keys, n, self.keys(), id))
    }

    /// Writes the ids of `keys`, and adds those that are new, in order. After an error,
    /// [`truncate`](Self::truncate) takes them out again.
    pub(super) fn insert(&mut self, keys: KeyList<'_>, ids: &mut [i64]) -> Result<()> {
        let mut room = [0; BLOCK];
        for (keys, ids) in keys.blocks().zip(ids.chunks_mut(BLOCK)) {
            let (words, before) = (self.table.seed.words(keys, &mut room), self.len());
            for n in self.table.guess(words, ids, true).iter() {
                ids[n] = self.find_or_push(keys, n, words[n], |_, _| true)?;
            }
            if !confirm(keys, ids, self.keys()) {
                self.truncate(before);
                for (n, id) in ids.iter_mut().enumerate() {
                    *id = self.find_or_push(keys, n, words[n], |known, id| {
                        same_key(keys, n, known, id)
                    })?;
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn find_or_push(
        &mut self,
        keys: KeyList<'_>,
        n: usize,
        word: u64,
        is_it: impl Fn(KeyList<'_>, usize) -> bool,
    ) -> Result<i64> {
        if let Some(id) = self.table.find(word, |id| is_it(self.keys(), id)) {
            return Ok(id as i64);
        }
        if let (Some(Strings { bytes, splits }), KeyList::Strings(given)) =
            (&mut self.strings, keys)
        {
            lists::reserve(bytes, given.get(n).len())?;
            bytes.extend_from_slice(given.get(n));
            lists::push(splits, bytes.len() as i64)?;
        }
        self.table.push(word).map(|id| id as i64)
    }

    /// Keeps only the first `len` keys.
    pub(super) fn truncate(&mut self, len: usize) {
        self.table.truncate(len);
        if let Some(Strings { bytes, splits }) = &mut self.strings {
            splits.truncate(len + 1);
            bytes.truncate(splits[len] as usize);
        }
    }
}

#[cfg(test)]
mod tests {
    use tensor_core::Sequential;
    use tensor_ragged::StringTensor;

    use super::*;

    /// No caller can make two strings share a word, since the seed is secret.
    #[test]
    fn strings_that_share_a_word_keep_their_own_ids() {
        let stem = "long ".repeat(9);
        let strings = StringTensor::from_iter(["a", "b", "c"].map(|end| stem.clone() + end));
        let keys = KeyList::Strings(StringList::of(&strings));
        let mut dictionary = Dictionary::new(KeyKind::String);
        let word_of_b = dictionary.table.seed.words(keys, &mut [0; 3])[1];
        for n in [0, 2] {
            dictionary.find_or_push(keys, n, word_of_b, |_, _| false).unwrap();
        }
        let find_b = |dictionary: &Dictionary| {
            let mut id = [0];
            dictionary.find(&Sequential, keys.range(1..2), &mut id, &|_, _| ());
            id[0]
        };
        assert_eq!(find_b(&dictionary), UNKNOWN);

        let mut ids = [0; 2];
        dictionary.insert(keys.range(1..3), &mut ids).unwrap();
        assert_eq!((ids, find_b(&dictionary)), ([2, 3], 2));
    }
}
