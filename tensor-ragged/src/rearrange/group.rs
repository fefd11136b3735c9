//! Grouping values by row ids that are not sorted: a stable counting sort in two passes.
//!
//! Each task first sorts its own stretch of the ids by bucket, a range of rows. Each bucket then
//! visits the stretches in order and sorts by row. No task reads all ids, and no two write one place.

use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{Buffer, Indices, PackedIndices, operation};
use tensor_core::{AsView, Backend, Element, Index, Parallel, Result, Tensor};

use super::runs::take_items;
use crate::build::check_rowid_count;
use crate::splits::checks::{check_list, item_count};
use crate::tensor::owned::RaggedTensor;

/// More buckets make the second pass finer, and the first write to more cache lines at once.
const MOST_BUCKETS: usize = 256;

impl<T: Element> RaggedTensor<T> {
    /// Puts each value in the row that its id names, among `nrows` rows. A row keeps its values in
    /// input order. TensorFlow's `ragged.stack_dynamic_partitions`.
    ///
    /// ```
    /// use tensor_ragged::{RaggedTensor, ragged};
    ///
    /// let rt = RaggedTensor::group_by_rowids([10, 11, 12], [2, 0, 2], 3)?;
    /// assert_eq!(rt, ragged![[11], [], [10, 12]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless there is one id in `0..nrows` for each value, and the result can be allocated.
    #[doc(alias = "stack_dynamic_partitions")]
    pub fn group_by_rowids<I: Index>(
        values: impl AsView<T>,
        rowids: impl AsView<I>,
        nrows: usize,
    ) -> Result<Self> {
        GroupByRowids::new(nrows).run(&Parallel::new(), values, rowids)
    }
}

/// [`RaggedTensor::group_by_rowids`] on a backend.
///
/// ```
/// use tensor_ragged::{GroupByRowids, Sequential, ragged};
///
/// let groups = GroupByRowids::new(3).run(&Sequential, [10, 20, 30], [2, 0, 2])?;
/// assert_eq!(groups, ragged![[20], [], [10, 30]]);
/// # Ok::<(), tensor_ragged::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct GroupByRowids {
    nrows: usize,
}

impl GroupByRowids {
    /// Groups into `nrows` rows.
    pub fn new(nrows: usize) -> Self {
        Self { nrows }
    }

    /// Runs [`RaggedTensor::group_by_rowids`] on `backend`.
    ///
    /// # Errors
    ///
    /// As for [`RaggedTensor::group_by_rowids`].
    pub fn run<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        values: impl AsView<T>,
        rowids: impl AsView<I>,
    ) -> Result<RaggedTensor<T>> {
        operation("group_by_rowids", || {
            let (values, rowids, nrows) = (values.as_view(), rowids.as_view(), self.nrows);
            check_list("row ids", rowids.shape())?;
            let packed = PackedIndices::new(backend, &rowids)?;
            let ids = packed.indices();
            check_rowid_count(ids, item_count(values.shape())?)?;
            ids.check(backend, rowids.shape(), nrows, || format!("the {nrows} rows"))?;
            let (order, splits) = sort(backend, ids, nrows)?;
            let items = values.packed(backend, 1)?;
            let grouped =
                take_items(backend, items.rows(), &values.shape()[1..], (&*order).into())?;
            RaggedTensor::from_trusted(grouped, vec![splits])
        })
    }
}

/// Turns counts into starts.
fn start_offsets(counts: &mut [i64]) {
    counts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
}

/// The positions of `ids` in stable order of id, and the splits of that order.
fn sort(
    backend: &dyn Backend,
    ids: Indices<'_>,
    nrows: usize,
) -> Result<(Buffer<usize>, Tensor<i64>)> {
    let mut splits = Buffer::<i64>::zeroed(nrows.saturating_add(1))?;
    let shift = nrows.div_ceil(MOST_BUCKETS).next_power_of_two().ilog2();
    let mut staged = Buffer::<usize>::scratch(ids.len().saturating_mul(2))?;
    let parts = Parts::even(backend, ids.len(), 8 * SCALAR_STEP);
    let stretches =
        work::map(backend, parts.cut(staged.as_chunks_mut::<2>().0), |(own, staged)| {
            let mut cursors = vec![0; nrows.div_ceil(1 << shift)];
            own.clone().for_each(|position| cursors[ids.get(position) >> shift] += 1);
            start_offsets(&mut cursors);
            for (position, id) in own.map(|position| (position, ids.get(position))) {
                staged[cursors[id >> shift] as usize] = [id, position];
                cursors[id >> shift] += 1;
            }
            (&*staged, cursors)
        });
    let members = |bucket: usize| {
        stretches.iter().map(move |(staged, ends)| {
            &staged
                [bucket.checked_sub(1).map_or(0, |last| ends[last] as usize)..ends[bucket] as usize]
        })
    };
    let mut order = Buffer::scratch(ids.len())?;
    let (mut rest, mut base) = (&mut *order, 0);
    let buckets = splits[1..].chunks_mut(1 << shift).enumerate().map(|(bucket, ends)| {
        let len = members(bucket).map(<[_]>::len).sum();
        base += len;
        (bucket, ends, rest.split_off_mut(..len).expect("each id is in one bucket"), base - len)
    });
    let backend = if parts.count() > 1 { backend } else { &tensor_core::Sequential };
    work::for_each(backend, buckets, |(bucket, ends, order, base)| {
        let first = bucket << shift;
        members(bucket).flatten().for_each(|[id, _]| ends[id - first] += 1);
        start_offsets(ends);
        for &[id, position] in members(bucket).flatten() {
            order[ends[id - first] as usize] = position;
            ends[id - first] += 1;
        }
        ends.iter_mut().for_each(|end| *end += base as i64);
    });
    Ok((order, Tensor::from_buffer(splits, &[nrows + 1])?))
}
