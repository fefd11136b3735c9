//! Lists of ids: reading, checking and grouping them.

pub(crate) mod buckets;
pub(crate) mod group;
pub(crate) mod indices;
pub(crate) mod marks;
