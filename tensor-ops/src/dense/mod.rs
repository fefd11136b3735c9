//! The dense operations that lookups, selections and scatters are used with.
//!
//! Two ideas carry them, and the ragged operations too. Whatever writes one element for each
//! position goes through `stream`, which turns every layout into blocks of plain slices. Whatever
//! works along an axis sees its input as `segments`, whose lengths may or may not be equal.

mod cumsum;
pub(crate) mod elementwise;
mod join;
#[cfg(feature = "matmul")]
mod matmul;
mod normalize;
pub(crate) mod reduce;
mod tile;

pub use cumsum::{Cumsum, cumulative_sum};
pub use elementwise::{
    Activation, Binary, Cast, Comparison, Map, Select, ZipMap, add, cast, divide, equal, greater,
    greater_equal, less, less_equal, map, maximum, minimum, multiply, not_equal, relu, select,
    sigmoid, subtract, zip_map,
};
pub use join::{Concat, Stack, concat, stack};
#[cfg(feature = "matmul")]
pub use matmul::{GroupedMatmul, Matmul, grouped_matmul, matmul};
pub use normalize::{L2Normalize, LogSoftmax, Softmax, l2_normalize, log_softmax, softmax};
pub use reduce::{
    ReduceAll, ReduceAny, ReduceLogSumExp, ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSum,
    logsumexp, max, mean, min, prod, reduce_all, reduce_any, sum,
};
pub use tile::{Tile, tile};
