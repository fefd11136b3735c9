//! Row splits: checking them, making them, and sharing work by them.

pub(crate) mod checks;
pub(crate) mod scan;
pub(crate) mod valid;
