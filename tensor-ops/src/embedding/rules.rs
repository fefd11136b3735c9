//! The options that lookup and pooling share: which ids count, and how long a row may be.

use tensor_core::kernel::simd::Simd;
use tensor_core::kernel::{Indices, ensure};
use tensor_core::{Element, ErrorKind, Index, Result};

use crate::table::{Codec, Table};

/// What becomes of an id that is negative, or too large for the table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OutOfRange {
    /// The call fails, naming the first such id.
    #[default]
    Error,
    /// The id is left out of its bag, and gives a row of zeros in a plain lookup.
    Skip,
    /// The id stands for this row, such as one that was trained for unknown ids.
    Row(usize),
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rules {
    pub(super) max_norm: Option<f64>,
    pub(super) out_of_range: OutOfRange,
    skip_id: Option<i128>,
}

impl Rules {
    pub(super) fn skipping(self, id: impl Index) -> Self {
        Self { skip_id: Some(Indices::from(&[id][..]).value(0)), ..self }
    }

    pub(crate) fn check<C: Codec>(&self, table: &Table<'_, C>) -> Result<()> {
        if let Some(limit) = self.max_norm {
            require_float::<C::Value>("max_norm")?;
            ensure(limit >= 0.0, ErrorKind::InvalidArgument, || {
                format!("max_norm is {limit}, but must be 0 or more")
            })?;
        }
        if let OutOfRange::Row(row) = self.out_of_range {
            ensure(row < table.nrows(), ErrorKind::OutOfRange, || {
                format!("row {row}, for unknown ids, is outside the table's {} rows", table.nrows())
            })?;
        }
        Ok(())
    }

    /// The id to skip as `ids` read, if their type can hold it.
    pub(super) fn skip_id_in(&self, ids: Indices<'_>) -> Option<usize> {
        let id = self.skip_id?;
        match ids {
            Indices::I32(_) | Indices::I64(_) => i64::try_from(id).ok().map(|id| id as usize),
            Indices::U32(_) | Indices::U64(_) => usize::try_from(id).ok(),
        }
    }
}

pub(super) fn require_float<T: Element>(what: &str) -> Result<()> {
    ensure(T::DTYPE.is_float(), ErrorKind::Type, || {
        format!("{what} needs a table of floats, but this one holds {}", T::DTYPE)
    })
}

/// What to multiply a row of `width` values by, so that its L2 norm is at most `limit`.
///
/// The squares are summed in `f64`, where those of narrower types neither overflow nor vanish.
#[inline(always)]
pub(super) fn norm_scale<C: Codec, S: Simd>(
    simd: S,
    row: &[C::Stored],
    width: usize,
    limit: f64,
) -> f64 {
    let mut lanes = [0.0; 8];
    let mut column = 0;
    while let Some(values) = C::decode::<S, f64, 8>(simd, row, column) {
        for (lane, value) in lanes.iter_mut().zip(values) {
            *lane += value * value;
        }
        column += 8;
    }
    let mut squares: f64 = lanes.iter().sum();
    for column in column..width {
        let [value] = C::decode::<S, f64, 1>(simd, row, column).unwrap_or([0.0]);
        squares += value * value;
    }
    let norm = squares.sqrt();
    if norm > limit { limit / norm } else { 1.0 }
}
