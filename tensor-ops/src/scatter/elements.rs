//! `scatter`: one element for each element of the index.

use smallvec::SmallVec;
use tensor_core::kernel::{
    AroundAxis, Buffer, Indices, PackedIndices, RowsMut, Shape, copy, operation, resolve_axis, work,
};
use tensor_core::{
    AsViewMut, Backend, Element, Index, Parallel, Result, Selector, Tensor, TensorView,
    TensorViewMut, TryAsView,
};

use super::job::Updates;
use super::planes::{UPDATE_COST, most_strips};
use super::reduce::{Reduce, Rule, is_half};
use super::rows::check_targets;
use super::source::PackedSource;
use super::table::{copied, is_sparse, scatter_table};
use super::tile::Planes;
use crate::address::coordinates::axis_name;
use crate::address::picks::{Picks, check_fit};
use crate::address::slots;
use crate::table::Slotted;

/// With this many threads for each plane or strip, numbering the cells and sharing those out
/// repays its extra passes.
const THREADS_PER_STRIP: usize = 4;

/// Writes `src` into `dest`, at the positions along `axis` that `index` gives:
/// `torch.Tensor.scatter_`. [`Scatter`] has the rules, the reductions and the copying form.
///
/// ```
/// use tensor_ops::{Tensor, scatter, tensor};
///
/// let mut one_hot = Tensor::<f32>::zeros([2, 3])?;
/// scatter(&mut one_hot, [[2], [0]], 1.0, 1)?;
/// assert_eq!(one_hot, tensor![[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Scatter::run`].
#[doc(alias = "scatter_", alias = "put_along_axis", alias = "ScatterElements")]
#[expect(clippy::disallowed_methods)]
pub fn scatter<T: Element, I: Index>(
    dest: impl AsViewMut<T>,
    index: impl TryAsView<I>,
    src: impl TryAsView<T>,
    axis: isize,
) -> Result<()> {
    Scatter::along(axis).run(&Parallel::new(), dest, index, src)
}

/// The options of [`scatter`]: PyTorch's `scatter_`, `scatter_add_` and `scatter_reduce_`.
///
/// Along axis 1, `src[i][j][k]` goes to `dest[i][index[i][j][k]][k]`.
///
/// - `dest`, `index` and `src` have one rank. `index` is no larger than `src` on any axis, and no
///   larger than `dest` on any but the scatter axis. `src` may be a scalar. An empty index changes
///   nothing and skips these checks.
/// - The result is that of a loop over the index in row-major order, on any backend: the last
///   duplicate wins, and floats are added in input order.
/// - A negative index is an error. A call that fails leaves `dest` as it was.
///
/// ```
/// use tensor_ops::{Reduce, Scatter, Sequential, tensor};
///
/// let mut dest = tensor![9, 9, 9];
/// let largest = Scatter::along(0).reduce(Reduce::Max).include_self(false);
/// largest.run(&Sequential, &mut dest, [0, 2, 0], [1, 2, 3])?;
/// assert_eq!(dest, tensor![3, 9, 2]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias = "scatter_add", alias = "scatter_reduce")]
#[must_use]
pub struct Scatter {
    pub(crate) axis: isize,
    pub(crate) rule: Rule,
}

impl Scatter {
    /// Scatters along `axis`. A negative one counts from the end.
    pub fn along(axis: isize) -> Self {
        Self { axis, rule: Rule::new(Reduce::Replace) }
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
    /// If `dest` is shared or read-only, the axis does not exist, the shapes do not fit, an index
    /// is outside the axis, `bool` is given arithmetic, or working memory cannot be allocated.
    pub fn run<T: Element, I: Index>(
        &self,
        backend: &dyn Backend,
        mut dest: impl AsViewMut<T>,
        index: impl TryAsView<I>,
        src: impl TryAsView<T>,
    ) -> Result<()> {
        operation("scatter", || {
            let (dest, index, src) =
                (dest.as_view_mut()?, index.try_as_view()?, src.try_as_view()?);
            self.rule.check(T::DTYPE)?;
            let axis = resolve_axis(self.axis, dest.shape().len())?;
            if index.is_empty() {
                return Ok(());
            }
            check_fit(index.shape(), "destination", dest.shape(), Some(axis))?;
            let src = used_part(src, index.shape())?;
            let stored = without_repeats(&index, axis)?;
            let packed = PackedIndices::new(backend, &stored)?;
            let (list, size) = (packed.indices(), dest.shape()[axis]);
            let ascending =
                check_targets(backend, list, stored.shape(), size, &|| axis_name(axis, size))?;
            scatter_checked(backend, self.rule, dest, axis, (list, index.shape(), ascending), &src)
        })
    }

    /// Scatters into a copy of `dest`, and returns that.
    ///
    /// ```
    /// use tensor_ops::{Scatter, Sequential};
    ///
    /// assert_eq!(Scatter::along(0).run_copy(&Sequential, [1, 2, 3], [2], 9)?, [1, 2, 9]);
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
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
        let mut copy = operation("scatter", || Tensor::copy_of(backend, &dest.try_as_view()?))?;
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
        operation("scatter", || {
            self.run(
                backend,
                copied(backend, &dest.try_as_view()?, out.as_view_mut()?)?,
                index,
                src,
            )
        })
    }
}

/// What selects the first `shape` of a tensor.
fn corner(shape: &[usize]) -> SmallVec<[Selector; 4]> {
    shape.iter().map(|&dim| Selector::from(..dim)).collect()
}

/// The part of `src` that an index of shape `index` reads.
pub(super) fn used_part<'a, T: Element>(
    src: TensorView<'a, T>,
    index: &[usize],
) -> Result<TensorView<'a, T>> {
    if src.rank() == 0 || src.shape() == index {
        return Ok(src);
    }
    check_fit(index, "source", src.shape(), None)?;
    src.slice(corner(index))
}

/// `index`, or only its first column if it is one column broadcast to whole rows. That is how
/// PyTorch programs scatter rows, and it runs as such.
pub(super) fn without_repeats<'a, I: Index>(
    index: &TensorView<'a, I>,
    axis: usize,
) -> Result<TensorView<'a, I>> {
    let AroundAxis { outer, inner, .. } = AroundAxis::new(index.shape(), axis);
    let repeats = |own: usize| index.shape()[own] == 1 || index.strides()[own] == 0;
    if outer > 1 || inner == 1 || !(axis + 1..index.rank()).all(repeats) {
        return Ok(index.clone());
    }
    let mut column = Shape::from_slice(index.shape());
    column[axis + 1..].fill(1);
    index.slice(corner(&column))
}

/// Scatters by a checked index that is not empty: what [`without_repeats`] left of it, and its full
/// shape. `src` is a scalar or has that shape.
pub(super) fn scatter_checked<T: Element>(
    backend: &dyn Backend,
    rule: Rule,
    mut dest: TensorViewMut<'_, T>,
    axis: usize,
    (index, index_shape, ascending): (Indices<'_>, &[usize], bool),
    src: &TensorView<'_, T>,
) -> Result<()> {
    let (shape, size) = (AroundAxis::new(index_shape, axis), dest.shape()[axis]);
    let mut reached = Shape::from_slice(index_shape);
    reached[axis] = size;
    if dest.shape() != &reached[..] {
        dest = dest.into_slice(corner(&reached))?;
    }
    let by_slots = |dest: &mut TensorViewMut<'_, T>, depth, targets: Indices<'_>, ascending| {
        let source = PackedSource::new(backend, src, depth)?;
        let updates = Updates { targets, ascending, source: source.get(), groups: None };
        scatter_table(backend, rule, &mut Slotted { view: dest.view_mut(), depth }, updates)
    };
    if index.len() == shape.len {
        return by_slots(&mut dest, axis + 1, index, ascending);
    }

    let as_lines = shape.inner == 1 && dest.view().as_rows(axis).is_some();
    let depth = if as_lines { axis } else { axis + 1 };
    let threads = work::useful_threads(backend, index.len().saturating_mul(UPDATE_COST));
    let too_few_strips = shape.outer * most_strips::<T>(shape.inner) <= threads / THREADS_PER_STRIP
        && dest.view().as_slice().is_some();
    let too_few_updates = match rule.widens::<T>() {
        true => is_sparse([dest.view().len(), 1], index.len()),
        false => {
            dest.view().as_rows(depth).is_none()
                && slots::is_visited_in_place(&dest.view(), reached.len(), index.len())
        }
    };
    if too_few_strips || too_few_updates {
        let picks = Picks::new(index, index_shape, axis, &reached);
        let cells = slots::list(backend, index.len(), &|range, cells| picks.number(range, cells))?;
        return by_slots(&mut dest, reached.len(), Indices::from(&*cells), false);
    }
    let source = PackedSource::new(backend, src, depth)?;
    let planes = Planes { index, shape, ascending, size, as_lines, source: source.get() };
    if const { is_half::<T>() } && rule.widens::<T>() {
        return dest.with_slice(backend, |cells| {
            let mut wide = Buffer::<f32>::scratch(cells.len())?;
            copy::cast_slice(backend, cells, &mut wide);
            let (count, width) =
                (reached[..depth].iter().product(), reached[depth..].iter().product());
            planes.scatter(backend, rule, RowsMut::new(&mut wide, count, width))?;
            copy::cast_slice(backend, &wide, cells);
            Ok(())
        });
    }
    dest.with_rows(backend, depth, |rows| planes.scatter(backend, rule, rows))
}
