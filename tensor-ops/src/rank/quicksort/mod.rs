//! Sorting `i32` or `i64` keys, or only as many of the lowest as are wanted.
//!
//! A partition leaves the low keys where they are and moves the high ones to a second array, so it
//! is one pass with no branch. Pieces come home when they are small enough for a sorting network.
//! Without AVX2, the standard library sorts the pieces that the threads are dealt.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod network;

use tensor_core::Backend;
use tensor_core::kernel::{cast, work};

use super::order::Key;
use super::runs::sort_best;
use crate::crew::Crew;

/// From this length on, a better pivot saves more than sorting a sample costs.
const SAMPLED_FROM: usize = 2048;
const SAMPLE: usize = 64;

/// About what sorting costs for each of `len` keys of `size` bytes, as `work` counts.
pub(crate) fn cost_each(len: usize, size: usize) -> usize {
    size.max(4) * (len | 256).ilog2() as usize * 2
}

/// Puts the lowest `wanted` of `keys` first, in order, and the others after them. `spare` is as
/// long, and is overwritten.
#[inline]
pub(crate) fn sort<K: Key>(crew: Crew<'_>, keys: &mut [K], spare: &mut [K], wanted: usize) {
    use bytemuck::cast_slice_mut as same;
    if const { K::BITS == 32 } {
        sort_narrow(crew, same(keys), same(spare), wanted);
    } else {
        sort_wide(crew, same(keys), same(spare), wanted);
    }
}

/// The key that sorting would put at position `n`. Both slices are overwritten.
#[inline]
pub(crate) fn nth<K: Key>(keys: &mut [K], spare: &mut [K], n: usize) -> K {
    use bytemuck::cast_slice_mut as same;
    if const { K::BITS == 32 } {
        cast(nth_narrow(same(keys), same(spare), n))
    } else {
        cast(nth_wide(same(keys), same(spare), n))
    }
}

// These are not generic, so that the sort is compiled here and not in every caller's crate.
#[inline(never)]
fn sort_narrow(crew: Crew<'_>, keys: &mut [i32], spare: &mut [i32], wanted: usize) {
    Piece::whole(keys, spare, wanted).sort_with(crew);
}

#[inline(never)]
fn sort_wide(crew: Crew<'_>, keys: &mut [i64], spare: &mut [i64], wanted: usize) {
    Piece::whole(keys, spare, wanted).sort_with(crew);
}

#[inline(never)]
fn nth_narrow(keys: &mut [i32], spare: &mut [i32], n: usize) -> i32 {
    Piece::whole(keys, spare, n + 1).last_wanted()
}

#[inline(never)]
fn nth_wide(keys: &mut [i64], spare: &mut [i64], n: usize) -> i64 {
    Piece::whole(keys, spare, n + 1).last_wanted()
}

/// Keys that belong together, and the same places in the other array.
struct Piece<'a, K> {
    keys: &'a mut [K],
    spare: &'a mut [K],
    /// Whether the result goes to `keys` and not to `spare`.
    at_home: bool,
    /// How many of the lowest keys must end up in order.
    wanted: usize,
    /// No key is below this.
    floor: K,
    /// The partitions left before the pivots count as too poor to go on with.
    depth: u32,
}

impl<'a, K: Key> Piece<'a, K> {
    fn whole(keys: &'a mut [K], spare: &'a mut [K], wanted: usize) -> Self {
        assert_eq!(keys.len(), spare.len(), "the arrays must have one length");
        let depth = 2 * (keys.len() | 1).ilog2();
        Self { keys, spare, at_home: true, wanted, floor: K::FIRST, depth }
    }

    fn sort_with(self, crew: Crew<'_>) {
        if self.keys.len() >= SAMPLED_FROM && self.keys.is_sorted() {
            return;
        }
        match crew {
            Crew::Alone => self.sort(),
            Crew::Shared(backend) => self.sort_shared(backend),
        }
    }

    /// Splits in rounds until there are enough pieces for the threads, and then sorts those.
    fn sort_shared(self, backend: &dyn Backend) {
        let len = self.keys.len();
        let tasks = work::task_count(backend, len.saturating_mul(cost_each(len, size_of::<K>())));
        let is_large = |piece: &Self| piece.can_split() && piece.keys.len() > 2 * len / tasks;
        let (mut large, mut small) = (Vec::new(), Vec::new());
        if tasks > 1 && self.can_split() { &mut large } else { &mut small }.push(self);
        while !large.is_empty() {
            for half in work::map(backend, large.drain(..), Self::split).into_iter().flatten() {
                if is_large(&half) { &mut large } else { &mut small }.push(half);
            }
        }
        work::for_each(backend, small.into_iter(), Self::sort);
    }

    fn can_split(&self) -> bool {
        self.wanted > 0 && self.keys.len() > 1 && self.depth > 0
    }

    fn sort(mut self) {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = avx2::detect() {
            while self.can_split() && self.keys.len() > network::longest::<K>() {
                let [low, high] = self.split();
                low.sort();
                self = high;
            }
            if self.can_split() && self.keys.len() >= avx2::lanes::<K>() {
                return network::sort(avx2, self.keys, (!self.at_home).then_some(self.spare));
            }
        }
        if !self.at_home {
            self.spare.copy_from_slice(self.keys);
            self.keys = self.spare;
        }
        if self.wanted > 0 {
            sort_best(self.keys, self.wanted);
        }
    }

    /// Follows only the half that holds it.
    fn last_wanted(mut self) -> K {
        while self.can_split() && self.keys.len() > SAMPLE / 4 {
            self = match self.split() {
                [_, high] if high.wanted > 0 => high,
                [low, _] if low.wanted > 0 => low,
                [on_the_floor, _] => return on_the_floor.floor,
            };
        }
        *self.keys.select_nth_unstable(self.wanted - 1).1
    }

    fn split(self) -> [Self; 2] {
        let Self { wanted, floor, at_home, .. } = self;
        // A pivot on the floor has nothing below it, so its equals are split off, and are done.
        let pivot = self.pivot();
        let most = if pivot == floor { pivot } else { pivot.minus(K::MUL_IDENTITY) };
        let count = partition(self.keys, self.spare, most);
        let (keys, spare) = (self.keys.split_at_mut(count), self.spare.split_at_mut(count));
        let (below, above) =
            (if pivot == floor { 0 } else { wanted }, wanted.saturating_sub(count));
        let depth = self.depth - 1;
        [
            Self { keys: keys.0, spare: spare.0, at_home, wanted: below, floor, depth },
            Self {
                keys: spare.1,
                spare: keys.1,
                at_home: !at_home,
                wanted: above,
                floor: pivot,
                depth,
            },
        ]
    }

    /// A key near the median or, where few are wanted, a little above the last of those.
    fn pivot(&self) -> K {
        let (keys, len) = (&*self.keys, self.keys.len());
        if len < SAMPLED_FROM {
            let median = |[a, b, c]: [K; 3]| a.min(b).max(a.max(b).min(c));
            let three = |n: usize| median([n, n + 3, n + 6].map(|n| keys[(len - 1) * n / 8]));
            return median([three(0), three(1), three(2)]);
        }
        let (mut sample, mut spare) = ([K::LAST; SAMPLE], [K::LAST; SAMPLE]);
        for (key, position) in sample.iter_mut().zip(spread_positions(len, SAMPLE)) {
            *key = keys[position];
        }
        Piece::whole(&mut sample, &mut spare, SAMPLE).sort();
        sample[(self.wanted / (len / SAMPLE) + SAMPLE / 8).min(SAMPLE / 2)]
    }
}

/// One position from each of `count` equal stretches, at a place that no period lines up with.
#[inline]
pub(crate) fn spread_positions(len: usize, count: usize) -> impl Iterator<Item = usize> {
    let stretch = len / count.max(1);
    let fraction = |n: usize| u128::from((n as u32).wrapping_mul(0x9e37_79b9));
    (0..count).map(move |n| n * stretch + ((fraction(n) * stretch as u128) >> 32) as usize)
}

/// Moves the keys up to `most` to the start of `keys`, and the others to the end of `spare`.
/// Returns how many the first are.
fn partition<K: Key>(keys: &mut [K], spare: &mut [K], most: K) -> usize {
    let (read, mut low) = (0, 0);
    #[cfg(target_arch = "x86_64")]
    let read = avx2::detect().map_or(read, |avx2| {
        low = avx2::partition(avx2, keys, spare, most);
        keys.len() - keys.len() % avx2::lanes::<K>()
    });
    for next in read..keys.len() {
        let key = keys[next];
        (keys[low], spare[keys.len() - 1 - (next - low)]) = (key, key);
        low += usize::from(key <= most);
    }
    low
}
