//! What a cell and one value come to.

use tensor_core::kernel::{as_bytes_mut, as_words, cast};
use tensor_core::{DType, Element, Number};

/// Defines `function(a, b)` as that method of the [`Number`] type that stands for `T`'s family. This
/// gives what `T`'s own arithmetic would, without a bound that shuts out `bool`.
macro_rules! in_family {
    ($($function:ident),*) => {$(
        #[inline(always)]
        pub(super) fn $function<T: Element, U: Element>(a: T, b: U) -> T {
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

/// Turns sums of `count` values into means. The count need not fit in `T`.
#[inline(always)]
pub(super) fn divide<T: Element>(sums: &mut [T], count: usize) {
    for sum in sums {
        *sum = over(*sum, count);
    }
}

/// [`least`] for a `SIDE` of -1 and [`greatest`] for 1, in the form that suits a single element. One
/// comparison settles it, unless the value is a NaN, or -0.0 could lose a tie that it should decide.
#[inline(always)]
pub(super) fn extreme<W: Element, const SIDE: i16>(cell: W, value: W) -> W {
    let (lesser, greater) = if SIDE > 0 { (cell, value) } else { (value, cell) };
    let is_negative_zero = as_words(&[lesser])[0] == as_words(&[cast::<f32, W>(-0.0)])[0];
    if const { W::DTYPE.is_float() } && (value.partial_cmp(&value).is_none() || is_negative_zero) {
        return if SIDE > 0 { rarely(greatest, cell, value) } else { rarely(least, cell, value) };
    }
    if lesser < greater { value } else { cell }
}

/// The least of two halves for a `SIDE` of -1, and the greatest for 1.
///
/// They are compared as integers of the same order, in which -0.0 is below 0.0. The NaNs of one sign
/// wrap around, so that all lie at the end that wins.
#[inline(always)]
pub(super) fn extreme_halves<W: Element, const SIDE: i16>(cell: W, value: W) -> W {
    let nans = SIDE * nans::<W>();
    let mirror = |bits: i16| bits ^ (bits >> 15 & i16::MAX);
    let (a, b) =
        (mirror(bits_of(cell)).wrapping_sub(nans), mirror(bits_of(value)).wrapping_sub(nans));
    half_of(mirror(if SIDE > 0 { a.max(b) } else { a.min(b) }.wrapping_add(nans)))
}

/// [`extreme_halves`] in fewer steps. The bits of numbers are in order, unless both are negative.
#[inline(always)]
pub(super) fn extreme_half<W: Element, const SIDE: i16>(cell: W, value: W) -> W {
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
