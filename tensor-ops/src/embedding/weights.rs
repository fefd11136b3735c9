//! The weights of a bag's ids, held without their type.

use tensor_core::kernel::{Buffer, Contiguous, copy, ensure, same_type};
use tensor_core::{Backend, DType, Element, ErrorKind, Float, Result, TensorView, bf16, f16};
use tensor_ragged::kernel::check_same_rows;
use tensor_ragged::kernel::{Levels, Splits};

use crate::batch::Batch;

#[derive(Clone, Debug)]
pub(super) struct Weights<'a> {
    values: Floats<'a>,
    levels: Levels<'a>,
}

#[derive(Clone, Debug)]
enum Floats<'a> {
    F16(TensorView<'a, f16>),
    BF16(TensorView<'a, bf16>),
    F32(TensorView<'a, f32>),
    F64(TensorView<'a, f64>),
}

impl<'a> Weights<'a> {
    pub(super) fn new<W: Float>(Batch { flat, levels }: Batch<'a, W>) -> Self {
        let values = (flat.same_type().map(Floats::F32))
            .or_else(|| flat.same_type().map(Floats::F64))
            .or_else(|| flat.same_type().map(Floats::F16))
            .or_else(|| flat.same_type().map(Floats::BF16));
        Self { values: values.expect("there are four float types"), levels }
    }

    /// The weights for a table of `dtype`, once they are known to match ids of this structure.
    pub(super) fn open(
        &self,
        backend: &dyn Backend,
        dtype: DType,
        ids_shape: &[usize],
        ids_levels: &[Splits<'_>],
    ) -> Result<FlatWeights<'a>> {
        if !self.levels.is_empty() {
            check_rows(&self.levels, ids_levels)?;
        }
        match dtype {
            DType::F64 => self.flat(backend, ids_shape).map(FlatWeights::F64),
            _ => self.flat(backend, ids_shape).map(FlatWeights::F32),
        }
    }

    fn flat<W: Element>(
        &self,
        backend: &dyn Backend,
        shape: &[usize],
    ) -> Result<Contiguous<'a, W>> {
        match &self.values {
            Floats::F16(view) => flatten(backend, view, shape),
            Floats::BF16(view) => flatten(backend, view, shape),
            Floats::F32(view) => flatten(backend, view, shape),
            Floats::F64(view) => flatten(backend, view, shape),
        }
    }
}

/// One weight for each id, in the type that the table's rows are summed in.
pub(super) enum FlatWeights<'a> {
    F32(Contiguous<'a, f32>),
    F64(Contiguous<'a, f64>),
}

impl FlatWeights<'_> {
    #[inline]
    pub(super) fn as_slice<W: Element>(&self) -> &[W] {
        let weights = match self {
            Self::F32(weights) => same_type(weights),
            Self::F64(weights) => same_type(weights),
        };
        weights.expect("the weights were opened for this table")
    }
}

impl<'a> FlatWeights<'a> {
    /// For `f32` or `f64`.
    pub(super) fn of<W: Element>(weights: &'a [W]) -> Self {
        let singles = same_type(weights).map(|weights| Self::F32(Contiguous::Borrowed(weights)));
        let doubles = || same_type(weights).map(|weights| Self::F64(Contiguous::Borrowed(weights)));
        singles.or_else(doubles).expect("rows are summed in `f32` or `f64`")
    }
}

fn check_rows(weights: &[Splits<'_>], ids: &[Splits<'_>]) -> Result<()> {
    ensure(weights.len() == ids.len(), ErrorKind::Shape, || {
        format!("the weights have {} ragged dimensions, but the ids {}", weights.len(), ids.len())
    })?;
    check_same_rows(ids, weights, ids.len(), "the weight tensor")
}

fn flatten<'a, T: Element, W: Element>(
    backend: &dyn Backend,
    view: &TensorView<'a, T>,
    ids_shape: &[usize],
) -> Result<Contiguous<'a, W>> {
    let matching =
        view.shape() == ids_shape || view.shape() == [ids_shape.iter().product::<usize>()];
    ensure(matching, ErrorKind::Shape, || {
        format!("the weights have shape {:?}, but the ids {ids_shape:?}", view.shape())
    })?;
    if let Some(view) = view.same_type() {
        return view.contiguous(backend);
    }
    let mut converted = Buffer::scratch(view.len())?;
    copy::cast_slice(backend, &view.contiguous(backend)?, &mut converted);
    Ok(Contiguous::Copied(converted))
}
