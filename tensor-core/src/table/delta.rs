//! The rows that changed between two versions of a table.

use super::sparse::SparseRows;
use crate::base::error::{ErrorKind, Result, ensure};
use crate::element::Element;

/// The rows of a table that changed or were added between two of its versions.
///
/// [`GrowingTable::changes`](crate::GrowingTable::changes) makes one, `tensor_serde::save_delta`
/// ships it, and `tensor_ops::LiveTable` applies it to a table that is being served.
///
/// A version is a checksum of a table's rows, so tables with the same rows have the same one,
/// however they came by them. It guards against mistakes, and not against an attacker.
#[derive(Clone, Debug, PartialEq)]
pub struct Delta<T: Element = f32> {
    /// The ids ascend, and lie below `nrows`.
    rows: SparseRows<T>,
    nrows: usize,
    base: u64,
    version: u64,
}

impl<T: Element> Delta<T> {
    /// Shared with the sibling crates, and not part of the API.
    #[doc(hidden)]
    pub fn new(rows: SparseRows<T>, nrows: usize, [base, version]: [u64; 2]) -> Result<Self> {
        let ids = rows.ids().as_slice();
        let inside = |id: &i64| usize::try_from(*id).is_ok_and(|id| id < nrows);
        ensure(
            ids.is_sorted_by(|a, b| a < b) && ids.iter().all(inside),
            ErrorKind::Corrupt,
            || format!("a delta's ids must ascend, and lie among its {nrows} rows"),
        )?;
        Ok(Self { rows, nrows, base, version })
    }

    /// The rows as they are now, by ascending id.
    pub fn rows(&self) -> &SparseRows<T> {
        &self.rows
    }

    /// How many rows the table has afterwards.
    pub fn nrows(&self) -> usize {
        self.nrows
    }

    /// The version that it applies to.
    pub fn base(&self) -> u64 {
        self.base
    }

    /// The version that it leads to.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// The same step between the same versions, for a copy of the table in another type.
    ///
    /// # Errors
    ///
    /// If the rows cannot be allocated.
    #[expect(clippy::disallowed_methods)]
    pub fn cast<U: Element>(&self) -> Result<Delta<U>> {
        let rows = SparseRows::new(self.rows.ids().clone(), self.rows.rows().cast()?)?;
        Ok(Delta { rows, nrows: self.nrows, base: self.base, version: self.version })
    }

    /// Fails unless it applies to a table of this `shape` and `version`. Shared with the sibling
    /// crates, and not part of the API.
    #[doc(hidden)]
    pub fn check_base(&self, shape: &[usize], version: u64) -> Result<()> {
        ensure(self.base == version, ErrorKind::InvalidArgument, || {
            let (base, own) = (self.base, self.version);
            let cause = match own == version {
                true => "it has been applied already",
                false => "it is for another table, or out of order",
            };
            format!(
                "the delta applies to version {base:016x}, but the table is at {version:016x}: {cause}"
            )
        })?;
        let (ids, own) = (self.rows.ids().as_slice(), &self.rows.rows().shape()[1..]);
        let added = ids.len() - ids.partition_point(|&id| (id as usize) < shape[0]);
        ensure(own == &shape[1..] && shape[0] + added == self.nrows, ErrorKind::Shape, || {
            let nrows = self.nrows;
            format!(
                "a delta that adds {added} rows of shape {own:?}, to make {nrows}, does not fit a table of shape {shape:?}"
            )
        })
    }
}
