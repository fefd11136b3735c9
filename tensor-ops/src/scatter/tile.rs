//! One task's part of a scatter of single elements, and the loops that apply it.

use std::ops::Range;

use tensor_core::Element;
use tensor_core::kernel::simd::{LINE, prefetch, prefetch_far, prefetch_onward, prefetch_row};
use tensor_core::kernel::{
    AroundAxis, Buffer, Divisor, INDEX_BLOCK, IndexBlock, Indices, RowsMut, TableMut, cache_sizes,
    cast, copy, work,
};

use super::burst::{Burst, Origins};
use super::cells::TOGETHER;
use super::reduce::{Piece, Rule, divide};
use super::source::Source;
use super::supply::{RowPiece, Supply};
use super::tally::Tally;
use crate::address::picks::Picks;
use crate::address::slots::runs;

/// Small planes are taken together up to this many updates, which spreads the cost of starting a
/// pass and still lets the next pass find them in cache.
const TILE_UPDATES: usize = 8192;
/// A strip is at least a cache line wide. With up to this many rows it still fits the last-level cache.
const TALLEST_STRIP: usize = 1 << 14;
/// A strip is worth copying out and back if it gets an update for every this many cells.
const CELLS_PER_UPDATE: usize = 4;
/// Rows of the index shorter than this take longer to start on than to apply.
const SHORT_ROW: usize = 32;
/// How many rows ahead a strip's index and source are prefetched.
const ROWS_AHEAD: usize = 8;

/// The cache lines in the strips that a large plane is copied out in, to be updated in L2 cache. In
/// place, a strip's rows can be a power of two apart, and then only a few are cached at a time.
fn strip_lines() -> usize {
    cache_sizes().own / 2 / LINE
}

/// A checked index that is not empty, with its source.
#[derive(Clone, Copy)]
pub(super) struct Planes<'a, T> {
    pub(super) index: Indices<'a>,
    pub(super) shape: AroundAxis,
    /// The size of the destination along the axis.
    pub(super) size: usize,
    /// Whether planes have one column, and are each held as one row of the destination and source.
    /// Otherwise those have a row for each position on the axis.
    pub(super) as_lines: bool,
    pub(super) source: Source<'a, T>,
}

impl<T> Planes<'_, T> {
    pub(super) fn rows_per_plane(&self) -> usize {
        if self.as_lines { 1 } else { self.size }
    }

    pub(super) fn tile_planes(&self) -> usize {
        (TILE_UPDATES / (self.shape.len * self.shape.inner)).max(1)
    }
}

/// Some columns of some planes, with the part of the destination that they go to.
pub(super) struct Tile<'a, T, W> {
    pub(super) all: Planes<'a, T>,
    pub(super) planes: Range<usize>,
    pub(super) columns: Range<usize>,
    pub(super) dest: RowsMut<'a, W>,
}

impl<T: Element, W: Element> Tile<'_, T, W> {
    pub(super) fn scatter(mut self, rule: Rule, room: &mut [usize]) {
        let (all, first_plane, first_column) = (self.all, self.planes.start, self.columns.start);
        let lines = (strip_lines() / all.size).max((all.size <= TALLEST_STRIP).into());
        let line = LINE / size_of::<W>();
        let strip_width = (lines * line).min(self.columns.len());
        // An odd number of lines from row to row spreads a column over all of the cache.
        let pitch = (strip_width.div_ceil(line) | 1) * line;
        // In place, a task would also take the lines beside its columns from its neighbours.
        let in_strips = (1..all.shape.inner).contains(&strip_width)
            && all.shape.len * CELLS_PER_UPDATE >= all.size;
        // The copy only saves time, so a task that cannot allocate it goes without.
        let mut strip = in_strips.then(|| Buffer::scratch(all.size * pitch).ok()).flatten();
        let step = if strip.is_some() { 1 } else { all.tile_planes() };
        for planes in work::blocks(self.planes, step) {
            let row_of = |plane| (plane - first_plane) * all.rows_per_plane();
            let mut dest = self.dest.range(row_of(planes.start)..row_of(planes.end));
            let Some(strip) = &mut strip else {
                Tile { all, planes, columns: self.columns.clone(), dest }.apply(rule, room);
                continue;
            };
            for columns in work::blocks(self.columns.clone(), strip_width) {
                let mut place =
                    dest.columns(columns.start - first_column..columns.end - first_column);
                let mut padded = RowsMut::new(strip, all.size, pitch);
                let mut copy = padded.columns(0..columns.len());
                let rows = place.as_rows();
                copy::gather_rows(copy.reborrow(), |row| rows.row(row));
                let mut tile = Tile { all, planes: planes.clone(), columns, dest: copy };
                rule.apply(&mut tile, room);
                for (row, updated) in tile.dest.as_rows().iter().enumerate() {
                    prefetch_far(place.as_rows().address(row + ROWS_AHEAD));
                    copy::copy_row(place.row(row), updated);
                }
            }
        }
    }

    /// Short rows, and planes too large for the cache, go faster as one list of numbered cells:
    /// that has no cost for each row, and can be prefetched.
    fn apply(mut self, rule: Rule, room: &mut [usize]) {
        let Planes { shape: AroundAxis { len, inner, .. }, size, as_lines, .. } = self.all;
        let row_len = if as_lines { len } else { inner };
        let misses_cache = size * inner * size_of::<W>() > 2 * cache_sizes().own;
        let numbered = row_len < SHORT_ROW || misses_cache;
        let source =
            self.all.source.flattened().filter(|_| numbered && self.columns.len() == inner);
        let (Some(source), Some(cells)) = (source, self.dest.as_mut_slice()) else {
            return rule.apply(&mut self, room);
        };
        let first = self.planes.start * len * inner;
        let index = self.all.index.range(first..self.planes.end * len * inner);
        let shape = [self.planes.len(), len, inner];
        let picks = Picks::new(index, &shape, 1, &[self.planes.len(), size, inner]);
        let bursts = |visit: &mut dyn FnMut(Burst<'_>)| {
            let mut rows = [0; INDEX_BLOCK];
            for block in work::blocks(0..index.len(), INDEX_BLOCK) {
                let (rows, origins) =
                    (&mut rows[..block.len()], Origins::From(first + block.start));
                picks.number_checked(block, rows);
                visit(Burst { rows: (&*rows).into(), first_row: 0, origins });
            }
        };
        let dest = TableMut::Matrix(RowsMut::new(cells, self.planes.len() * size * inner, 1));
        rule.apply(&mut RowPiece { dest, supply: Supply::Computed(&bursts), source }, room);
    }
}

/// Consecutive updates in one row of the source.
struct Stretch<'a> {
    /// The first row of their plane in the tile's destination.
    plane_row: usize,
    source_row: usize,
    /// The source column of the first.
    column: usize,
    picks: &'a [usize],
}

/// Hands `visit` the updates of some columns of some planes, in input order.
#[inline(always)]
fn for_each_stretch<T: Element>(
    all: &Planes<'_, T>,
    (planes, columns): (&Range<usize>, &Range<usize>),
    mut visit: impl FnMut(Stretch<'_>),
) {
    let AroundAxis { len, inner, .. } = all.shape;
    let (width, rows_each) = if all.as_lines { (len, 1) } else { (inner, len) };
    let rows = planes.start * rows_each..planes.end * rows_each;
    // Whole rows are adjacent in the index, and are read as one span however short they are.
    let whole = columns.len() == inner;
    let (mut room, mut plane_row) = (IndexBlock::default(), 0);
    let mut plane_end = rows.start + rows_each;
    for row in rows.start..if whole { rows.start + 1 } else { rows.end } {
        let span = match whole {
            true => row * width..rows.end * width,
            false => row * width + columns.start..row * width + columns.end,
        };
        if !whole && row + ROWS_AHEAD < rows.end {
            let ahead = ROWS_AHEAD * width;
            all.index.range(span.start + ahead..span.end + ahead).prefetch();
            if let Source::Rows(values) = all.source {
                prefetch_row(&values.row(row + ROWS_AHEAD)[columns.clone()]);
            }
        }
        for block in work::blocks(span, INDEX_BLOCK) {
            let picks = all.index.read(block.clone(), &mut room);
            for run in runs(block, width) {
                if run.row == plane_end {
                    plane_end += rows_each;
                    plane_row += all.rows_per_plane();
                }
                let (source_row, column) = (run.row, run.column);
                visit(Stretch { plane_row, source_row, column, picks: &picks[run.span] });
            }
        }
    }
}

/// Applies one stretch. `first_column` is the source column of the destination's first.
#[inline(always)]
fn update_stretch<T: Element, W: Element>(
    dest: &mut RowsMut<'_, W>,
    (all, first_column): (&Planes<'_, T>, usize),
    stretch: &Stretch<'_>,
    value: impl Fn(usize) -> W,
    combine: impl Fn(W, W) -> W,
) {
    let (picks, mut dest) = (stretch.picks, dest.reborrow());
    if all.as_lines {
        // The hardware cannot foresee a line that is updated in random order, and among those
        // updates it loses track of the index and source. All three are prefetched bit by bit.
        let next = dest.as_rows().address(stretch.plane_row + 1);
        let line = dest.row(stretch.plane_row);
        let step = if all.size > all.shape.len { 2 } else { 1 };
        let ahead = next.wrapping_add(stretch.column * step);
        let mut update = |n: usize, pick: usize| line[pick] = combine(line[pick], value(n));
        in_turn(picks, &mut update, |n| {
            prefetch(ahead.wrapping_add(n * step));
            prefetch_onward(picks.as_ptr().wrapping_add(n));
            if let Source::Rows(values) = all.source {
                let row = values.address(stretch.source_row);
                prefetch_onward(row.wrapping_add(stretch.column + n));
            }
        });
    } else {
        let first = stretch.column - first_column;
        // Even a strip of a plane this tall is not in L2 cache.
        let below = (stretch.source_row + 1) * all.shape.inner + stretch.column;
        if all.size > strip_lines() && below < all.index.len() {
            let (upcoming, rows) = (all.index.range(below..below + picks.len()), dest.as_rows());
            for n in 0..picks.len() {
                prefetch_far(
                    rows.address(stretch.plane_row + upcoming.get(n)).wrapping_add(first + n),
                );
            }
        }
        let mut update = |n: usize, pick: usize| {
            let cell = &mut dest.row(stretch.plane_row + pick)[first + n];
            *cell = combine(*cell, value(n));
        };
        in_turn(picks, &mut update, |_| {});
    }
}

/// Calls `update(n, picks[n])` for each `n` in turn, and `between(n)` before every few.
#[inline(always)]
fn in_turn(picks: &[usize], update: &mut impl FnMut(usize, usize), between: impl Fn(usize)) {
    let (chunks, rest) = picks.as_chunks::<{ 2 * TOGETHER }>();
    let mut done = 0;
    for &chunk in chunks {
        between(done);
        for (n, pick) in chunk.into_iter().enumerate() {
            update(done + n, pick);
        }
        done += chunk.len();
    }
    rest.iter().enumerate().for_each(|(n, &pick)| update(done + n, pick));
}

impl<'a, T: Element, W: Element> Piece<'a, T, W> for Tile<'a, T, W> {
    fn source(&mut self) -> &mut Source<'a, T> {
        &mut self.all.source
    }

    fn update(&mut self, _: impl Fn(W, W) -> W + Copy, combine: impl Fn(W, W) -> W + Copy) {
        let Self { all, planes, columns, dest } = self;
        let layout = (&*all, columns.start);
        for_each_stretch(all, (planes, columns), |stretch| match all.source {
            Source::Scalar(value) => {
                update_stretch(dest, layout, &stretch, |_| cast(value), combine);
            }
            Source::Rows(values) => {
                let values =
                    &values.row(stretch.source_row)[stretch.column..][..stretch.picks.len()];
                update_stretch(dest, layout, &stretch, |n| cast(values[n]), combine);
            }
        });
    }

    fn average(&mut self, room: &mut [usize], extra: usize) {
        let Self { all, planes, columns, dest } = self;
        let width = dest.width();
        let (mut tally, by_width) =
            (Tally::new(room, dest.count() * width), Divisor::new(width, dest.count() * width));
        for_each_stretch(all, (planes, columns), |stretch| {
            let (picks, first) = (stretch.picks, stretch.column - columns.start);
            let within = |n| if all.as_lines { picks[n] } else { picks[n] * width + first + n };
            tally.add_all(picks.len(), |n| stretch.plane_row * width + within(n));
        });
        match dest.as_mut_slice() {
            Some(cells) => tally.for_each(|at, count| divide(&mut cells[at..=at], count + extra)),
            None => tally.for_each(|at, count| {
                let row = by_width.divide(at);
                divide(&mut dest.row(row)[at - row * width..][..1], count + extra);
            }),
        }
    }
}
