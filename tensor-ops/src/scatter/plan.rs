//! An index that is checked and grouped once, and scattered by many times.

use std::fmt;
use std::sync::Arc;

use tensor_core::kernel::{
    Buffer, Indices, PackedIndices, Shape, element_count, ensure, operation, resolve_axis, work,
};
use tensor_core::{
    AsViewMut, Backend, Element, ErrorKind, Index, Result, Sharded, Tensor, TryAsView,
};

use super::elements::{scatter_checked, used_part, without_repeats};
use super::job::Updates;
use super::nd::{checked_slots, split_shape};
use super::owners::Owners;
use super::reduce::{Reduce, Rule};
use super::rows::{check_list, checked_rows};
use super::sharing;
use super::sorted::ByOwner;
use super::source::PackedSource;
use super::table::{copied, scatter_table};
use crate::address::coordinates::axis_name;
use crate::address::picks::check_fit;
use crate::address::slots;
use crate::table::Slotted;

/// The row size that a plan is grouped for, since it is made before any row is seen. It only sets
/// how short an index can be and still be grouped.
const ASSUMED_ROW_BYTES: usize = 1024;

/// An index that has been checked and shared out among threads, so that later scatters skip both.
/// A graph network scatters along the same edges in every layer.
///
/// A plan gives the same bits as the scatter it stands for, on any backend, and is grouped for the
/// threads of the backend it was made on. It owns a copy of the index, which its clones share, and
/// serves every element type and reduction.
///
/// ```
/// use tensor_ops::{Reduce, ScatterPlan, Sequential, tensor};
///
/// let sum = ScatterPlan::rows(&Sequential, [1, 0, 1], 2)?.reduce(Reduce::Add);
/// let mut nodes = tensor![[0, 0], [0, 0]];
/// sum.run(&Sequential, &mut nodes, [[1, 2], [3, 4], [5, 6]])?;
/// assert_eq!(nodes, tensor![[3, 4], [6, 8]]);
///
/// let mut peaks = [0.0, 0.0];
/// sum.clone().reduce(Reduce::Max).run(&Sequential, &mut peaks, [0.5, 0.25, 0.125])?;
/// assert_eq!(peaks, [0.25, 0.5]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct ScatterPlan {
    rule: Rule,
    /// The axis of a scatter of elements, or `None` if each target takes a whole row.
    axis: Option<usize>,
    /// The leading axes of a destination, or all of them for a scatter of elements.
    bounds: Shape,
    /// The shape of the list of updates.
    list: Shape,
    targets: Arc<Buffer<usize>>,
    ascending: bool,
    groups: Option<Arc<ByOwner>>,
}

impl ScatterPlan {
    /// Plans [`scatter_rows`](crate::scatter_rows) into destinations of `rows` rows of any shape.
    ///
    /// # Errors
    ///
    /// If the index does not have one axis, an index is outside the rows, or the plan cannot be
    /// allocated.
    pub fn rows<I: Index>(
        backend: &dyn Backend,
        index: impl TryAsView<I>,
        rows: usize,
    ) -> Result<Self> {
        operation("scatter_plan", || {
            let index = index.try_as_view()?;
            element_count(&[rows])?;
            check_list(index.shape())?;
            let targets = widened(backend, checked_rows(backend, &index, rows)?.0.indices())?;
            Self::new(None, &[rows], index.shape(), targets).grouped(backend)
        })
    }

    /// Plans [`ScatterNd`](crate::ScatterNd) for destinations of `shape`. They may
    /// differ in the axes that the coordinates leave over.
    ///
    /// ```
    /// use tensor_ops::{ScatterPlan, Sequential};
    ///
    /// let plan = ScatterPlan::nd(&Sequential, [[0, 1], [0, 1]], [1, 2])?;
    /// assert_eq!(plan.run_copy(&Sequential, [[10, 10]], [1, 2])?, [[10, 13]]);
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the coordinates do not fit the shape, one is outside its axis, or the plan cannot be
    /// allocated.
    pub fn nd<I: Index>(
        backend: &dyn Backend,
        indices: impl TryAsView<I>,
        shape: impl AsRef<[usize]>,
    ) -> Result<Self> {
        operation("scatter_plan", || {
            let (indices, shape) = (indices.try_as_view()?, shape.as_ref());
            element_count(shape)?;
            let (list, depth) = split_shape(indices.shape(), shape)?;
            let targets = checked_slots(backend, &indices, &shape[..depth])?;
            Self::new(None, &shape[..depth], list, targets).reduce(Reduce::Add).grouped(backend)
        })
    }

    /// Plans [`scatter`](crate::scatter) along `axis` of destinations of `shape`.
    ///
    /// ```
    /// use tensor_ops::{ScatterPlan, Sequential};
    ///
    /// let (plan, mut out) = (ScatterPlan::elements(&Sequential, [[2, 0]], [1, 3], 1)?, [0; 3]);
    /// plan.run_into(&Sequential, [[7, 7, 7]], [[1, 2]], &mut out)?;
    /// assert_eq!(out, [2, 7, 1]);
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the axis does not exist, the index does not fit the shape, an index is outside the axis,
    /// or the plan cannot be allocated.
    pub fn elements<I: Index>(
        backend: &dyn Backend,
        index: impl TryAsView<I>,
        shape: impl AsRef<[usize]>,
        axis: isize,
    ) -> Result<Self> {
        operation("scatter_plan", || {
            let (index, shape) = (index.try_as_view()?, shape.as_ref());
            element_count(shape)?;
            let axis = resolve_axis(axis, shape.len())?;
            if index.is_empty() {
                return Ok(Self::new(Some(axis), shape, index.shape(), Buffer::scratch(0)?));
            }
            check_fit(index.shape(), "destination", shape, Some(axis))?;
            let stored = without_repeats(&index, axis)?;
            let packed = PackedIndices::new(backend, &stored)?;
            let (list, size) = (packed.indices(), shape[axis]);
            list.check(backend, stored.shape(), size, || axis_name(axis, size))?;
            Ok(Self::new(Some(axis), shape, index.shape(), widened(backend, list)?))
        })
    }

    /// How a cell is combined with the values sent to it. The default is that of the scatter it stands
    /// for: [`Reduce::Add`] for [`nd`](Self::nd), and otherwise [`Reduce::Replace`].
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

    /// Scatters `src` into `dest`, in place. A call that fails leaves `dest` as it was.
    ///
    /// # Errors
    ///
    /// If `dest` is shared or read-only, `dest` or `src` does not fit the plan, `bool` is given
    /// arithmetic, or working memory cannot be allocated.
    pub fn run<T: Element>(
        &self,
        backend: &dyn Backend,
        mut dest: impl AsViewMut<T>,
        src: impl TryAsView<T>,
    ) -> Result<()> {
        operation("scatter_plan", || {
            let (dest, src) = (dest.as_view_mut()?, src.try_as_view()?);
            let row = self.row_shape::<T>(dest.shape())?;
            match self.axis {
                Some(_) if self.targets.is_empty() => Ok(()),
                Some(axis) => {
                    let index = (Indices::from(&**self.targets), &self.list[..]);
                    scatter_checked(
                        backend,
                        self.rule,
                        dest,
                        axis,
                        (index.0, index.1, false),
                        &used_part(src, index.1)?,
                    )
                }
                None => {
                    let source = PackedSource::of_rows(backend, &src, &self.list, row)?;
                    let dest = &mut Slotted { view: dest, depth: self.bounds.len() };
                    scatter_table(backend, self.rule, dest, self.updates(&source))
                }
            }
        })
    }

    /// Scatters into a copy of `dest`, and returns that.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if the copy cannot be allocated.
    pub fn run_copy<T: Element>(
        &self,
        backend: &dyn Backend,
        dest: impl TryAsView<T>,
        src: impl TryAsView<T>,
    ) -> Result<Tensor<T>> {
        let mut copy =
            operation("scatter_plan", || Tensor::copy_of(backend, &dest.try_as_view()?))?;
        self.run(backend, &mut copy, src).map(|()| copy)
    }

    /// [`run_copy`](Self::run_copy) into `out`, which has the shape of `dest` or is a slice of its
    /// length.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `out` has another shape.
    pub fn run_into<T: Element>(
        &self,
        backend: &dyn Backend,
        dest: impl TryAsView<T>,
        src: impl TryAsView<T>,
        mut out: impl AsViewMut<T>,
    ) -> Result<()> {
        operation("scatter_plan", || {
            self.run(backend, copied(backend, &dest.try_as_view()?, out.as_view_mut()?)?, src)
        })
    }

    /// Scatters `src` into a sharded table, in place and by global id.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if the plan is not one of whole rows.
    pub fn run_sharded<T: Element>(
        &self,
        backend: &dyn Backend,
        table: &mut Sharded<T>,
        src: impl TryAsView<T>,
    ) -> Result<()> {
        operation("scatter_plan", || {
            let of_rows = self.axis.is_none() && self.bounds.len() == 1;
            ensure(of_rows, ErrorKind::InvalidArgument, || {
                "a sharded table takes only a plan of whole rows".into()
            })?;
            let row = self.row_shape::<T>(table.shape())?;
            let source = PackedSource::of_rows(backend, &src.try_as_view()?, &self.list, row)?;
            scatter_table(backend, self.rule, table, self.updates(&source))
        })
    }

    fn new(axis: Option<usize>, bounds: &[usize], list: &[usize], targets: Buffer<usize>) -> Self {
        let (rule, targets) = (Rule::new(Reduce::Replace), Arc::new(targets));
        Self {
            rule,
            axis,
            bounds: bounds.into(),
            list: list.into(),
            targets,
            ascending: false,
            groups: None,
        }
    }

    fn grouped(mut self, backend: &dyn Backend) -> Result<Self> {
        let (targets, rows) = (Indices::from(&**self.targets), self.bounds.iter().product());
        let tasks = work::task_count(backend, sharing::cost(targets.len(), ASSUMED_ROW_BYTES));
        self.ascending = targets.ascends(backend);
        if tasks > 1 && rows as u64 <= ByOwner::MOST_ROWS {
            let owners = Owners::new(targets, rows, tasks);
            self.groups = Some(Arc::new(ByOwner::new(backend, targets, owners)?));
        }
        Ok(self)
    }

    /// The axes of `dest` that follow the planned ones, if the plan can be run on it.
    fn row_shape<'a, T: Element>(&self, dest: &'a [usize]) -> Result<&'a [usize]> {
        self.rule.check(T::DTYPE)?;
        let (bounds, of_rows) = (&self.bounds[..], self.axis.is_none());
        let fits = if of_rows { dest.starts_with(bounds) } else { dest == bounds };
        ensure(fits, ErrorKind::Shape, || {
            let which = if of_rows { "shapes that start with" } else { "shape" };
            format!("the destination has shape {dest:?}, but the plan is for {which} {bounds:?}")
        })?;
        Ok(&dest[bounds.len()..])
    }

    fn updates<'a, T: Element>(&'a self, source: &'a PackedSource<'_, T>) -> Updates<'a, T> {
        let targets = Indices::from(&**self.targets);
        Updates {
            targets,
            ascending: self.ascending,
            source: source.get(),
            groups: self.groups.as_ref(),
        }
    }
}

impl fmt::Debug for ScatterPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScatterPlan")
            .field("rule", &self.rule)
            .field("axis", &self.axis)
            .field("destination", &self.bounds)
            .field("updates", &self.list)
            .finish_non_exhaustive()
    }
}

fn widened(backend: &dyn Backend, indices: Indices<'_>) -> Result<Buffer<usize>> {
    slots::list(backend, indices.len(), &|range, out| {
        indices.range(range).widen_into(out);
        Ok(())
    })
}
