//! What every other layer reports with: errors, and the checks on shapes.

pub(crate) mod divisor;
pub(crate) mod error;
pub(crate) mod shape;
