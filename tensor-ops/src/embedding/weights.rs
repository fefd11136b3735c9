//! The weights of a bag's ids, held without their type.

use tensor_core::kernel::{Buffer, Contiguous, copy, ensure};
use tensor_core::{Backend, Element, ErrorKind, Float, Result, TensorView, bf16, f16};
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

    /// The weights as a flat list of `W`, once they are known to match ids of this structure.
    pub(super) fn open<W: Element>(
        &self,
        backend: &dyn Backend,
        ids_shape: &[usize],
        ids_levels: &[Splits<'_>],
    ) -> Result<Contiguous<'a, W>> {
        if !self.levels.is_empty() {
            check_rows(&self.levels, ids_levels)?;
        }
        match &self.values {
            Floats::F16(view) => flatten(backend, view, ids_shape),
            Floats::BF16(view) => flatten(backend, view, ids_shape),
            Floats::F32(view) => flatten(backend, view, ids_shape),
            Floats::F64(view) => flatten(backend, view, ids_shape),
        }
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
    let matching = view.shape() == ids_shape || view.shape() == [ids_shape.iter().product()];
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
