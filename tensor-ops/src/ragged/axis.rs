//! A ragged tensor's axes as the segments that the dense kernels work on.

use tensor_core::kernel::resolve_axis;
use tensor_core::{Element, ErrorKind, Result, Tensor};
use tensor_ragged::{RaggedTensor, RaggedView};

use crate::segments::bounds::{Segments, across_rows};

type Kernel<'a, T> = dyn Fn(Segments<'_, T>, &mut [T]) -> Result<()> + 'a;

/// A tensor with the rows of `x`, whose values `kernel` computes from the segments along `axis`.
pub(super) fn map_segments<T: Element>(
    x: &RaggedView<'_, T>,
    axis: isize,
    kernel: &Kernel<'_, T>,
) -> Result<RaggedTensor<T>> {
    let (resolved, last) = (resolve_axis(axis, x.rank())?, x.ragged_rank());
    if resolved < last {
        return Err(across_rows(ErrorKind::InvalidArgument, axis, last));
    }
    let values =
        Tensor::build(x.flat_values().shape(), |out| kernel(Segments::ragged(x, resolved), out))?;
    RaggedTensor::from_trusted(values, x.owned_levels(last)?)
}
