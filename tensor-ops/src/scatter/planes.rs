//! A scatter of single elements, which moves values along one axis only.
//!
//! Seen as (outer, axis, inner), each outer position is a plane whose columns never meet. So tasks
//! own planes, or strips of their columns, and nothing has to be grouped.

use tensor_core::kernel::simd::LINE;
use tensor_core::kernel::work::{self, Parts, Split};
use tensor_core::kernel::{AroundAxis, Buffer, RowsMut};
use tensor_core::{Backend, Element, Result};

use super::job::cut;
use super::reduce::Rule;
use super::tile::{Planes, Tile};
use crate::table::write::Destination;

/// The cost of one update.
pub(super) const UPDATE_COST: usize = 2 * work::SCALAR_STEP;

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
}
