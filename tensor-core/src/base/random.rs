//! The one source of seeded draws.
#![doc(hidden)]

/// Steele, Lea and Flood's SplitMix64. It is spelled out so that a seed gives the same draws in every
/// release. Any draw can be had without those before it, so tasks need share no state.
#[derive(Clone, Copy, Debug)]
pub struct SplitMix64(u64);

impl SplitMix64 {
    const STRIDE: u64 = 0x9e37_79b9_7f4a_7c15;

    #[inline(always)]
    pub const fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// A stream of its own for each `purpose`.
    #[inline(always)]
    pub const fn fork(self, purpose: u64) -> Self {
        Self(self.at(0) ^ purpose)
    }

    /// The draw that follows `n` others.
    #[inline(always)]
    pub const fn at(self, n: u64) -> u64 {
        Self::mix(self.0.wrapping_add(n.wrapping_add(1).wrapping_mul(Self::STRIDE)))
    }

    /// The first draw, which the stream moves past.
    #[inline(always)]
    pub const fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(Self::STRIDE);
        Self::mix(self.0)
    }

    /// The next draw, scaled to `0..bound`.
    #[inline(always)]
    pub const fn below(&mut self, bound: usize) -> usize {
        ((self.next() as u128 * bound as u128) >> 64) as usize
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }

    /// A bijection in which each bit of the result depends on all of `word`.
    #[inline(always)]
    pub const fn mix(word: u64) -> u64 {
        let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        word ^ word >> 31
    }
}
