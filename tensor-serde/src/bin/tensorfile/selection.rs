//! The options that say what to read.

use std::ops::Range;

use tensor_serde::{Entry, Load, Nulls, Reader, Result};

#[derive(clap::Args)]
pub struct Selection {
    /// The tensor, column or field; needed only when several qualify
    #[arg(long)]
    pub name: Option<String>,
    /// Only rows A up to but not including B, counted from 0; either may be left out
    #[arg(long, value_name = "A..B", value_parser = parse_rows)]
    pub rows: Option<Range<usize>>,
    /// What to do with nulls
    #[arg(long, value_enum, default_value = "error")]
    nulls: OnNull,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum OnNull {
    /// Stop, and name the row
    Error,
    /// Make a null row empty, and drop a null element
    Skip,
}

impl Selection {
    pub fn entry<'r>(&self, reader: &'r Reader) -> Result<&'r Entry> {
        self.name.as_deref().map_or_else(|| reader.only_entry(), |name| reader.entry(name))
    }

    /// The selected rows. As in Python, a range may reach past the end.
    pub fn range(&self, reader: &Reader) -> Result<Range<usize>> {
        let rows = self.entry(reader)?.nrows();
        Ok(self.rows.as_ref().map_or(0..rows, |range| range.start.min(rows)..range.end.min(rows)))
    }

    pub fn load(&self, reader: &Reader) -> Result<Load> {
        let mut load = Load::new().nulls(match self.nulls {
            OnNull::Error => Nulls::Error,
            OnNull::Skip => Nulls::Skip,
        });
        if let Some(name) = &self.name {
            load = load.name(name);
        }
        Ok(if self.rows.is_some() { load.rows(self.range(reader)?) } else { load })
    }
}

fn parse_rows(text: &str) -> Result<Range<usize>, String> {
    let bound = |text: &str, default| match text.trim() {
        "" => Ok(default),
        number => number.parse().map_err(|_| format!("`{number}` is not a row number")),
    };
    let (start, end) =
        text.split_once("..").ok_or("expected a range such as 10..20, 10.. or ..20")?;
    Ok(bound(start, 0)?..bound(end, usize::MAX)?)
}
