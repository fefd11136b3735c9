//! Dense rows that lie in a file as they would in memory, as in `.npy` and safetensors.

use std::ops::Range;

use tensor_core::kernel::{join_shapes, work};
use tensor_core::{AnyTensor, Backend, Result, Tensor};

use crate::data::{Array, Entry};
use crate::io::Input;

/// Rows of `entry`, whose first is at `offset`. They are known to be in the file.
pub(super) fn read_rows(
    backend: &dyn Backend,
    input: &Input<'_>,
    offset: u64,
    entry: &Entry,
    rows: Range<usize>,
) -> Result<Array> {
    let offset = offset + rows.start as u64 * entry.item_bytes() as u64;
    let len = rows.len().saturating_mul(entry.item_bytes());
    let copy = |out: &mut [u8]| {
        let parts = work::Parts::even(backend, len, 2);
        work::try_run(backend, &parts, out, |range, out| {
            input.read_at(offset + range.start as u64, out)
        })
    };
    let bytes = input.share(offset, len).map_or_else(|| Tensor::build(&[len], copy), Ok)?;
    let shape = join_shapes(&[&[rows.len()], &entry.inner]);
    AnyTensor::from_bytes(bytes, entry.dtype, shape).map(Array::dense)
}
