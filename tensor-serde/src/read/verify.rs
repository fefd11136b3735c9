//! Reading all of a file, and keeping nothing.

use std::sync::Arc;

use tensor_core::{Backend, Result};

use crate::formats::{Format, OnNull, Pick, Request, Source, Span};

/// How many columns are read in one pass. More would raise the memory of a chunk.
const COLUMNS_AT_ONCE: usize = 32;

pub(super) fn verify(
    backend: &dyn Backend,
    format: Format,
    source: &Arc<dyn Source>,
) -> Result<()> {
    // JSON and CSV were parsed in full when they were opened.
    let is_parsed = matches!(format, Format::Json | Format::JsonLines | Format::Csv);
    let entries = if is_parsed { &[] } else { source.catalog().entries() };
    let all = entries.iter().zip(0..).map(|(entry, at)| Pick::plain(at, entry, OnNull::Fill));
    let together =
        |a: &Pick, b: &Pick| format.is_columnar() && entries[a.entry].rows == entries[b.entry].rows;
    for columns in
        Vec::from_iter(all).chunk_by(together).flat_map(|run| run.chunks(COLUMNS_AT_ONCE))
    {
        let first = &entries[columns[0].entry];
        for shard in 0..first.shard_count().unwrap_or(1) {
            let rows = 0..first.locator().shard_rows(shard);
            let span = Span { shard: Some(shard), rows, in_place: false };
            let mut cursor = source.clone().cursor(Request { columns: columns.into(), span })?;
            let mut row = 0;
            while let Some(chunk) = cursor.next(backend)? {
                for (rows, pick) in chunk.iter().zip(columns).filter(|(rows, _)| rows.is_text) {
                    let entry = &entries[pick.entry];
                    rows.array
                        .to_strings(backend, entry, row)
                        .map_err(|error| entry.blame(error))?;
                }
                row += chunk[0].rows();
            }
        }
    }
    source.verify_others(backend)
}
