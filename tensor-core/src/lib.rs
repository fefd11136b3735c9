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

mod any;
mod argument;
mod backend;
mod construct;
mod display;
mod element;
mod error;
#[cfg(feature = "ndarray-0_17")]
mod ndarray_0_17;
#[cfg(feature = "serde")]
mod serde;
mod shape;
mod storage;
mod table;
mod tensor;
mod view;

#[doc(hidden)]
pub mod kernel;
#[cfg(feature = "__testing")]
#[doc(hidden)]
pub mod testing;

pub use any::{AnySharded, AnyTensor};
pub use argument::{AsView, AsViewMut};
pub use backend::{Backend, Parallel, Sequential};
pub use element::{DType, Element, Float, Index, Number};
pub use error::{Error, ErrorKind, Result};
pub use half::{bf16, f16};
pub use kernel::buffer::release_cached_memory;
pub use shape::{MAX_RANK, Position};
pub use table::{Int8Table, Location, Partition, Sharded};
pub use tensor::Tensor;
pub use view::{Selector, TensorView, TensorViewMut, ViewIter};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
