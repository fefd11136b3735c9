//! One task's part of a scatter of single elements, and the loops that apply it.

use std::ops::Range;

use tensor_core::Element;
use tensor_core::kernel::simd::{LINE, prefetch, prefetch_far, prefetch_row};
use tensor_core::kernel::{
    AroundAxis, Buffer, Divisor, INDEX_BLOCK, IndexBlock, Indices, RowsMut, TableMut, cache_sizes,
    cast, copy, work,
};

use super::burst::{Burst, Origins};
use super::cells::{Ahead, TOGETHER};
use super::combine::divide;
use super::reduce::{Piece, Rule};
use super::source::Source;
use super::supply::{RowPiece, Supply};
use super::tally::{Tally, divide_cells};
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
/// The same for lines, each of which is a scatter of its own.
const SHORT_LINE: usize = 128;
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
    /// Whether the index never falls, in row-major order.
    pub(super) ascending: bool,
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
    pub(super) fn scatter(mut self, rule: Rule, room: &mut [u64]) {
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
    fn apply(mut self, rule: Rule, room: &mut [u64]) {
        let Planes { shape: AroundAxis { len, inner, .. }, size, as_lines, .. } = self.all;
        let numbered = match as_lines {
            true => len < SHORT_LINE,
            false => inner < SHORT_ROW || size * inner * size_of::<W>() > 2 * cache_sizes().own,
        };
        let source =
            self.all.source.flattened().filter(|_| numbered && self.columns.len() == inner);
        match (source, self.dest.as_mut_slice()) {
            (Some(source), Some(cells)) => {
                let positions = self.planes.start * len * inner..self.planes.end * len * inner;
                let cells = (cells, self.planes.start * size * inner);
                Planes { source, ..self.all }.apply_numbered(rule, positions, cells, room);
            }
            _ if as_lines => self.apply_lines(rule, room),
            _ => rule.apply(&mut self, room),
        }
    }

    fn apply_lines(mut self, rule: Rule, room: &mut [u64]) {
        let Planes { index, shape: AroundAxis { outer, len, .. }, size, source, .. } = self.all;
        for (row, plane) in self.planes.enumerate() {
            let next = self.dest.as_rows().address(row + 1);
            let ahead = Ahead::of_line([outer, size * size_of::<W>(), len], next);
            let supply = Supply::Line(index.range(plane * len..(plane + 1) * len), ahead);
            let source = source.rows(plane..plane + 1).flattened().expect("a row has no gaps");
            let dest = TableMut::Matrix(RowsMut::new(self.dest.row(row), size, 1));
            rule.apply(&mut RowPiece { dest, supply, source }, room);
        }
    }
}

impl<T: Element> Planes<'_, T> {
    /// Applies the updates at `positions` of a source of one column. They all go to `cells`, of which
    /// the first has the number `first_row`.
    pub(super) fn apply_numbered<W: Element>(
        self,
        rule: Rule,
        positions: Range<usize>,
        (cells, first_row): (&mut [W], usize),
        room: &mut [u64],
    ) {
        let Self { index, shape: AroundAxis { outer, len, inner }, size, source, .. } = self;
        let shape = [outer, len, inner];
        let picks = Picks::new(index, &shape, 1, &[outer, size, inner]);
        let bursts = |visit: &mut dyn FnMut(Burst<'_>)| {
            let mut rows = [0; 2 * INDEX_BLOCK];
            for block in work::blocks(positions.clone(), rows.len()) {
                let (rows, origins) = (&mut rows[..block.len()], Origins::From(block.start));
                picks.number_checked(block, rows);
                visit(Burst { rows: (&*rows).into(), first_row, origins });
            }
        };
        let (count, supply) = (cells.len(), Supply::Computed(positions.len(), &bursts));
        let dest = TableMut::Matrix(RowsMut::new(cells, count, 1));
        rule.apply(&mut RowPiece { dest, supply, source }, room);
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
    let AroundAxis { len: rows_each, inner: width, .. } = all.shape;
    let rows = planes.start * rows_each..planes.end * rows_each;
    // Whole rows are adjacent in the index, and are read as one span however short they are.
    let whole = columns.len() == width;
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
                    plane_row += all.size;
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
    let first = stretch.column - first_column;
    // Even a strip of a plane this tall is not in L2 cache.
    let below = (stretch.source_row + 1) * all.shape.inner + stretch.column;
    if all.size > strip_lines() && below < all.index.len() {
        let (upcoming, rows) = (all.index.range(below..below + picks.len()), dest.as_rows());
        for n in 0..picks.len() {
            prefetch_far(rows.address(stretch.plane_row + upcoming.get(n)).wrapping_add(first + n));
        }
    }
    let mut plane = dest.range(stretch.plane_row..stretch.plane_row + all.size);
    let mut plane = plane.columns(first..first + picks.len());
    let mut update = |n: usize, pick: usize| {
        let cell = &mut plane.row(pick)[n];
        // Stores that miss the L1 cache wait for each other, unless something reads their lines first.
        prefetch(cell);
        *cell = combine(*cell, value(n));
    };
    let (chunks, rest) = picks.as_chunks::<TOGETHER>();
    for (chunk, &picks) in chunks.iter().enumerate() {
        for (n, &pick) in picks.iter().enumerate() {
            update(chunk * TOGETHER + n, pick);
        }
    }
    (picks.len() - rest.len()..).zip(rest).for_each(|(n, &pick)| update(n, pick));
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

    fn average(&mut self, add: impl Fn(W, W) -> W + Copy, room: &mut [u64], extra: usize) {
        self.update(add, add);
        let Self { all, planes, columns, dest } = self;
        let width = dest.width();
        let (cells, updates) = (dest.count() * width, planes.len() * all.shape.len * width);
        let mut tally = Tally::new(room, cells, updates);
        for_each_stretch(all, (planes, columns), |stretch| {
            let first = stretch.plane_row * width + stretch.column - columns.start;
            tally.add_all(stretch.picks.len(), |n| first + stretch.picks[n] * width + n);
        });
        if let Tally::Dense(counts) = &tally {
            let rows = dest.iter_mut().zip(counts.chunks(width));
            return rows.for_each(|(sums, counts)| divide_cells(sums, counts, extra));
        }
        let by_width = Divisor::new(width, cells);
        tally.for_each_block(&mut |named| {
            for &[at, count] in named {
                let row = by_width.divide(at);
                divide(&mut dest.row(row)[at - row * width..][..1], count + extra);
            }
        });
    }
}
