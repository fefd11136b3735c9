//! Selection from lines that run down the columns of a matrix.

use std::ops::Range;

use tensor_core::kernel::simd::{LINE, prefetch};
use tensor_core::kernel::work::{self, Parts, Split};
use tensor_core::kernel::{AroundAxis, Buffer, Rows};
use tensor_core::{Element, Result, Sequential, vectorize};

use super::job::Job;
use super::lanes::{LANES, Lanes, MAX_K, tile_at};
use super::line::{Selector, inner_backend};
use super::winners::Winners;
use crate::rank::order::Key;
use crate::rank::runs::keep_best;

/// Columns that are read together, so that whole cache lines are used.
const PANEL: usize = 4 * LANES;
/// The most positions of a panel that are turned into rows at once, unless k calls for more.
const PANEL_LEN: usize = 1 << 13;

impl<K: Key> Job<'_, K> {
    /// `matrix` stacks `outer` blocks of `len` rows.
    pub(super) fn columns<T: Element>(
        self,
        matrix: Rows<'_, T>,
        around: AroundAxis,
        out: Winners<'_, T>,
    ) -> Result<()> {
        let AroundAxis { outer, len, inner } = around;
        let (count, cost) = (outer * inner, self.line_cost::<T>(len).max(len * work::SCALAR_STEP));
        let total = cost.saturating_mul(count);
        let tasks = work::task_count(self.backend, total).min(count.div_ceil(PANEL));
        let backend = inner_backend(self.backend, cost * inner.min(PANEL), total);
        let shared = work::useful_threads(backend, cost * inner.min(PANEL)) > 1;
        work::try_run(self.backend, &Parts::equal(count, tasks), out, |mut lines, mut rest| {
            while !lines.is_empty() {
                let (block, first) = (lines.start / inner, lines.start % inner);
                let width = lines.len().min(PANEL).min(inner - first);
                let panel =
                    matrix.range(block * len..(block + 1) * len).columns(first..first + width);
                let mut out;
                (out, rest) = rest.split(width);
                if shared || self.k > MAX_K || !self.panel_in_lanes(panel, &mut out) {
                    Self { backend, ..self }.panel_as_rows(panel, &mut out)?;
                }
                lines.start += width;
            }
            Ok(())
        })
    }

    /// Returns whether the lanes could answer for every column.
    fn panel_in_lanes<T: Element>(self, panel: Rows<'_, T>, out: &mut Winners<'_, T>) -> bool {
        let mut all = smallvec::SmallVec::<[_; PANEL / LANES]>::new();
        all.resize_with(panel.width().div_ceil(LANES), || Lanes::new(self.k));
        let mut keys = [[K::LAST; PANEL]; LANES];
        vectorize!(for positions in work::blocks(0..panel.count(), LANES) {
            keys[positions.len()..].fill([K::LAST; PANEL]);
            for (position, keys) in positions.clone().zip(&mut keys) {
                let later = panel.address(position + 2 * LANES);
                for line in 0..=PANEL * size_of::<T>() / LINE {
                    prefetch(later.wrapping_byte_add(line * LINE));
                }
                self.ranking.write_keys(panel.row(position), keys);
            }
            for (group, lanes) in all.iter_mut().enumerate() {
                let tile = tile_at(&keys, group * LANES);
                if lanes.wants(&tile) {
                    lanes.push(&tile, positions.start);
                }
            }
        });
        (0..panel.width()).all(|column| {
            let best = all[column / LANES].best(column % LANES);
            best.map(|best| out.write(column, best, |position| panel.row(position)[column]))
                .is_some()
        })
    }

    fn panel_as_rows<T: Element>(self, panel: Rows<'_, T>, out: &mut Winners<'_, T>) -> Result<()> {
        let cost = panel.width()
            * self.line_cost::<T>(panel.count()).max(panel.count() * work::SCALAR_STEP);
        let parts = Parts::equal(panel.count(), work::useful_threads(self.backend, cost));
        let found =
            work::map(self.backend, parts.ranges(), |range| self.best_of_columns(panel, range));
        let mut found = found.into_iter().collect::<Result<Vec<_>>>()?;
        let mut all = found.remove(0);
        for (column, best) in all.iter_mut().enumerate() {
            best.extend(found.iter().flat_map(|part| &part[column]));
            best.sort();
            let positions = best[..self.k].iter().map(|&entry| K::position(entry));
            out.write(column, positions, |position| panel.row(position)[column]);
        }
        Ok(())
    }

    /// The best entries of each column of `panel` among the rows in `range`, in order.
    fn best_of_columns<T: Element>(
        self,
        panel: Rows<'_, T>,
        range: Range<usize>,
    ) -> Result<Vec<Vec<K::Entry>>> {
        let (width, most) = (panel.width(), PANEL_LEN.max(4 * self.k).min(range.len()));
        // An odd number of cache lines apart, so that the rows do not compete for one cache set.
        let pitch = most.next_multiple_of(32) + 16;
        let mut turned = Buffer::<T>::scratch(width * pitch)?;
        let (mut all, mut selector) = (vec![Vec::new(); width], Selector::new());
        for block in work::blocks(range, most) {
            for (n, row) in panel.range(block.clone()).iter().enumerate() {
                prefetch(panel.address(block.start + n + 2 * LANES));
                row.iter()
                    .enumerate()
                    .for_each(|(column, &value)| turned[column * pitch + n] = value);
            }
            for (best, row) in all.iter_mut().zip(turned.chunks(pitch)) {
                let found = selector.select(&Sequential, self.line(&row[..block.len()]), self.k);
                best.extend(
                    found.iter().map(|&entry| K::of(entry).at(block.start + K::position(entry))),
                );
                keep_best(best, self.k);
            }
        }
        Ok(all)
    }
}
