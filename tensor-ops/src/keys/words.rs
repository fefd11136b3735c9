//! A 64-bit word for each key, so that one kind of hash table serves strings and integers.
//!
//! An integer is its own word, and so is a string that fits one beside its length. A longer string's
//! word is a hash. So equal keys have equal words, and only long strings need a second look.

use std::hash::{BuildHasher, Hasher, RandomState};
use std::hint::select_unpredictable;
use std::ops::Range;

use foldhash::SharedSeed;
use foldhash::fast::FoldHasher;
use hashbrown::HashTable;
use tensor_core::kernel::cache_sizes;
use tensor_core::kernel::simd::{prefetch, prefetch_row};
use tensor_core::kernel::work::SCALAR_STEP;
use tensor_core::{Error, ErrorKind, Result};

use super::list::{KeyList, StringList};

/// Keys are taken through each step this many at a time, so that their waits for memory overlap.
pub(super) const BLOCK: usize = 256;
/// The longest string that is its own word.
const EXACT: usize = size_of::<u64>() - 1;
/// Set in the words that are hashes, and in no other string's.
const HASHED: u64 = 1 << 63;
/// Up to this many bytes are read at once, with no branch on the length.
const SHORT: usize = size_of::<u128>();

/// For each length of a short string, the bits that it takes.
static MASKS: [u128; SHORT + 1] = {
    let (mut masks, mut len) = ([0; SHORT + 1], 1);
    while len <= SHORT {
        masks[len] = u128::MAX >> (8 * (SHORT - len));
        len += 1;
    }
    masks
};

/// A word, and the id of its key.
pub(super) type Entry = (u64, usize);

/// The secret of one table's hashing. Keys come from outside, and must not be able to pile up.
#[derive(Clone)]
pub(super) struct Seed {
    first: u64,
    rest: SharedSeed,
}

impl Seed {
    pub(super) fn random() -> Self {
        let entropy = RandomState::new();
        Self { first: entropy.hash_one(0), rest: SharedSeed::from_u64(entropy.hash_one(1)) }
    }

    #[inline(always)]
    fn digest(&self, write: impl FnOnce(&mut FoldHasher<'_>)) -> u64 {
        let mut hasher = FoldHasher::with_seed(self.first, &self.rest);
        write(&mut hasher);
        hasher.finish()
    }

    /// Where `word` goes in a table.
    #[inline(always)]
    pub(super) fn hash(&self, word: u64) -> u64 {
        self.digest(|hasher| hasher.write_u64(word))
    }

    #[inline(always)]
    fn word(&self, bytes: &[u8], span: Range<usize>) -> u64 {
        let len = span.len();
        if len > SHORT {
            return self.digest(|hasher| hasher.write(&bytes[span])) | HASHED;
        }
        let text = short(bytes, span);
        // Without the length, trailing zero bytes would not count.
        let hashed = self.digest(|hasher| hasher.write_u128(text)) ^ len as u64 | HASHED;
        select_unpredictable(len <= EXACT, text as u64 | (len as u64) << (8 * EXACT), hashed)
    }

    /// The words of the keys in `range`. `room` has as many, and integers do not need it.
    pub(super) fn words<'a>(
        &self,
        keys: KeyList<'a>,
        range: Range<usize>,
        room: &'a mut [u64],
    ) -> &'a [u64] {
        match keys {
            KeyList::Integers(integers) => &integers[range],
            KeyList::Strings(StringList { bytes, splits }) => {
                let (room, splits) = (&mut room[..range.len()], &splits[range.start..=range.end]);
                for (word, ends) in room.iter_mut().zip(splits.windows(2)) {
                    *word = self.word(bytes, ends[0] as usize..ends[1] as usize);
                }
                room
            }
        }
    }

    /// Makes room in `table` for `additional` entries.
    #[inline]
    pub(super) fn reserve(&self, table: &mut HashTable<Entry>, additional: usize) -> Result<()> {
        table.try_reserve(additional, |entry| self.hash(entry.0)).map_err(|_| {
            let keys = table.len().saturating_add(additional);
            Error::new(ErrorKind::OutOfMemory, format!("cannot allocate a table of {keys} keys"))
        })
    }

    /// Adds `entry`, whose key `table` lacks.
    #[inline]
    pub(super) fn insert(&self, table: &mut HashTable<Entry>, entry: Entry) -> Result<()> {
        self.reserve(table, 1)?;
        table.insert_unique(self.hash(entry.0), entry, |entry| self.hash(entry.0));
        Ok(())
    }
}

/// What it costs to make the word of one of `keys`, or to compare it with another.
pub(super) fn word_cost(keys: KeyList<'_>) -> usize {
    match keys {
        KeyList::Strings(_) => 3 * SCALAR_STEP + 2 * keys.mean_size(),
        KeyList::Integers(_) => 0,
    }
}

/// A string of at most [`SHORT`] bytes, with zeros after it.
#[inline(always)]
fn short(bytes: &[u8], span: Range<usize>) -> u128 {
    match bytes[span.start..].first_chunk() {
        Some(&beyond) => u128::from_le_bytes(beyond) & MASKS[span.len()],
        None => bytes[span].iter().rev().fold(0, |text, &byte| text << 8 | u128::from(byte)),
    }
}

/// Whether key `a` of `left` is key `b` of `right`, given that they have one word.
#[inline(always)]
pub(super) fn same_key(left: KeyList<'_>, a: usize, right: KeyList<'_>, b: usize) -> bool {
    let (KeyList::Strings(left), KeyList::Strings(right)) = (left, right) else { return true };
    let (a, b) = (left.span(a), right.span(b));
    match a.len() {
        len if len != b.len() => false,
        ..=SHORT => short(left.bytes, a) == short(right.bytes, b),
        _ => left.bytes[a] == right.bytes[b],
    }
}

/// Whether a [`BLOCK`] of `keys`, from `first` on, are the ones that their `ids` name in `known`.
/// Each has the word of that one, or a negative id.
pub(super) fn confirm(keys: KeyList<'_>, first: usize, ids: &[i64], known: KeyList<'_>) -> bool {
    let (KeyList::Strings(given), KeyList::Strings(stored)) = (keys, known) else { return true };
    let (mut doubtful, mut count) = ([0; BLOCK], 0);
    for (n, (&id, ends)) in ids.iter().zip(given.splits[first..].windows(2)).enumerate() {
        doubtful[count % BLOCK] = n;
        count += usize::from((id >= 0) & (ends[1] - ends[0] > EXACT as i64));
    }
    let doubtful = doubtful[..count].iter().map(|&n| (first + n, ids[n] as usize));
    if is_far(stored.bytes.len()) {
        doubtful.clone().for_each(|(_, id)| prefetch(stored.splits.as_ptr().wrapping_add(id)));
        doubtful.clone().for_each(|(_, id)| prefetch_row(stored.get(id)));
    }
    doubtful.into_iter().all(|(n, id)| same_key(keys, n, known, id))
}

/// Whether so many bytes, read at random, are worth asking for ahead.
pub(super) fn is_far(bytes: usize) -> bool {
    bytes > cache_sizes().own
}
