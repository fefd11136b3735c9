//! Merging the results of separate selections.

use tensor_core::kernel::work;
use tensor_core::kernel::{Contiguous, Shape, ensure, join_shapes, lists, operation};
use tensor_core::{AsViewMut, Backend, Element, Error, ErrorKind, Result, Sequential, Tensor};
use tensor_ragged::kernel::{RaggedRowsMut, Splits, splits_of};

use super::ragged::FlatWinners;
use super::select::{RaggedSelection, Selection};
use crate::batch::{AsBatch, Batch};
use crate::rank::order::{Order, Ranking};
use crate::rank::runs::keep_best;

/// Merges the top k of separate parts into the top k of the whole, exactly as one call would give it.
///
/// Each part is a selection along the last axis, or the hits of a search, for the same queries. Its
/// offset is added to its indices. The parts must cover different items, and each must have been
/// selected with this order and at least this `k`. They need not be sorted.
///
/// ```
/// use tensor_ops::{Sequential, TopKMerge, s, tensor, top_k};
///
/// let scores = tensor![[1, 8, 3, 9, 2, 8]];
/// let left = top_k(scores.slice(s![.., ..3])?, 2)?;
/// let right = top_k(scores.slice(s![.., 3..])?, 2)?;
/// let merged = TopKMerge::new(2)
///     .part(&left.values, &left.indices, 0)
///     .part(&right.values, &right.indices, 3)
///     .run(&Sequential)?;
/// assert_eq!(merged, top_k(&scores, 2)?);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct TopKMerge<'a, T: Element> {
    k: usize,
    order: Order,
    parts: Vec<Part<'a, T>>,
    /// Whether there was no memory to add a part, which only `run` can report.
    incomplete: bool,
}

/// About what the small allocations behind a part's splits take.
const SPLITS_BYTES: usize = 256;

#[derive(Clone, Debug)]
struct Part<'a, T: Element> {
    values: Batch<'a, T>,
    indices: Batch<'a, i64>,
    offset: usize,
}

impl<'a, T: Element> TopKMerge<'a, T> {
    /// A merge that keeps the `k` largest, and has no parts yet.
    pub fn new(k: usize) -> Self {
        Self { k, order: Order::Largest, parts: Vec::new(), incomplete: false }
    }

    /// Whether the largest or the smallest values are the best.
    pub fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// Adds a part's values and indices, dense or ragged. Its item 0 is item `offset` of the whole.
    pub fn part(
        self,
        values: &'a (impl AsBatch<Element = T> + ?Sized),
        indices: &'a (impl AsBatch<Element = i64> + ?Sized),
        offset: usize,
    ) -> Self {
        self.with_part(values.as_batch(), indices.as_batch(), offset)
    }

    pub(crate) fn with_part(
        mut self,
        values: Batch<'a, T>,
        indices: Batch<'a, i64>,
        offset: usize,
    ) -> Self {
        self.incomplete |= lists::push(&mut self.parts, Part { values, indices, offset }).is_err();
        self
    }

    /// Merges into `k` results for each query. They have the first part's leading dimensions.
    ///
    /// # Errors
    ///
    /// As for [`run_ragged`](Self::run_ragged), and if a query has fewer than `k` results in all.
    pub fn run(&self, backend: &dyn Backend) -> Result<Selection<T>> {
        operation("merge_top_k", || {
            let (parts, splits) = self.open(backend)?;
            let kept = Splits::trusted(splits.as_slice());
            let (values, indices) = self.merged(backend, &parts, kept, &self.dense_shape(kept)?)?;
            Ok(Selection { values, indices })
        })
    }

    /// [`run`](Self::run) into the caller's memory.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if an output has the wrong shape or is shared.
    pub fn run_into(
        &self,
        backend: &dyn Backend,
        mut values: impl AsViewMut<T>,
        mut indices: impl AsViewMut<i64>,
    ) -> Result<()> {
        operation("merge_top_k", || {
            let (parts, splits) = self.open(backend)?;
            let kept = Splits::trusted(splits.as_slice());
            let shape = self.dense_shape(kept)?;
            let mut values = values.as_view_mut()?.into_output(&shape)?;
            indices.as_view_mut()?.into_output(&shape)?.with_slice(backend, |indices| {
                values.with_slice(backend, |values| {
                    self.write(backend, &parts, kept, values, indices)
                })
            })
        })
    }

    /// Merges into one row of up to `k` results for each query.
    ///
    /// # Errors
    ///
    /// If there is no part, the parts have different numbers of queries, a part's values and indices
    /// differ in shape, or an index is negative or overflows with its offset.
    pub fn run_ragged(&self, backend: &dyn Backend) -> Result<RaggedSelection<T>> {
        operation("merge_top_k", || {
            let (parts, splits) = self.open(backend)?;
            let kept = Splits::trusted(splits.as_slice());
            let (values, indices) = self.merged(backend, &parts, kept, &[kept.items()])?;
            RaggedSelection::new(FlatWinners { values, indices, levels: vec![splits] })
        })
    }

    /// The checked parts, and the splits of the results.
    fn open(&self, backend: &dyn Backend) -> Result<(Vec<Opened<'a, T>>, Tensor<i64>)> {
        let open = |(number, part)| {
            Opened::new(backend, part)
                .map_err(|error: Error| error.context(format_args!("part {number}")))
        };
        ensure(!self.incomplete, ErrorKind::OutOfMemory, || {
            "cannot allocate the list of parts".into()
        })?;
        lists::check_room(self.parts.len(), size_of::<Opened<'_, T>>() + SPLITS_BYTES)?;
        let parts = lists::try_collect(self.parts.iter().enumerate().map(open))?;
        ensure(!parts.is_empty(), ErrorKind::InvalidArgument, || {
            "there is no part to merge".into()
        })?;
        let queries = parts[0].splits().nrows();
        for (number, part) in parts.iter().enumerate() {
            ensure(part.splits().nrows() == queries, ErrorKind::Shape, || {
                format!(
                    "part {number} has {} queries, but part 0 has {queries}",
                    part.splits().nrows()
                )
            })?;
        }
        let splits = splits_of(backend, queries, &|query| found(&parts, query).min(self.k))?;
        Ok((parts, splits))
    }

    /// The shape of the results, if every query has `k`.
    fn dense_shape(&self, kept: Splits<'_>) -> Result<Shape> {
        for (query, found) in kept.iter().enumerate() {
            ensure(found.len() == self.k, ErrorKind::InvalidArgument, || {
                format!("k is {}, but query {query} has only {} results", self.k, found.len())
            })?;
        }
        let (Batch { flat, levels }, queries) = (&self.parts[0].values, [kept.nrows()]);
        let lead = if levels.is_empty() { &flat.shape()[..flat.rank() - 1] } else { &queries };
        Ok(join_shapes(&[lead, &[self.k]]))
    }

    fn merged(
        &self,
        backend: &dyn Backend,
        parts: &[Opened<'_, T>],
        kept: Splits<'_>,
        shape: &[usize],
    ) -> Result<(Tensor<T>, Tensor<i64>)> {
        let mut values = Tensor::build(shape, |_| Ok(()))?;
        let indices = Tensor::build(shape, |indices| {
            self.write(backend, parts, kept, values.as_mut_slice()?, indices)
        })?;
        Ok((values, indices))
    }

    fn write(
        &self,
        backend: &dyn Backend,
        parts: &[Opened<'_, T>],
        kept: Splits<'_>,
        values: &mut [T],
        indices: &mut [i64],
    ) -> Result<()> {
        let out = (
            RaggedRowsMut { values, splits: kept, width: 1 },
            RaggedRowsMut { values: indices, splits: kept, width: 1 },
        );
        let ranking = Ranking::<i64>::new(self.order);
        let tasks = kept.parts(backend, work::SCALAR_STEP, 8 * work::SCALAR_STEP * parts.len());
        work::try_run(backend, &tasks, out, |queries, (mut values, mut indices)| {
            let mut best = Vec::new();
            for (n, query) in queries.enumerate() {
                best.clear();
                lists::reserve(&mut best, found(parts, query))?;
                for (number, part) in parts.iter().enumerate() {
                    best.extend(part.splits().row(query).map(|at| {
                        (ranking.key(part.values[at]), part.indices[at] + part.offset, number, at)
                    }));
                }
                keep_best(&mut best, self.k);
                for ((value, index), best) in
                    values.row(n).iter_mut().zip(indices.row(n)).zip(&best)
                {
                    (*value, *index) = (parts[best.2].values[best.3], best.1);
                }
            }
            Ok(())
        })
    }
}

/// How many results the parts have for `query`.
fn found<T: Element>(parts: &[Opened<'_, T>], query: usize) -> usize {
    parts.iter().map(|part| part.splits().row(query).len()).sum()
}

/// A part that has been checked and flattened.
struct Opened<'a, T> {
    values: Contiguous<'a, T>,
    indices: Contiguous<'a, i64>,
    splits: Tensor<i64>,
    offset: i64,
}

impl<'a, T: Element> Opened<'a, T> {
    fn new(backend: &dyn Backend, part: &Part<'a, T>) -> Result<Self> {
        let (splits, of_indices) = (query_splits(&part.values)?, query_splits(&part.indices)?);
        ensure(splits == of_indices, ErrorKind::Shape, || {
            let (values, indices) = (part.values.flat.shape(), part.indices.flat.shape());
            format!(
                "the rows of the values (flat shape {values:?}) and of the indices ({indices:?}) differ"
            )
        })?;
        let (values, indices) =
            (part.values.flat.contiguous(backend)?, part.indices.flat.contiguous(backend)?);
        let offset = i64::try_from(part.offset).unwrap_or(i64::MAX);
        let culprit = indices.iter().find(|index| !(0..i64::MAX - offset).contains(index));
        if let Some(index) = culprit {
            let message =
                format!("index {index} is negative, or overflows with the offset {}", part.offset);
            return Err(Error::new(ErrorKind::OutOfRange, message));
        }
        Ok(Self { values, indices, splits, offset })
    }

    fn splits(&self) -> Splits<'_> {
        Splits::trusted(self.splits.as_slice())
    }
}

/// Where each query's results start in the flat data.
fn query_splits<T: Element>(results: &Batch<'_, T>) -> Result<Tensor<i64>> {
    match (&*results.levels, results.flat.shape()) {
        ([], [lead @ .., k]) => splits_of(&Sequential, lead.iter().product(), &|_| *k),
        ([rows], [_]) => rows.to_tensor(),
        _ => Err(Error::new(
            ErrorKind::Shape,
            "results are dense with a last axis, or ragged of rank 2",
        )),
    }
}
