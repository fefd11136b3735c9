//! Selection from lines that are slices.

use tensor_core::kernel::Rows;
use tensor_core::kernel::simd::{LINE, prefetch, transpose8};
use tensor_core::kernel::work::{self, Parts};
use tensor_core::{Element, Sequential, vectorize};

use super::job::Job;
use super::lanes::{LANES, Lanes, tile_at};
use super::line::{Selector, inner_backend};
use super::winners::Winners;
use crate::rank::order::Key;

/// The positions of short rows that are turned into keys at once.
const STRETCH: usize = 8 * LANES;

impl<K: Key> Job<'_, K> {
    pub(super) fn rows<T: Element>(self, rows: Rows<'_, T>, out: Winners<'_, T>) {
        let cost = self.line_cost::<T>(rows.width());
        let inner = inner_backend(self.backend, cost, cost.saturating_mul(rows.count()));
        let parts = Parts::even(self.backend, rows.count(), cost);
        work::run(self.backend, &parts, out, |range, out| {
            let rows = rows.range(range);
            if self.suits_lanes(rows.width()) && rows.count() >= LANES / 2 {
                self.short_rows(rows, out);
            } else {
                Self { backend: inner, ..self }.long_rows(rows, out);
            }
        });
    }

    fn long_rows<T: Element>(self, rows: Rows<'_, T>, mut out: Winners<'_, T>) {
        let mut selector = Selector::new();
        for (n, row) in rows.iter().enumerate() {
            let best = selector.select(self.backend, self.line(row), self.k);
            out.write(n, best.iter().map(|&entry| K::position(entry)), |position| row[position]);
        }
    }

    fn short_rows<T: Element>(self, rows: Rows<'_, T>, mut out: Winners<'_, T>) {
        let (mut lanes, mut selector) = (Lanes::new(self.k), Selector::new());
        let mut keys = [[K::LAST; STRETCH]; LANES];
        vectorize!(simd => for block in work::blocks(0..rows.count(), LANES) {
            lanes.reset();
            for stretch in work::blocks(0..rows.width(), STRETCH) {
                for (n, keys) in block.clone().zip(&mut keys) {
                    let next = rows.address(n + 2 * LANES).wrapping_add(stretch.start);
                    for line in 0..(stretch.len() * size_of::<T>()).div_ceil(LINE) {
                        prefetch(next.wrapping_byte_add(line * LINE));
                    }
                    if stretch.len() % LANES != 0 {
                        keys[stretch.len() / LANES * LANES..][..LANES].fill(K::LAST);
                    }
                    self.ranking.write_keys(&rows.row(n)[stretch.clone()], keys);
                }
                for tile in 0..stretch.len().div_ceil(LANES) {
                    let first = tile * LANES;
                    lanes.push(&transpose8(simd, tile_at(&keys, first)), stretch.start + first);
                }
            }
            for (lane, n) in block.enumerate() {
                let row = rows.row(n);
                if let Some(best) = lanes.best(lane) {
                    out.write(n, best, |position| row[position]);
                } else {
                    let best = selector.select(&Sequential, self.line(row), self.k);
                    let best = best.iter().map(|&entry| K::position(entry));
                    out.write(n, best, |position| row[position]);
                }
            }
        });
    }
}
