//! Lists of ids: reading, checking and grouping them.

pub(crate) mod indices;
