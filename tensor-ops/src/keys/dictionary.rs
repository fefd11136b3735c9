//! A growing set of keys, each with the id that its place in the set gives it.

use hashbrown::HashTable;
use tensor_core::kernel::lists;
use tensor_core::kernel::simd::prefetch;
use tensor_core::kernel::work::{self, Parts, RANDOM_ACCESS, SCALAR_STEP};
use tensor_core::{Backend, Result};

use super::list::{KeyKind, KeyList, StringList};
use super::words::{BLOCK, Entry, Seed, confirm, is_far, same_key, word_cost};

/// The id of a key that is not in the set.
pub(super) const UNKNOWN: i64 = -1;

#[derive(Clone)]
pub(super) struct Dictionary {
    seed: Seed,
    /// An entry for each key. Long strings may share a word.
    table: HashTable<Entry>,
    keys: Store,
}

/// The keys, in the order of their ids.
#[derive(Clone)]
enum Store {
    Strings { bytes: Vec<u8>, splits: Vec<i64> },
    Integers(Vec<u64>),
}

impl Dictionary {
    pub(super) fn new(kind: KeyKind) -> Self {
        let keys = match kind {
            KeyKind::String => Store::Strings { bytes: Vec::new(), splits: vec![0] },
            KeyKind::Signed | KeyKind::Unsigned => Store::Integers(Vec::new()),
        };
        Self { seed: Seed::random(), table: HashTable::new(), keys }
    }

    pub(super) fn len(&self) -> usize {
        self.table.len()
    }

    #[inline(always)]
    pub(super) fn keys(&self) -> KeyList<'_> {
        match &self.keys {
            Store::Strings { bytes, splits } => KeyList::Strings(StringList { bytes, splits }),
            Store::Integers(integers) => KeyList::Integers(integers),
        }
    }

    /// Makes room in the table for `additional` keys.
    pub(super) fn reserve(&mut self, additional: usize) -> Result<()> {
        self.seed.reserve(&mut self.table, additional)
    }

    /// Writes the ids of `keys`. `finish` is given each block of them, with its first position.
    pub(super) fn find(
        &self,
        backend: &dyn Backend,
        keys: KeyList<'_>,
        ids: &mut [i64],
        finish: &(dyn Fn(usize, &mut [i64]) + Sync),
    ) {
        work::run(backend, &Parts::even(backend, ids.len(), self.cost(keys)), ids, |own, ids| {
            for (first, ids) in own.step_by(BLOCK).zip(ids.chunks_mut(BLOCK)) {
                self.find_block(keys, first, ids);
                finish(first, ids);
            }
        });
    }

    /// What finding one of `keys` costs.
    fn cost(&self, keys: KeyList<'_>) -> usize {
        2 * word_cost(keys) + if self.is_far() { RANDOM_ACCESS } else { 2 * SCALAR_STEP }
    }

    fn is_far(&self) -> bool {
        is_far(self.table.allocation_size())
    }

    /// Writes the ids of a [`BLOCK`] of `keys`, from `first` on.
    fn find_block(&self, keys: KeyList<'_>, first: usize, ids: &mut [i64]) {
        let mut room = [0; BLOCK];
        let words = self.seed.words(keys, first..first + ids.len(), &mut room);
        if self.is_far() {
            // This reads only the table's tags, which are far smaller than its entries.
            let likeliest = |&word| self.table.iter_hash(self.seed.hash(word)).next();
            words.iter().filter_map(likeliest).for_each(|entry| prefetch(entry));
        }
        for (id, &word) in ids.iter_mut().zip(words) {
            let entry = self.table.find(self.seed.hash(word), |entry| entry.0 == word);
            *id = entry.map_or(UNKNOWN, |entry| entry.1 as i64);
        }
        if !confirm(keys, first, ids, self.keys()) {
            for ((n, id), &word) in (first..).zip(ids).zip(words) {
                *id = self.find_exactly(keys, n, word).map_or(UNKNOWN, |id| id as i64);
            }
        }
    }

    #[inline]
    fn find_exactly(&self, keys: KeyList<'_>, n: usize, word: u64) -> Option<usize> {
        let is_it = |&(other, id): &Entry| other == word && same_key(keys, n, self.keys(), id);
        self.table.find(self.seed.hash(word), is_it).map(|entry| entry.1)
    }

    /// Gives each of `keys` whose id is [`UNKNOWN`] one, and adds those that are new, in order.
    /// After an error, [`truncate`](Self::truncate) takes them out again.
    pub(super) fn insert(&mut self, keys: KeyList<'_>, ids: &mut [i64]) -> Result<()> {
        let mut room = [0];
        for (n, id) in ids.iter_mut().enumerate().filter(|(_, id)| **id == UNKNOWN) {
            let word = self.seed.words(keys, n..n + 1, &mut room)[0];
            *id = match self.find_exactly(keys, n, word) {
                Some(id) => id,
                None => self.push(keys, n, word)?,
            } as i64;
        }
        Ok(())
    }

    fn push(&mut self, keys: KeyList<'_>, n: usize, word: u64) -> Result<usize> {
        match (&mut self.keys, keys) {
            (Store::Strings { bytes, splits }, KeyList::Strings(strings)) => {
                lists::reserve(bytes, strings.get(n).len())?;
                bytes.extend_from_slice(strings.get(n));
                lists::push(splits, bytes.len() as i64)?;
            }
            (Store::Integers(integers), _) => lists::push(integers, word)?,
            (Store::Strings { .. }, _) => unreachable!("keys keep their kind"),
        }
        let id = self.len();
        self.seed.insert(&mut self.table, (word, id)).map(|()| id)
    }

    /// Keeps only the first `len` keys.
    pub(super) fn truncate(&mut self, len: usize) {
        self.table.retain(|entry| entry.1 < len);
        match &mut self.keys {
            Store::Strings { bytes, splits } => {
                splits.truncate(len + 1);
                bytes.truncate(splits[len] as usize);
            }
            Store::Integers(integers) => integers.truncate(len),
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
        let strings = StringTensor::new(["a long string", "another long one"]).unwrap();
        let keys = KeyList::Strings(StringList::of(&strings));
        let (mut dictionary, mut ids) = (Dictionary::new(KeyKind::String), [0; 2]);
        let second = dictionary.seed.words(keys, 1..2, &mut [0])[0];
        dictionary.push(keys, 0, second).unwrap();
        dictionary.find(&Sequential, keys, &mut ids, &|_, _| ());
        assert_eq!(ids[1], UNKNOWN);

        dictionary.insert(keys, &mut [0, UNKNOWN]).unwrap();
        dictionary.find(&Sequential, keys, &mut ids, &|_, _| ());
        assert_eq!(ids[1], 1);
    }
}
