//! `tensorfile inspect`.

use std::io::{self, Write};
use std::path::Path;

use indicatif::HumanBytes;
use tensor_serde::{Entry, Kind, Load, Nulls, Parallel, Reader, Stored};

use crate::Outcome;
use crate::lengths::Lengths;

/// Other tools keep whole schemas in the metadata, which would bury the rest.
const SHOWN_CHARACTERS: usize = 100;

pub fn inspect(file: &Path, name: Option<&str>) -> Outcome {
    let (reader, mut out) = (Reader::open(file)?, io::stdout().lock());
    let entries = match name {
        Some(name) => std::slice::from_ref(reader.entry(name)?),
        None => reader.entries(),
    };
    let size = HumanBytes(std::fs::metadata(file)?.len());
    writeln!(out, "{}: {}, {size}", file.display(), reader.format())?;
    for (key, value) in reader.metadata() {
        let shown = String::from_iter(value.chars().take(SHOWN_CHARACTERS));
        let cut = if shown.len() < value.len() { "..." } else { "" };
        writeln!(out, "  {} = {shown:?}{cut}", key.escape_debug())?;
    }
    for entry in entries {
        writeln!(out, "{}: {entry}", entry.name().escape_debug())?;
        if entry.kind() == Kind::Ragged {
            for (depth, lengths) in measure(&reader, entry)?.iter().enumerate() {
                let label = if depth == 0 {
                    "row lengths".into()
                } else {
                    format!("lengths on axis {}", depth + 1)
                };
                write!(out, "  {label}: {lengths}")?;
            }
        }
    }
    for other in reader.unreadable().iter().filter(|_| name.is_none()) {
        writeln!(out, "{}: not a tensor ({})", other.name.escape_debug(), other.reason)?;
    }
    Ok(())
}

/// The lengths along each ragged dimension, with nulls skipped.
fn measure(reader: &Reader, entry: &Entry) -> Outcome<Vec<Lengths>> {
    let mut levels = Vec::new();
    let (backend, load) = (Parallel::new(), Load::new().name(entry.name()).nulls(Nulls::Skip));
    for rows in load.chunks(&backend, reader)? {
        let Stored::Ragged(rows) = rows? else { continue };
        levels.resize_with(rows.nested_row_splits().len(), Lengths::default);
        for (lengths, splits) in levels.iter_mut().zip(rows.nested_row_splits()) {
            splits.as_slice().windows(2).for_each(|row| lengths.add((row[1] - row[0]) as u64));
        }
    }
    Ok(levels)
}
