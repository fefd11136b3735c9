//! A rough model of a call, which keeps draws between 10 µs and 100 ms on any machine.
//!
//! It stands in for measuring, since a seed must draw the same workloads everywhere.

use std::ops::{Add, RangeInclusive};

/// What two threads read or write in a nanosecond, between the caches' rate and memory's.
const BYTES_A_NANOSECOND: f64 = 25.0;
/// What two threads multiply and add in a nanosecond.
const PRODUCTS_A_NANOSECOND: f64 = 50.0;
/// Data of up to this many bytes counts as in cache.
const CACHE: f64 = (16 << 20) as f64;
/// The most bytes of inputs and outputs. Every peer holds a copy.
const MOST_HELD: f64 = (512 << 20) as f64;

/// The estimated time and memory of a call.
#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    nanoseconds: f64,
    /// The distinct bytes that it reads or writes.
    touched: f64,
    /// The bytes of its inputs and outputs.
    held: f64,
}

impl Cost {
    /// Reading or writing `count` items of `size` bytes, in order.
    pub(super) fn stream(count: usize, size: usize) -> Self {
        let bytes = count as f64 * size as f64;
        Self { nanoseconds: bytes / BYTES_A_NANOSECOND, touched: bytes, held: bytes }
    }

    /// Reaching `picks` of `count` items of `size` bytes, out of order.
    pub(super) fn pick(picks: usize, count: usize, size: usize) -> Self {
        Self {
            nanoseconds: Self::stream(picks, size).nanoseconds + picks as f64 / 2.0,
            touched: Self::stream(picks, size.max(64)).touched.min(Self::stream(count, size).held),
            held: Self::stream(count, size).held,
        }
    }

    /// `steps` that take `nanoseconds` each.
    pub(super) fn work(steps: usize, nanoseconds: f64) -> Self {
        Self { nanoseconds: steps as f64 * nanoseconds, ..Self::default() }
    }

    /// `count` inner products of `len` terms.
    pub(super) fn products(count: usize, len: usize) -> Self {
        Self::work(count, len as f64 / PRODUCTS_A_NANOSECOND)
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            nanoseconds: self.nanoseconds + other.nanoseconds,
            touched: self.touched + other.touched,
            held: self.held + other.held,
        }
    }
}

/// The kind of call that a draw aims for.
#[derive(Clone, Copy)]
pub(super) enum Scale {
    /// Under 100 µs, and so in cache too.
    Online,
    InCache,
    InMemory,
}

impl Scale {
    /// Taken in turn, these make a quarter of the calls online and put half in cache.
    pub(super) const TURNS: [Self; 4] =
        [Self::Online, Self::InMemory, Self::InCache, Self::InMemory];

    pub(super) fn admits(self, cost: Cost) -> bool {
        const ONLINE: RangeInclusive<f64> = 1e4..=1e5;
        const BATCH: RangeInclusive<f64> = 1e5..=1e8;
        cost.held <= MOST_HELD
            && match self {
                Self::Online => ONLINE.contains(&cost.nanoseconds),
                Self::InCache => BATCH.contains(&cost.nanoseconds) && cost.touched <= CACHE,
                Self::InMemory => BATCH.contains(&cost.nanoseconds) && cost.touched > CACHE,
            }
    }
}
