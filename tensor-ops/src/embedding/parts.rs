//! The parts of a call on many tables, and how they share the threads.

use std::ops::Range;

use tensor_core::kernel::work::{self, Parts, RANDOM_ACCESS};
use tensor_core::kernel::{Packed, Rows, RowsMut, Shape, ensure, lists};
use tensor_core::{Backend, Error, ErrorKind, Float, Index, Result, Sequential};

use super::bag::EmbeddingBag;
use super::pool;
use super::sums::RowSums;
use crate::batch::{AsBatch, Batch};
use crate::segments::last_axis::LastAxis;
use crate::table::AsTable;

/// What it takes to start on a table, as `work` counts.
const PART_COST: usize = 16 * RANDOM_ACCESS;
/// With fewer, threads would idle for long at the end. Cutting up a part costs time too.
const LEAST_PARTS_PER_THREAD: usize = 4;

/// The size of one part of a call.
pub(crate) struct Extent {
    /// `None` if any number will do.
    examples: Option<usize>,
    width: usize,
    cost: usize,
}

impl Extent {
    /// Columns with which nothing is done.
    pub(crate) fn idle(width: usize) -> Self {
        Self { examples: None, width, cost: 0 }
    }
}

/// Where the parts lie in a call's matrix, and what they cost.
pub(crate) struct Layout {
    pub(crate) shape: [usize; 2],
    /// The columns and the cost before each part, and of all.
    before: Vec<[usize; 2]>,
}

impl Layout {
    /// For a call that spends `effort` times what pooling the parts would.
    pub(crate) fn new(
        parts: &mut dyn ExactSizeIterator<Item = Result<Extent>>,
        effort: usize,
    ) -> Result<Self> {
        let (mut before, mut first) = (lists::with_capacity(parts.len() + 1)?, None);
        let mut total = [0usize; 2];
        before.push(total);
        for (n, extent) in parts.enumerate() {
            let Extent { examples, width, cost } = extent.map_err(|error| blame(n, error))?;
            if let Some(own) = examples {
                let (other, due) = *first.get_or_insert((n, own));
                ensure(own == due, ErrorKind::Shape, || {
                    format!("part {n} has {own} examples, but part {other} has {due}")
                })?;
            }
            total = [
                total[0].saturating_add(width),
                total[1].saturating_add(cost.saturating_mul(effort)),
            ];
            before.push(total);
        }
        let (_, examples) =
            first.ok_or_else(|| Error::new(ErrorKind::InvalidArgument, "there is no table"))?;
        Ok(Self { shape: [examples, total[0]], before })
    }

    pub(crate) fn columns(&self, part: usize) -> Range<usize> {
        self.before[part][0]..self.before[part + 1][0]
    }

    /// The gradient of the call's matrix.
    pub(crate) fn upstream<'u>(
        &self,
        backend: &dyn Backend,
        upstream: &Batch<'u, impl Float>,
    ) -> Result<Packed<'u, f32>> {
        upstream.check_like("the upstream gradient", &self.shape, &[])?;
        upstream.rows_as(backend, 1)
    }

    /// Calls `task` with a backend, the number and the piece of each part. A part that would keep the
    /// other threads waiting gets all of them, and those between such parts share them. The error is
    /// that of the earliest part.
    pub(crate) fn run<P: Send>(
        &self,
        backend: &dyn Backend,
        mut pieces: &mut [P],
        task: &Task<'_, P>,
    ) -> Result<()> {
        let (count, cost_before) = (pieces.len(), |part: usize| self.before[part][1]);
        let task = |backend: &dyn Backend, n, piece: &mut P| {
            task(backend, n, piece).map_err(|error| blame(n, error))
        };
        let threads = work::useful_threads(backend, cost_before(count));
        let large_from = if threads > 1 {
            cost_before(count) / (LEAST_PARTS_PER_THREAD * threads)
        } else {
            usize::MAX
        };
        let is_large = |&n: &usize| {
            let cost = cost_before(n + 1) - cost_before(n);
            cost > large_from && work::useful_threads(backend, cost / LEAST_PARTS_PER_THREAD) > 1
        };
        let mut first = 0;
        for large in (0..count).filter(is_large).chain([count]) {
            let small = pieces.split_off_mut(..large - first).expect("each part has a piece");
            let parts = Parts::by_cost(backend, small.len(), |n| {
                cost_before(first + n) - cost_before(first)
            });
            work::try_run(backend, &parts, small, |own, pieces| {
                own.zip(pieces).try_for_each(|(n, piece)| task(&Sequential, first + n, piece))
            })?;
            pieces.split_off_first_mut().map_or(Ok(()), |piece| task(backend, large, piece))?;
            first = large + 1;
        }
        Ok(())
    }
}

type Task<'a, P> = dyn Fn(&dyn Backend, usize, &mut P) -> Result<()> + Sync + 'a;

pub(crate) fn blame(part: usize, error: Error) -> Error {
    error.context(format_args!("part {part}"))
}

/// A part's ids, with an axis for the bags.
pub(crate) fn by_example<I: Index>(mut ids: Batch<'_, I>) -> Result<Batch<'_, I>> {
    if ids.levels.is_empty() && ids.flat.rank() == 1 {
        ids.flat = ids.flat.unsqueeze(1)?;
    }
    let rank = ids.flat.rank() + ids.levels.len();
    ensure(rank == 2, ErrorKind::Shape, || {
        format!("the ids have rank {rank}, but must be a bag or an id for each example")
    })?;
    Ok(ids)
}

/// One part, without its types.
pub(crate) trait Part: Send + Sync {
    fn extent(&self) -> Result<Extent>;

    fn pool(&self, backend: &dyn Backend, out: RowsMut<'_, f32>) -> Result<()>;

    /// The table's gradient, and the shape of its rows.
    fn sums<'u>(
        &self,
        backend: &dyn Backend,
        upstream: Rows<'u, f32>,
    ) -> Result<(RowSums<'u, f32>, Shape)>;
}

pub(crate) struct Feature<'a, A, B> {
    pub(crate) bag: EmbeddingBag<'a>,
    pub(crate) table: A,
    pub(crate) ids: B,
}

impl<A: AsTable<Element: Float<Wide = f32>>, B: AsBatch<Element: Index>> Feature<'_, A, B> {
    pub(crate) fn extent(&self) -> Result<Extent> {
        let (table, ids) = (self.table.open(&Sequential)?, by_example(self.ids.as_batch())?);
        let (examples, width) =
            (LastAxis::of(ids.flat.shape(), &ids.levels).lead[0], table.width());
        let written = examples.saturating_mul(width).saturating_mul(2 * size_of::<f32>());
        let cost = ids.flat.len().saturating_mul(table.row_cost()).saturating_add(written);
        Ok(Extent { examples: Some(examples), width, cost: cost.saturating_add(PART_COST) })
    }

    pub(crate) fn sums<'u>(
        &self,
        backend: &dyn Backend,
        upstream: Rows<'u, f32>,
    ) -> Result<(RowSums<'u, f32>, Shape)> {
        let upstream = Packed::Borrowed(upstream);
        self.bag.open(backend, &self.table, by_example(self.ids.as_batch())?, |call| {
            call.sums(backend, upstream)
        })
    }
}

impl<A, B> Part for Feature<'_, A, B>
where
    A: AsTable<Element: Float<Wide = f32>> + Send + Sync,
    B: AsBatch<Element: Index> + Send + Sync,
{
    fn extent(&self) -> Result<Extent> {
        self.extent()
    }

    fn pool(&self, backend: &dyn Backend, out: RowsMut<'_, f32>) -> Result<()> {
        self.bag.open(backend, &self.table, by_example(self.ids.as_batch())?, |call| {
            call.with_plan(|plan| pool::run(backend, plan, call.table, out))
        })
    }

    fn sums<'u>(
        &self,
        backend: &dyn Backend,
        upstream: Rows<'u, f32>,
    ) -> Result<(RowSums<'u, f32>, Shape)> {
        self.sums(backend, upstream)
    }
}
