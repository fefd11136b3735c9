//! A 64-bit word for each key, so that one kind of table serves strings and integers.
//!
//! An integer is its own word, and so is a string that fits one beside its length. A longer string's
//! word is a hash. So equal keys have equal words, and only long strings need a second look.

use std::hash::{BuildHasher, Hasher, RandomState};
use std::hint::select_unpredictable;
use std::ops::Range;

use fearless_simd::{prelude::*, u8x64};
use foldhash::SharedSeed;
use foldhash::fast::FoldHasher;
use tensor_core::kernel::simd::prefetch_elements;
use tensor_core::kernel::work::SCALAR_STEP;
use tensor_core::kernel::{WORD, cache_sizes};
use tensor_core::vectorize;

use super::blocks::{Shortlist, Steps, map_by_length};
use super::list::KeyList;

/// The longest string that is its own word.
const EXACT: usize = size_of::<u64>() - 1;
/// Set in the words that are hashes, and in no other string's.
const HASHED: u64 = 1 << 63;
/// Up to this many bytes are read at once, with no branch on the length.
const SHORT: usize = size_of::<u128>();
/// foldhash's, after our own.
const STEPS: Steps = [SHORT as u8 + 1, 32, 64, 96, 129, 160, 193];

/// For each length of a short string, the bits that it takes.
static MASKS: [u128; SHORT + 1] = {
    let (mut masks, mut len) = ([0; SHORT + 1], 1);
    while len <= SHORT {
        masks[len] = u128::MAX >> (8 * (SHORT - len));
        len += 1;
    }
    masks
};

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
    fn short_word(&self, bytes: &[u8], span: Range<usize>) -> u64 {
        let len = span.len();
        let text = match bytes[span.start..].first_chunk() {
            Some(&beyond) => u128::from_le_bytes(beyond) & MASKS[len],
            None => bytes[span].iter().rev().fold(0, |text, &byte| text << 8 | u128::from(byte)),
        };
        // Without the length, trailing zero bytes would not count.
        let hashed = self.digest(|hasher| hasher.write_u128(text)) ^ len as u64 | HASHED;
        select_unpredictable(len <= EXACT, text as u64 | (len as u64) << (8 * EXACT), hashed)
    }

    /// The words of `keys`. `room` has as many, and integers do not need it.
    pub(super) fn words<'a>(&self, keys: KeyList<'a>, room: &'a mut [u64]) -> &'a [u64] {
        let strings = match keys {
            KeyList::Integers(integers) => return integers,
            KeyList::Strings(strings) => strings,
        };
        let room = &mut room[..keys.len()];
        let short = |span| self.short_word(strings.bytes, span);
        let long = |string: &[u8]| self.digest(|hasher| hasher.write(string)) | HASHED;
        map_by_length(strings, &STEPS, room, short, long);
        room
    }
}

/// What it costs to make the word of one of `keys`, or to compare it with another.
pub(super) fn word_cost(keys: KeyList<'_>) -> usize {
    match keys {
        KeyList::Strings(_) => 8 * SCALAR_STEP + 2 * keys.mean_size(),
        KeyList::Integers(_) => 0,
    }
}

/// Whether key `a` of `left` is key `b` of `right`, given that they have one word.
#[inline(always)]
pub(super) fn same_key(left: KeyList<'_>, a: usize, right: KeyList<'_>, b: usize) -> bool {
    let (KeyList::Strings(left), KeyList::Strings(right)) = (left, right) else { return true };
    left.span(a).len() <= EXACT || left.get(a) == right.get(b)
}

/// Whether a block of `keys` are the ones that their `ids` name in `known`. Each has the word of
/// that one, or a negative id.
pub(super) fn confirm(keys: KeyList<'_>, ids: &[i64], known: KeyList<'_>) -> bool {
    let (KeyList::Strings(given), KeyList::Strings(stored)) = (keys, known) else { return true };
    let is_doubtful =
        ids.iter().zip(given.spans()).map(|(&id, own)| (id >= 0) & (own.len() > EXACT));
    let doubtful = Shortlist::of(is_doubtful);
    let pairs = || doubtful.iter().map(|n| (given.span(n), stored.span(ids[n] as usize)));
    if stored.bytes.len() > cache_sizes().own {
        for (_, span) in pairs() {
            prefetch_elements(stored.bytes.as_ptr().wrapping_add(span.start), span.len().max(WORD));
        }
    }
    vectorize!(@256 simd => {
        for (own, other) in pairs() {
            if own.len() != other.len() || !start_alike(simd, &given.bytes[own.start..], &stored.bytes[other.start..], own.len()) {
                return false;
            }
        }
        true
    })
}

/// Whether the first `len` bytes are equal. If they fit a vector, it takes no branch on their number.
#[inline(always)]
fn start_alike<S: Simd>(simd: S, a: &[u8], b: &[u8], len: usize) -> bool {
    match (a.first_chunk(), b.first_chunk()) {
        (Some(a), Some(b)) if len <= WORD => {
            let same = u8x64::load_array_ref(simd, a).simd_eq(u8x64::load_array_ref(simd, b));
            same.to_bitmask().trailing_ones() as usize >= len
        }
        _ => a[..len] == b[..len],
    }
}
