//! How the rows of a bag combine.

/// How the rows of a bag become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Combiner {
    /// The weighted sum.
    Sum,
    /// The weighted sum over the sum of the weights. For floats.
    Mean,
    /// The weighted sum over the root of the sum of the squared weights. For floats.
    SqrtN,
    /// The maximum of each column, or NaN if there is one. It takes no weights.
    Max,
}
