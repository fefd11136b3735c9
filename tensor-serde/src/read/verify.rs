//! Reading all of a file, and keeping nothing.

use std::sync::Arc;

use tensor_core::{Backend, Result};

use super::plan::about;
use crate::formats::{Format, Nulls, Pick, Request, Source, Span};

/// How many columns are read in one pass. More would raise the memory of a chunk.
const COLUMNS_AT_ONCE: usize = 32;

pub(super) fn verify(
    backend: &dyn Backend,
    format: Format,
    source: &Arc<dyn Source>,
) -> Result<()> {
    let entries = source.catalog().entries();
    let read = |columns: &[Pick]| {
        let first = &entries[columns[0].entry];
        (0..first.shard_count().unwrap_or(1)).try_for_each(|shard| {
            let rows = 0..first.locator().shard_rows(shard);
            let span = Span { shard: Some(shard), rows, nulls: Nulls::Skip, in_place: false };
            let mut cursor = source.clone().cursor(Request { columns: columns.into(), span })?;
            while cursor.next(backend)?.is_some() {}
            Result::<()>::Ok(())
        })
    };
    let all = entries.iter().zip(0..).map(|(own, entry)| Pick { entry, dtype: own.dtype });
    let together =
        |a: &Pick, b: &Pick| format.is_columnar() && entries[a.entry].rows == entries[b.entry].rows;
    for columns in
        Vec::from_iter(all).chunk_by(together).flat_map(|run| run.chunks(COLUMNS_AT_ONCE))
    {
        // After a failure they are read one by one, to name the first that is damaged.
        if columns.len() == 1 || read(columns).is_err() {
            for &column in columns {
                read(&[column]).map_err(|error| about(&entries[column.entry], error))?;
            }
        }
    }
    source.verify_others(backend)
}
