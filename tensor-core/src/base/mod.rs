//! What every other layer reports with: errors, and the checks on shapes. Also seeded draws.

pub(crate) mod divisor;
pub(crate) mod error;
pub(crate) mod random;
pub(crate) mod shape;
