//! One view of an axis, dense or ragged: consecutive runs of items, each item `width` elements.

use std::ops::Range;

use tensor_core::kernel::AroundAxis;
use tensor_core::kernel::work::{self, Parts};
use tensor_core::{Backend, Element, Error, ErrorKind, Result};
use tensor_ragged::RaggedView;
use tensor_ragged::kernel::Splits;

use crate::crew::Crew;

/// Where each segment starts, counted in items.
#[derive(Clone, Copy)]
pub(crate) enum Bounds<'a> {
    /// Segments of `len` items. The last is cut short if `items` run out.
    Even {
        count: usize,
        len: usize,
        items: usize,
    },
    Ragged(Splits<'a>),
}

impl Bounds<'_> {
    #[inline]
    pub(crate) fn even(count: usize, len: usize) -> Self {
        Self::Even { count, len, items: count * len }
    }

    #[inline(always)]
    pub(crate) fn count(self) -> usize {
        match self {
            Self::Even { count, .. } => count,
            Self::Ragged(splits) => splits.nrows(),
        }
    }

    /// The number of items before `segment`, which may be `count()`.
    #[inline(always)]
    pub(crate) fn start(self, segment: usize) -> usize {
        match self {
            Self::Even { len, items, .. } => (segment * len).min(items),
            Self::Ragged(splits) => splits.start(segment),
        }
    }

    #[inline(always)]
    pub(crate) fn len(self, segment: usize) -> usize {
        self.start(segment + 1) - self.start(segment)
    }

    #[inline(always)]
    pub(crate) fn items(self) -> usize {
        self.start(self.count())
    }

    /// The segment that holds `item`.
    pub(crate) fn segment_of(self, item: usize) -> usize {
        match self {
            Self::Even { len, .. } => item / len,
            Self::Ragged(splits) => splits.row_of(item),
        }
    }

    /// The end of the shortest run of segments from `first` that has `items` items, or as many segments.
    fn batch_end(self, first: usize, items: usize) -> usize {
        let most = self.count().min(first + items);
        match self {
            Self::Even { len, .. } => most.min(first + items.div_ceil(len.max(1))),
            Self::Ragged(splits) => {
                let end = splits.start(first) + items;
                work::first_where(first + 1..most, |segment| splits.start(segment) >= end)
            }
        }
    }

    /// Ranges of segments of about equal cost, for items of `width` elements that each cost
    /// `cost_each`. A segment that is too large to leave to one thread gets a range of its own.
    /// `None` if all are work for one task.
    pub(crate) fn shares(
        self,
        backend: &dyn Backend,
        width: usize,
        cost_each: usize,
    ) -> Option<Vec<Share>> {
        let cost_before = |segment: usize| {
            let fixed = segment.saturating_mul(width.saturating_add(SEGMENT_OVERHEAD));
            (self.start(segment) * width).saturating_add(fixed).saturating_mul(cost_each)
        };
        let total = cost_before(self.count());
        let tasks = Some(work::task_count(backend, total)).filter(|&tasks| tasks > 1)?;
        let mut shares = Vec::new();
        for range in Parts::balanced(self.count(), tasks, cost_before).ranges() {
            // A range ends with the segment that fills it, so only its last can be oversized.
            let last = range.end.saturating_sub(1);
            let worth = (cost_before(range.end) - cost_before(last)) / (total / tasks).max(1);
            if worth < OVERSIZED_FROM.min(tasks) {
                shares.push(Share { segments: range, tasks: 1 });
                continue;
            }
            if range.start < last {
                shares.push(Share { segments: range.start..last, tasks: 1 });
            }
            shares.push(Share { segments: last..range.end, tasks: worth });
        }
        Some(shares)
    }

    fn range(self, range: Range<usize>) -> Self {
        match self {
            Self::Even { len, .. } => {
                let items = self.start(range.end) - self.start(range.start);
                Self::Even { count: range.len(), len, items }
            }
            Self::Ragged(splits) => Self::Ragged(splits.range(range)),
        }
    }
}

/// Values cut into segments. `values` holds `bounds.items() * width` elements. A fold takes more.
#[derive(Clone, Copy)]
pub(crate) struct Segments<'a, T> {
    pub(crate) values: &'a [T],
    pub(crate) bounds: Bounds<'a>,
    pub(crate) width: usize,
}

impl<'a, T: Element> Segments<'a, T> {
    /// Row-major `values` of `shape`, with a segment for each position before `axis`.
    #[inline]
    pub(crate) fn dense(values: &'a [T], shape: &[usize], axis: usize) -> Self {
        let AroundAxis { outer, len, inner } = AroundAxis::new(shape, axis);
        Self { values, bounds: Bounds::even(outer, len), width: inner }
    }

    /// The flat values of `x` along `axis`, which is the last ragged one or a uniform one after it.
    pub(crate) fn ragged(x: &RaggedView<'a, T>, axis: usize) -> Self {
        match axis - x.ragged_rank() {
            0 => {
                let bounds = Bounds::Ragged(x.levels()[axis - 1]);
                Self { values: x.as_slice(), bounds, width: x.flat_rows().width() }
            }
            inner => Self::dense(x.as_slice(), x.flat_values().shape(), inner),
        }
    }

    /// All of `values` as one segment. `width` is not zero.
    pub(crate) fn single(values: &'a [T], width: usize) -> Self {
        Self { values, bounds: Bounds::even(1, values.len() / width), width }
    }

    /// The same segments over other values.
    pub(crate) fn with_values<U>(self, values: &'a [U]) -> Segments<'a, U> {
        Segments { values, bounds: self.bounds, width: self.width }
    }

    #[inline(always)]
    pub(crate) fn count(self) -> usize {
        self.bounds.count()
    }

    /// The number of elements before `segment`.
    #[inline(always)]
    pub(crate) fn offset(self, segment: usize) -> usize {
        self.bounds.start(segment) * self.width
    }

    pub(crate) fn range(self, range: Range<usize>) -> Self {
        let values = &self.values[self.offset(range.start)..self.offset(range.end)];
        Self { values, bounds: self.bounds.range(range), width: self.width }
    }

    /// One segment, cut into segments of `len` items from its start.
    pub(crate) fn blocks(self, segment: usize, len: usize) -> Self {
        let items = self.bounds.len(segment);
        let bounds = Bounds::Even { count: items.div_ceil(len), len, items };
        Self { bounds, ..self.range(segment..segment + 1) }
    }

    /// Runs of whole segments, each as short as it can be with at least `elements` elements.
    pub(crate) fn batches(self, elements: usize) -> impl Iterator<Item = Self> {
        let mut first = 0;
        std::iter::from_fn(move || {
            let start = first;
            (start < self.count()).then(|| {
                first = self.bounds.batch_end(start, elements.div_ceil(self.width));
                self.range(start..first)
            })
        })
    }

    /// Has `kernel` fill an `out` that is as long as the values, for elements that each cost
    /// `cost_each`. It gets the segments of a task, or oversized ones with all threads as its crew.
    pub(crate) fn share_out<U: Send>(
        self,
        backend: &dyn Backend,
        cost_each: usize,
        out: &mut [U],
        kernel: &Kernel<'_, T, U>,
    ) -> Result<()> {
        self.share(backend, cost_each, (out, |x| x.values.len()), kernel)
    }

    /// [`share_out`](Self::share_out) for an `out` that has one item for each segment.
    pub(crate) fn share_totals<U: Send>(
        self,
        backend: &dyn Backend,
        cost_each: usize,
        out: &mut [U],
        kernel: &Kernel<'_, T, U>,
    ) -> Result<()> {
        self.share(backend, cost_each, (out, |x| x.count() * x.width), kernel)
    }

    fn share<U: Send>(
        self,
        backend: &dyn Backend,
        cost_each: usize,
        (mut out, len): (&mut [U], fn(Self) -> usize),
        kernel: &Kernel<'_, T, U>,
    ) -> Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        let Some(shares) = self.bounds.shares(backend, self.width, cost_each) else {
            return kernel(Crew::Alone, self, out);
        };
        let (mut tasks, mut oversized) = (Vec::new(), Vec::new());
        // Oversized neighbours are taken as one, so that together they fill the threads.
        for run in shares.chunk_by(|a, b| a.tasks > 1 && b.tasks > 1) {
            let segments = self.range(run[0].segments.start..run[run.len() - 1].segments.end);
            let own = out.split_off_mut(..len(segments)).expect("the output is as long");
            if run[0].tasks > 1 { &mut oversized } else { &mut tasks }.push((segments, own));
        }
        work::try_for_each(backend, tasks.into_iter(), |(x, out)| kernel(Crew::Alone, x, out))?;
        oversized.into_iter().try_for_each(|(x, out)| kernel(Crew::Shared(backend), x, out))
    }
}

/// Refuses an `axis` that comes before the `last` ragged one, and so has no segments.
#[cold]
pub(crate) fn across_rows(kind: ErrorKind, axis: isize, last: usize) -> Error {
    let remedy = format!("it must be the last ragged axis, {last}, or a later one");
    Error::new(kind, format!("axis {axis} runs across rows; {remedy}"))
}

type Kernel<'a, T, U> = dyn Fn(Crew<'_>, Segments<'_, T>, &mut [U]) -> Result<()> + Sync + 'a;

/// Starting and finishing a segment takes about as long as this many of its elements.
const SEGMENT_OVERHEAD: usize = 32;
/// A segment is cut up once it is worth this many tasks. Cutting costs a second pass, and a thread
/// has several tasks, so smaller ones even out by themselves.
const OVERSIZED_FROM: usize = 3;

/// Segments for one task, or one segment for several.
pub(crate) struct Share {
    pub(crate) segments: Range<usize>,
    pub(crate) tasks: usize,
}
