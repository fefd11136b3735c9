//! From rows to Arrow's buffers.

use arrow_buffer::Buffer;
use tensor_core::{AnyTensor, Result, Tensor};

use crate::data::Bytes;

/// Bools as Arrow and Parquet store them: eight to a byte, the first in the lowest bit.
pub fn pack_bits(bools: &[u8]) -> Result<Tensor<u8>> {
    Tensor::build(&[bools.len().div_ceil(8)], |out| {
        for (byte, bools) in out.iter_mut().zip(bools.chunks(8)) {
            *byte = bools.iter().rev().fold(0, |bits, bit| bits << 1 | bit);
        }
        Ok(())
    })
}

pub fn share(values: AnyTensor) -> Buffer {
    bytes::Bytes::from_owner(Bytes(values)).into()
}
