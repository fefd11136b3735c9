//! From runs of rows to batches.

use std::ops::Range;
use std::sync::Arc;

use tensor_core::kernel::{SplitMix64, lists};
use tensor_core::{Backend, Result};

use super::batch::Records;
use super::options::{LoadRecords, Shuffle};
use super::order;
use crate::data::{Decoded, Queue, each_column, join_chunks, size_of_chunk};
use crate::formats::{Cursor, Request, Span};
use crate::read::Reader;
use crate::read::column::{ColumnPlan, gather, settle};

pub(super) struct Stream {
    pub data: Reader,
    names: Arc<[String]>,
    plans: Vec<ColumnPlan>,
    runs: std::vec::IntoIter<Range<usize>>,
    /// The run that is being read, and the row that its cursor is at.
    cursor: Option<(Box<dyn Cursor>, usize)>,
    shuffle: Option<Window>,
    /// How many of the next rows were given before the stream was resumed.
    to_skip: usize,
    /// Rows in their final order.
    ready: Queue,
    /// About the row that the next batch starts at, for the errors that only show in a batch.
    next_row: usize,
}

/// The rows that wait to be shuffled together.
struct Window {
    options: Shuffle,
    worker: usize,
    number: usize,
    rows: Queue,
}

impl Stream {
    pub fn new(options: &LoadRecords, data: &Reader) -> Result<Self> {
        let (names, plans, rows) = options.plan(data)?;
        let runs = order::runs(options, &*data.source, plans[0].pick.entry, rows)?;
        let window = options.shuffle.map_or(1, |shuffle| shuffle.window);
        // Where rows may be dropped, only reading tells how many of them a run gives.
        let may_drop = data.format().is_columnar() && plans.iter().any(ColumnPlan::drops_rows);
        let number = if may_drop { 0 } else { options.resume / window };
        let runs = order::cut(runs, number * window..usize::MAX)?;
        let worker = options.share.0;
        Ok(Self {
            data: data.clone(),
            names: names.into(),
            plans,
            next_row: runs.first().map_or(0, |run| run.start),
            runs: runs.into_iter(),
            cursor: None,
            shuffle: (options.shuffle).map(|options| Window {
                options,
                worker,
                number,
                rows: Queue::default(),
            }),
            to_skip: options.resume - number * window,
            ready: Queue::default(),
        })
    }

    /// The next `rows`, or those that are left. Without a number, as many as come at once.
    pub fn next(&mut self, backend: &dyn Backend, rows: Option<usize>) -> Result<Option<Records>> {
        while self.ready.rows() < rows.unwrap_or(1)
            && let Some(chunk) = self.next_in_order(backend)?
        {
            let (len, skipped) = (chunk[0].rows(), self.to_skip.min(chunk[0].rows()));
            self.to_skip -= skipped;
            self.ready
                .push(lists::try_collect(chunk.iter().map(|column| column.slice(skipped..len)))?);
        }
        let batch = self.ready.take(backend, rows.unwrap_or(usize::MAX))?;
        batch.map(|batch| self.present(backend, batch)).transpose()
    }

    /// All the rows as one batch.
    pub fn all(mut self, backend: &dyn Backend) -> Result<Records> {
        if self.shuffle.is_some() || self.to_skip > 0 {
            return self.next(backend, Some(usize::MAX))?.map_or_else(|| self.no_rows(backend), Ok);
        }
        // A format reads a run at once with fewer copies than in chunks.
        let mut runs = Vec::from_iter(&mut self.runs);
        runs.extend(runs.is_empty().then_some(0..0));
        let chunks = lists::try_collect(runs.into_iter().map(|run| self.read(backend, run)))?;
        self.present(backend, join_chunks(backend, chunks)?)
    }

    /// A batch that shows only the columns' types.
    pub fn no_rows(&mut self, backend: &dyn Backend) -> Result<Records> {
        self.present(backend, self.read(backend, 0..0)?)
    }

    fn request(&self, rows: Range<usize>) -> Request {
        let columns = self.plans.iter().map(|plan| plan.pick).collect();
        Request { columns, span: Span { shard: None, rows, in_place: true } }
    }

    fn read(&self, backend: &dyn Backend, rows: Range<usize>) -> Result<Vec<Decoded>> {
        settle(
            backend,
            &self.plans,
            self.data.source.read(backend, &self.request(rows.clone()))?,
            rows.start,
        )
    }

    /// The next chunk of the runs.
    fn next_read(&mut self, backend: &dyn Backend) -> Result<Option<Vec<Decoded>>> {
        loop {
            if let Some((cursor, row)) = &mut self.cursor
                && let Some(chunk) = cursor.next(backend)?
            {
                let first_row = std::mem::replace(row, *row + chunk[0].rows());
                let chunk = settle(backend, &self.plans, chunk, first_row)?;
                if self.shuffle.is_some() {
                    // After the shuffle, a string that is not UTF-8 could not be traced to its row.
                    self.records(backend, chunk.clone(), first_row)?;
                }
                return Ok(Some(chunk));
            }
            self.cursor = None;
            let Some(run) = self.runs.next() else { return Ok(None) };
            self.cursor =
                Some((self.data.source.clone().cursor(self.request(run.clone()))?, run.start));
        }
    }

    /// The next chunk, or the next window in its new order.
    fn next_in_order(&mut self, backend: &dyn Backend) -> Result<Option<Vec<Decoded>>> {
        let is_short = |window: &Window| window.rows.rows() < window.options.window;
        while self.shuffle.as_ref().is_none_or(is_short) {
            match (self.next_read(backend)?, &mut self.shuffle) {
                (chunk, None) => return Ok(chunk),
                (Some(chunk), Some(window)) => window.rows.push(chunk),
                (None, Some(_)) => break,
            }
        }
        self.shuffle.as_mut().map_or(Ok(None), |window| window.shuffled(backend))
    }

    fn present(&mut self, backend: &dyn Backend, batch: Vec<Decoded>) -> Result<Records> {
        let first_row = self.next_row;
        self.next_row += batch[0].rows();
        self.records(backend, batch, first_row)
    }

    fn records(
        &self,
        backend: &dyn Backend,
        batch: Vec<Decoded>,
        first_row: usize,
    ) -> Result<Records> {
        // Only strings take work, and little for their size.
        let size = size_of_chunk(&batch) / 8;
        let columns =
            each_column(backend, size, self.plans.iter().zip(batch), |backend, (plan, rows)| {
                plan.present(backend, rows.array, first_row)
                    .map_err(|error| plan.entry.blame(error))
            })?;
        Ok(Records { names: self.names.clone(), format: self.data.format(), columns })
    }
}

impl Window {
    fn shuffled(&mut self, backend: &dyn Backend) -> Result<Option<Vec<Decoded>>> {
        let Some(rows) = self.rows.take(backend, self.options.window)? else { return Ok(None) };
        let mut positions = lists::collect(0..rows[0].rows())?;
        let draws = SplitMix64::new(self.options.seed).fork(self.worker as u64);
        draws.fork(self.number as u64).shuffle(&mut positions);
        self.number += 1;
        gather(backend, rows, &positions).map(Some)
    }
}
