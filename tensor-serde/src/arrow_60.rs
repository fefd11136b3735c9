//! Conversions to and from the arrays of `arrow` 60, which share the values. Feature `arrow-60`.
//!
//! | Arrow | Here |
//! |---|---|
//! | `List`, `LargeList` | a ragged dimension |
//! | `FixedSizeList` | a uniform dimension, or a ragged one if a list lies inside it |
//! | Integers, floats, `Boolean` | the element type; bools are copied, since Arrow packs them |
//!
//! ```
//! use tensor_serde::arrow_60::{from_arrow, to_arrow};
//! use tensor_serde::{Nulls, RaggedTensor};
//!
//! let ids = RaggedTensor::from_row_splits(vec![1, 2, 3], vec![0, 1, 3])?;
//! let column = to_arrow(ids.clone())?;
//! let tail: RaggedTensor<i32> = from_arrow(&column.slice(1, 1), Nulls::Error)?;
//! assert_eq!(tail.flat_values().as_slice().as_ptr(), ids.flat_values().as_slice()[1..].as_ptr());
//! # Ok::<(), tensor_serde::Error>(())
//! ```

pub use arrow_array::{Array, ArrayRef};
use tensor_core::kernel::{ensure, operation};
use tensor_core::{ErrorKind, Result};

use crate::data::{self, Kind, Loadable, Stored};
use crate::formats::Nulls;
use crate::formats::arrow::{export, import};
use crate::io::unsupported;

/// Reads an array, sliced or not, as a ragged or dense tensor.
///
/// The values are shared, and so read-only, unless nulls are skipped. Lists of equal lengths can be
/// read as a dense tensor. Skipping a null in or of a fixed-size list makes that dimension ragged.
///
/// # Errors
///
/// If the array is not of numbers or lists of them, is not of the type `L`, or holds a null that is
/// not to be skipped. That error names the row.
pub fn from_arrow<L: Loadable>(array: &dyn Array, nulls: Nulls) -> Result<L> {
    operation("from_arrow", || {
        let entry = import::describe("", array.data_type(), array.len())?;
        let loosen = nulls == Nulls::Skip && import::has_fixed_nulls(array, &entry);
        let rows = import::rows(array, &entry, loosen, nulls, 0)?;
        let dense = L::STORED_KIND == Some(Kind::Dense);
        L::from_stored(Stored::from_array(if dense { rows.into_uniform(0)? } else { rows })?)
    })
}

/// An array without nulls that shares a ragged or dense tensor's values and row splits. Ragged
/// dimensions become `LargeList`.
///
/// # Errors
///
/// If the tensor is a scalar or a table, is of `bf16`, or has an inner dimension above `i32::MAX`.
pub fn to_arrow(tensor: impl Into<Stored>) -> Result<ArrayRef> {
    operation("to_arrow", || {
        let rows = match tensor.into() {
            Stored::Dense(values) => data::Array::dense(values),
            Stored::Ragged(ragged) => data::Array {
                values: ragged.flat_values().clone(),
                levels: ragged.nested_row_splits().to_vec(),
            },
            table => return Err(unsupported(format!("Arrow has no {} table", table.kind()))),
        };
        ensure(!rows.values.shape().is_empty(), ErrorKind::Shape, || {
            "a scalar has no rows".into()
        })?;
        export::column(rows)
    })
}
