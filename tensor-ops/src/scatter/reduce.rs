//! The reductions, as passes over the updates of one piece of the destination.

use tensor_core::kernel::{as_bytes_mut, as_words, cast, ensure};
use tensor_core::{DType, Element, ErrorKind, Number, Result};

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
    /// [`divide`] on those that have any, with `extra` added to the count.
    fn average(&mut self, add: impl Fn(W, W) -> W + Copy, room: &mut [u64], extra: usize);
}

/// Defines `function(a, b)` as that method of the [`Number`] type that stands for `T`'s family. This
/// gives what `T`'s own arithmetic would, without a bound that shuts out `bool`.
macro_rules! in_family {
    ($($function:ident),*) => {$(
        #[inline(always)]
        fn $function<T: Element, U: Element>(a: T, b: U) -> T {
            #[inline(always)]
            fn apply<W: Number>(a: W, b: W) -> W {
                a.$function(b)
            }
            if const { matches!(T::DTYPE, DType::F64) } {
                cast(apply::<f64>(cast(a), cast(b)))
            } else if const { T::DTYPE.is_float() } {
                cast(apply::<f32>(cast(a), cast(b)))
            } else if const { T::DTYPE.is_signed() } {
                cast(apply::<i64>(cast(a), cast(b)))
            } else {
                cast(apply::<u64>(cast(a), cast(b)))
            }
        }
    )*};
}

in_family!(least, greatest, plus, times, over);

/// Whether one comparison settles an extreme: the `value` is no NaN, and what must be the `lesser`
/// for it to win is not -0.0.
#[inline(always)]
fn is_plain<W: Element>(value: W, lesser: W) -> bool {
    let is_negative_zero = as_words(&[lesser])[0] == as_words(&[cast::<f32, W>(-0.0)])[0];
    !const { W::DTYPE.is_float() } || (value.partial_cmp(&value).is_some() && !is_negative_zero)
}

/// The least of two halves for a `SIDE` of -1, and the greatest for 1.
///
/// They are compared as integers of the same order, in which -0.0 is below 0.0. The NaNs of one sign
/// wrap around, so that all lie at the end that wins.
#[inline(always)]
fn extreme_halves<W: Element, const SIDE: i16>(cell: W, value: W) -> W {
    let nans = SIDE * nans::<W>();
    let mirror = |bits: i16| bits ^ (bits >> 15 & i16::MAX);
    let (a, b) =
        (mirror(bits_of(cell)).wrapping_sub(nans), mirror(bits_of(value)).wrapping_sub(nans));
    half_of(mirror(if SIDE > 0 { a.max(b) } else { a.min(b) }.wrapping_add(nans)))
}

/// [`extreme_halves`] in fewer steps. The bits of numbers are in order, unless both are negative.
#[inline(always)]
fn extreme_half<W: Element, const SIDE: i16>(cell: W, value: W) -> W {
    let (a, b) = (i32::from(bits_of(cell)), i32::from(bits_of(value)));
    let is_nan = |bits: i32| bits & 0x7fff > 0x7fff - i32::from(nans::<W>());
    if is_nan(a) || is_nan(b) {
        return rarely(extreme_halves::<W, SIDE>, cell, value);
    }
    let flip = (a & b) >> 31;
    let (a, b) = (a ^ flip, b ^ flip);
    half_of((if SIDE > 0 { a.max(b) } else { a.min(b) } ^ flip) as i16)
}

/// How many NaNs of each sign a half has.
const fn nans<W: Element>() -> i16 {
    if matches!(W::DTYPE, DType::F16) { 0x3ff } else { 0x7f }
}

#[inline(always)]
fn bits_of<W: Element>(half: W) -> i16 {
    cast(as_words(&[half])[0])
}

#[inline(always)]
fn half_of<W: Element>(bits: i16) -> W {
    let mut half = [W::default()];
    as_bytes_mut(&mut half).expect("any bits are a half").copy_from_slice(&bits.to_ne_bytes());
    half[0]
}

#[cold]
fn rarely<W>(combine: impl Fn(W, W) -> W, cell: W, value: W) -> W {
    combine(cell, value)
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
            Reduce::Min if const { !is_half::<T>() } => {
                piece.update(least, |cell, value| match is_plain(value, value) {
                    true => {
                        if value < cell {
                            value
                        } else {
                            cell
                        }
                    }
                    false => rarely(least, cell, value),
                })
            }
            Reduce::Max if const { !is_half::<T>() } => {
                piece.update(greatest, |cell, value| match is_plain(value, cell) {
                    true => {
                        if value > cell {
                            value
                        } else {
                            cell
                        }
                    }
                    false => rarely(greatest, cell, value),
                })
            }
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

#[inline(always)]
pub(super) fn mean_of<T: Element>(sum: T, count: i32) -> T {
    over(sum, count)
}

/// Turns sums of `count` values into means. The count need not fit in `T`.
#[inline(always)]
pub(super) fn divide<T: Element>(sums: &mut [T], count: usize) {
    for sum in sums {
        *sum = over(*sum, count);
    }
}
