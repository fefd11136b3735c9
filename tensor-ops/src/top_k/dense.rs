//! Selection along an axis of a dense tensor: cuts it into lines, and picks a strategy for them.

use std::ops::Range;

use tensor_core::kernel::simd::{LINE, prefetch, transpose8};
use tensor_core::kernel::work::{self, Parts, Split};
use tensor_core::kernel::{AroundAxis, Buffer, Rows, RowsMut, Shape};
use tensor_core::{Backend, Element, Result, Sequential, TensorView, TensorViewMut, vectorize};

use super::lanes::{LANES, Lanes, MAX_K, tile_at};
use super::line::{Line, Selector, selection_cost};
use super::order::{Key, Order, Ranking, is_narrow};
use super::runs::keep_best;

/// Up to this length, lanes beat a line at a time.
const SHORT_LINE: usize = 512;
/// The positions of short rows that are turned into keys at once.
const STRETCH: usize = 8 * LANES;
/// Columns that are read together, so that whole cache lines are used.
const PANEL: usize = 4 * LANES;
/// The most positions of a panel that are turned into rows at once, unless k calls for more.
const PANEL_LEN: usize = 1 << 13;

/// The values and indices of each line's winners. Either may have width 0, if it is not wanted.
pub(super) struct Winners<'a, T> {
    values: RowsMut<'a, T>,
    indices: RowsMut<'a, i64>,
}

impl<T: Element> Split for Winners<'_, T> {
    fn split(self, lines: usize) -> (Self, Self) {
        let (head, tail) = (self.values, self.indices).split(lines);
        (Self { values: head.0, indices: head.1 }, Self { values: tail.0, indices: tail.1 })
    }
}

impl<T: Element> Winners<'_, T> {
    #[inline(always)]
    fn write(
        &mut self,
        line: usize,
        positions: impl Iterator<Item = usize>,
        value: impl Fn(usize) -> T,
    ) {
        write_winners(self.values.row(line), self.indices.row(line), positions, value);
    }
}

/// Writes one line's winners to those of `values` and `indices` that are not empty.
#[inline(always)]
pub(super) fn write_winners<T>(
    values: &mut [T],
    indices: &mut [i64],
    positions: impl Iterator<Item = usize>,
    value: impl Fn(usize) -> T,
) {
    for (rank, position) in positions.enumerate() {
        if let Some(slot) = values.get_mut(rank) {
            *slot = value(position);
        }
        if let Some(slot) = indices.get_mut(rank) {
            *slot = position as i64;
        }
    }
}

/// The backend for the inside of a line: `backend` if the line is too large a share of the work to
/// be left to one thread.
pub(super) fn inner_backend(
    backend: &dyn Backend,
    line_cost: usize,
    total_cost: usize,
) -> &dyn Backend {
    let share = total_cost / work::useful_threads(backend, total_cost);
    if line_cost > share / 2 { backend } else { &Sequential }
}

/// The output for a result that is not wanted: `shape` with 0 on `axis`.
pub(super) fn unwanted<T: Element>(
    shape: &[usize],
    axis: usize,
) -> Result<TensorViewMut<'static, T>> {
    let mut shape = Shape::from_slice(shape);
    shape[axis] = 0;
    TensorViewMut::from_slice(&mut [], shape)
}

/// Selects `k` along `axis`, both valid. The outputs have `x`'s shape with `k`, or 0, on that axis.
pub(super) fn select<T: Element>(
    backend: &dyn Backend,
    x: &TensorView<'_, T>,
    (axis, k, order): (usize, usize, Order),
    values: TensorViewMut<'_, T>,
    indices: TensorViewMut<'_, i64>,
) -> Result<()> {
    if x.is_empty() || k == 0 {
        return Ok(());
    }
    let last = x.rank() - 1;
    let axis_last =
        (0..=last).filter(|&other| other != axis).chain([axis]).map(|axis| axis as isize);
    let axis_last = smallvec::SmallVec::<[isize; 4]>::from_iter(axis_last);
    let (mut values, mut indices) =
        (values.into_transposed(&axis_last)?, indices.into_transposed(&axis_last)?);
    values.with_rows(backend, last, |values| {
        indices.with_rows(backend, last, |indices| {
            let (lines, out) = (x.transpose(&axis_last)?, Winners { values, indices });
            match is_narrow::<T>(x.shape()[axis]) {
                true => Job::<i32>::new(backend, k, order).run(x, &lines, axis, out),
                false => Job::<i64>::new(backend, k, order).run(x, &lines, axis, out),
            }
        })
    })
}

#[derive(Clone, Copy)]
struct Job<'a, K> {
    backend: &'a dyn Backend,
    k: usize,
    ranking: Ranking<K>,
}

impl<'a, K: Key> Job<'a, K> {
    fn new(backend: &'a dyn Backend, k: usize, order: Order) -> Self {
        Self { backend, k, ranking: Ranking::new(order) }
    }

    /// `lines` is `x` with `axis` moved to the end.
    fn run<T: Element>(
        self,
        x: &TensorView<'_, T>,
        lines: &TensorView<'_, T>,
        axis: usize,
        out: Winners<'_, T>,
    ) -> Result<()> {
        let (last, around) = (x.rank() - 1, AroundAxis::new(x.shape(), axis));
        if around.inner >= LANES / 2 && lines.as_rows(last).is_none() {
            return self.columns(x.packed(self.backend, axis + 1)?.rows(), around, out);
        }
        let packed = lines.packed(self.backend, last)?;
        let (rows, cost) = (packed.rows(), self.line_cost::<T>(around.len));
        let inner = inner_backend(self.backend, cost, cost.saturating_mul(rows.count()));
        let parts = Parts::even(self.backend, rows.count(), cost);
        work::run(self.backend, &parts, out, |range, out| {
            let rows = rows.range(range);
            if self.suits_lanes(around.len) && rows.count() >= LANES / 2 {
                self.short_rows(rows, out);
            } else {
                Self { backend: inner, ..self }.long_rows(rows, out);
            }
        });
        Ok(())
    }

    fn suits_lanes(self, len: usize) -> bool {
        self.k <= MAX_K && len <= SHORT_LINE
    }

    fn line_cost<T>(self, len: usize) -> usize {
        match self.suits_lanes(len) {
            true => len.next_multiple_of(LANES) * (2 * self.k + 8),
            false => selection_cost::<T>(len, self.k),
        }
    }

    fn line<T>(self, values: &[T]) -> Line<'_, T, K> {
        Line { values, allowed: None, ranking: self.ranking }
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

    /// For lines that run down the columns of `matrix`, which stacks `outer` blocks of `len` rows.
    fn columns<T: Element>(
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
