//! The reductions, as passes over the updates of one piece of the destination.

use tensor_core::kernel::{cast, ensure};
use tensor_core::{DType, Element, ErrorKind, Number, Result};

use super::tally::Tally;

/// How a scatter combines a cell with the values sent to it, one at a time and in input order.
///
/// Integers wrap. `f16` and `bf16` are rounded after each update, so scatter into `f32` where many
/// values meet in one cell. `bool` has no arithmetic: it takes `Replace`, `Min` and `Max`.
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
pub(super) trait Piece<T> {
    /// Sets each update's cell to `combine(cell, value)`, in input order.
    fn update(&mut self, combine: impl Fn(T, T) -> T + Copy);

    /// Counts each cell's updates in a [`Tally`] over `room`, and calls [`divide`] on those that
    /// have any, with `extra` added to the count.
    fn average(&mut self, room: &mut [usize], extra: usize);
}

/// Evaluates `a.method(b)` in the [`Number`] type that stands for `T`'s family. This gives what
/// `T`'s own arithmetic would, without a bound that shuts out `bool`.
macro_rules! in_family {
    ($T:ty, $a:expr, $method:ident, $b:expr) => {{
        #[inline(always)]
        fn apply<W: Number>(a: W, b: W) -> W {
            a.$method(b)
        }
        if const { matches!(<$T>::DTYPE, DType::F64) } {
            cast(apply::<f64>(cast($a), cast($b)))
        } else if const { <$T>::DTYPE.is_float() } {
            cast(apply::<f32>(cast($a), cast($b)))
        } else if const { <$T>::DTYPE.is_signed() } {
            cast(apply::<i64>(cast($a), cast($b)))
        } else {
            cast(apply::<u64>(cast($a), cast($b)))
        }
    }};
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
        let arithmetic = matches!(self.reduce, Reduce::Add | Reduce::Multiply | Reduce::Mean);
        ensure(!arithmetic || dtype != DType::Bool, ErrorKind::Type, || {
            format!("bool has no {:?}; it takes Replace, Min and Max", self.reduce)
        })
    }

    /// The room that [`apply`](Self::apply) needs for at most `updates` updates to `cells` cells.
    pub(super) fn room(self, cells: usize, updates: usize) -> usize {
        if self.reduce == Reduce::Mean { Tally::room(cells, updates) } else { 0 }
    }

    pub(super) fn apply<T: Element>(self, piece: &mut impl Piece<T>, room: &mut [usize]) {
        if let Some(identity) = self.identity().filter(|_| !self.include_self) {
            piece.update(move |_, _| identity);
        }
        match self.reduce {
            Reduce::Replace => piece.update(|_, value| value),
            Reduce::Add | Reduce::Mean => {
                piece.update(
                    #[inline(always)]
                    |a, b| in_family!(T, a, plus, b),
                );
            }
            Reduce::Multiply => piece.update(
                #[inline(always)]
                |a, b| in_family!(T, a, times, b),
            ),
            Reduce::Min => piece.update(
                #[inline(always)]
                |a, b| in_family!(T, a, least, b),
            ),
            Reduce::Max => piece.update(
                #[inline(always)]
                |a, b| in_family!(T, a, greatest, b),
            ),
        }
        if self.reduce == Reduce::Mean {
            piece.average(room, self.include_self.into());
        }
    }

    /// What a cell starts from when its old value does not count.
    fn identity<T: Element>(self) -> Option<T> {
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

/// Turns sums of `count` values into means. The count need not fit in `T`.
#[inline]
pub(super) fn divide<T: Element>(sums: &mut [T], count: usize) {
    for sum in sums {
        *sum = in_family!(T, *sum, over, count);
    }
}
