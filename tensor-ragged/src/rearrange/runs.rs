//! The kernel of every rearrangement: copying runs of positions on one axis, with all below them.
//!
//! Positions on an axis are counted across the whole tensor. Adjacent rows hold adjacent items, so
//! a run on one axis is a run on the next, down to the flat values.

use std::ops::Range;

use tensor_core::kernel::copy::copy_row;
use tensor_core::kernel::simd::{LINE, PLACES_AHEAD, prefetch_far, rows_ahead};
use tensor_core::kernel::work::{self, Parts, RANDOM_ACCESS};
use tensor_core::kernel::{
    Buffer, IndexWords, Indices, Rows, RowsMut, RunWriter, Traffic, join_shapes, lists, spool,
    take_rows,
};
use tensor_core::{Backend, Element, Result, Tensor, vectorize};

use crate::splits::scan::{Piece, ROW_COST, fill_pieces, splits_from_lengths, write_pieces};
use crate::splits::valid::Splits;
use crate::tensor::dense_or_ragged::DenseOrRagged;
use crate::tensor::view::RaggedView;

/// How much of a run is prefetched. The hardware follows a longer one by itself.
const MOST_LINES: usize = 8;

/// Runs of positions `step` apart. Of several sources, run `r` is in source `r % sources`.
pub(super) struct Runs {
    starts: Buffer<usize>,
    /// Where each run starts in the output.
    pub(super) splits: Tensor<i64>,
    step: isize,
}

impl Runs {
    /// `run` gives a run's first position and its length.
    pub(super) fn new(
        backend: &dyn Backend,
        count: usize,
        step: isize,
        run: impl Fn(usize) -> (usize, usize) + Copy + Sync,
    ) -> Result<Self> {
        let mut starts = Buffer::scratch(count)?;
        let measure = |runs: Range<usize>, lengths: &mut [i64], starts: &mut [usize]| {
            #[expect(clippy::redundant_locals, reason = "a copy keeps what it holds in registers")]
            let run = run;
            for ((number, len), start) in runs.zip(lengths).zip(starts) {
                let own = run(number);
                (*start, *len) = (own.0, own.1 as i64);
            }
            Ok(())
        };
        let splits = splits_from_lengths(backend, count, RANDOM_ACCESS, &mut *starts, measure)?;
        Ok(Self { starts, splits, step })
    }

    pub(super) fn of_ranges(
        backend: &dyn Backend,
        count: usize,
        run: impl Fn(usize) -> Range<usize> + Copy + Sync,
    ) -> Result<Self> {
        Self::new(backend, count, 1, move |number| {
            let range = run(number);
            (range.start, range.end - range.start)
        })
    }

    pub(super) fn ends(&self) -> Splits<'_> {
        Splits::trusted(self.splits.as_slice())
    }

    #[inline(always)]
    fn position(&self, run: usize, n: usize) -> usize {
        self.starts[run].wrapping_add_signed(n as isize * self.step)
    }

    /// Every position of every run.
    pub(super) fn positions(&self, backend: &dyn Backend) -> Result<Buffer<usize>> {
        fill_pieces(backend, self.ends(), 1, [ROW_COST, size_of::<usize>()], &|piece, out| {
            for (run, part, out) in piece.rows(out, 1) {
                out.iter_mut().zip(part).for_each(|(slot, n)| *slot = self.position(run, n));
            }
            Ok(())
        })
    }

    /// These runs on `axis` of the sources, under the `levels` that the caller made for them.
    /// Several sources need a step of 1.
    pub(super) fn take<T: Element>(
        mut self,
        backend: &dyn Backend,
        sources: &[RaggedView<'_, T>],
        axis: usize,
        mut levels: Vec<Tensor<i64>>,
    ) -> Result<DenseOrRagged<T>> {
        let first = &sources[0];
        if self.step != 1 && axis < first.ragged_rank() {
            let positions = self.positions(backend)?;
            return take_positions(backend, first, axis, (&*positions).into(), levels);
        }
        for depth in axis..first.ragged_rank() {
            let splits = lists::collect(sources.iter().map(|source| source.levels()[depth]))?;
            let level;
            (level, self) = self.descend(backend, &splits)?;
            levels.push(level);
        }
        let items = lists::collect(sources.iter().map(RaggedView::flat_rows))?;
        DenseOrRagged::from_trusted(self.copy(backend, &items, first.inner_shape())?, levels)
    }

    /// The splits of the rows that these runs cover, and the runs of those rows' items.
    fn descend(
        &self,
        backend: &dyn Backend,
        sources: &[Splits<'_>],
    ) -> Result<(Tensor<i64>, Self)> {
        let ends = self.ends();
        let rows = |run: usize, part: Range<usize>| {
            self.starts[run] + part.start..self.starts[run] + part.end
        };
        let below = Self::of_ranges(backend, ends.nrows(), |run| {
            source_of(sources, run).span(rows(run, 0..ends.row(run).len()))
        })?;
        let level = Tensor::build(&[ends.items() + 1], |level| {
            level[0] = 0;
            let costs = [ROW_COST, 2 * size_of::<i64>()];
            write_pieces(backend, ends, &mut level[1..], costs, &|piece, out| {
                for (run, part, out) in piece.rows(out, 1) {
                    let (source, base) = (source_of(sources, run), below.ends().start(run));
                    let ends = &source.as_slice()[rows(run, part).start + 1..];
                    let shift = base as i64 - below.starts[run] as i64 - source.as_slice()[0];
                    out.iter_mut().zip(ends).for_each(|(slot, end)| *slot = end + shift);
                }
                Ok(())
            })
        })?;
        Ok((level, below))
    }

    /// The runs of flat items. The sources have no gaps between their items.
    pub(super) fn copy<T: Element>(
        &self,
        backend: &dyn Backend,
        sources: &[Rows<'_, T>],
        inner_shape: &[usize],
    ) -> Result<Tensor<T>> {
        let width = sources[0].width();
        let sources = sources.iter().map(|items| items.as_slice().expect("items are adjacent"));
        let sources = lists::collect(sources)?;
        let item_bytes = size_of::<T>().saturating_mul(width);
        let (items, runs) = (self.ends().items(), self.starts.len().max(1));
        let (bytes, all) =
            (items.saturating_mul(item_bytes), sources.iter().map(|all| size_of_val(*all)).sum());
        let traffic = Traffic::new(all, bytes, bytes);
        // Most runs lie within twice the mean. Going by each one's own length would mispredict.
        let usual = (items.saturating_mul(2) / runs).saturating_mul(width);
        let reach = usual.saturating_mul(size_of::<T>()).min(MOST_LINES * LINE);
        let lines = (reach + LINE * 3 / 4).div_ceil(LINE).min(MOST_LINES);
        // Several sources are each read from start to end, which the hardware foresees.
        let upcoming = match traffic.prefetches && sources.len() == 1 {
            true => self.starts.get(rows_ahead(lines * LINE / 2)..).unwrap_or_default(),
            false => &[],
        };
        let costs = [ROW_COST, item_bytes.saturating_mul(2)];
        let source =
            Source { all: &sources, width, upcoming, lines, writer: RunWriter::new(usual) };
        let values = fill_pieces(backend, self.ends(), width, costs, &|piece, out| {
            match self.step {
                1 => self.copy_adjacent(source, &piece, traffic.streams, out),
                _ => self.copy_apart(source, &piece, out),
            }
            Ok(())
        })?;
        Tensor::from_buffer(values, &join_shapes(&[&[self.ends().items()], inner_shape]))
    }

    fn copy_adjacent<T: Element>(
        &self,
        source: Source<'_, T>,
        piece: &Piece<'_>,
        streams: bool,
        out: &mut [T],
    ) {
        let (first, part) = piece.parts().next().expect("a piece has a run");
        let mut unwritten = out.len();
        vectorize!(@256 _simd => spool(out, streams, #[inline(always)] |spool| {
            let Source { all, width, upcoming, lines, writer } = source;
            let (starts, splits) = (&self.starts[first..], &self.splits.as_slice()[first + 1..]);
            let (mut turn, mut end) = (first % all.len(), splits[0]);
            let mut rest = starts[1..].iter().zip(&splits[1..]);
            let mut upcoming = upcoming.get(first + 1..).unwrap_or_default().iter();
            // What is left of the current run, which may go on in the next block or piece.
            let mut source = all[turn];
            let mut values = &source[(starts[0] + part.start) * width..];
            let mut len = part.len() * width;
            while unwritten > 0 {
                let mut left = spool.block().min(unwritten);
                let mut out = spool.next_and_more(left);
                unwritten -= left;
                while len < left {
                    writer.copy(out, values, len);
                    (out, left) = (&mut out[len..], left - len);
                    if all.len() > 1 {
                        turn = if turn + 1 == all.len() { 0 } else { turn + 1 };
                        source = all[turn];
                    }
                    let (&start, &next_end) = rest.next().expect("the runs fill the output");
                    (values, len) = (&source[start * width..], (next_end - end) as usize * width);
                    end = next_end;
                    if let Some(upcoming) = upcoming.next() {
                        let start = source.as_ptr().wrapping_add(upcoming.wrapping_mul(width));
                        for line in 0..lines.min(MOST_LINES) {
                            prefetch_far(start.wrapping_byte_add(line * LINE));
                        }
                    }
                }
                writer.copy(out, values, left);
                (values, len) = (&values[left..], len - left);
            }
        }));
    }

    fn copy_apart<T: Element>(&self, source: Source<'_, T>, piece: &Piece<'_>, out: &mut [T]) {
        let (values, width) = (source.all[0], source.width);
        vectorize!(@256 _simd => for (run, part, out) in piece.rows(out, width) {
            if (self.step, width) == (-1, 1) && !out.is_empty() {
                let values = &values[..=self.position(run, part.start)];
                for (slot, value) in out.iter_mut().zip(values.iter().rev()) {
                    *slot = *value;
                }
                continue;
            }
            for (item, n) in out.chunks_exact_mut(width).zip(part) {
                copy_row(item, &values[self.position(run, n) * width..][..width]);
            }
        });
    }
}

/// The flat values that runs are copied from, and how.
#[derive(Clone, Copy)]
struct Source<'a, T> {
    all: &'a [&'a [T]],
    width: usize,
    /// For each run, the start of a later one, of which this many `lines` are prefetched.
    upcoming: &'a [usize],
    lines: usize,
    writer: RunWriter,
}

/// Spares a single source the division.
#[inline(always)]
fn source_of<S: Copy>(sources: &[S], run: usize) -> S {
    if let [only] = sources { *only } else { sources[run % sources.len()] }
}

/// The given `positions` on `axis`, which must exist, under the `levels` made for them.
pub(super) fn take_positions<T: Element>(
    backend: &dyn Backend,
    source: &RaggedView<'_, T>,
    axis: usize,
    positions: Indices<'_>,
    mut levels: Vec<Tensor<i64>>,
) -> Result<DenseOrRagged<T>> {
    let Some(level) = source.levels().get(axis) else {
        let values = take_items(backend, source.flat_rows(), source.inner_shape(), positions)?;
        return DenseOrRagged::from_trusted(values, levels);
    };
    let runs = match positions.words() {
        IndexWords::Narrow(rows) => rows_at(backend, *level, rows),
        IndexWords::Wide(rows) => rows_at(backend, *level, rows),
    }?;
    levels.push(runs.splits.clone());
    runs.take(backend, std::slice::from_ref(source), axis + 1, levels)
}

/// The items of some `rows` of `level`.
#[inline]
fn rows_at<I: Copy + Into<u64> + Sync>(
    backend: &dyn Backend,
    level: Splits<'_>,
    rows: &[I],
) -> Result<Runs> {
    Runs::of_ranges(backend, rows.len(), move |n| {
        if let Some(&later) = rows.get(n + PLACES_AHEAD) {
            level.prefetch(later.into() as usize);
        }
        level.row(rows[n].into() as usize)
    })
}

/// The rows of `items` at `positions`, which must exist.
pub(super) fn take_items<T: Element>(
    backend: &dyn Backend,
    items: Rows<'_, T>,
    inner_shape: &[usize],
    positions: Indices<'_>,
) -> Result<Tensor<T>> {
    let (count, width) = (positions.len(), items.width());
    Tensor::build(&join_shapes(&[&[count], inner_shape]), |out| {
        let cost = width.saturating_mul(2 * size_of::<T>()).saturating_add(RANDOM_ACCESS);
        let (parts, bytes) = (Parts::even(backend, count, cost), size_of_val(out));
        let traffic = Traffic::new(items.count() * width * size_of::<T>(), bytes, bytes);
        work::run(backend, &parts, RowsMut::new(out, count, width), |range, out| {
            take_rows(items, positions.range(range), out, traffic);
        });
        Ok(())
    })
}
