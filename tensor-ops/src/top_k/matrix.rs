//! Selection from the rows or the columns of a matrix of keys, on one task.

use std::ops::RangeInclusive;

use tensor_core::kernel::simd::transpose8;
use tensor_core::kernel::{RowsMut, work};
use tensor_core::{Result, vectorize};

use super::keys::{AnyKeys, Keys};
use super::lanes::{LANES, Lanes, MAX_K, tile_at};
use super::line::{Line, Selector, first_lowest, selection_cost};
use crate::crew::Crew;
use crate::rank::order::Key;

/// The positions of short rows that are turned into keys at once.
const STRETCH: usize = 8 * LANES;
/// Columns that are read together, so that whole cache lines are used.
pub(super) const PANEL: usize = 4 * LANES;
/// The best of such a row is found among all its keys. Shorter ones go in lanes, and longer ones are
/// first narrowed down.
const LOOKED_THROUGH: RangeInclusive<usize> = 2 * LANES..=32 * LANES;

/// About what a row of `len` values of `size` bytes costs in lanes.
fn lanes_cost(len: usize, k: usize, size: usize) -> usize {
    len.next_multiple_of(LANES).saturating_mul((k + 3) * size.max(4) * 3 / 8)
}

/// Lanes take rows where that costs less than a row at a time.
fn suits_lanes(len: usize, k: usize, size: usize) -> bool {
    let alone = match k {
        1 => len * size + 24 * work::SCALAR_STEP,
        _ => selection_cost(len, k, size).saturating_add(len.min(512) * work::SCALAR_STEP),
    };
    k <= MAX_K && lanes_cost(len, k, size) <= alone
}

/// About what selecting from a row costs, as `work` counts.
pub(super) fn row_cost(len: usize, k: usize, size: usize) -> usize {
    if suits_lanes(len, k, size) { lanes_cost(len, k, size) } else { selection_cost(len, k, size) }
}

impl Selector {
    /// Fills each row of `out` with the best positions of that row of `keys`.
    pub(super) fn select_rows(
        &mut self,
        crew: Crew<'_>,
        keys: AnyKeys<'_>,
        out: RowsMut<'_, i64>,
    ) -> Result<()> {
        match keys {
            AnyKeys::Narrow(keys) => self.rows(crew, keys, out),
            AnyKeys::Wide(keys) => self.rows(crew, keys, out),
        }
    }

    fn rows<K: Key>(
        &mut self,
        crew: Crew<'_>,
        keys: &dyn Keys<K>,
        mut out: RowsMut<'_, i64>,
    ) -> Result<()> {
        let [count, len] = keys.shape();
        if out.width() == 1 && count >= LANES / 2 && LOOKED_THROUGH.contains(&len) {
            best_of_rows(keys, out);
            return Ok(());
        }
        if count >= LANES / 2 && suits_lanes(len, out.width(), keys.value_size()) {
            rows_in_lanes(keys, out);
            return Ok(());
        }
        for (row, out) in out.iter_mut().enumerate() {
            self.select(crew, Line { keys, row, len, allowed: None }, out)?;
        }
        Ok(())
    }
}

fn best_of_rows<K: Key>(source: &dyn Keys<K>, mut out: RowsMut<'_, i64>) {
    let ([count, len], mut keys) = (source.shape(), [K::LAST; 4 * *LOOKED_THROUGH.end()]);
    let pitch = len.next_multiple_of(LANES);
    for rows in work::blocks(0..count, keys.len() / pitch) {
        source.write(rows.clone(), 0..len, &mut keys, pitch);
        vectorize!(simd => for (row, keys) in rows.clone().zip(keys.chunks_exact(pitch)) {
            out.row(row)[0] = first_lowest(simd, keys.as_chunks().0) as i64;
        });
    }
}

fn rows_in_lanes<K: Key>(source: &dyn Keys<K>, mut out: RowsMut<'_, i64>) {
    let ([count, len], mut lanes) = (source.shape(), Lanes::new(out.width()));
    let mut keys = [[K::LAST; STRETCH]; LANES];
    for rows in work::blocks(0..count, LANES) {
        lanes.reset();
        for stretch in work::blocks(0..len, STRETCH) {
            source.prefetch(rows.start + 2 * LANES..rows.end + 2 * LANES, stretch.clone());
            if stretch.len() % LANES != 0 {
                let last = stretch.len() / LANES * LANES;
                keys.iter_mut().for_each(|keys| keys[last..][..LANES].fill(K::LAST));
            }
            source.write(rows.clone(), stretch.clone(), keys.as_flattened_mut(), STRETCH);
            vectorize!(simd => for first in (0..stretch.len().div_ceil(LANES)).map(|n| n * LANES) {
                lanes.push(&transpose8(simd, tile_at(&keys, first)), stretch.start + first);
            });
        }
        for (lane, row) in rows.enumerate() {
            lanes.write_best(lane, out.row(row));
        }
    }
}

/// Fills each row of `out` with the best positions of that column of `keys`. There are at most
/// [`PANEL`] columns and [`MAX_K`] winners, and positions fit an `i32`.
pub(super) fn select_columns(keys: AnyKeys<'_>, out: RowsMut<'_, i64>) {
    match keys {
        AnyKeys::Narrow(keys) => columns_in_lanes(keys, out),
        AnyKeys::Wide(keys) => columns_in_lanes(keys, out),
    }
}

fn columns_in_lanes<K: Key>(source: &dyn Keys<K>, mut out: RowsMut<'_, i64>) {
    let [len, width] = source.shape();
    let mut all: [_; PANEL / LANES] = std::array::from_fn(|_| Lanes::new(out.width()));
    let mut keys = [[K::LAST; PANEL]; LANES];
    for positions in work::blocks(0..len, LANES) {
        source.prefetch(positions.start + 2 * LANES..positions.end + 2 * LANES, 0..width);
        keys[positions.len()..].fill([K::LAST; PANEL]);
        source.write(positions.clone(), 0..width, keys.as_flattened_mut(), PANEL);
        vectorize!(for (group, lanes) in all[..width.div_ceil(LANES)].iter_mut().enumerate() {
            let tile = tile_at(&keys, group * LANES);
            if lanes.wants(&tile) {
                lanes.push(&tile, positions.start);
            }
        });
    }
    for (column, out) in out.iter_mut().enumerate() {
        all[column / LANES].write_best(column % LANES, out);
    }
}
