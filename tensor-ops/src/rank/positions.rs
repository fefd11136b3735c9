//! The positions that sort keys, with ties in the order of their positions.
//!
//! A key's leading bits and its position pack into one word, and the words are sorted. Where some
//! bits did not fit, the few runs of words that agree on the others are sorted again by those.

use std::sync::atomic::{AtomicI64, Ordering};

use tensor_core::kernel::cast;
use tensor_core::{Result, vectorize};

use super::order::{Key, at_most};
use super::quicksort::{nth, sort};
use crate::crew::Crew;
use crate::room::Room;

/// Up to this many keys, counting those that come before each is quicker than sorting.
const COUNTED: usize = 32;

/// Fills `out` with the positions of the lowest of `keys`, in order. `rooms` are scratch.
pub(crate) fn best_positions<K: Key>(
    crew: Crew<'_>,
    keys: &[K],
    rooms: &mut [Room; 2],
    out: &mut [i64],
) -> Result<()> {
    if keys.len() <= COUNTED {
        by_counting(keys, out);
        return Ok(());
    }
    let packing = Packing::new(crew, keys);
    match packing.suits_narrow_words() {
        true => packing.rank::<i32>(crew, rooms, out),
        false => packing.rank::<i64>(crew, rooms, out),
    }
}

/// The positions of [`best_positions`], ascending, which takes no sort. `out` is not empty.
pub(crate) fn best_positions_unsorted<K: Key>(
    keys: &[K],
    [copy, spare]: &mut [Room; 2],
    out: &mut [i64],
) -> Result<()> {
    let copy = copy.take_as(keys.len())?;
    copy.copy_from_slice(keys);
    let last = nth(copy, spare.take_as(keys.len())?, out.len() - 1);
    let mut ties =
        out.len() - vectorize!(@256 _simd => keys.iter().filter(|&&key| key < last).count());
    let mut count = 0;
    for (position, &key) in keys.iter().enumerate() {
        let Some(slot) = out.get_mut(count) else { break };
        let is_tie = (key == last) & (ties > 0);
        *slot = position as i64;
        (count, ties) = (count + usize::from((key < last) | is_tie), ties - usize::from(is_tie));
    }
    Ok(())
}

fn by_counting<K: Key>(keys: &[K], out: &mut [i64]) {
    let mut padded = [K::LAST; COUNTED];
    padded[..keys.len()].copy_from_slice(keys);
    let mut positions = [0u8; COUNTED];
    vectorize!(@256 _simd => for first in (0..keys.len().div_ceil(16)).map(|step| 16 * step) {
        let (own, mut ranks) = (&padded[first..first + 16], [K::default(); 16]);
        for (other, &key) in keys.iter().enumerate() {
            let other = cast::<_, K>(other as i32 - first as i32);
            for lane in 0..16 {
                let precedes = (key < own[lane]) | (key == own[lane]) & (other < cast(lane));
                ranks[lane] = ranks[lane].plus(cast(precedes));
            }
        }
        for (position, &rank) in (first..keys.len()).zip(&ranks) {
            positions[cast::<K, usize>(rank) % COUNTED] = position as u8;
        }
    });
    out.iter_mut().zip(positions).for_each(|(slot, position)| *slot = position.into());
}

/// Keys, with what it takes to pack them.
#[derive(Clone, Copy)]
struct Packing<'a, K> {
    keys: &'a [K],
    /// Less this, every key is a signed integer of `key_bits`.
    middle: K,
    key_bits: u32,
    position_bits: u32,
}

impl<'a, K: Key> Packing<'a, K> {
    fn new(crew: Crew<'_>, keys: &'a [K]) -> Self {
        let (low, high) = match crew {
            Crew::Alone => extremes(keys),
            Crew::Shared(_) => {
                let (low, high) = (AtomicI64::new(i64::MAX), AtomicI64::new(i64::MIN));
                crew.for_ranges(keys.len(), size_of::<K>(), &|range| {
                    let own = extremes(&keys[range]);
                    low.fetch_min(own.0, Ordering::Relaxed);
                    high.fetch_max(own.1, Ordering::Relaxed);
                });
                (low.into_inner(), high.into_inner())
            }
        };
        let key_bits = (high.abs_diff(low) | 1).ilog2() + 1;
        let middle = cast(low.wrapping_add(1 << (key_bits - 1)));
        Self { keys, middle, key_bits, position_bits: (keys.len() - 1).ilog2() + 1 }
    }

    /// Words of 32 bits sort twice as fast, as long as they leave few ties to mend.
    fn suits_narrow_words(self) -> bool {
        // Floats crowd into a few powers of two, so the leading bits of a wide span tell little.
        let idle = self.key_bits.saturating_sub(if K::BITS == 32 { 26 } else { 55 });
        self.key_bits + self.position_bits <= 32 || 2 * self.position_bits + idle + 4 <= 32
    }

    fn rank<W: Key>(self, crew: Crew<'_>, rooms: &mut [Room; 2], out: &mut [i64]) -> Result<()> {
        let Self { keys, middle, position_bits, .. } = self;
        let [words, spare] = rooms;
        let (words, spare) = (words.take_as::<W>(keys.len())?, spare.take_as::<W>(keys.len())?);
        let dropped = (self.key_bits + position_bits).saturating_sub(W::BITS);
        crew.fill(words, size_of::<(K, W)>(), &move |start, words| {
            let keys = &keys[start..][..words.len()];
            vectorize!(@256 _simd => {
                let (middle, dropped, position_bits) = (middle, dropped, position_bits);
                let mut position: W = cast(start);
                for (word, &key) in words.iter_mut().zip(keys) {
                    *word = cast::<K, W>(key.minus(middle) >> dropped) << position_bits | position;
                    position = position.plus(W::MUL_IDENTITY);
                }
            });
        });
        self.sort(crew, words, spare, out.len(), dropped);
        let (words, mask) = (&*words, cast::<_, W>((1u64 << position_bits) - 1));
        crew.fill(out, size_of::<(W, i64)>(), &move |start, out| {
            for (slot, &word) in out.iter_mut().zip(&words[start..]) {
                *slot = cast(word & mask);
            }
        });
        Ok(())
    }

    /// Puts the best `wanted` first, in order, of words that lack the last `dropped` bits of their keys.
    fn sort<W: Key>(
        self,
        crew: Crew<'_>,
        words: &mut [W],
        spare: &mut [W],
        wanted: usize,
        dropped: u32,
    ) {
        sort(crew, words, spare, wanted);
        if dropped == 0 || wanted == 0 {
            return;
        }
        let bits = self.position_bits;
        // Whatever ties with the last that is wanted may yet take its place.
        let (last, mut end) = (words[wanted - 1] | cast((1u64 << bits) - 1), wanted);
        if wanted < words.len() && extremes(&words[wanted..]).0 <= cast(last) {
            for next in wanted..words.len() {
                if words[next] <= last {
                    words.swap(end, next);
                    end += 1;
                }
            }
        }
        let mut done = 0;
        while let Some(start) = first_tie(&words[done..end], bits).map(|at| done + at) {
            let tied = |&&word: &&W| word >> bits == words[start] >> bits;
            done = start + words[start..end].iter().take_while(tied).count();
            let (run, left) = (&mut words[start..done], dropped.saturating_sub(W::BITS - 1 - bits));
            for word in &mut *run {
                let position = cast::<W, i64>(*word) & ((1 << bits) - 1);
                let key: i64 = cast(self.keys[position as usize].minus(self.middle));
                *word = cast((key >> left & ((1 << (dropped - left)) - 1)) << bits | position);
            }
            let crew = if run.len() > self.keys.len() / 8 { crew } else { Crew::Alone };
            self.sort(crew, run, &mut spare[start..done], wanted.min(done) - start, left);
        }
    }
}

fn extremes<K: Key>(keys: &[K]) -> (i64, i64) {
    vectorize!(@256 _simd => {
        let (mut low, mut high) = (K::LAST, K::FIRST);
        for &key in keys {
            (low, high) = (low.min(key), high.max(key));
        }
        (cast(low), cast(high))
    })
}

/// The first of sorted words that agrees with the next on all but its last `bits`.
fn first_tie<W: Key>(words: &[W], bits: u32) -> Option<usize> {
    let trailing: W = cast((1u64 << bits) - 1);
    vectorize!(@256 simd => {
        let (trailing, mut at) = (trailing, 0);
        while let Some(step) = words[at..].first_chunk::<9>() {
            let mut differences = [W::FIRST; 8];
            for lane in 0..8 {
                differences[lane] = step[lane] ^ step[lane + 1] ^ W::FIRST;
            }
            match at_most(simd, &differences, trailing ^ W::FIRST) {
                0 => at += 8,
                ties => return Some(at + ties.trailing_zeros() as usize),
            }
        }
        (at..words.len().saturating_sub(1)).find(|&at| words[at] | trailing == words[at + 1] | trailing)
    })
}
