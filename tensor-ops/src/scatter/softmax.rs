//! A softmax among the rows that share an id: a scatter finds each segment's sum.

use tensor_core::kernel::copy::cast_values;
use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{
    Arithmetic, Buffer, Groups, Indices, PackedIndices, Real, Rows, RowsMut, Traffic, cast, copy,
    ensure, operation, take_rows,
};
use tensor_core::{
    AsViewMut, Backend, ErrorKind, Float, Index, Parallel, Result, Tensor, TensorView,
    TensorViewMut, TryAsView, vectorize,
};

use super::job::Updates;
use super::reduce::{Reduce, Rule};
use super::rows::check_targets;
use super::source::Source;
use super::table::{ROWS_PER_UPDATE, scatter_table};
use crate::segments::exp::exponentials;
use crate::segments::fold::in_wide;
use crate::stream::BLOCK;
use crate::table::Slotted;

/// The exponentials of values up to this far from zero, and their sums, are all normal numbers. No
/// maximum then needs to be taken out, which spares half of the random accesses.
const TAME: f32 = 40.0;

/// A softmax, by column, among the rows that share an id: PyTorch Geometric's `softmax`.
///
/// The ids may come in any order. Each segment is summed in input order, `f16` and `bf16` in `f32`. A
/// segment that is all -infinity, or holds +infinity or NaN, gives NaN. For rows that are already
/// grouped, [`ragged::softmax`](crate::ragged::softmax) is quicker.
///
/// ```
/// use tensor_ops::{SegmentSoftmax, Sequential};
///
/// let attention = SegmentSoftmax::new(3).run(&Sequential, [4.0, 7.0, 4.0], [2, 0, 2])?;
/// assert_eq!(attention, [0.5, 1.0, 0.5]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct SegmentSoftmax {
    segments: usize,
}

impl SegmentSoftmax {
    /// For ids below `segments`.
    pub fn new(segments: usize) -> Self {
        Self { segments }
    }

    /// The softmax of `x`, in its shape.
    ///
    /// # Errors
    ///
    /// Unless `ids` is a list with one id for each row of `x`, and each names a segment.
    pub fn run<T: Float, I: Index>(
        &self,
        backend: &dyn Backend,
        x: impl TryAsView<T>,
        ids: impl TryAsView<I>,
    ) -> Result<Tensor<T>> {
        operation("segment_softmax", || {
            let x = x.try_as_view()?;
            Tensor::build_view(x.shape(), |out| self.run_into(backend, &x, ids, out))
        })
    }

    /// [`run`](Self::run) into memory of yours.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), or if `out` does not have the shape of `x`.
    pub fn run_into<T: Float, I: Index>(
        &self,
        backend: &dyn Backend,
        x: impl TryAsView<T>,
        ids: impl TryAsView<I>,
        mut out: impl AsViewMut<T>,
    ) -> Result<()> {
        operation("segment_softmax", || {
            let (x, ids) = (x.try_as_view()?, ids.try_as_view()?);
            check_one_each(ids.shape(), x.shape())?;
            let packed = PackedIndices::new(backend, &ids)?;
            self.write(backend, &x, packed.indices(), out.as_view_mut()?.into_output(x.shape())?)
        })
    }

    fn write<T: Float>(
        &self,
        backend: &dyn Backend,
        x: &TensorView<'_, T>,
        ids: Indices<'_>,
        mut out: TensorViewMut<'_, T>,
    ) -> Result<()> {
        let target = || format!("the {} segments", self.segments);
        let ascending = check_targets(backend, ids, &[ids.len()], self.segments, &target)?;
        if x.is_empty() {
            return Ok(());
        }
        let (values, width) = (x.contiguous(backend)?, x.len() / ids.len());
        let mut members = Members { backend, ids, ascending, segments: self.segments, width };
        let renumbered;
        if self.segments / ROWS_PER_UPDATE > ids.len() {
            let groups = Groups::new(backend, ids, self.segments)?;
            renumbered = groups.inverse()?;
            (members.ids, members.segments) = ((&*renumbered).into(), groups.keys.len());
        }
        out.with_slice(backend, |out| {
            in_wide(backend, out, &mut |out| {
                if !exponentiate_tame(backend, &values, out) {
                    copy::cast_slice(backend, &values, out);
                    members.exponentiate(out)?;
                }
                members.normalize(out)
            })
        })
    }
}

/// A softmax among the rows of `x` that share an id. See [`SegmentSoftmax`] for the rules.
///
/// ```
/// # use tensor_ops::segment_softmax;
/// assert_eq!(segment_softmax([4.0, 7.0, 4.0], [1, 0, 1], 2)?, [0.5, 1.0, 0.5]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`SegmentSoftmax::run`].
#[doc(alias("scatter_softmax", "edge_softmax"))]
#[expect(clippy::disallowed_methods)]
pub fn segment_softmax<T: Float, I: Index>(
    x: impl TryAsView<T>,
    ids: impl TryAsView<I>,
    segments: usize,
) -> Result<Tensor<T>> {
    SegmentSoftmax::new(segments).run(&Parallel::new(), x, ids)
}

/// Fails unless ids of this shape are a list with one for each row of `values`.
pub(super) fn check_one_each(ids: &[usize], values: &[usize]) -> Result<()> {
    ensure(values.get(..1) == Some(ids), ErrorKind::Shape, || {
        format!("ids of shape {ids:?} are not one for each row of shape {values:?}")
    })
}

/// Sets `out` to the exponentials of `values`, unless one is neither [`TAME`] nor -infinity.
fn exponentiate_tame<T: Float>(backend: &dyn Backend, values: &[T], out: &mut [T::Wide]) -> bool {
    let (zero, limit): (T::Wide, T::Wide) = (cast(0.0), cast(TAME));
    let parts = Parts::even(backend, out.len(), 3 * size_of::<T::Wide>());
    let tame = work::map(backend, parts.cut(out), |(range, out)| {
        let mut wide = [zero; BLOCK];
        values[range].chunks(BLOCK).zip(out.chunks_mut(BLOCK)).all(|(values, out)| {
            let wide = &mut wide[..values.len()];
            cast_values(values, wide);
            exponentials(wide, zero, out, values.as_ptr_range().end.cast());
            let is_tame = |x| (x <= limit) & ((x >= -limit) | (x == T::Wide::MAX_IDENTITY));
            vectorize!(@256 _simd => wide.iter().fold(true, |all, &x| all & is_tame(x)))
        })
    });
    tame.iter().all(|&tame| tame)
}

/// The segment of each row of `width` values.
struct Members<'a> {
    backend: &'a dyn Backend,
    ids: Indices<'a>,
    ascending: bool,
    segments: usize,
    width: usize,
}

impl Members<'_> {
    /// Replaces each value by `e^(value - maximum)`.
    fn exponentiate<W: Real>(&self, values: &mut [W]) -> Result<()> {
        self.update(Reduce::Max, W::MAX_IDENTITY, values, &|values, maxima| {
            vectorize!(@256 _simd => for (maximum, &value) in maxima.iter_mut().zip(&*values) {
                *maximum = value - *maximum;
            });
            exponentials(maxima, W::ADD_IDENTITY, values, values.as_ptr_range().end);
        })
    }

    fn normalize<W: Real>(&self, values: &mut [W]) -> Result<()> {
        self.update(Reduce::Add, W::ADD_IDENTITY, values, &|values, sums| {
            vectorize!(@256 _simd => for (value, &sum) in values.iter_mut().zip(&*sums) {
                *value = *value / sum;
            });
        })
    }

    /// Reduces each segment, and hands `change` blocks of the values next to their segments' results.
    fn update<W: Real>(
        &self,
        reduce: Reduce,
        identity: W,
        values: &mut [W],
        change: &(dyn Fn(&mut [W], &mut [W]) + Sync),
    ) -> Result<()> {
        let Self { backend, ids, ascending, segments, width } = *self;
        let mut results = Buffer::scratch(segments.saturating_mul(width))?;
        copy::fill(backend, &mut results, identity);
        let view = TensorViewMut::from_slice(&mut results, [segments, width])?;
        let source = Source::Rows(Rows::new(values, ids.len(), width));
        let updates = Updates { targets: ids, source, ascending, groups: None };
        scatter_table(backend, Rule::new(reduce), &mut Slotted { view, depth: 1 }, updates)?;

        let traffic = Traffic::new(size_of_val(&*results), size_of_val(values), 0);
        let (results, block) = (Rows::new(&results, segments, width), (BLOCK / width).max(1));
        let parts = Parts::even(backend, ids.len(), SCALAR_STEP + 3 * width * size_of::<W>());
        work::try_run(backend, &parts, RowsMut::new(values, ids.len(), width), |rows, mut own| {
            let mut found = Buffer::scratch(block * width)?;
            let own = own.as_mut_slice().expect("the rows have no gaps");
            for (rows, values) in work::blocks(rows, block).zip(own.chunks_mut(block * width)) {
                let (found, onward) =
                    (&mut found[..values.len()], ids.range(rows.start..ids.len()));
                let ids = if width == 1 { ids.range(rows.clone()) } else { onward };
                take_rows(results, ids, RowsMut::new(found, rows.len(), width), traffic);
                change(values, found);
            }
            Ok(())
        })
    }
}
