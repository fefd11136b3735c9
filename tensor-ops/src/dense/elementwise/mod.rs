//! Operations that compute each element from the elements at its own position.

mod binary;
mod comparison;
mod unary;

pub use binary::{Binary, add, divide, maximum, minimum, multiply, subtract};
pub use comparison::{Comparison, equal, greater, greater_equal, less, less_equal, not_equal};
pub use unary::{Cast, Map, cast, map};
