//! Columns that are each read at a pace of their own, cut to the same rows.

use tensor_core::{Backend, Result};

use super::source::{CHUNK_BYTES, Cursor};
use crate::data::{Decoded, Queue, each_column};
use crate::io::corrupt;

/// Each lane's share of a chunk's bytes.
pub(super) fn share_of_a_chunk(lanes: usize) -> usize {
    /// With less, each step would cost more than its rows.
    const LEAST_BYTES: usize = 64 << 10;
    (CHUNK_BYTES / lanes).max(LEAST_BYTES)
}

/// The columns of all `cursors`, which have the same rows.
pub(super) fn abreast(mut cursors: Vec<Box<dyn Cursor>>) -> Box<dyn Cursor> {
    if cursors.len() == 1 {
        return cursors.remove(0);
    }
    let lane = |cursor| Lane { cursor: Some(cursor), queue: Queue::default(), no_rows: Vec::new() };
    Box::new(Abreast { lanes: cursors.into_iter().map(lane).collect(), has_begun: false })
}

struct Abreast {
    lanes: Vec<Lane>,
    has_begun: bool,
}

struct Lane {
    /// `None` after its end.
    cursor: Option<Box<dyn Cursor>>,
    queue: Queue,
    /// A chunk of no rows, if the cursor gave one.
    no_rows: Vec<Decoded>,
}

impl Lane {
    fn fill(&mut self, backend: &dyn Backend, bytes: usize) -> Result<()> {
        while let Some(cursor) = &mut self.cursor
            && self.queue.size() < bytes
        {
            match cursor.next(backend)? {
                Some(chunk) if chunk[0].rows() == 0 => self.no_rows = chunk,
                Some(chunk) => self.queue.push(chunk),
                None => self.cursor = None,
            }
        }
        Ok(())
    }
}

impl Cursor for Abreast {
    fn next(&mut self, backend: &dyn Backend) -> Result<Option<Vec<Decoded>>> {
        /// Rows are cut into up to about this many pieces before copying them is cheaper.
        const MOST_PIECES: usize = 8;
        let (bytes, lanes) = (share_of_a_chunk(self.lanes.len()) / 2, &mut self.lanes);
        // All are filled when one is empty, so that there is work for several threads.
        if lanes.iter().any(|lane| lane.queue.rows() == 0) {
            each_column(backend, usize::MAX, lanes.iter_mut(), |backend, lane| {
                lane.fill(backend, bytes)
            })?;
        }
        let least = |rows: fn(&Queue) -> usize| {
            lanes.iter().map(|lane| rows(&lane.queue)).min().unwrap_or(0)
        };
        let (ready, uncopied) = (least(Queue::rows), least(Queue::rows_in_one_piece));
        if ready == 0 && lanes.iter().any(|lane| lane.queue.rows() > 0) {
            return Err(corrupt("the columns differ in their number of rows: the file is damaged"));
        }
        let (rows, work) =
            if uncopied * MOST_PIECES >= ready { (uncopied, 0) } else { (ready, usize::MAX) };
        let taken = each_column(backend, work, lanes.iter_mut(), |backend, lane| {
            Ok(lane.queue.take(backend, rows)?.unwrap_or_else(|| lane.no_rows.clone()))
        })?;
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        Ok((rows > 0 || is_first).then(|| taken.into_iter().flatten().collect()))
    }
}
