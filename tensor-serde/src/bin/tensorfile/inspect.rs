//! `tensorfile inspect`.

use std::io::{self, BufWriter, Write};

use indicatif::HumanBytes;
use tensor_serde::{Column, Entry, Kind, Load, Nulls, Parallel, Reader, Result, Stored};

use crate::Outcome;
use crate::input::Input;
use crate::lengths::Lengths;
use crate::terminal::{escaped, in_command_terms};

/// Other tools keep whole schemas in the metadata, which would bury the rest.
const SHOWN_CHARACTERS: usize = 100;
/// The lengths of each column take a pass over the file, so only this many have theirs shown.
const MEASURED_COLUMNS: usize = 32;

pub fn inspect(input: &Input, name: Option<&str>) -> Outcome {
    let (reader, mut out) = (input.open()?, BufWriter::new(io::stdout().lock()));
    let columns = match name {
        Some(name) => vec![Column::Tensor(reader.entry(name)?)],
        None => reader.columns().collect(),
    };
    write!(out, "{}: {}", input.shown(), reader.format())?;
    match std::fs::metadata(&input.path).ok().filter(|_| !input.is_piped()) {
        Some(file) if file.is_file() => writeln!(out, ", {}", HumanBytes(file.len()))?,
        Some(folder) if folder.is_dir() => writeln!(out, ", a folder")?,
        _ => writeln!(out)?,
    }
    for (key, value) in reader.metadata() {
        let shown = String::from_iter(value.chars().take(SHOWN_CHARACTERS));
        let cut = if shown.len() < value.len() { "..." } else { "" };
        writeln!(out, "  {} = {shown:?}{cut}", key.escape_debug())?;
    }
    let mut ragged = 0;
    for column in columns {
        let name = column.name().escape_debug();
        if let Column::Unreadable(other) = column {
            writeln!(out, "{name}: not a tensor ({})", escaped(&other.reason))?;
        }
        let Column::Tensor(entry) = column else { continue };
        writeln!(out, "{name}: {entry}")?;
        if let Some(doubt) = entry.doubt() {
            writeln!(out, "  in doubt: {}", in_command_terms(doubt))?;
        } else if matches!(entry.kind(), Kind::Ragged | Kind::RaggedStrings) {
            ragged += 1;
            if ragged > MEASURED_COLUMNS {
                writeln!(out, "  row lengths: shown with --name")?;
                continue;
            }
            out.flush()?;
            for (depth, lengths) in measure(&reader, entry)?.iter().enumerate() {
                match depth {
                    0 => write!(out, "  row lengths: {lengths}")?,
                    _ => write!(out, "  lengths on axis {}: {lengths}", depth + 1)?,
                }
            }
        }
    }
    Ok(out.flush()?)
}

/// The lengths along each ragged dimension, with nulls skipped.
fn measure(reader: &Reader, entry: &Entry) -> Result<Vec<Lengths>> {
    let mut levels = Vec::new();
    let (backend, load) = (Parallel::new(), Load::new().name(entry.name()).nulls(Nulls::Skip));
    for rows in load.chunks(&backend, reader)? {
        let rows = rows?;
        let all = match &rows {
            Stored::Ragged(rows) => rows.nested_row_splits(),
            Stored::RaggedStrings(rows) => rows.nested_row_splits(),
            _ => continue,
        };
        levels.resize_with(all.len(), Lengths::default);
        for (lengths, splits) in levels.iter_mut().zip(all) {
            splits.as_slice().windows(2).for_each(|row| lengths.add((row[1] - row[0]) as u64));
        }
    }
    Ok(levels)
}
