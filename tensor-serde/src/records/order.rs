//! Which runs of rows a worker reads, and in which order.

use std::ops::Range;

use tensor_core::kernel::{SplitMix64, ensure, lists};
use tensor_core::{ErrorKind, Result};

use super::options::{LoadRecords, Shuffle};
use crate::formats::Source;

/// A window is filled from this many runs, which is what mixes distant rows.
const RUNS_PER_WINDOW: usize = 8;
/// A run of fewer rows costs more to find than to read. Only small data sets get shorter ones, so
/// that they too have [`LEAST_RUNS`].
const SHORT_RUN: usize = 8192;
const LEAST_RUNS: usize = 64;

/// This worker's runs among the `rows` of `entry`.
pub(super) fn runs(
    options: &LoadRecords,
    source: &dyn Source,
    entry: usize,
    rows: Range<usize>,
) -> Result<Vec<Range<usize>>> {
    let (worker, workers) = options.share;
    ensure(worker < workers, ErrorKind::InvalidArgument, || {
        format!("there is no worker {worker} among {workers}, counted from 0")
    })?;
    let mut runs = vec![rows.clone()];
    if let Some(Shuffle { seed, window }) = options.shuffle {
        ensure(window > 0, ErrorKind::InvalidArgument, || "a window needs at least 1 row".into())?;
        let least = SHORT_RUN.min(rows.len().div_ceil(LEAST_RUNS)).max(1);
        runs = source.runs(entry, least.max(window.min(rows.len()) / RUNS_PER_WINDOW))?;
        runs.iter_mut().for_each(|run| *run = run.start.max(rows.start)..run.end.min(rows.end));
        SplitMix64::new(seed).shuffle(&mut runs);
    }
    let edge = |worker: usize| (rows.len() as u128 * worker as u128 / workers as u128) as usize;
    cut(runs, edge(worker)..edge(worker + 1))
}

/// The part of `runs` that gives the `wanted` ones of all their rows.
pub(super) fn cut(runs: Vec<Range<usize>>, wanted: Range<usize>) -> Result<Vec<Range<usize>>> {
    let mut before = 0;
    let part = |run: Range<usize>| {
        let [start, end] = [wanted.start, wanted.end]
            .map(|row| run.start + row.saturating_sub(before).min(run.len()));
        before += run.len();
        start..end
    };
    lists::collect(runs.into_iter().map(part).filter(|run| !run.is_empty()))
}
