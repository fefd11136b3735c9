//! The best k of a line where k is a good part of it: guess the k-th key from a sample, keep what is
//! at least as good, and sort that by its digits.

use std::ops::Range;

use tensor_core::kernel::simd::{compress8, prefetch_after};
use tensor_core::kernel::{cast, work};
use tensor_core::{Element, vectorize};

use crate::rank::order::{Key, Ranking};

/// Shorter lines cost less to partition whole than to sample.
const SAMPLED_FROM: usize = 512;
/// How far ahead of a pass over a line to prefetch, in bytes. The hardware stops at each 4 KiB page.
pub(super) const PREFETCH_DISTANCE: usize = 8192;
/// Values turned into keys at once.
const BLOCK: usize = 256;
/// Fewer entries cost less to sort by comparing than to count the digits of.
pub(super) const DIGITS_FROM: usize = 256;

/// One position from each of some equal stretches, at a place that no period in the data lines up with.
pub(super) fn sampled_positions(len: usize) -> impl ExactSizeIterator<Item = usize> {
    let count = (4 * len.isqrt()).min(len / 8);
    let stretch = len / count.max(1);
    let fraction = |n: usize| u64::from((n as u32).wrapping_mul(0x9e37_79b9));
    (0..count).map(move |n| n * stretch + ((fraction(n) * stretch as u64) >> 32) as usize)
}

/// A key that `k` of `values` very likely reach, and not many more. `room` is scratch.
pub(super) fn likely_bound<T: Element, K: Key>(
    ranking: Ranking<K>,
    values: &[T],
    k: usize,
    room: &mut Vec<K::Entry>,
) -> Option<K> {
    let sample = sampled_positions(values.len());
    let count = sample.len();
    let expected = k as f64 / values.len() as f64 * count as f64;
    // Three standard deviations: about one guess in a thousand falls short.
    let rank = (expected + 3.0 * expected.sqrt()) as usize + 2;
    if values.len() < SAMPLED_FROM || rank >= count * 7 / 8 {
        return None;
    }
    room.clear();
    room.extend(sample.map(|position| ranking.key(values[position]).at(position)));
    Some(K::of(*room.select_nth_unstable(rank).1))
}

/// Adds the entries of those `positions` whose key is at most `bound`, in order and without a branch.
pub(super) fn push_within<T: Element, K: Key>(
    ranking: Ranking<K>,
    (values, positions): (&[T], Range<usize>),
    bound: K,
    best: &mut Vec<K::Entry>,
) {
    let (mut keys, mut kept) = ([K::LAST; BLOCK], [0u32; BLOCK + 8]);
    vectorize!(simd => for block in work::blocks(positions, BLOCK) {
        prefetch_after(&values[block.clone()], PREFETCH_DISTANCE);
        ranking.write_keys(&values[block.clone()], &mut keys);
        let mut count = 0;
        for (n, keys) in keys.as_chunks::<8>().0[..block.len().div_ceil(8)].iter().enumerate() {
            let (mut mask, mut places) = (0u32, [0; 8]);
            for lane in 0..8 {
                mask |= u32::from(keys[lane] <= bound) << lane;
                places[lane] = (8 * n + lane) as u32;
            }
            kept[count..count + 8].copy_from_slice(&compress8(simd, &places, mask as u8));
            count += mask.count_ones() as usize;
        }
        // The last eight may reach past the end of a short block.
        while count > 0 && kept[count - 1] as usize >= block.len() {
            count -= 1;
        }
        best.extend(kept[..count].iter().map(|&at| keys[at as usize % BLOCK].at(block.start + at as usize)));
    });
}

/// Sorts entries that are in the order of their positions, if they are many and their keys span at
/// most 32 bits. Returns whether it did. `room` is scratch.
pub(super) fn sort_by_digits<K: Key>(
    entries: &mut Vec<K::Entry>,
    room: &mut Vec<K::Entry>,
) -> bool {
    if entries.len() < DIGITS_FROM || u32::try_from(entries.len()).is_err() {
        return false;
    }
    let key = |entry: K::Entry| cast::<K, i64>(K::of(entry));
    let (low, high) =
        vectorize!(entries.iter().fold((K::LAST, K::FIRST), |(low, high), &entry| {
            (low.min(K::of(entry)), high.max(K::of(entry)))
        }));
    let low = cast::<K, i64>(low);
    let Ok(span) = u32::try_from(low.abs_diff(cast(high))) else { return false };
    let digits = |entry| (key(entry) - low) as u32;
    let mut counts = [[0u32; 256]; 4];
    for &entry in &*entries {
        for (counts, digit) in counts.iter_mut().zip(digits(entry).to_le_bytes()) {
            counts[usize::from(digit)] += 1;
        }
    }
    room.resize(entries.len(), K::NO_ENTRY);
    let passes = (u32::BITS - span.leading_zeros()).div_ceil(8) as usize;
    for (pass, next) in counts[..passes].iter_mut().enumerate() {
        next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        let out = room.as_mut_slice();
        for &entry in &*entries {
            let next = &mut next[usize::from((digits(entry) >> (8 * pass)) as u8)];
            out[*next as usize] = entry;
            *next += 1;
        }
        std::mem::swap(entries, room);
    }
    true
}
