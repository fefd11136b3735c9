//! Conversions to and from the arrays of `arrow` 60, which share the values. Feature `arrow-60`.
//!
//! | Arrow | Here |
//! |---|---|
//! | `List`, `LargeList`, and their views | a ragged dimension |
//! | `FixedSizeList` | a uniform dimension, or a ragged one if a list lies inside it |
//! | Integers, floats, `Boolean` | the element type; bools are copied, since Arrow packs them |
//! | Timestamps, dates, times, durations | their integers |
//! | `Utf8`, `LargeUtf8`, `Utf8View` | strings |
//! | `Dictionary` | a copy of the values that it stands for |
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

use arrow_array::make_array;
pub use arrow_array::{Array, ArrayRef};
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field};
use tensor_core::kernel::{ensure, operation};
use tensor_core::{AnyTensor, ErrorKind, Result, Sequential, Tensor};
use tensor_ragged::StringTensor;

use crate::data::{self, Entry, Lend, Loadable, Stored};
use crate::formats::OnNull;
use crate::formats::arrow::export::{pack_bits, share};
use crate::formats::arrow::import;
use crate::formats::arrow::types::{self, Described};
use crate::io::unsupported;
use crate::read::Nulls;
use crate::read::column::Wanted;

/// Reads an array, sliced or not, as a ragged or dense tensor.
///
/// The values are shared, and so read-only, unless nulls are skipped. Lists of equal lengths can be
/// read as a dense tensor. Skipping a null in or of a fixed-size list makes that dimension ragged.
///
/// # Errors
///
/// If the array is not of numbers, strings or lists of them, is not of the type `L`, or holds a null that is
/// not to be skipped. That error names the row.
pub fn from_arrow<L: Loadable>(array: &dyn Array, nulls: Nulls) -> Result<L> {
    operation("from_arrow", || {
        let field = Field::new("", array.data_type().clone(), true);
        let described = types::describe([&field], array.len()).pop();
        let described = described.filter(|described| described.leaf.path.is_empty());
        let Described { leaf, entry, .. } =
            described.ok_or_else(|| unsupported("it holds structs: pass one of their fields"))?;
        let mut entry = entry?;
        let on_null = if nulls == Nulls::Skip { OnNull::Fill } else { OnNull::Refuse };
        let mut rows = import::rows(array, &leaf, &entry, on_null, 0)?;
        if !rows.nulls.is_empty() && !entry.uniform_dims().is_empty() {
            (rows, entry) =
                (import::rows(array, &leaf, &entry, OnNull::Loosen, 0)?, entry.loosened());
        }
        let rows =
            if rows.nulls.is_empty() { rows.array } else { rows.without_nulls(&Sequential)? };
        let rows = match entry.is_text() {
            true => rows.to_strings(&Sequential, &entry, 0)?,
            false => Stored::from_array(rows)?,
        };
        L::from_stored(Wanted::of::<L>().shape(rows, 0)?)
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
        let tensor = tensor.into();
        let entry: Entry = tensor.lend(&Sequential, &mut None)?.entry;
        ensure(!entry.scalar, ErrorKind::Shape, || "a scalar has no rows".into())?;
        let strings = |flat: &StringTensor, levels: &[Tensor<i64>]| data::Array {
            values: flat.bytes().flat_values().clone().into(),
            levels: [levels, flat.bytes().nested_row_splits()].concat(),
        };
        let rows = match &tensor {
            Stored::Strings(flat) => Some(strings(flat, &[])),
            Stored::RaggedStrings(rows) => {
                Some(strings(rows.flat_values(), rows.nested_row_splits()))
            }
            numbers => numbers.to_array(),
        };
        let rows = rows.ok_or_else(|| unsupported(format!("Arrow has no {} table", entry.kind)))?;
        array(&types::data_type(&entry)?, entry.rows, &rows.levels, &rows.values).map(make_array)
    })
}

/// `len` items of a type that [`types::data_type`] gave, with the offsets that are left to use.
fn array(
    data_type: &DataType,
    len: usize,
    offsets: &[Tensor<i64>],
    values: &AnyTensor,
) -> Result<ArrayData> {
    let builder = ArrayData::builder(data_type.clone()).len(len);
    let builder = match data_type {
        DataType::LargeList(item) => {
            let items = array(
                item.data_type(),
                offsets[0].as_slice()[len] as usize,
                &offsets[1..],
                values,
            )?;
            builder.add_buffer(share(offsets[0].clone().into())).add_child_data(items)
        }
        DataType::FixedSizeList(item, size) => {
            builder.add_child_data(array(item.data_type(), len * *size as usize, offsets, values)?)
        }
        DataType::LargeUtf8 => {
            builder.buffers(vec![share(offsets[0].clone().into()), share(values.clone())])
        }
        DataType::Boolean => builder.add_buffer(share(pack_bits(values.as_bytes())?.into())),
        _ => builder.add_buffer(share(values.clone())),
    };
    // An empty buffer may lie anywhere.
    builder.align_buffers(true).build().map_err(unsupported)
}
