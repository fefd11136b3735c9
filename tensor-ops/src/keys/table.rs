//! Words, each with the id that its turn gave it.
//!
//! Probing a hash table mispredicts a branch for every few keys, and that is most of its time. So a
//! word has one slot of its own to look in, which takes no branch, and only the one in ten that finds
//! its slot taken goes to a hash table.

use hashbrown::HashTable;
use tensor_core::kernel::{Buffer, ensure};
use tensor_core::{Error, ErrorKind, Result};

use super::blocks::Shortlist;
use super::words::Seed;

/// More slots leave fewer words without one, and take more cache.
const SLOTS_PER_WORD: usize = 4;
/// Slots are cheap while they fit the L1 cache.
const LEAST_SLOTS: usize = 1 << 12;
const FREE: i32 = -1;
/// The id of a word that is not in the table.
pub(super) const UNKNOWN: i64 = FREE as i64;
/// Ids are held in 32 bits, so that more slots fit the cache.
const MOST_WORDS: usize = 1 << 31;

pub(super) struct WordTable {
    pub(super) seed: Seed,
    /// By id, and then room for more. Long strings may share a word.
    words: Buffer<u64>,
    len: usize,
    /// Ids. There are none, or a power of two.
    slots: Buffer<i32>,
    /// The ids that found their slot taken.
    crowded: HashTable<i32>,
}

impl WordTable {
    /// An empty table, which has allocated nothing.
    pub(super) fn new(seed: Seed) -> Self {
        let (words, slots) = (Buffer::zeroed(0), Buffer::zeroed(0));
        let (words, slots) = words.ok().zip(slots.ok()).expect("an empty buffer takes no memory");
        Self { seed, words, len: 0, slots, crowded: HashTable::new() }
    }

    pub(super) fn words(&self) -> &[u64] {
        &self.words[..self.len]
    }

    #[inline(always)]
    fn slot(&self, hash: u64) -> usize {
        hash as usize & self.slots.len().wrapping_sub(1)
    }

    /// Writes the id in the slot of each of a block of `words`, or [`UNKNOWN`] if it is free. Lists
    /// the words whose slot another has taken, and if `with_unknown` those of free slots too.
    #[inline(always)]
    pub(super) fn guess(&self, words: &[u64], ids: &mut [i64], with_unknown: bool) -> Shortlist {
        let (known, slots, seed) = (self.words(), &*self.slots, self.seed.clone());
        let (Some(last), Some(mask)) = (known.len().checked_sub(1), slots.len().checked_sub(1))
        else {
            ids.fill(UNKNOWN);
            return Shortlist::of(words.iter().map(|_| with_unknown));
        };
        for (id, &word) in ids.iter_mut().zip(words) {
            *id = slots[seed.hash(word) as usize & mask].into();
        }
        Shortlist::of(ids.iter().zip(words).map(|(&id, &word)| {
            (known[last.min(id as usize)] != word) & (with_unknown | (id != UNKNOWN))
        }))
    }

    /// The id that has `word`, and that `is_it` accepts.
    #[inline(always)]
    pub(super) fn find(&self, word: u64, is_it: impl Fn(usize) -> bool) -> Option<usize> {
        let (hash, words) = (self.seed.hash(word), self.words());
        let is_it = |&id: &i32| words[id as usize] == word && is_it(id as usize);
        match self.slots.get(self.slot(hash))? {
            &FREE => None,
            id if is_it(id) => Some(id),
            _ => self.crowded.find(hash, is_it),
        }
        .map(|&id| id as usize)
    }

    /// Gives `word` the next id.
    #[inline(always)]
    pub(super) fn push(&mut self, word: u64) -> Result<usize> {
        if self.len == self.words.len() {
            self.reserve(self.len + 1)?;
        }
        let (id, hash) = (self.len, self.seed.hash(word));
        let slot = self.slot(hash);
        if self.slots[slot] == FREE {
            self.slots[slot] = id as i32;
        } else {
            let (seed, words) = (&self.seed, &self.words);
            let rehash = |&id: &i32| seed.hash(words[id as usize]);
            self.crowded.try_reserve(1, rehash).map_err(|_| refusal(id + 1))?;
            self.crowded.insert_unique(hash, id as i32, rehash);
        }
        (self.words[id], self.len) = (word, id + 1);
        Ok(id)
    }

    /// Makes room for `total` words.
    #[inline(never)]
    pub(super) fn reserve(&mut self, total: usize) -> Result<()> {
        if total > self.words.len() {
            *self = self.with_room_for(total)?;
        }
        Ok(())
    }

    fn with_room_for(&self, total: usize) -> Result<Self> {
        ensure(total <= MOST_WORDS, ErrorKind::OutOfRange, || {
            format!("{total} distinct keys are above the limit of {MOST_WORDS}")
        })?;
        let slots = total.saturating_mul(SLOTS_PER_WORD).max(LEAST_SLOTS);
        let slots = slots.checked_next_power_of_two().ok_or_else(|| refusal(total))?;
        let mut larger = Self::new(self.seed.clone());
        larger.words = Buffer::scratch(slots / SLOTS_PER_WORD)?;
        larger.slots = Buffer::scratch(slots)?;
        larger.slots.fill(FREE);
        // Growing it would read every word in it again, at random.
        let crowded = total / (2 * SLOTS_PER_WORD);
        larger.crowded.try_reserve(crowded, |_| 0).map_err(|_| refusal(total))?;
        self.words().iter().try_for_each(|&word| larger.push(word).map(drop))?;
        Ok(larger)
    }

    /// Keeps only the first `len` words. A later word never took the slot of an earlier one.
    pub(super) fn truncate(&mut self, len: usize) {
        if len < self.len {
            let keep = |id: i32| if (id as usize) < len { id } else { FREE };
            self.slots.iter_mut().for_each(|id| *id = keep(*id));
            self.crowded.retain(|id| (*id as usize) < len);
            self.len = len;
        }
    }
}

impl Clone for WordTable {
    fn clone(&self) -> Self {
        self.with_room_for(self.len).expect("a copy fits in memory")
    }
}

#[cold]
fn refusal(keys: usize) -> Error {
    Error::new(ErrorKind::OutOfMemory, format!("cannot allocate a table of {keys} keys"))
}
