//! `scatter_rows`: one whole row for each index.

use tensor_core::kernel::{Indices, PackedIndices, ensure, operation};
use tensor_core::{
    AsViewMut, Backend, Element, ErrorKind, Index, Parallel, Result, Sharded, Tensor, TensorView,
    TryAsView,
};

use super::job::Updates;
use super::reduce::{Reduce, Rule};
use super::source::PackedSource;
use super::table::{copied, scatter_table};
use crate::table::Slotted;

/// Writes row `i` of `src` to row `index[i]` of `dest`: `torch.Tensor.index_copy_`, or
/// `tf.Variable.scatter_update`. [`ScatterRows`] has the rules and the reductions.
///
/// ```
/// use tensor_ops::{Tensor, scatter_rows, tensor};
///
/// let mut table = Tensor::<i32>::zeros([3, 2])?;
/// scatter_rows(&mut table, [2, 0], [[1, 2], [3, 4]])?;
/// assert_eq!(table, tensor![[3, 4], [0, 0], [1, 2]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`ScatterRows::run`].
#[doc(alias = "index_copy", alias = "index_fill", alias = "scatter_update")]
#[expect(clippy::disallowed_methods)]
pub fn scatter_rows<T: Element, I: Index>(
    dest: impl AsViewMut<T>,
    index: impl TryAsView<I>,
    src: impl TryAsView<T>,
) -> Result<()> {
    ScatterRows::new().run(&Parallel::new(), dest, index, src)
}

/// The options of [`scatter_rows`]: PyTorch's `index_add_` and `index_reduce_` on axis 0, and
/// TensorFlow's `unsorted_segment_sum` and its kin.
///
/// - `index` has one axis. `src` has exactly one row for each index, shaped as a row of `dest`, or
///   is a scalar.
/// - The result is that of a loop over the index, on any backend: the last duplicate wins, and
///   floats are added in input order.
/// - A negative index is an error. A call that fails leaves `dest` as it was.
/// - Time and memory go by the updates, however many rows `dest` has.
///
/// To scatter by one index many times, see [`ScatterPlan`](crate::ScatterPlan).
///
/// ```
/// use tensor_ops::{Partition, Reduce, ScatterRows, Sequential, Sharded, tensor};
///
/// let mut table = Sharded::split(tensor![[1, 1], [2, 2], [3, 3]], 2, Partition::Mod)?;
/// let add = ScatterRows::new().reduce(Reduce::Add);
/// add.run_sharded(&Sequential, &mut table, [2, 2], [[10, 20], [30, 40]])?;
/// assert_eq!(table.row(2)?, [43, 63]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias = "index_add", alias = "index_reduce", alias = "unsorted_segment_sum")]
#[must_use]
pub struct ScatterRows {
    pub(crate) rule: Rule,
}

impl Default for ScatterRows {
    fn default() -> Self {
        Self::new()
    }
}

impl ScatterRows {
    /// Replaces rows.
    pub fn new() -> Self {
        Self { rule: Rule::new(Reduce::Replace) }
    }

    /// How a cell is combined with the values sent to it. The default is [`Reduce::Replace`].
    pub fn reduce(mut self, reduce: Reduce) -> Self {
        self.rule.reduce = reduce;
        self
    }

    /// Whether a cell's old value takes part in the reduction. The default is `true`. Cells that
    /// are sent nothing keep their value either way.
    pub fn include_self(mut self, include_self: bool) -> Self {
        self.rule.include_self = include_self;
        self
    }

    /// Scatters into `dest`, in place.
    ///
    /// # Errors
    ///
    /// If `dest` is shared or read-only, the shapes do not fit, an index is outside the rows,
    /// `bool` is given arithmetic, or working memory cannot be allocated.
    pub fn run<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        mut dest: impl AsViewMut<T>,
        index: impl TryAsView<I>,
        src: impl TryAsView<T>,
    ) -> Result<()> {
        operation("scatter_rows", || {
            let dest = dest.as_view_mut()?;
            let checked =
                self.check(backend, dest.shape(), &index.try_as_view()?, &src.try_as_view()?)?;
            scatter_table(
                backend,
                self.rule,
                &mut Slotted { view: dest, depth: 1 },
                checked.updates(),
            )
        })
    }

    /// Scatters into a sharded table, in place and by global id.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run). No shard is written unless all of them can be.
    pub fn run_sharded<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        table: &mut Sharded<T>,
        index: impl TryAsView<I>,
        src: impl TryAsView<T>,
    ) -> Result<()> {
        operation("scatter_rows", || {
            let (index, src, shape) = (index.try_as_view()?, src.try_as_view()?, table.shape());
            let checked = self.check(backend, shape, &index, &src)?;
            scatter_table(backend, self.rule, table, checked.updates())
        })
    }

    /// Scatters into a copy of `dest`, and returns that.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if the copy cannot be allocated.
    pub fn run_copy<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        dest: impl TryAsView<T>,
        index: impl TryAsView<I>,
        src: impl TryAsView<T>,
    ) -> Result<Tensor<T>> {
        let mut copy =
            operation("scatter_rows", || Tensor::copy_of(backend, &dest.try_as_view()?))?;
        self.run(backend, &mut copy, index, src).map(|()| copy)
    }

    /// [`run_copy`](Self::run_copy) into `out`, which has the shape of `dest` or is a slice of its
    /// length.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `out` has another shape.
    pub fn run_into<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        dest: impl TryAsView<T>,
        index: impl TryAsView<I>,
        src: impl TryAsView<T>,
        mut out: impl AsViewMut<T>,
    ) -> Result<()> {
        operation("scatter_rows", || {
            self.run(
                backend,
                copied(backend, &dest.try_as_view()?, out.as_view_mut()?)?,
                index,
                src,
            )
        })
    }

    /// Fails as a scatter into a table of this shape would.
    #[cfg(feature = "cluster")]
    pub(crate) fn check_only<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        shape: &[usize],
        index: &TensorView<'_, I>,
        src: &TensorView<'_, T>,
    ) -> Result<()> {
        self.check(backend, shape, index, src).map(drop)
    }

    fn check<'a, T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        shape: &[usize],
        index: &TensorView<'a, I>,
        src: &TensorView<'a, T>,
    ) -> Result<Checked<'a, T, I>> {
        self.rule.check(T::DTYPE)?;
        ensure(!shape.is_empty(), ErrorKind::Shape, || "a scalar has no rows".into())?;
        check_list(index.shape())?;
        let source = PackedSource::of_rows(backend, src, index.shape(), &shape[1..])?;
        let (targets, ascending) = checked_rows(backend, index, shape[0])?;
        Ok(Checked { targets, ascending, source })
    }
}

/// Fails unless an index of this shape is a plain list.
pub(super) fn check_list(shape: &[usize]) -> Result<()> {
    ensure(shape.len() == 1, ErrorKind::Shape, || {
        format!("the index has shape {shape:?}, but must have one axis")
    })
}

/// The index, once it is known to lie within `rows` rows.
pub(super) fn checked_rows<'a, I: Index>(
    backend: &dyn Backend,
    index: &TensorView<'a, I>,
    rows: usize,
) -> Result<(PackedIndices<'a, I>, bool)> {
    let packed = PackedIndices::new(backend, index)?;
    let target = || format!("the destination's {rows} rows");
    check_targets(backend, packed.indices(), index.shape(), rows, &target)
        .map(|ascending| (packed, ascending))
}

/// As [`Indices::check`], and says whether the targets ascend. Finding that out checks them too.
pub(super) fn check_targets(
    backend: &dyn Backend,
    targets: Indices<'_>,
    shape: &[usize],
    bound: usize,
    target: &dyn Fn() -> String,
) -> Result<bool> {
    let ascending =
        targets.len() > 1 && targets.get(targets.len() - 1) < bound && targets.ascends(backend);
    if ascending { Ok(true) } else { targets.check(backend, shape, bound, target).map(|()| false) }
}

struct Checked<'a, T, I> {
    targets: PackedIndices<'a, I>,
    ascending: bool,
    source: PackedSource<'a, T>,
}

impl<T: Element, I: Index> Checked<'_, T, I> {
    fn updates(&self) -> Updates<'_, T> {
        Updates {
            targets: self.targets.indices(),
            ascending: self.ascending,
            source: self.source.get(),
            groups: None,
        }
    }
}
