//! A scatter of single elements, which moves values along one axis only.
//!
//! Seen as (outer, axis, inner), each outer position is a plane whose columns never meet. So tasks
//! own planes, or strips of their columns, and nothing has to be grouped.

use std::ops::Range;

use tensor_core::kernel::simd::LINE;
use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{AroundAxis, Buffer, Grid, RowsMut, TableMut};
use tensor_core::{Backend, Element, Result};

use super::partials;
use super::reduce::Rule;
use super::sharing::even_ends;
use super::tile::{Planes, Tile};

/// The cost of one update.
pub(super) const UPDATE_COST: usize = 2 * work::SCALAR_STEP;

/// Into how many strips of whole cache lines `columns` columns can be cut.
pub(super) fn most_strips<T>(columns: usize) -> usize {
    (columns * size_of::<T>() / LINE).max(1)
}

impl<T: Element> Planes<'_, T> {
    pub(super) fn scatter<W: Element>(
        self,
        backend: &dyn Backend,
        rule: Rule,
        mut dest: RowsMut<'_, W>,
    ) -> Result<()> {
        let AroundAxis { outer, len, inner } = self.shape;
        let cost = self.index.len().saturating_mul(UPDATE_COST);
        let threads = work::useful_threads(backend, cost);
        if let (true, 1, Some(source)) = (self.ascending, outer, self.source.flattened())
            && threads > 1
            && let Some(cells) = dest.as_mut_slice()
            && let Some(ends) = [work::task_count(backend, cost), threads]
                .into_iter()
                .find_map(|tasks| even_ends(self.index, self.size, tasks))
        {
            return Self { source, ..self }.scatter_ascending(backend, rule, &ends, cells);
        }
        let apply = |rows: Range<usize>, dest: RowsMut<'_, W>| {
            let (index, shape) = (
                self.index.range(rows.start * inner..rows.end * inner),
                AroundAxis { len: rows.len(), ..self.shape },
            );
            let all = Planes { index, shape, source: self.source.rows(rows), ..self };
            Tile { all, planes: 0..1, columns: 0..inner, dest }.scatter(rule, &mut []);
        };
        if outer == 1
            && partials::scatter(
                backend,
                rule,
                [len, cost],
                TableMut::Matrix(dest.reborrow()),
                &apply,
            )
        {
            return Ok(());
        }
        let planes = Parts::equal(outer, work::task_count(backend, cost));
        // Narrow strips read the index in short runs, so there are no more than threads need.
        let strips = if outer >= 4 * threads || self.as_lines { 1 } else { threads };
        let each = self.rows_per_plane();
        let mut bands = planes.ranges().map(|own| (own.start * each..own.end * each, strips));
        let grid = Grid::new(&mut bands, dest.width(), LINE / size_of::<W>());

        let widest =
            grid.cells().iter().map(|cell| cell.columns.len()).fold(1, usize::max).min(inner);
        let lanes = self.tile_planes().min(outer.div_ceil(planes.count())) * widest;
        let room_each = rule.room(lanes * self.size, lanes * len);
        let mut room = Buffer::scratch(grid.cells().len().saturating_mul(room_each))?;
        let mut rest = &mut *room;
        let tiles = grid.cut(dest).map(|(cell, dest)| {
            let planes = cell.rows.start / each..cell.rows.end / each;
            let columns = if self.as_lines { 0..1 } else { cell.columns.clone() };
            let room = rest.split_off_mut(..room_each).expect("each task has its room");
            (Tile { all: self, planes, columns, dest }, room)
        });
        work::for_each(backend, tiles, |(tile, room)| tile.scatter(rule, room));
        Ok(())
    }

    /// One plane whose index ascends is cut at the rows `ends`, since each band of them has a stretch
    /// of the updates. Strips of its columns would be updated side by side, in the same cache lines.
    fn scatter_ascending<W: Element>(
        self,
        backend: &dyn Backend,
        rule: Rule,
        ends: &[usize],
        mut cells: &mut [W],
    ) -> Result<()> {
        let (index, inner) = (self.index, self.shape.inner);
        let first_at = |row| work::first_where(0..index.len(), |n| index.get(n) >= row);
        let bands = (0..ends.len()).map(|band| {
            let (start, end) = (band.checked_sub(1).map_or(0, |last| ends[last]), ends[band]);
            let (cells, positions) = (start * inner..end * inner, first_at(start)..first_at(end));
            (rule.room(cells.len(), positions.len()), cells, positions)
        });
        let mut room = Buffer::scratch(bands.clone().map(|(room, ..)| room).sum())?;
        let mut rest = &mut *room;
        let tasks = bands.map(|(room, own, positions)| {
            let pieces = cells.split_off_mut(..own.len()).zip(rest.split_off_mut(..room));
            (pieces.expect("each task has its piece"), own.start, positions)
        });
        work::for_each(backend, tasks, |((cells, room), first, positions)| {
            self.apply_numbered(rule, positions, (cells, first), room);
        });
        Ok(())
    }
}
