//! Grouping values by row ids that are not sorted.

use tensor_core::kernel::{Groups, PackedIndices, operation};
use tensor_core::{Backend, Element, Index, Parallel, Result, Tensor, TryAsView};

use super::runs::take_items;
use crate::build::check_rowid_count;
use crate::splits::checks::{check_list, item_count};
use crate::tensor::owned::RaggedTensor;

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
    #[expect(clippy::disallowed_methods)]
    pub fn group_by_rowids<I: Index>(
        values: impl TryAsView<T>,
        rowids: impl TryAsView<I>,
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
        values: impl TryAsView<T>,
        rowids: impl TryAsView<I>,
    ) -> Result<RaggedTensor<T>> {
        operation("group_by_rowids", || {
            let (values, rowids, nrows) =
                (values.try_as_view()?, rowids.try_as_view()?, self.nrows);
            check_list("row ids", rowids.shape())?;
            let packed = PackedIndices::new(backend, &rowids)?;
            let ids = packed.indices();
            check_rowid_count(ids, item_count(values.shape())?)?;
            ids.check(backend, rowids.shape(), nrows, || format!("the {nrows} rows"))?;
            let groups = Groups::new(backend, ids, nrows)?;
            let splits = row_splits(&groups, nrows)?;
            let items = values.packed(backend, 1)?;
            let grouped = take_items(
                backend,
                items.rows(),
                &values.shape()[1..],
                (&*groups.positions).into(),
            )?;
            RaggedTensor::from_trusted(grouped, vec![splits])
        })
    }
}

/// The splits of `nrows` rows, of which `groups` has those that are not empty.
fn row_splits(groups: &Groups, nrows: usize) -> Result<Tensor<i64>> {
    Tensor::build(&[nrows.saturating_add(1)], |splits| {
        let mut done = 0;
        for (&row, &start) in groups.keys.iter().chain([&nrows]).zip(&*groups.splits) {
            splits[done..=row].fill(start as i64);
            done = row + 1;
        }
        Ok(())
    })
}
