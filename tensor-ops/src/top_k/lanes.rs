//! The best few of many lines at once: one line in each vector lane, and no branch on the values.

use tensor_core::kernel::cast;

use crate::rank::order::Key;

pub(super) const LANES: usize = 8;
/// Every value passes through all k places, so beyond this many the other strategies win.
pub(super) const MAX_K: usize = 32;
/// Values that pass through the places together. More would not fit in the registers.
const BATCH: usize = 4;

/// The keys of a few consecutive positions of each line.
pub(super) type Tile<K> = [[K; LANES]; LANES];

/// The best `k` so far of each line, in order.
pub(super) struct Lanes<K> {
    keys: [[K; LANES]; MAX_K],
    positions: [[K; LANES]; MAX_K],
    k: usize,
}

impl<K: Key> Lanes<K> {
    pub(super) fn new(k: usize) -> Self {
        Self { keys: [[K::LAST; LANES]; MAX_K], positions: [[K::LAST; LANES]; MAX_K], k }
    }

    #[inline(always)]
    pub(super) fn reset(&mut self) {
        self.keys[..self.k].fill([K::LAST; LANES]);
    }

    /// Takes in the positions from `first` on. Those past the end of the lines have the last key.
    #[inline(always)]
    pub(super) fn push(&mut self, tile: &Tile<K>, first: usize) {
        for (n, batch) in tile.as_chunks::<BATCH>().0.iter().enumerate() {
            let first = first + n * BATCH;
            let mut moving_keys = *batch;
            let mut moving_positions = [[K::LAST; LANES]; BATCH];
            for (n, positions) in moving_positions.iter_mut().enumerate() {
                *positions = [cast(first + n); LANES];
            }
            // The first values fill places that are still empty, and need go no further.
            let places = self.k.min(first + BATCH);
            for (keys, positions) in self.keys[..places].iter_mut().zip(&mut self.positions) {
                let (mut held_keys, mut held_positions) = (*keys, *positions);
                for n in 0..BATCH {
                    let (moving_keys, moving_positions) =
                        (&mut moving_keys[n], &mut moving_positions[n]);
                    for lane in 0..LANES {
                        // The newcomer's own key decides, so that what it displaces stays ahead of
                        // later values that tie with it.
                        let swap = batch[n][lane] < held_keys[lane];
                        let (key, position) = (held_keys[lane], held_positions[lane]);
                        held_keys[lane] = key.min(moving_keys[lane]);
                        moving_keys[lane] = key.max(moving_keys[lane]);
                        held_positions[lane] = if swap { moving_positions[lane] } else { position };
                        moving_positions[lane] =
                            if swap { position } else { moving_positions[lane] };
                    }
                }
                (*keys, *positions) = (held_keys, held_positions);
            }
        }
    }

    /// Whether any value of `tile` would take a place.
    #[inline(always)]
    pub(super) fn wants(&self, tile: &Tile<K>) -> bool {
        let worst = &self.keys[self.k - 1];
        let mut any = false;
        for lane in 0..LANES {
            any |= tile.iter().fold(K::LAST, |best, keys| best.min(keys[lane])) < worst[lane];
        }
        any
    }

    /// Writes the best positions of one line.
    #[inline]
    pub(super) fn write_best(&self, lane: usize, out: &mut [i64]) {
        for (slot, positions) in out.iter_mut().zip(&self.positions) {
            *slot = cast(positions[lane]);
        }
        if self.keys[self.k - 1][lane] == K::LAST {
            self.fill_empty_places(lane, out);
        }
    }

    /// A value with the very last key takes no place. If places are left, all other values have one,
    /// so the first positions that have none are next.
    #[cold]
    fn fill_empty_places(&self, lane: usize, out: &mut [i64]) {
        let taken = self.keys[..self.k].partition_point(|keys| keys[lane] != K::LAST);
        let (taken, empty) = out.split_at_mut(taken);
        let others = (0..).filter(|position| !taken.contains(position));
        empty.iter_mut().zip(others).for_each(|(slot, position)| *slot = position);
    }
}

/// The eight keys from `first` on of each row.
#[inline(always)]
pub(super) fn tile_at<K: Key, const N: usize>(rows: &[[K; N]; LANES], first: usize) -> Tile<K> {
    let mut tile = [[K::LAST; LANES]; LANES];
    for (keys, row) in tile.iter_mut().zip(rows) {
        keys.copy_from_slice(&row[first..first + LANES]);
    }
    tile
}
