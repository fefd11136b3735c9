//! Build a computation once, have it checked, and run it many times on fed inputs.
//!
//! This is TensorFlow 1's placeholder model, typed. A [`Graph`] makes [`Node`]s, a [`Session`] owns
//! the finished graph and a backend, and each run takes a [`Feed`].
//!
//! ```
//! use tensor_ops::graph::{Dims, Feed, Graph, Session};
//! use tensor_ops::{Sequential, Tensor};
//!
//! let graph = Graph::new();
//! let x = graph.placeholder::<i32>("x", Dims::scalar());
//! let z = &x + 1;
//! let three = Session::new(graph, Sequential)?.run(&z, Feed::new().with(&x, 2))?;
//! assert_eq!(three, Tensor::scalar(3));
//! # Ok::<(), tensor_ops::Error>(())
//! ```
//!
//! An operation's plain function is a method here (`scores.top_k(10)`), and an options struct has
//! `node` where the direct form has `run` (`TopK::new(10).axis(0).node(&scores)`). Both call the
//! direct form's kernel, and give the same bits. Adding a node never fails: see
//! [where its errors surface](Node#errors).
//!
//! There is no autodiff, control flow or graph rewriting.

mod builder;
mod definition;
mod dims;
mod feed;
mod fetch;
pub mod kind;
mod lent;
mod node;
mod nodes;
mod operand;
mod plan;
mod print;
mod session;
mod shared_view;
mod state;
mod value;
mod variable;

pub use builder::Graph;
pub use dims::Dims;
pub use feed::{Feed, FeedKey, FeedValue};
pub use fetch::Fetch;
pub use node::{Node, RaggedNode};
#[cfg(feature = "search")]
pub use nodes::HitsNodes;
pub use nodes::{FilterNodes, NucleusNodes, PackedNodes, SelectionNodes};
pub use operand::{Constant, Input, Operand};
pub use session::Session;
pub use variable::{Update, Variable};
