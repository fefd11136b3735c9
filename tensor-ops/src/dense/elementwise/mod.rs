//! Operations that compute each element from the elements at its own position.

mod activation;
mod binary;
mod comparison;
pub(crate) mod select;
mod unary;
mod zip_map;

pub use activation::{Activation, relu, sigmoid};
pub use binary::{Binary, add, divide, maximum, minimum, multiply, subtract};
pub use comparison::{Comparison, equal, greater, greater_equal, less, less_equal, not_equal};
pub use select::{Select, select};
pub use unary::{Cast, Map, cast, map};
pub use zip_map::{ZipMap, zip_map};
