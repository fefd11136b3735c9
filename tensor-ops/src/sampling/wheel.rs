//! Drawing positions by weight from a tree of sums, which takes one quick pass to build.
//!
//! A node has eight children, which lie eight apart in the level below. So eight nodes are summed in
//! one vector, and nothing is added across lanes.

use std::hint::select_unpredictable;
use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};
use smallvec::SmallVec;
use tensor_core::kernel::simd::{STREAM_AHEAD, cast8, prefetch_after};
use tensor_core::kernel::{cast, ensure};
use tensor_core::{Element, Error, ErrorKind, Result, vectorize};

use super::lines::fraction;
use crate::crew::Crew;
use crate::room::Room;

const FAN: usize = 8;

/// Weights, none of them negative, with a finite sum.
pub(super) struct Wheel<'a, T> {
    weights: &'a [T],
    /// All levels, from the one above the weights to the top one, of [`FAN`] nodes.
    sums: &'a mut [f64],
    levels: SmallVec<[Range<usize>; 8]>,
}

impl<'a, T: Element> Wheel<'a, T> {
    /// `row` is what errors call the weights.
    pub(super) fn new(
        crew: Crew<'_>,
        weights: &'a [T],
        row: Option<usize>,
        room: &'a mut Room<f64>,
    ) -> Result<Self> {
        let above = |len: usize| len.div_ceil(FAN * FAN).max(1) * FAN;
        let mut levels = SmallVec::<[Range<usize>; 8]>::from_iter(Some(0..above(weights.len())));
        while let Some(below) = levels.last().filter(|level| level.len() > FAN) {
            levels.push(below.end..below.end + above(below.len()));
        }
        let sums = room.take(levels[levels.len() - 1].end)?;
        sums[..FAN].fill(0.0);
        let (nodes, cost) =
            (sums[levels[0].clone()].as_chunks_mut().0, 2 * size_of::<[[T; FAN]; FAN]>());
        crew.fill(nodes, cost, &|start, nodes| add_up(&weights[start * FAN * FAN..], nodes));
        for below in &levels[..levels.len() - 1] {
            let (done, nodes) = sums.split_at_mut(below.end);
            add_up(&done[below.clone()], nodes.as_chunks_mut().0);
        }
        let wheel = Self { weights, sums, levels };
        if wheel.total().is_finite() { Ok(wheel) } else { Err(refusal(weights, row)) }
    }

    pub(super) fn total(&self) -> f64 {
        self.top().iter().fold(0.0, |sum, weight| sum + weight)
    }

    /// The position that `draw` stands for. The total is not zero.
    #[inline]
    pub(super) fn spin(&self, draw: u64) -> usize {
        self.find(draw, &[])
    }

    /// Fills `out` by one draw after another, each among the positions that are left. Returns how many
    /// there were with any weight.
    pub(super) fn take(
        self,
        mut draws: impl FnMut() -> u64,
        room: &mut Room<u8>,
        out: &mut [i64],
    ) -> Result<usize> {
        let taken = room.take(self.levels[0].len())?;
        taken.fill(0);
        for (count, slot) in out.iter_mut().enumerate() {
            if self.total() == 0.0 {
                return Ok(count);
            }
            let position = self.find(draws(), taken);
            *slot = position as i64;
            // Sums are made anew, since subtracting a large weight would leave its rounding error.
            let mut node = parent(position);
            taken[node] |= 1 << (position / FAN % FAN);
            self.sums[node] = running(children(self.weights, node, taken[node]))[FAN];
            for below in &self.levels[..self.levels.len() - 1] {
                node = parent(node);
                self.sums[below.end + node] =
                    running(children(&self.sums[below.clone()], node, 0))[FAN];
            }
        }
        Ok(out.len())
    }

    fn top(&self) -> [f64; FAN] {
        *self.sums.last_chunk().expect("there is a top level")
    }

    /// `taken` has a bit for each weight that counts as zero, if any does.
    #[inline]
    fn find(&self, draw: u64, taken: &[u8]) -> usize {
        let mut target = fraction(draw) * self.total();
        let mut node = pick(self.top(), &mut target);
        for level in self.levels.iter().rev().skip(1) {
            node = child(node, pick(children(&self.sums[level.clone()], node, 0), &mut target));
        }
        let taken = taken.get(node).copied().unwrap_or(0);
        child(node, pick(children(self.weights, node, taken), &mut target))
    }
}

#[inline(always)]
fn child(node: usize, n: usize) -> usize {
    (node / FAN * FAN + n) * FAN + node % FAN
}

#[inline(always)]
fn parent(node: usize) -> usize {
    node / (FAN * FAN) * FAN + node % FAN
}

#[inline(always)]
fn children<T: Element>(level: &[T], node: usize, taken: u8) -> [f64; FAN] {
    let mut weights = [0.0; FAN];
    for (n, slot) in weights.iter_mut().enumerate() {
        let weight = level.get(child(node, n)).map_or(0.0, |&weight| cast(weight));
        *slot = select_unpredictable(taken >> n & 1 == 0, weight, 0.0);
    }
    weights
}

/// The sum of the weights before each, and of all.
#[inline(always)]
fn running(weights: [f64; FAN]) -> [f64; FAN + 1] {
    let mut sums = [0.0; FAN + 1];
    for n in 0..FAN {
        sums[n + 1] = sums[n] + weights[n];
    }
    sums
}

/// The weight that `target` falls in, which is never a zero one. `target` becomes the place within it.
#[inline(always)]
fn pick(weights: [f64; FAN], target: &mut f64) -> usize {
    let sums = running(weights);
    let passed = |&&sum: &&f64| (sum <= *target) & (sum < sums[FAN]);
    let n = sums[1..FAN].iter().filter(passed).count();
    *target -= sums[n];
    n
}

/// Sums the children of `nodes`. A negative one gives NaN.
fn add_up<T: Element>(below: &[T], nodes: &mut [[f64; FAN]]) {
    let ((blocks, rest), mut last) = (below.as_chunks(), [T::default(); FAN * FAN]);
    last[..rest.len()].copy_from_slice(rest);
    let blocks = blocks.iter().chain((!rest.is_empty()).then_some(&last));
    vectorize!(@256 simd => for (nodes, block) in nodes.iter_mut().zip(blocks) {
        prefetch_after(block, STREAM_AHEAD);
        let (mut sums, mut least) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
        for step in block.as_chunks().0 {
            let weights = f64x8::from_slice(simd, &cast8(simd, step));
            (sums, least) = (sums + weights, least.min(weights));
        }
        least.simd_lt(0.0).select(f64x8::splat(simd, f64::NAN), sums).store_slice(nodes);
    });
}

fn of(row: Option<usize>) -> String {
    row.map_or_else(String::new, |row| format!(" of row {row}"))
}

/// Fails unless `len` weights of this `total` leave something to draw.
pub(super) fn require_weight(total: f64, len: usize, row: Option<usize>) -> Result<()> {
    ensure(total > 0.0, ErrorKind::InvalidArgument, || {
        format!("none of the {len} weights{} is above 0", of(row))
    })
}

/// The error for weights of which one is negative, or whose sum is not finite.
#[cold]
pub(super) fn refusal<T: Element>(weights: &[T], row: Option<usize>) -> Error {
    let is_weight = |&weight: &T| (0.0..f64::INFINITY).contains(&cast::<T, f64>(weight));
    let message = match weights.iter().position(|weight| !is_weight(weight)) {
        Some(at) => format!(
            "weight {} (at position {at}{}) is negative or not finite",
            weights[at],
            of(row)
        ),
        None => format!("the sum of the weights{} overflows", of(row)),
    };
    Error::new(ErrorKind::InvalidArgument, message)
}
