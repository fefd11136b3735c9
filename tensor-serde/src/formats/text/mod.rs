//! What the formats of text share.
//!
//! Text is read twice, so that memory does not grow with it. The first pass settles the columns and
//! their types, and marks a row in each block of text. The second gathers the wanted columns, a
//! block a task.

pub mod blocks;
pub mod builder;
mod choose;
pub mod index;
pub mod number;

pub(super) use choose::open;
