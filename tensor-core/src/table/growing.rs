//! A table that gains rows, and knows which have changed.

use super::delta::Delta;
use super::initializer::Initializer;
use super::pages::Pages;
use super::sparse::SparseRows;
use super::writable::TableMut;
use crate::base::error::{ErrorKind, Result, ensure, operation};
use crate::base::shape::join_shapes;
use crate::dense::tensor::Tensor;
use crate::element::{Element, Float};
use crate::exec::backend::{Backend, Sequential};
use crate::exec::parallel::Parallel;
use crate::exec::work::{self, Parts};
use crate::index::indices::Indices;
use crate::memory::buffer::Buffer;
use crate::memory::rows::RowsMut;
use crate::memory::{copy, lists};

/// A table that gains rows as a vocabulary gains keys, and knows which rows have changed.
///
/// It grows by pages of 8 MiB, so no row moves and growth costs what the new rows cost. Lookups,
/// bags, search and optimizers take it as they take a tensor, and it is saved as one. New rows come
/// from an [`Initializer`], and do not depend on when they were added.
///
/// ```
/// use tensor_core::{GrowingTable, Initializer, SparseRows, tensor};
///
/// let mut table = GrowingTable::<f32>::new([2], Initializer::normal(0.0, 0.1))?;
/// table.grow_to(1000)?;
/// table.clear_changes()?; // as after saving all of it
///
/// table.set_rows(&SparseRows::new(tensor![7], tensor![[1.0, 2.0]])?)?;
/// table.grow_to(1002)?;
/// assert_eq!(table.changes()?.rows().ids(), &[7, 1000, 1001]);
/// # Ok::<(), tensor_core::Error>(())
/// ```
#[derive(Debug)]
pub struct GrowingTable<T: Element = f32> {
    /// All are writable.
    pages: Pages<T>,
    initializer: Initializer,
    base: Base,
}

/// The table as it was when its changes were last cleared.
#[derive(Debug, Default)]
struct Base {
    nrows: usize,
    version: u64,
    /// A bit for each of its rows that has changed since.
    changed: Vec<u64>,
    /// What those rows added to `version`.
    outdated: u64,
}

impl<T: Float> GrowingTable<T> {
    /// A table with no rows yet, whose rows will have `row_shape`.
    ///
    /// # Errors
    ///
    /// If a parameter of the `initializer` is not valid, or the shape is too large.
    pub fn new(row_shape: impl AsRef<[usize]>, initializer: Initializer) -> Result<Self> {
        operation("growing_table", || {
            let rows = Tensor::zeros(join_shapes(&[&[0], row_shape.as_ref()]))?;
            Self::untracked(&Sequential, rows, initializer)
        })
    }

    /// A table that starts as `rows`, which are also the base of its first [`changes`](Self::changes).
    /// They are copied only if they are shared or read-only.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new), and if `rows` is a scalar or cannot be copied.
    #[expect(clippy::disallowed_methods)]
    pub fn from_rows(rows: Tensor<T>, initializer: Initializer) -> Result<Self> {
        Self::from_rows_on(&Parallel::new(), rows, initializer)
    }

    /// [`from_rows`](Self::from_rows) on a given backend.
    ///
    /// # Errors
    ///
    /// As for [`from_rows`](Self::from_rows).
    pub fn from_rows_on(
        backend: &dyn Backend,
        rows: Tensor<T>,
        initializer: Initializer,
    ) -> Result<Self> {
        operation("growing_table", || {
            let mut table = Self::untracked(backend, rows, initializer)?;
            table.clear_changes_on(backend).map(|()| table)
        })
    }
}

impl<T: Element> GrowingTable<T> {
    /// Adds rows until it has `rows`, such as a vocabulary's number of ids. It never shrinks.
    ///
    /// # Errors
    ///
    /// If the rows cannot be allocated. Then it keeps its size.
    #[expect(clippy::disallowed_methods)]
    pub fn grow_to(&mut self, rows: usize) -> Result<()> {
        self.grow_to_on(&Parallel::new(), rows)
    }

    /// [`grow_to`](Self::grow_to) on a given backend.
    ///
    /// # Errors
    ///
    /// As for [`grow_to`](Self::grow_to).
    pub fn grow_to_on(&mut self, backend: &dyn Backend, rows: usize) -> Result<()> {
        let (new, width) = (self.shape()[0]..rows, self.pages.width());
        operation("grow_to", || self.pages.grow(rows))?;
        if new.is_empty() || self.initializer.gives_zeros() {
            return Ok(());
        }
        self.pages.stretches(new).try_for_each(|(id, out)| {
            self.initializer.fill(backend, id * width, [out.len(); 2], out)
        })
    }

    /// A table for which every row is new. Shared with the sibling crates, and not part of the API.
    #[doc(hidden)]
    pub fn untracked(
        backend: &dyn Backend,
        mut rows: Tensor<T>,
        initializer: Initializer,
    ) -> Result<Self> {
        initializer.check()?;
        if rows.as_mut_slice().is_err() {
            rows = Tensor::copy_of(backend, &rows.view())?;
        }
        Ok(Self { pages: Pages::new(rows)?, initializer, base: Base::default() })
    }

    /// The number of rows, then the shape of a row.
    pub fn shape(&self) -> &[usize] {
        self.pages.shape()
    }

    /// The elements of the row with this id.
    ///
    /// # Errors
    ///
    /// If the table has no such row.
    pub fn row(&self, id: usize) -> Result<&[T]> {
        let rows = self.shape()[0];
        let outside = || format!("id {id} is outside the table's {rows} rows");
        operation("row", || ensure(id < rows, ErrorKind::OutOfRange, outside))?;
        Ok(self.pages.finder()(id))
    }

    /// A copy of the whole table.
    ///
    /// # Errors
    ///
    /// If the copy cannot be allocated.
    #[expect(clippy::disallowed_methods)]
    pub fn to_tensor(&self) -> Result<Tensor<T>> {
        self.to_tensor_on(&Parallel::new())
    }

    /// [`to_tensor`](Self::to_tensor) on a given backend.
    ///
    /// # Errors
    ///
    /// As for [`to_tensor`](Self::to_tensor).
    pub fn to_tensor_on(&self, backend: &dyn Backend) -> Result<Tensor<T>> {
        operation("to_tensor", || self.copy_rows(backend, self.shape()[0], &|id| id))
    }

    /// Replaces some rows. Of two with one id, the last stays.
    ///
    /// # Errors
    ///
    /// If an id is outside the table, or the rows have another shape. Then nothing is changed.
    pub fn set_rows(&mut self, rows: &SparseRows<T>) -> Result<()> {
        operation("set_rows", || {
            let (ids, nrows) = (rows.ids().as_slice(), self.shape()[0]);
            let (given, due) = (&rows.rows().shape()[1..], &self.shape()[1..]);
            ensure(given == due, ErrorKind::Shape, || {
                format!("the rows have shape {given:?}, but the table's have {due:?}")
            })?;
            let target = || format!("the table's {nrows} rows");
            Indices::from(ids).check(&Sequential, &[ids.len()], nrows, target)?;
            self.write(&Sequential, ids.into())?;
            self.pages.write(nrows, ids, rows.rows().as_rows())
        })
    }

    /// Brings the table from a delta's base to its version, which is then the base of
    /// [`changes`](Self::changes).
    ///
    /// # Errors
    ///
    /// If the table is not at the delta's base, has changes of its own, or cannot grow. Then nothing
    /// is changed.
    pub fn apply(&mut self, delta: &Delta<T>) -> Result<()> {
        operation("apply", || {
            ensure(self.count_changes() == 0, ErrorKind::InvalidArgument, || {
                "the table has changes of its own, which no delta has as its base".into()
            })?;
            delta.check_base(self.shape(), self.base.version)?;
            let (base, rows) = (Base::new(delta.nrows(), delta.version())?, delta.rows());
            self.pages.write(delta.nrows(), rows.ids().as_slice(), rows.rows().as_rows())?;
            self.base = base;
            Ok(())
        })
    }

    /// The rows that have been written or added since [`clear_changes`](Self::clear_changes).
    ///
    /// # Errors
    ///
    /// If the rows cannot be allocated.
    #[expect(clippy::disallowed_methods)]
    pub fn changes(&self) -> Result<Delta<T>> {
        self.changes_on(&Parallel::new())
    }

    /// [`changes`](Self::changes) on a given backend.
    ///
    /// # Errors
    ///
    /// As for [`changes`](Self::changes).
    pub fn changes_on(&self, backend: &dyn Backend) -> Result<Delta<T>> {
        operation("changes", || {
            let old = self.changed_rows()?;
            let (count, id) = (self.count_changes(), self.changed_id(&old));
            let ids = Tensor::from_fn([count], |n| id(n) as i64)?;
            let rows = SparseRows::new(ids, self.copy_rows(backend, count, &id)?)?;
            Delta::new(rows, self.shape()[0], [self.base.version, self.version_now(backend, &old)])
        })
    }

    /// Makes the table as it is the base of the next [`changes`](Self::changes). Call it right after
    /// taking those before, or saving the whole table: what is written in between goes into no delta.
    ///
    /// # Errors
    ///
    /// If a bit for each row cannot be allocated.
    #[expect(clippy::disallowed_methods)]
    pub fn clear_changes(&mut self) -> Result<()> {
        self.clear_changes_on(&Parallel::new())
    }

    /// [`clear_changes`](Self::clear_changes) on a given backend.
    ///
    /// # Errors
    ///
    /// As for [`clear_changes`](Self::clear_changes).
    pub fn clear_changes_on(&mut self, backend: &dyn Backend) -> Result<()> {
        operation("clear_changes", || {
            let version = self.version_now(backend, &self.changed_rows()?);
            self.base = Base::new(self.shape()[0], version)?;
            Ok(())
        })
    }

    /// The [version](Delta) at the last [`clear_changes`](Self::clear_changes), which the next delta
    /// applies to.
    pub fn base(&self) -> u64 {
        self.base.version
    }

    /// Shared with the sibling crates, and not part of the API.
    #[doc(hidden)]
    #[inline]
    pub fn pages(&self) -> &Pages<T> {
        &self.pages
    }

    /// The table, for writing to the rows of `ids`, which exist. Shared with the sibling crates, and
    /// not part of the API.
    #[doc(hidden)]
    pub fn write(&mut self, backend: &dyn Backend, ids: Indices<'_>) -> Result<TableMut<'_, T>> {
        let Base { nrows, changed, outdated, .. } = &mut self.base;
        if *nrows > 0 {
            let (mut fresh, mut count) = (Buffer::scratch(ids.len())?, 0);
            for id in (0..ids.len()).map(|n| ids.get(n)).filter(|id| id < nrows) {
                let (word, bit) = (&mut changed[id / 64], 1 << (id % 64));
                fresh[count] = id;
                count += usize::from(*word & bit == 0);
                *word |= bit;
            }
            *outdated =
                outdated.wrapping_add(self.pages.fingerprint(backend, count, &|n| fresh[n]));
        }
        TableMut::of_shards(self.pages.shards_mut())
    }

    fn count_changes(&self) -> usize {
        let old: usize = self.base.changed.iter().map(|word| word.count_ones() as usize).sum();
        old + (self.shape()[0] - self.base.nrows)
    }

    /// Those of the base's rows that have changed.
    fn changed_rows(&self) -> Result<Buffer<usize>> {
        let mut ids = Buffer::scratch(self.count_changes() - (self.shape()[0] - self.base.nrows))?;
        let mut slots = ids.iter_mut();
        for (first, mut word) in (0..).step_by(64).zip(self.base.changed.iter().copied()) {
            for slot in slots.by_ref().take(word.count_ones() as usize) {
                (*slot, word) = (first + word.trailing_zeros() as usize, word & (word - 1));
            }
        }
        Ok(ids)
    }

    /// Numbers the changes: the `old` rows, and then those that were added.
    fn changed_id(&self, old: &[usize]) -> impl Fn(usize) -> usize + Sync {
        |n| old.get(n).copied().unwrap_or_else(|| self.base.nrows + n - old.len())
    }

    fn version_now(&self, backend: &dyn Backend, old: &[usize]) -> u64 {
        let changed = self.pages.fingerprint(backend, self.count_changes(), &self.changed_id(old));
        self.base.version.wrapping_sub(self.base.outdated).wrapping_add(changed)
    }

    fn copy_rows(
        &self,
        backend: &dyn Backend,
        count: usize,
        id: &(dyn Fn(usize) -> usize + Sync),
    ) -> Result<Tensor<T>> {
        let (row, width) = (self.pages.finder(), self.pages.width());
        Tensor::build(&join_shapes(&[&[count], &self.shape()[1..]]), |out| {
            let parts = Parts::even(backend, count, 2 * width * size_of::<T>());
            work::run(backend, &parts, RowsMut::new(out, count, width), |own, out| {
                copy::gather_rows(out, |n| row(id(own.start + n)));
            });
            Ok(())
        })
    }
}

impl Base {
    fn new(nrows: usize, version: u64) -> Result<Self> {
        let changed = lists::filled(0, nrows.div_ceil(64))?;
        Ok(Self { nrows, version, changed, outdated: 0 })
    }
}
