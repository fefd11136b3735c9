//! Walker's alias method: after some work for each weight, a draw is one look at a table.

use tensor_core::kernel::simd::{PLACES_AHEAD, prefetch_far};
use tensor_core::kernel::{Buffer, SplitMix64, cache_sizes, cast, ensure};
use tensor_core::{Element, ErrorKind, Result};

/// The chances of one cell, as an integer.
const WHOLE: u64 = 1 << u32::BITS;
/// Cells within this many times a core's cache arrive sooner than they can be prefetched.
const NEAR_CACHES: usize = 16;

/// Each position has a cell: another position, above the chances that a draw stays with its own.
pub(super) struct Alias {
    cells: Buffer<u64>,
}

impl Alias {
    pub(super) const MOST_WEIGHTS: usize = u32::MAX as usize;

    /// For weights that add up to `total`, which is above 0.
    pub(super) fn new<T: Element>(weights: &[T], total: f64) -> Result<Self> {
        let len = weights.len();
        ensure(len <= Self::MOST_WEIGHTS, ErrorKind::InvalidArgument, || {
            format!("there are {len} weights, but at most {} can be drawn from", Self::MOST_WEIGHTS)
        })?;
        // Until a cell is settled it holds its position's chances. The poor are listed from the front,
        // and the rich from the back.
        let (mut all, mut order) = (Buffer::<u64>::scratch(len)?, Buffer::<u32>::scratch(len)?);
        let (cells, order, scale) = (&mut *all, &mut *order, len as f64 * WHOLE as f64);
        let (mut poor, mut richest) = (0, (0, 0));
        for (position, (cell, &weight)) in cells.iter_mut().zip(weights).enumerate() {
            *cell = (cast::<T, f64>(weight) / total * scale) as u64;
            (order[poor], order[len - 1 - (position - poor)]) = (position as u32, position as u32);
            (poor, richest) = (poor + usize::from(*cell < WHOLE), richest.max((*cell, position)));
        }
        let (mut next, mut donor) = (0, poor);
        while next < donor && donor < len {
            let (needy, rich) = (order[next] as usize, order[donor] as usize);
            cells[rich] -= WHOLE - cells[needy];
            cells[needy] |= (rich as u64) << u32::BITS;
            (next, donor) = (next + 1, donor + usize::from(cells[rich] < WHOLE));
        }
        // What is left is whole but for rounding, which must not give a chance to a weight of zero.
        for &position in &order[next..] {
            let owner =
                if cells[position as usize] > 0 { position.into() } else { richest.1 as u64 };
            cells[position as usize] = owner << u32::BITS;
        }
        Ok(Self { cells: all })
    }

    /// The position that `draw` stands for.
    #[inline(always)]
    pub(super) fn position(&self, draw: u64) -> usize {
        let (own, coin) = self.locate(draw);
        let cell = self.cells[own];
        std::hint::select_unpredictable(coin < cell as u32, own, (cell >> u32::BITS) as usize)
    }

    /// Fills `out` with the positions for the `draws` from number `first` on.
    pub(super) fn fill(&self, draws: SplitMix64, first: u64, out: &mut [i64]) {
        let draw = |n: usize| draws.at(first.wrapping_add(n as u64));
        if size_of_val(&*self.cells) <= NEAR_CACHES * cache_sizes().own {
            return out
                .iter_mut()
                .enumerate()
                .for_each(|(n, slot)| *slot = self.position(draw(n)) as i64);
        }
        // A slot holds its draw while the cell is fetched.
        for n in 0..out.len() + PLACES_AHEAD {
            if let Some(slot) = out.get_mut(n) {
                *slot = draw(n) as i64;
                prefetch_far(self.cells.as_ptr().wrapping_add(self.locate(*slot as u64).0));
            }
            if let Some(slot) = out.get_mut(n.wrapping_sub(PLACES_AHEAD)) {
                *slot = self.position(*slot as u64) as i64;
            }
        }
    }

    #[inline(always)]
    fn locate(&self, draw: u64) -> (usize, u32) {
        let scaled = u128::from(draw) * self.cells.len() as u128;
        ((scaled >> u64::BITS) as usize, (scaled >> u32::BITS) as u32)
    }
}
