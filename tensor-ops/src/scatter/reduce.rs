//! The reductions, as passes over the updates of one piece of the destination.

use tensor_core::kernel::{cast, ensure};
use tensor_core::{DType, Element, ErrorKind, Result};

use super::combine::{extreme, extreme_half, extreme_halves, greatest, least, plus, times};
use super::source::Source;
use super::tally::Tally;

/// How a scatter combines a cell with the values sent to it, one at a time and in input order.
///
/// Integers wrap. `f16` and `bf16` accumulate in `f32` and are rounded once, when the call ends.
/// `bool` has no arithmetic: it takes `Replace`, `Min` and `Max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduce {
    /// The last value wins.
    Replace,
    /// The sum. PyTorch's `"sum"`.
    #[doc(alias = "Sum")]
    Add,
    /// The product. PyTorch's `"prod"`.
    #[doc(alias = "Prod")]
    Multiply,
    /// The sum, divided by the number of values. Integers round down.
    Mean,
    /// The least value. NaN propagates, and -0.0 is below 0.0. PyTorch's `"amin"`.
    Min,
    /// The greatest value. NaN propagates, and 0.0 is above -0.0. PyTorch's `"amax"`.
    Max,
}

/// A piece of the destination with the updates that go to it, which can be walked more than once.
/// Its cells are `W`s, and the updates' values `T`s.
pub(super) trait Piece<'a, T, W> {
    /// Sets each update's cell to a function of the cell and the value, in input order. It comes in two
    /// forms: one that suits the `lanes` of a vector, and one that suits a `single` element.
    fn update(&mut self, lanes: impl Fn(W, W) -> W + Copy, single: impl Fn(W, W) -> W + Copy);

    /// The updates' values.
    fn source(&mut self) -> &mut Source<'a, T>;

    /// Updates the cells with `add`, and counts their updates in a [`Tally`] over `room`. Then it calls
    /// [`divide`](super::combine::divide) on those that have any, with `extra` added to the count.
    fn average(&mut self, add: impl Fn(W, W) -> W + Copy, room: &mut [u64], extra: usize);
}

/// The options that every scatter has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rule {
    pub(crate) reduce: Reduce,
    pub(crate) include_self: bool,
}

impl Rule {
    pub(super) fn new(reduce: Reduce) -> Self {
        Self { reduce, include_self: true }
    }

    /// Fails if elements of `dtype` cannot be reduced this way.
    pub(crate) fn check(self, dtype: DType) -> Result<()> {
        ensure(!self.has_arithmetic() || dtype != DType::Bool, ErrorKind::Type, || {
            format!("bool has no {:?}; it takes Replace, Min and Max", self.reduce)
        })
    }

    /// The room that [`apply`](Self::apply) needs for at most `updates` updates to `cells` cells.
    pub(super) fn room(self, cells: usize, updates: usize) -> usize {
        if self.reduce == Reduce::Mean { Tally::room(cells, updates) } else { 0 }
    }

    /// Whether cells of type `T` must be held as `f32` while the updates are applied.
    #[inline(always)]
    pub(super) fn widens<T: Element>(self) -> bool {
        is_half::<T>() && self.has_arithmetic()
    }

    /// Whether cells of type `W` come out the same however their updates are grouped.
    pub(super) fn is_associative<W: Element>(self) -> bool {
        match self.reduce {
            Reduce::Min | Reduce::Max => true,
            Reduce::Add | Reduce::Multiply => !W::DTYPE.is_float(),
            Reduce::Replace | Reduce::Mean => false,
        }
    }

    fn has_arithmetic(self) -> bool {
        matches!(self.reduce, Reduce::Add | Reduce::Multiply | Reduce::Mean)
    }

    /// `W` is `f32` if the rule [`widens`](Self::widens) `T`, and else `T`. Only the loops that the
    /// pair can need are compiled.
    pub(super) fn apply<'a, T: Element, W: Element>(
        self,
        piece: &mut impl Piece<'a, T, W>,
        room: &mut [u64],
    ) {
        let replace = |_, value| value;
        if let Some(identity) = self.identity().filter(|_| !self.include_self) {
            let source = std::mem::replace(piece.source(), Source::Scalar(identity));
            piece.update(replace, replace);
            *piece.source() = source;
        }
        let unneeded =
            || unreachable!("{:?} does not keep {} as {}", self.reduce, T::DTYPE, W::DTYPE);
        match self.reduce {
            Reduce::Replace => piece.update(replace, replace),
            Reduce::Min if const { is_half::<W>() } => {
                piece.update(extreme_halves::<W, -1>, extreme_half::<W, -1>)
            }
            Reduce::Max if const { is_half::<W>() } => {
                piece.update(extreme_halves::<W, 1>, extreme_half::<W, 1>)
            }
            _ if const { is_half::<W>() } => unneeded(),
            Reduce::Min if const { !is_half::<T>() } => piece.update(least, extreme::<W, -1>),
            Reduce::Max if const { !is_half::<T>() } => piece.update(greatest, extreme::<W, 1>),
            Reduce::Min | Reduce::Max => unneeded(),
            _ if const { matches!(W::DTYPE, DType::Bool) } => unneeded(),
            Reduce::Multiply => piece.update(times, times),
            Reduce::Add => piece.update(plus, plus),
            Reduce::Mean => piece.average(plus, room, self.include_self.into()),
        }
    }

    /// What a cell starts from when its old value does not count.
    pub(super) fn identity<T: Element>(self) -> Option<T> {
        // Casts saturate, so the infinities become the extreme integers.
        Some(cast(match self.reduce {
            Reduce::Replace => return None,
            Reduce::Add | Reduce::Mean => 0.0,
            Reduce::Multiply => 1.0,
            Reduce::Min => f64::INFINITY,
            Reduce::Max if T::DTYPE == DType::Bool => 0.0,
            Reduce::Max => f64::NEG_INFINITY,
        }))
    }
}

pub(super) const fn is_half<T: Element>() -> bool {
    matches!(T::DTYPE, DType::F16 | DType::BF16)
}
