//! The options that lookup and pooling share: which ids count, and how long a row may be.

use tensor_core::kernel::simd::Simd;
use tensor_core::kernel::{Indices, RowCodec, ensure};
use tensor_core::{DType, Element, ErrorKind, Index, Result};

use crate::table::{Table, norm};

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
    pub(super) skip_id: Option<i128>,
}

impl Rules {
    pub(super) fn with_policy(out_of_range: OutOfRange) -> Self {
        Self { out_of_range, ..Self::default() }
    }

    pub(super) fn skipping(self, id: impl Index) -> Self {
        let id = Indices::in_place(&[id]).map_or(id.cast::<i64>().into(), |ids| ids.value(0));
        Self { skip_id: Some(id), ..self }
    }

    pub(crate) fn check<C: RowCodec>(&self, table: &Table<'_, C>) -> Result<()> {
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

/// What to multiply a row by, so that its L2 norm is at most `limit`.
#[inline(always)]
pub(super) fn norm_scale<C: RowCodec, S: Simd>(simd: S, row: &[C::Stored], limit: f64) -> f64 {
    let (groups, mut lanes) = (C::groups(C::codes(row)), [0.0; 8]);
    for codes in groups {
        let values: [f64; 8] = C::decode8(simd, row, codes);
        for lane in 0..8 {
            lanes[lane] += values[lane] * values[lane];
        }
    }
    let rest = C::values::<f64>(row, 8 * groups.len());
    let squares = rest.fold(lanes.iter().sum(), |sum: f64, x| sum + x * x);
    if const { matches!(C::Value::DTYPE, DType::F64) } && !norm::is_sound(squares) {
        let (greatest, rest) = norm::factored(C::values(row, 0));
        return if greatest > limit / rest { limit / rest / greatest } else { 1.0 };
    }
    let norm = squares.sqrt();
    if norm > limit { limit / norm } else { 1.0 }
}
