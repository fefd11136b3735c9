//! Ragged tensors: rows of different lengths, held as flat values and row splits.

mod any;
mod splits;
mod tensor;
mod view;

/// What the sibling crates share. Not part of the API.
#[doc(hidden)]
pub mod kernel {
    pub use crate::splits::{RaggedRowsMut, Splits};
}

pub use any::AnyRagged;
pub use tensor::RaggedTensor;
pub use tensor_core::{
    AnyTensor, AsView, AsViewMut, Backend, DType, Element, Error, ErrorKind, Float, Index, Number,
    Parallel, Position, Result, Selector, Sequential, Tensor, TensorView, TensorViewMut, bf16, f16,
    s, tensor,
};
pub use view::{AsRagged, RaggedView};
