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
pub use dense::{
    Binary, Cast, Comparison, Concat, L2Normalize, LogSoftmax, Map, ReduceMax, ReduceMean,
    ReduceMin, ReduceProd, ReduceSum, Softmax, Stack, Tile, add, cast, concat, divide, equal,
    greater, greater_equal, l2_normalize, less, less_equal, log_softmax, map, max, maximum, mean,
    min, minimum, multiply, not_equal, prod, softmax, stack, subtract, sum, tile,
};
#[cfg(feature = "matmul")]
pub use dense::{Matmul, matmul};
pub use embedding::{
    Combiner, EmbeddingBag, EmbeddingLookup, OutOfRange, embedding_bag, embedding_lookup,
};
pub use gather::{
    BooleanMask, Gather, GatherElements, GatherNd, Nonzero, boolean_mask, gather, gather_elements,
    gather_nd, nonzero,
};
pub use ragged::{cumsum::Cumsum, operand::RaggedOperand};
pub use scatter::{
    Reduce, Scatter, ScatterNd, ScatterPlan, ScatterRows, scatter, scatter_nd, scatter_nd_in_place,
    scatter_rows,
};
#[cfg(feature = "matmul")]
pub use search::{Hits, Metric, Score, Search, score, search};
pub use table::AsTable;
pub use tensor_core::{
    AnySharded, AnyTensor, AsView, AsViewMut, Backend, DType, Element, Error, ErrorKind, Float,
    Index, Int8Table, Iter, Location, MAX_RANK, Number, Parallel, Partition, Position, Result,
    Selector, Sequential, Sharded, Tensor, TensorView, TensorViewMut, bf16, f16,
    release_cached_memory, s, tensor,
};
pub use tensor_ragged::{
    AnyRagged, AsRagged, DenseOrRagged, GroupByRowids, MapValues, NestedList, Pad, RaggedBuilder,
    RaggedConcat, RaggedGather, RaggedMask, RaggedRange, RaggedReverse, RaggedSlice, RaggedStack,
    RaggedTensor, RaggedTile, RaggedView, RowIter, RowIterMut, Side, SparseCoordinates, Unpad,
    ragged,
};
pub use top_k::{
    ArgBest, ArgSort, Filter, Order, RaggedSelection, Selection, Sort, TopK, TopKMerge, argmax,
    argmin, argsort, sort, top_k,
};
