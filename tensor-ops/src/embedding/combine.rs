//! What both pooling kernels are told: where the bags lie, and how their rows combine.

use tensor_core::Element;
use tensor_core::kernel::{Arithmetic, cast};
use tensor_ragged::kernel::Splits;

use crate::table::Codec;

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

impl Combiner {
    /// What totals are divided by, given the sum of the weights, or for `SqrtN` of their squares.
    #[inline(always)]
    pub(super) fn divisor<W: Element>(self, weights: f64) -> Option<W> {
        match self {
            Self::Sum | Self::Max => None,
            Self::Mean => Some(cast(weights)),
            Self::SqrtN => Some(cast(weights.sqrt())),
        }
    }
}

/// Where the bags lie in the flat ids.
#[derive(Clone, Copy)]
pub(super) enum Bags<'a> {
    Ragged(Splits<'a>),
    /// Each has this many ids.
    Uniform(usize),
}

impl Bags<'_> {
    #[inline(always)]
    pub(super) fn start(self, bag: usize) -> usize {
        match self {
            Self::Ragged(splits) => splits.start(bag),
            Self::Uniform(len) => bag * len,
        }
    }

    pub(super) fn bag_of(self, position: usize) -> usize {
        match self {
            Self::Ragged(splits) => splits.row_of(position),
            Self::Uniform(len) => position / len,
        }
    }
}

/// What totals are kept in.
pub(super) type Wide<C> = <<C as Codec>::Value as Arithmetic>::Wide;
