//! `scatter_nd`: elements or slices, by their coordinates.

use tensor_core::kernel::{Buffer, Indices, PackedIndices, copy, ensure, operation};
use tensor_core::{
    AsViewMut, Backend, Element, ErrorKind, Index, Number, Parallel, Result, Tensor, TensorView,
    TensorViewMut, TryAsView,
};

use super::job::Updates;
use super::reduce::{Reduce, Rule};
use super::source::PackedSource;
use super::table::{copied, scatter_table};
use crate::address::coordinates::{Coordinates, split_depth};
use crate::address::slots;
use crate::table::Slotted;

/// With fewer updates than one for every this many elements, most pages of a new result are never
/// touched, so it is left to the system to zero those that are.
const UNTOUCHED_FROM: usize = 4096;

/// A tensor of zeros, to which `updates` are added at the coordinates on the last axis of
/// `indices`: `tf.scatter_nd`. [`ScatterNd`] has the rules.
///
/// ```
/// use tensor_ops::{scatter_nd, tensor};
///
/// let sums = scatter_nd([[0, 1], [1, 0], [0, 1]], [1, 2, 3], [2, 2])?;
/// assert_eq!(sums, tensor![[0, 4], [2, 0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`ScatterNd::run_from_zeros`].
#[expect(clippy::disallowed_methods)]
pub fn scatter_nd<T: Number, I: Index>(
    indices: impl TryAsView<I>,
    updates: impl TryAsView<T>,
    shape: impl AsRef<[usize]>,
) -> Result<Tensor<T>> {
    ScatterNd::new().run_from_zeros(&Parallel::new(), indices, updates, shape)
}

/// [`scatter_nd`] into `dest`, in place and with any reduction: `tf.tensor_scatter_nd_update`,
/// `_add`, `_min` and `_max`, or `torch.Tensor.index_put_`.
///
/// ```
/// use tensor_ops::{Reduce, scatter_nd_in_place, tensor};
///
/// let mut dest = tensor![[1, 2], [3, 4]];
/// scatter_nd_in_place(&mut dest, [[1]], [[0, 9]], Reduce::Max)?;
/// assert_eq!(dest, tensor![[1, 2], [3, 9]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`ScatterNd::run`].
#[doc(alias = "tensor_scatter_nd_update", alias = "tensor_scatter_nd_add", alias = "index_put")]
#[expect(clippy::disallowed_methods)]
pub fn scatter_nd_in_place<T: Element, I: Index>(
    dest: impl AsViewMut<T>,
    indices: impl TryAsView<I>,
    updates: impl TryAsView<T>,
    reduce: Reduce,
) -> Result<()> {
    ScatterNd::new().reduce(reduce).run(&Parallel::new(), dest, indices, updates)
}

/// The options of [`scatter_nd`] and [`scatter_nd_in_place`].
///
/// - The last axis of `indices` holds coordinates on the destination's leading axes, at least one.
///   Each is checked against its own axis, and a negative one is an error.
/// - `updates` has the shape of `indices` without its last axis, followed by the destination's axes
///   that the coordinates leave over. Or it is a scalar.
/// - The result is that of a loop over the indices in row-major order, on any backend. A call that
///   fails leaves `dest` as it was.
///
/// ```
/// use tensor_ops::{Reduce, ScatterNd, Sequential, tensor};
///
/// let mark = ScatterNd::new().reduce(Reduce::Replace);
/// let marks = mark.run_from_zeros(&Sequential, [[0], [2]], true, [3])?;
/// assert_eq!(marks, tensor![true, false, true]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ScatterNd {
    pub(crate) rule: Rule,
}

impl Default for ScatterNd {
    fn default() -> Self {
        Self::new()
    }
}

impl ScatterNd {
    /// Adds, as `tf.scatter_nd` does.
    pub fn new() -> Self {
        Self { rule: Rule::new(Reduce::Add) }
    }

    /// How a cell is combined with the values sent to it. The default is [`Reduce::Add`].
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
    /// If `dest` is shared or read-only, the shapes do not fit, a coordinate is outside its axis,
    /// `bool` is given arithmetic, or working memory cannot be allocated.
    pub fn run<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        mut dest: impl AsViewMut<T>,
        indices: impl TryAsView<I>,
        updates: impl TryAsView<T>,
    ) -> Result<()> {
        operation("scatter_nd", || {
            let (dest, indices) = (dest.as_view_mut()?, indices.try_as_view()?);
            self.rule.check(T::DTYPE)?;
            let (list, depth) = split_shape(indices.shape(), dest.shape())?;
            let (bounds, row) = dest.shape().split_at(depth);
            let source = PackedSource::of_rows(backend, &updates.try_as_view()?, list, row)?;
            let slots = checked_slots(backend, &indices, bounds)?;
            let targets = Indices::from(&*slots);
            let updates = Updates {
                targets,
                ascending: targets.ascends(backend),
                source: source.get(),
                groups: None,
            };
            scatter_table(backend, self.rule, &mut Slotted { view: dest, depth }, updates)
        })
    }

    /// Scatters into a new tensor of zeros.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if the result cannot be allocated.
    pub fn run_from_zeros<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        indices: impl TryAsView<I>,
        updates: impl TryAsView<T>,
        shape: impl AsRef<[usize]>,
    ) -> Result<Tensor<T>> {
        operation("scatter_nd", || {
            let shape = shape.as_ref();
            let sent = indices.try_as_view()?.len().max(updates.try_as_view()?.len());
            if sent < tensor_core::kernel::element_count(shape)? / UNTOUCHED_FROM {
                let mut zeros = Tensor::zeros(shape)?;
                return self.run(backend, &mut zeros, indices, updates).map(|()| zeros);
            }
            Tensor::build(shape, |out| {
                copy::fill(backend, out, T::default());
                self.run(backend, TensorViewMut::from_slice(out, shape)?, indices, updates)
            })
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
        indices: impl TryAsView<I>,
        updates: impl TryAsView<T>,
    ) -> Result<Tensor<T>> {
        let mut copy = operation("scatter_nd", || Tensor::copy_of(backend, &dest.try_as_view()?))?;
        self.run(backend, &mut copy, indices, updates).map(|()| copy)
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
        indices: impl TryAsView<I>,
        updates: impl TryAsView<T>,
        mut out: impl AsViewMut<T>,
    ) -> Result<()> {
        operation("scatter_nd", || {
            self.run(
                backend,
                copied(backend, &dest.try_as_view()?, out.as_view_mut()?)?,
                indices,
                updates,
            )
        })
    }
}

/// The shape of the list of coordinates, and how many each item has.
pub(super) fn split_shape<'a>(
    indices: &'a [usize],
    dest: &[usize],
) -> Result<(&'a [usize], usize)> {
    let (list, depth) = split_depth(indices, dest.len())?;
    ensure(depth > 0, ErrorKind::Shape, || {
        format!("indices of shape {indices:?} hold 0 coordinates each, but need at least 1")
    })?;
    Ok((list, depth))
}

/// The row-major position within `bounds` that each item of `indices` names.
pub(super) fn checked_slots<I: Index>(
    backend: &dyn Backend,
    indices: &TensorView<'_, I>,
    bounds: &[usize],
) -> Result<Buffer<usize>> {
    let (packed, shape) = (PackedIndices::new(backend, indices)?, indices.shape());
    let coordinates = Coordinates { indices: packed.indices(), shape, bounds, first_axis: 0 };
    let count = indices.len() / bounds.len();
    slots::list(backend, count, &|range, slots| coordinates.number(range, slots))
}
