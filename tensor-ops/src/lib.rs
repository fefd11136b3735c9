//! Embedding lookup, top-k, scatter, gather, exact search and placeholder graphs on CPUs.

mod batch;
mod dense;
mod embedding;
mod gather;
#[cfg(feature = "graph")]
pub mod graph;
pub mod ragged;
mod scatter;
#[cfg(feature = "matmul")]
mod search;
mod table;
mod top_k;

pub use batch::AsBatch;
pub use dense::*;
pub use embedding::*;
pub use gather::*;
pub use ragged::{cumsum::Cumsum, operand::RaggedOperand};
pub use scatter::*;
#[cfg(feature = "matmul")]
pub use search::*;
pub use table::AsTable;
pub use tensor_core::{
    AnyTensor, AsView, AsViewMut, Backend, DType, Element, Error, ErrorKind, Float, Index,
    Int8Table, Location, Number, Parallel, Partition, Position, Result, Selector, Sequential,
    Sharded, Tensor, TensorView, TensorViewMut, bf16, f16, release_cached_memory, s, tensor,
};
pub use tensor_ragged::{
    AnyRagged, AsRagged, DenseOrRagged, GroupByRowids, MapValues, NestedList, Pad, RaggedBuilder,
    RaggedConcat, RaggedGather, RaggedMask, RaggedRange, RaggedReverse, RaggedSlice, RaggedStack,
    RaggedTensor, RaggedTile, RaggedView, Side, SparseCoordinates, Unpad, ragged,
};
pub use top_k::{
    ArgBest, ArgSort, Filter, Order, RaggedSelection, Selection, Sort, TopK, TopKMerge, argmax,
    argmin, argsort, sort, top_k,
};
