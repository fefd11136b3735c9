//! `tensorfile inspect`.

use std::io::{self, Write};
use std::path::Path;

use indicatif::HumanBytes;
use tensor_serde::{Column, Entry, Kind, Load, Nulls, Parallel, Reader, Stored};

use crate::Outcome;
use crate::lengths::Lengths;

/// Other tools keep whole schemas in the metadata, which would bury the rest.
const SHOWN_CHARACTERS: usize = 100;

pub fn inspect(file: &Path, name: Option<&str>) -> Outcome {
    let (reader, mut out) = (Reader::open_on(&Parallel::new(), file)?, io::stdout().lock());
    let columns = match name {
        Some(name) => vec![Column::Tensor(reader.entry(name)?)],
        None => reader.columns().collect(),
    };
    let size = HumanBytes(std::fs::metadata(file)?.len());
    writeln!(out, "{}: {}, {size}", file.display(), reader.format())?;
    for (key, value) in reader.metadata() {
        let shown = String::from_iter(value.chars().take(SHOWN_CHARACTERS));
        let cut = if shown.len() < value.len() { "..." } else { "" };
        writeln!(out, "  {} = {shown:?}{cut}", key.escape_debug())?;
    }
    for column in columns {
        let name = column.name().escape_debug();
        if let Column::Unreadable(other) = column {
            writeln!(out, "{name}: not a tensor ({})", other.reason)?;
        }
        let Column::Tensor(entry) = column else { continue };
        writeln!(out, "{name}: {entry}")?;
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
