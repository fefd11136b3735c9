//! Ragged tensors: rows of different lengths, held as flat values and row splits.
//!
//! ```
//! use tensor_ragged::ragged;
//!
//! let rt = ragged![[1, 2], [3, 4, 5], [6], [], [7]];
//! assert_eq!(rt.flat_values(), &[1, 2, 3, 4, 5, 6, 7]);
//! assert_eq!(rt.row_splits(), [0, 2, 5, 6, 6, 7]);
//! assert_eq!(rt[1], [3, 4, 5]);
//! assert_eq!(rt.gather_rows([4, 0])?, ragged![[7], [1, 2]]);
//! # Ok::<(), tensor_ragged::Error>(())
//! ```
//!
//! Start at [`RaggedTensor`], or at [`RaggedView`] to borrow your own slices. Their methods run on
//! [`Parallel`]. Those that move values also have an options struct, such as [`Pad`] or
//! [`RaggedGather`], that runs on any [`Backend`]. Arithmetic is in the crate `tensor-ops`.
//!
//! [`StringTensor`] and [`RaggedStrings`] hold text.
//!
//! The `serde` feature adds `Serialize` and `Deserialize`, and `ndarray-0_17` adds conversions.
#![warn(clippy::disallowed_methods)]

mod build;
mod interop;
mod rearrange;
mod splits;
mod strings;
mod tensor;

/// What the sibling crates share. Not part of the API.
#[doc(hidden)]
pub mod kernel {
    pub use crate::build::{Literal, StringLiteral};
    pub use crate::splits::checks::check_same_rows;
    pub use crate::splits::scan::{Piece, fill_pieces, splits_from_lengths, splits_of};
    pub use crate::splits::valid::{Levels, RaggedRowsMut, Splits};
    pub use crate::strings::Strings;
    pub use crate::tensor::components::rowids;
    pub use crate::tensor::operand::{Form, OpenRows};
}

pub use build::{NestedList, RaggedBuilder};
pub use rearrange::{
    GroupByRowids, MapValues, Pad, RaggedConcat, RaggedGather, RaggedMask, RaggedRange,
    RaggedReverse, RaggedSlice, RaggedStack, RaggedTile, Side, SparseCoordinates, Unpad,
};
pub use strings::{
    AsStrings, DenseOrRaggedStrings, MoveStrings, RaggedStrings, SparseStrings, StringPositions,
    StringTensor,
};
pub use tensor::any::AnyRagged;
pub use tensor::dense_or_ragged::DenseOrRagged;
pub use tensor::operand::MaybeRagged;
pub use tensor::owned::RaggedTensor;
pub use tensor::rows::{RowIter, RowIterMut};
pub use tensor::view::{AsRagged, RaggedView};
pub use tensor_core::{
    AnySharded, AnyTensor, AsView, AsViewMut, Backend, DType, Delta, Element, Error, ErrorKind,
    Float, GrowingTable, Index, Initializer, Int4Table, Int8Table, Location, MAX_RANK, Number,
    Parallel, Partition, Position, Result, Selector, Sequential, ShardLayout, ShardRoutes, Sharded,
    SparseRows, Tensor, TensorView, TensorViewMut, TryAsView, ViewIter, bf16, f16,
    release_cached_memory, s, tensor,
};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
