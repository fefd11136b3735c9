//! Dense tensors, their views, sharded tables, and the backends that operations run on.
//!
//! `tensor-ragged`, `tensor-ops` and `tensor-serde` re-export what they need from here, so most
//! programs do not name this crate.
//!
//! ```
//! use tensor_core::{Partition, Sharded, s, tensor};
//!
//! let table = tensor![[1.0f32, 2.0], [3.0, 4.0], [5.0, 6.0]];
//! assert_eq!(table.slice(s![.., -1])?.to_vec()?, [2.0, 4.0, 6.0]);
//!
//! let sharded = Sharded::split(&table, 2, Partition::Mod)?;
//! assert_eq!(sharded.shards()[0], tensor![[1.0, 2.0], [5.0, 6.0]]);
//! # Ok::<(), tensor_core::Error>(())
//! ```
#![warn(clippy::disallowed_methods)]

mod base;
mod dense;
mod element;
mod exec;
mod index;
mod interop;
mod memory;
mod table;
mod view;

#[doc(hidden)]
pub mod kernel;
#[cfg(feature = "__testing")]
#[doc(hidden)]
pub mod testing;

pub use base::error::{Error, ErrorKind, Result};
pub use base::shape::{MAX_RANK, Position};
pub use dense::any::AnyTensor;
pub use dense::argument::{AsView, AsViewMut, TryAsView};
pub use dense::tensor::Tensor;
pub use element::{DType, Element, Float, Index, Number};
pub use exec::backend::{Backend, Sequential};
pub use exec::parallel::Parallel;
pub use half::{bf16, f16};
pub use memory::buffer::release_cached_memory;
pub use table::{
    AnySharded, Delta, GrowingTable, Initializer, Int4Table, Int8Table, Location, Partition,
    ShardLayout, ShardRoutes, Sharded, SparseRows,
};
pub use view::{Selector, TensorView, TensorViewMut, ViewIter};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
