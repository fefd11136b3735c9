//! A scatter of single elements, which moves values along one axis only.
//!
//! Seen as (outer, axis, inner), each outer position is a plane whose columns never meet. So tasks
//! own planes, or strips of their columns, and nothing has to be grouped.

use std::ops::Range;

use tensor_core::kernel::simd::{LINE, prefetch, prefetch_row};
use tensor_core::kernel::work::{self, Parts, Split};
use tensor_core::kernel::{AroundAxis, Buffer, INDEX_BLOCK, IndexBlock, Indices, RowsMut, copy};
use tensor_core::{Backend, Element, Result};

use super::destination::Destination;
use super::job::cut;
use super::reduce::{Piece, Rule, divide};
use super::source::Source;
use super::tally::Tally;
use crate::gather::slots::runs;

/// The cost of one update.
pub(super) const UPDATE_COST: usize = 2 * work::SCALAR_STEP;
/// Small planes are taken together up to this many updates, which spreads the cost of starting a
/// pass and still lets the next pass find them in cache.
const TILE_UPDATES: usize = 4096;
/// The size of the strips that a large plane is copied out in, to be updated in L2 cache. In place,
/// a strip's rows can be a power of two apart, and then only a few of them are cached at a time.
const STRIP_BYTES: usize = 256 << 10;
/// A strip is worth copying out and back if it gets an update for every this many cells.
const CELLS_PER_UPDATE: usize = 4;
/// How many rows ahead a strip's index and source are prefetched.
const ROWS_AHEAD: usize = 8;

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

/// Into how many strips of whole cache lines `columns` columns can be cut.
pub(super) fn most_strips<T>(columns: usize) -> usize {
    (columns * size_of::<T>() / LINE).max(1)
}

impl<T: Element> Planes<'_, T> {
    pub(super) fn scatter(
        self,
        backend: &dyn Backend,
        rule: Rule,
        dest: RowsMut<'_, T>,
    ) -> Result<()> {
        let AroundAxis { outer, len, inner } = self.shape;
        let cost = self.index.len().saturating_mul(UPDATE_COST);
        let planes = Parts::equal(outer, work::task_count(backend, cost));
        // Narrow strips read the index in short runs, so there are no more than threads need.
        let threads = work::useful_threads(backend, cost);
        let wanted = if outer >= 4 * threads { 1 } else { threads };
        let (lines, per_line) = (most_strips::<T>(inner), LINE / size_of::<T>());
        let strips = Parts::equal(lines, wanted);
        let tasks = planes.count() * strips.count();

        let widest = inner.min((lines.div_ceil(strips.count()) + 1) * per_line);
        let lanes = self.tile_planes().min(outer.div_ceil(planes.count())) * widest;
        let room_each = rule.room(lanes * self.size, lanes * len);
        let mut room = Buffer::scratch(tasks.saturating_mul(room_each))?;

        let (mut planes_left, mut columns_left, mut room_left) = (Some(dest), None, &mut *room);
        let (mut plane_ranges, mut strip_ranges) = (planes.ranges(), strips.ranges().cycle());
        let mut own = 0..0;
        let pieces = (0..tasks).map(|_| {
            let strip = strip_ranges.next().expect("there is a strip");
            if strip.start == 0 {
                own = plane_ranges.next().expect("each task has planes");
                let rows = own.len() * self.rows_per_plane();
                columns_left =
                    Some(cut(&mut planes_left, own.end == outer, |rest| rest.split(rows)));
            }
            let last = strip.end == lines;
            let columns = strip.start * per_line..if last { inner } else { strip.end * per_line };
            let dest = cut(&mut columns_left, last, |rest| rest.split_columns(columns.len()));
            let room = room_left.split_off_mut(..room_each).expect("each task has its room");
            (Tile { all: self, planes: own.clone(), columns, dest }, room)
        });
        work::for_each(backend, pieces, |(tile, room)| tile.scatter(rule, room));
        Ok(())
    }

    fn rows_per_plane(&self) -> usize {
        if self.as_lines { 1 } else { self.size }
    }

    fn tile_planes(&self) -> usize {
        (TILE_UPDATES / (self.shape.len * self.shape.inner)).max(1)
    }
}

/// Some columns of some planes, with the part of the destination that they go to.
struct Tile<'a, T> {
    all: Planes<'a, T>,
    planes: Range<usize>,
    columns: Range<usize>,
    dest: RowsMut<'a, T>,
}

impl<T: Element> Tile<'_, T> {
    fn scatter(mut self, rule: Rule, room: &mut [usize]) {
        let (all, first_plane, first_column) = (self.all, self.planes.start, self.columns.start);
        let strip_width = STRIP_BYTES / LINE / all.size * (LINE / size_of::<T>());
        let in_strips = (1..self.columns.len()).contains(&strip_width)
            && all.shape.len * CELLS_PER_UPDATE >= all.size;
        // The copy only saves time, so a task that cannot allocate it goes without.
        let mut strip = in_strips.then(|| Buffer::scratch(all.size * strip_width).ok()).flatten();
        let step = if strip.is_some() { 1 } else { all.tile_planes() };
        for planes in work::blocks(self.planes, step) {
            let row_of = |plane| (plane - first_plane) * all.rows_per_plane();
            let mut dest = self.dest.range(row_of(planes.start)..row_of(planes.end));
            let Some(strip) = &mut strip else {
                rule.apply(&mut Tile { all, planes, columns: self.columns.clone(), dest }, room);
                continue;
            };
            for columns in work::blocks(self.columns.clone(), strip_width) {
                let mut place =
                    dest.columns(columns.start - first_column..columns.end - first_column);
                let cells = &mut strip[..all.size * columns.len()];
                let mut copy = RowsMut::new(cells, all.size, columns.len());
                let rows = place.as_rows();
                copy::gather_rows(copy.reborrow(), |row| rows.row(row));
                let mut tile = Tile { all, planes: planes.clone(), columns, dest: copy };
                rule.apply(&mut tile, room);
                for (row, updated) in tile.dest.as_rows().iter().enumerate() {
                    prefetch(place.as_rows().address(row + ROWS_AHEAD));
                    copy::copy_row(place.row(row), updated);
                }
            }
        }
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
fn update_stretch<T: Element>(
    dest: &mut RowsMut<'_, T>,
    (as_lines, first_column): (bool, usize),
    stretch: &Stretch<'_>,
    values: impl Iterator<Item = T>,
    combine: impl Fn(T, T) -> T,
) {
    let updates = stretch.picks.iter().zip(values);
    if as_lines {
        let line = dest.row(stretch.plane_row);
        updates.for_each(|(&pick, value)| line[pick] = combine(line[pick], value));
    } else {
        let mut dest = dest.reborrow();
        for (column, (&pick, value)) in (stretch.column - first_column..).zip(updates) {
            let cell = &mut dest.row(stretch.plane_row + pick)[column];
            *cell = combine(*cell, value);
        }
    }
}

impl<T: Element> Piece<T> for Tile<'_, T> {
    fn update(&mut self, combine: impl Fn(T, T) -> T + Copy) {
        let Self { all, planes, columns, dest } = self;
        let layout = (all.as_lines, columns.start);
        for_each_stretch(all, (planes, columns), |stretch| match all.source {
            Source::Scalar(value) => {
                update_stretch(dest, layout, &stretch, std::iter::repeat(value), combine);
            }
            Source::Rows(values) => {
                let values = &values.row(stretch.source_row)[stretch.column..];
                update_stretch(dest, layout, &stretch, values.iter().copied(), combine);
            }
        });
    }

    fn average(&mut self, room: &mut [usize], extra: usize) {
        let Self { all, planes, columns, dest } = self;
        let width = RowsMut::width(dest);
        let mut tally = Tally::new(room, RowsMut::count(dest) * width);
        for_each_stretch(all, (planes, columns), |stretch| {
            for (column, &pick) in (stretch.column - columns.start..).zip(stretch.picks) {
                let within = if all.as_lines { pick } else { pick * width + column };
                tally.add(stretch.plane_row * width + within);
            }
        });
        match dest.as_mut_slice() {
            Some(cells) => tally.for_each(|at, count| divide(&mut cells[at..=at], count + extra)),
            None => tally.for_each(|at, count| {
                divide(&mut dest.row(at / width)[at % width..][..1], count + extra);
            }),
        }
    }
}
