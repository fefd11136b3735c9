//! Each operation as a user of the library writes it.
//!
//! What a program would do once, such as sharding a table or building a session, happens before the
//! timed call. Everything else, the library's checks of its input included, is inside.

mod dense;
pub(crate) mod graph;
mod ragged;

pub(crate) use dense::*;
pub(crate) use ragged::*;
