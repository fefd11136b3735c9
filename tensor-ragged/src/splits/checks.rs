//! Checking that levels of row splits fit their values, and each other.

use tensor_core::kernel::{check_rank, ensure};
use tensor_core::{Error, ErrorKind, Result, Tensor};

use super::valid::{Levels, Splits};

/// Checks that `levels`, outermost first, divide the first axis of values of `flat_shape`.
pub(crate) fn check_levels(levels: &[Tensor<i64>], flat_shape: &[usize]) -> Result<()> {
    levels.iter().try_for_each(|level| check_list("row splits", level.shape()))?;
    let levels = Vec::from_iter(levels.iter().map(Tensor::as_slice));
    check_nesting(&levels, flat_shape, Splits::covering).map(drop)
}

/// Fails unless `shape` is of rank 1. `what` is a plural.
pub(crate) fn check_list(what: &str, shape: &[usize]) -> Result<()> {
    ensure(shape.len() == 1, ErrorKind::Shape, || {
        format!("{what} are a list, but these have shape {shape:?}")
    })
}

/// The number of items in values of this shape.
pub(crate) fn item_count(flat_shape: &[usize]) -> Result<usize> {
    let count = flat_shape.first().copied();
    count.ok_or_else(|| Error::new(ErrorKind::Shape, "the values cannot be a scalar"))
}

/// Has `check` hold each level to the number of items below it.
pub(crate) fn check_nesting<'a>(
    levels: &[&'a [i64]],
    flat_shape: &[usize],
    check: fn(&'a [i64], usize) -> Result<Splits<'a>>,
) -> Result<Levels<'a>> {
    let flat_items = item_count(flat_shape)?;
    ensure(!levels.is_empty(), ErrorKind::Splits, || "there must be a level of row splits".into())?;
    check_rank(levels.len() + flat_shape.len())?;
    let checked = levels.iter().enumerate().map(|(depth, level)| {
        let items = levels.get(depth + 1).map_or(flat_items, |next| next.len().saturating_sub(1));
        check(level, items).map_err(|error| match levels.len() {
            1 => error,
            _ => error.context(format_args!("ragged dimension {}", depth + 1)),
        })
    });
    checked.collect()
}

/// Fails unless `other`, which goes by `name`, has the rows and first `count` levels of `own`.
pub fn check_same_rows(
    own: &[Splits<'_>],
    other: &[Splits<'_>],
    count: usize,
    name: impl std::fmt::Display,
) -> Result<()> {
    let (due, given) = (own[0].nrows(), other[0].nrows());
    ensure(due == given, ErrorKind::Shape, || format!("{name} has {given} rows, not {due}"))?;
    for (depth, (own, other)) in own.iter().zip(other).take(count).enumerate() {
        if let Some(row) = own.first_difference(*other) {
            let (axis, due, given) = (depth + 1, own.row(row).len(), other.row(row).len());
            let message =
                format!("row {row} of {name} has length {given} on axis {axis}, not {due}");
            return Err(Error::new(ErrorKind::Shape, message));
        }
    }
    Ok(())
}
