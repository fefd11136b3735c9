//! Ragged and dense tensors on disk: a checksummed format, NumPy, safetensors, Arrow, Parquet, JSON and CSV.
//!
//! ```
//! use tensor_serde::{RaggedTensor, load, save};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("ids.tsr");
//! let ids = RaggedTensor::from_row_splits(vec![1, 2, 3, 4, 5], vec![0, 2, 2, 5])?;
//! save(&path, &ids)?;
//! let loaded: RaggedTensor<i32> = load(&path)?;
//! assert_eq!(loaded, ids);
//! # Ok::<(), tensor_serde::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Save or load one tensor | [`save`], [`load`], and with options [`Save`], [`Load`] |
//! | Use a table larger than memory | [`map`] |
//! | Read one tensor, one shard or a range of rows | [`Load::name`], [`Load::shard`], [`Load::rows`] |
//! | Write several tensors, or a stream of rows of one or more columns | [`Writer`] |
//! | Checkpoint tables as a folder, and load them on other shards | [`save_folder`], [`Load::read_resharded`] |
//! | Ship only the rows of a table that changed | [`save_delta`], [`load_delta`] |
//! | List or verify a file, or read it in batches | [`Reader`] |
//! | Read several columns of a file or a folder as shuffled batches | [`LoadRecords`] |
//! | Say what a CSV file does not, or read a pipe | [`Open`] |
//! | Stay in memory | [`to_bytes`], [`from_bytes`] |
//!
//! The same calls serve every [`Format`]. A file is read by its content and written by its
//! extension. The crate's own `.tsr` is always built in. The others are the features `numpy`,
//! `safetensors`, `arrow`, `parquet`, `json`, `csv` and `vectors`. `gzip` and `zstd` read compressed
//! files, and `brotli` such pages of Parquet. `arrow-60` adds conversions of arrays in memory, and
//! `cli` builds the `tensorfile` command.
#![warn(clippy::disallowed_methods)]
// The formats share plumbing that a build with only some of them leaves unused. `cli` switches them
// all on, so what no format uses is still reported.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[cfg(target_endian = "big")]
compile_error!("tensor-serde uses little-endian data in place, so it needs a little-endian target");

#[cfg(feature = "arrow-60")]
pub mod arrow_60;
mod data;
mod delta;
mod formats;
mod io;
mod read;
mod records;
mod write;

pub use data::{Entry, Kind, Loadable, Saveable, Stored};
pub use delta::{load_delta, save_delta};
#[cfg(feature = "json")]
pub use formats::write_json_lines;
pub use formats::{Column, Format, Unreadable};
pub use read::{Batches, Fill, Load, Nulls, Open, Reader, from_bytes, load, map};
pub use records::{LoadRecords, RecordBatches, Records};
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
#[doc(hidden)]
pub use write::FolderWriter;
pub use write::{Save, Writer, save, save_folder, to_bytes};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
