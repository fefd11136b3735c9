//! Embedding lookup, top-k, scatter, gather, exact search and placeholder graphs on CPUs.
//!
//! An operation has two forms. A plain function takes the defaults and runs on [`Parallel`]. The
//! type beside it holds the options and the rules, and runs on any [`Backend`] with the same bits.
//!
//! ```
//! use tensor_ops::{Order, Sequential, TopK, top_k};
//!
//! let scores = [[0.1, 0.7, 0.2], [0.5, 0.1, 0.4]];
//! assert_eq!(top_k(scores, 1)?.indices, [[1], [0]]);
//!
//! let worst = TopK::new(1).order(Order::Smallest).run(&Sequential, scores)?;
//! assert_eq!(worst.indices, [[0], [1]]);
//! # Ok::<(), tensor_ops::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Look up or pool rows of a table | [`embedding_lookup`], [`embedding_bag`] |
//! | Pool from many tables at once | [`EmbeddingBags`] |
//! | Train a table | [`Initializer`], [`softmax_cross_entropy`], [`Optimizer`], [`EmbeddingSteps`] |
//! | Grow, shrink and serve it | [`GrowingTable`], [`Int8Table`], [`Int4Table`], [`LiveTable`] |
//! | Turn words, codes or hashes into ids | [`Vocabulary`], [`hash_bucket`], [`hashed_cross`], [`unique`] |
//! | Turn numbers into ids, and count ids | [`bucketize`], [`searchsorted`], [`bincount`] |
//! | Cut and join text | [`split_strings`], [`join_strings`], [`lowercase`], [`ngrams`] and their kin |
//! | Read by index | [`gather()`], [`gather_ragged`], [`gather_nd`], [`gather_elements`], [`boolean_mask`] |
//! | Write by index | [`scatter()`], [`scatter_rows`], [`scatter_nd`], [`ScatterPlan`] |
//! | Select or sort | [`top_k()`], [`argmax`], [`sort`], [`TopKMerge`] |
//! | Find the nearest rows | [`search()`], [`score`], [`Filter`] |
//! | Attend over a graph's edges | [`segment_softmax`], [`embedding_bag_heads`], [`scatter_argmax`] |
//! | Run experts, or score by late interaction | [`grouped_matmul`], [`max_sim()`], [`max_sim_search`] |
//! | Decode and sample | [`top_p()`], [`multinomial()`], [`sample_within`], [`NegativeSampler`] |
//! | Make batches of sequences | [`pack_sequences`], [`batch_by_length`], [`sliding_windows`] |
//! | Compute on dense tensors | [`add`], [`sum`], [`softmax`], [`matmul`], [`concat()`] and their kin |
//! | Compute on ragged tensors | [`mod@ragged`] |
//! | Define a computation once and feed it often | [`graph`] |
//! | Spread a table over several machines | [`cluster`], with the feature of that name |
//!
//! Arguments are borrowed, and may be tensors, views, slices, arrays or scalars: see [`AsView`].
//! [`TensorView::from_slice`] gives your own slice a shape, and `run_into` writes to your own memory.
//! Bad input is an [`Error`] that says what and where, and a failed scatter changes nothing.
#![warn(clippy::disallowed_methods)]
// The table above names what the features add.
#![cfg_attr(
    not(all(feature = "matmul", feature = "graph", feature = "cluster")),
    allow(rustdoc::broken_intra_doc_links)
)]

mod address;
mod batch;
mod batching;
#[cfg(feature = "cluster")]
pub mod cluster;
mod crew;
mod dense;
mod embedding;
mod gather;
#[cfg(feature = "graph")]
pub mod graph;
mod keys;
mod optim;
pub mod ragged;
mod rank;
mod room;
mod sampling;
mod scatter;
#[cfg(feature = "search")]
mod search;
mod segments;
mod stream;
mod table;
mod text;
mod top_k;

pub use batch::AsBatch;
pub use batching::{
    BatchByLength, PackSequences, PackedSequences, Packing, SlidingWindows, batch_by_length,
    pack_sequences, sliding_windows,
};
pub use dense::{
    Activation, Binary, Cast, Comparison, Concat, Cumsum, L2Normalize, LogSoftmax, Map, ReduceAll,
    ReduceAny, ReduceLogSumExp, ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSum, Select,
    Softmax, Stack, Tile, ZipMap, add, cast, concat, cumulative_sum, divide, equal, greater,
    greater_equal, l2_normalize, less, less_equal, log_softmax, logsumexp, map, max, maximum, mean,
    min, minimum, multiply, not_equal, prod, reduce_all, reduce_any, relu, select, sigmoid,
    softmax, stack, subtract, sum, tile, zip_map,
};
#[cfg(feature = "matmul")]
pub use dense::{GroupedMatmul, Matmul, grouped_matmul, matmul};
pub use embedding::{
    Combiner, EmbeddingBag, EmbeddingBags, EmbeddingLookup, OutOfRange, embedding_bag,
    embedding_bag_heads, embedding_lookup,
};
pub use gather::{
    BooleanMask, Gather, GatherElements, GatherNd, Nonzero, boolean_mask, gather, gather_elements,
    gather_nd, nonzero,
};
pub use keys::{
    AsKeys, Bincount, Bucketize, CrossFeature, Distinct, HashBucket, HashedCross, KeyType,
    SearchSorted, Unique, Vocabulary, VocabularyBuilder, bincount, bucketize, hash_bucket,
    hashed_cross, searchsorted, unique,
};
pub use optim::{
    Adagrad, Adam, EmbeddingSteps, Loss, Optimizer, RowwiseAdagrad, Sgd, SigmoidCrossEntropy,
    SoftmaxCrossEntropy, sigmoid_cross_entropy, softmax_cross_entropy,
};
pub use ragged::gather::{gather_nd_ragged, gather_ragged, nonzero_ragged};
#[cfg(feature = "matmul")]
pub use ragged::matmul::matmul_ragged;
pub use ragged::operand::RaggedOperand;
pub use rank::{Filter, Order};
pub use sampling::{
    Multinomial, NegativeSampler, Nucleus, SampleWithin, TopP, multinomial, multinomial_distinct,
    sample_negatives, sample_within, top_p,
};
pub use scatter::{
    Reduce, Scatter, ScatterArg, ScatterNd, ScatterPlan, ScatterRows, SegmentSoftmax, scatter,
    scatter_argmax, scatter_argmin, scatter_nd, scatter_nd_in_place, scatter_rows, segment_softmax,
};
#[cfg(feature = "search")]
pub use search::{
    Hits, MaxSim, MaxSimSearch, Metric, Score, Search, max_sim, max_sim_search, score, search,
};
pub use table::{AsTable, GradientOf, LiveTable, Servable, Snapshot, Trainable};
pub use tensor_core::{
    AnySharded, AnyTensor, AsView, AsViewMut, Backend, DType, Delta, Element, Error, ErrorKind,
    Float, GrowingTable, Index, Initializer, Int4Table, Int8Table, Location, MAX_RANK, Number,
    Parallel, Partition, Position, Result, Selector, Sequential, ShardLayout, ShardRoutes, Sharded,
    SparseRows, Tensor, TensorView, TensorViewMut, TryAsView, ViewIter, bf16, f16,
    release_cached_memory, s, tensor,
};
pub use tensor_ragged::{
    AnyRagged, AsRagged, AsStrings, DenseOrRagged, DenseOrRaggedStrings, GroupByRowids, MapValues,
    MaybeRagged, MoveStrings, NestedList, Pad, RaggedBuilder, RaggedConcat, RaggedGather,
    RaggedMask, RaggedRange, RaggedReverse, RaggedSlice, RaggedStack, RaggedStrings, RaggedTensor,
    RaggedTile, RaggedView, RowIter, RowIterMut, Side, SparseCoordinates, SparseStrings,
    StringPositions, StringTensor, Unpad, ragged,
};
pub use text::{
    FormatNumbers, JoinStrings, Lowercase, NGrams, ParseNumbers, SplitStrings, StringLengths,
    Substring, TextUnit, concat_strings, format_numbers, gather_strings, join_strings, lowercase,
    mask_strings, ngrams, parse_numbers, split_strings, split_whitespace, stack_strings,
    string_lengths, substring, tile_strings,
};
pub use top_k::{
    ArgBest, ArgSort, RaggedSelection, Selection, Sort, TopK, TopKMerge, argmax, argmin, argsort,
    sort, top_k,
};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
