//! Open columns in a format that holds each in one piece.

use std::path::Path;

use tensor_core::Result;

use crate::data::{Entry, Slab};
use crate::io::{Spill, SplitsSpill};

/// All of the open columns that cannot go to the file yet: everything but the first one's values.
#[derive(Default)]
pub(super) struct Deferred(Vec<(Spill, Vec<SplitsSpill>)>);

impl Deferred {
    pub fn new(columns: &[Entry], folder: Option<&Path>) -> Self {
        let spills = |entry: &Entry| {
            let levels = (0..entry.ragged_rank).map(|_| SplitsSpill::new(folder));
            (Spill::new(folder), levels.collect())
        };
        Self(columns.iter().map(spills).collect())
    }

    /// Keeps what has to wait, and returns the first column's values.
    pub fn push<'a>(&mut self, columns: &[Slab<'a>]) -> Result<&'a [u8]> {
        for (position, ((values, levels), rows)) in self.0.iter_mut().zip(columns).enumerate() {
            levels.iter_mut().zip(&rows.levels).try_for_each(|(level, &new)| level.push(new))?;
            if position > 0 {
                values.push(rows.bytes)?;
            }
        }
        Ok(columns[0].bytes)
    }

    /// For each column its values, unless it is the first, and then each level of its splits.
    pub fn take(&mut self) -> impl Iterator<Item = Vec<Spill>> + use<> {
        std::mem::take(&mut self.0).into_iter().enumerate().map(|(position, (values, levels))| {
            let levels = levels.into_iter().map(|level| level.bytes);
            (position > 0).then_some(values).into_iter().chain(levels).collect()
        })
    }
}
