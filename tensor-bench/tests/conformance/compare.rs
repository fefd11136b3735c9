//! When an output counts as the expected one.

use tensor_ops::{AnyTensor, Element};

use crate::array::{Array, Flat};

/// Absolute, and also relative to the expected value.
const TOLERANCE: f64 = 1e-5;

/// How close floats must be. Integers are always equal, and NaN always matches NaN.
#[derive(Clone, Copy)]
pub enum Precision {
    /// The same value, with the same sign of zero: for operations that only move data.
    Exact,
    /// Within [`TOLERANCE`]: for arithmetic.
    Rounded,
}

impl Precision {
    fn accepts(self, got: f64, expected: f64) -> bool {
        match self {
            _ if expected.is_nan() => got.is_nan(),
            Self::Rounded if expected.is_finite() => {
                (got - expected).abs() <= TOLERANCE + TOLERANCE * expected.abs()
            }
            _ => got.to_bits() == expected.to_bits(),
        }
    }
}

/// With `as_lists`, it does not matter whether rows of one length are held dense or ragged.
pub fn compare(
    got: &Array,
    expected: &Array,
    as_lists: bool,
    precision: Precision,
) -> Result<(), String> {
    let (ours, theirs) = (&got.flat_values, &expected.flat_values);
    if ours.dtype() != theirs.dtype() {
        return Err(format!("the type is {}, expected {}", ours.dtype(), theirs.dtype()));
    }
    if as_lists {
        compare_lengths(&got.list_lengths(), &expected.list_lengths())?;
    } else if got.is_ragged() {
        return Err("it is ragged, expected dense".into());
    } else if ours.shape() != theirs.shape() {
        return Err(format!("the shape is {:?}, expected {:?}", ours.shape(), theirs.shape()));
    }
    compare_elements(ours, theirs, precision)
}

/// For two outputs that both have the expected type and shape.
pub fn same_bits(got: &Array, first: &Array) -> Result<(), String> {
    compare_elements(&got.flat_values, &first.flat_values, Precision::Exact)
        .map_err(|reason| format!("{reason} as on the first backend"))
}

fn compare_lengths(got: &[Vec<usize>], expected: &[Vec<usize>]) -> Result<(), String> {
    for (depth, (got, expected)) in got.iter().zip(expected).enumerate() {
        if let Some(n) = got.iter().zip(expected).position(|(got, expected)| got != expected) {
            let (got, expected) = (got[n], expected[n]);
            return Err(format!("list {n} at depth {depth} has {got} items, expected {expected}"));
        }
    }
    if got.len() != expected.len() {
        return Err(format!("lists nest {} deep, expected {}", got.len(), expected.len()));
    }
    Ok(())
}

fn compare_elements(got: &Flat, expected: &Flat, precision: Precision) -> Result<(), String> {
    match (got, expected) {
        (Flat::Numbers(got), Flat::Numbers(expected)) => compare_numbers(got, expected, precision),
        (Flat::Strings(got), Flat::Strings(expected)) => {
            let mut pairs = got.iter().zip(expected.iter()).enumerate();
            pairs.find(|(_, (got, expected))| got != expected).map_or(
                Ok(()),
                |(n, (got, expected))| {
                    Err(format!("element {n} is {got:?}, expected {expected:?}"))
                },
            )
        }
        _ => unreachable!("the types were compared"),
    }
}

fn compare_numbers(
    got: &AnyTensor,
    expected: &AnyTensor,
    precision: Precision,
) -> Result<(), String> {
    if got.as_bytes() == expected.as_bytes() {
        Ok(())
    } else if got.dtype().is_float() {
        compare_as::<f64>(got, expected, &|got, expected| precision.accepts(got, expected))
    } else {
        compare_as::<i64>(got, expected, &|got, expected| got == expected)
    }
}

fn compare_as<Wide: Element>(
    got: &AnyTensor,
    expected: &AnyTensor,
    accepts: &dyn Fn(Wide, Wide) -> bool,
) -> Result<(), String> {
    let widen = |tensor: &AnyTensor| tensor.cast::<Wide>().map_err(|error| error.to_string());
    let (got, expected) = (widen(got)?, widen(expected)?);
    let pairs = got.as_slice().iter().zip(expected.as_slice()).enumerate();
    let mut wrong = pairs.filter(|(_, (got, expected))| !accepts(**got, **expected));
    let Some((n, (ours, theirs))) = wrong.next() else { return Ok(()) };
    let (count, all) = (1 + wrong.count(), got.len());
    Err(format!("{count} of {all} elements differ; element {n} is {ours:?}, expected {theirs:?}"))
}
