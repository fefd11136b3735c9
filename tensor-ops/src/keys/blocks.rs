//! Taking a block of keys through one step at a time, so that no step waits on a mispredicted branch.

use std::iter::successors;
use std::num::NonZero;
use std::ops::Range;

use fearless_simd::{prelude::*, u8x64};
use tensor_core::kernel::simd::{STREAM_AHEAD, prefetch_after};
use tensor_core::kernel::{WORD, for_each_mark, marks};
use tensor_core::vectorize;

use super::list::StringList;

/// The most keys in a block. More spread the cost of starting each step, and take more L1 cache.
pub(super) const BLOCK: usize = 256;

/// Some positions in a block, ascending.
pub(super) struct Shortlist {
    positions: [u8; BLOCK],
    len: usize,
}

impl Shortlist {
    /// The positions whose flag is set. Finding a flag may wait for memory, so all are found before
    /// any decides where a position goes.
    #[inline(always)]
    pub(super) fn of(flags: impl Iterator<Item = bool>) -> Self {
        let mut all = [false; BLOCK];
        all.iter_mut().zip(flags).for_each(|(slot, flag)| *slot = flag);
        Self::of_flags(&all)
    }

    fn of_flags(flags: &[bool; BLOCK]) -> Self {
        let (mut positions, mut len) = ([0; BLOCK], 0);
        vectorize!(@256 simd => for (number, flags) in flags.chunks(WORD).enumerate() {
            let word = marks(simd, flags);
            let own = &mut positions[len..][..word.count_ones() as usize];
            len += own.len();
            for_each_mark(word, own, |slot, bit| *slot = (number * WORD + bit) as u8);
        });
        Self { positions, len }
    }

    #[inline(always)]
    pub(super) fn iter(&self) -> impl Iterator<Item = usize> {
        self.positions[..self.len].iter().map(|&position| position.into())
    }
}

/// The lengths, ascending, from which a hash function takes another branch.
pub(super) type Steps = [u8; 7];

/// Writes `short` of each string below the first step, and `long` of the others. Each is given
/// strings of similar length together.
#[inline(always)]
pub(super) fn map_by_length(
    strings: StringList<'_>,
    steps: &Steps,
    out: &mut [u64],
    short: impl Fn(Range<usize>) -> u64,
    long: impl Fn(&[u8]) -> u64,
) {
    for (first, out) in (0..).step_by(WORD).zip(out.chunks_mut(WORD)) {
        let group = StringList { splits: &strings.splits[first..=first + out.len()], ..strings };
        let [shortest, others @ ..] = classes(group.splits, steps);
        if others == [0; _] {
            out.iter_mut().zip(group.spans()).for_each(|(out, span)| *out = short(span));
            continue;
        }
        positions(shortest).for_each(|n| out[n] = short(group.span(n)));
        // The hardware cannot follow this order, so each string asks for its share of the next group.
        let ahead = ((group.splits[out.len()] - group.splits[0]) as usize).max(STREAM_AHEAD);
        for class in others {
            for n in positions(class) {
                prefetch_after(group.get(n), ahead);
                out[n] = long(group.get(n));
            }
        }
    }
}

#[inline(always)]
fn positions(bits: u64) -> impl Iterator<Item = usize> {
    let rests = successors(NonZero::new(bits), |bits| NonZero::new(bits.get() & (bits.get() - 1)));
    rests.map(|bits| bits.trailing_zeros() as usize)
}

/// For the lengths below each step and those past the last, a bit for each of up to [`WORD`] strings.
fn classes(splits: &[i64], steps: &Steps) -> [u64; 8] {
    vectorize!(@256 simd => {
        let mut lengths = [0; WORD];
        for (len, (start, end)) in lengths.iter_mut().zip(splits.iter().zip(&splits[1..])) {
            *len = (end - start).min(u8::MAX.into()) as u8;
        }
        let lengths = u8x64::load_array_ref(simd, &lengths);
        let (mut classes, mut rest) = ([0; _], u64::MAX >> (WORD + 1 - splits.len()));
        for (class, &step) in classes.iter_mut().zip(steps) {
            *class = rest & lengths.simd_lt(step).to_bitmask();
            rest ^= *class;
        }
        classes[steps.len()] = rest;
        classes
    })
}
