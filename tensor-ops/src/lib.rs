//! Embedding lookup, top-k, scatter, gather, exact search and placeholder graphs on CPUs.

mod dense;
mod gather;
mod scatter;

pub use dense::*;
pub use gather::*;
pub use scatter::*;
pub use tensor_core::{
    AnyTensor, AsView, AsViewMut, Backend, DType, Element, Error, ErrorKind, Float, Index,
    Int8Table, Location, Number, Parallel, Partition, Position, Result, Selector, Sequential,
    Sharded, Tensor, TensorView, TensorViewMut, bf16, f16, release_cached_memory, s, tensor,
};
pub use tensor_ragged::{
    AnyRagged, AsRagged, DenseOrRagged, NestedList, RaggedBuilder, RaggedTensor, RaggedView, ragged,
};
