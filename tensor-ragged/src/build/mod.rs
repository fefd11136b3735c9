//! The ways to make a ragged tensor.

mod builder;
mod literal;
mod nested;
mod partition;

pub use builder::RaggedBuilder;
pub use literal::{Literal, StringLiteral};
pub use nested::NestedList;
pub(crate) use partition::{check_rowid_count, rows_of_dense};
