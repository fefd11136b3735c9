//! The options that say what to read.

use std::ops::Range;

use tensor_serde::{Column, DType, Entry, Fill, Format, Load, LoadRecords, Nulls, Reader, Result};

use crate::Outcome;

#[derive(clap::Args)]
pub struct Selection {
    /// The tensor, column or field; needed only when several qualify; repeat it for several columns
    #[arg(long)]
    name: Vec<String>,
    /// Every column
    #[arg(long, conflicts_with = "name")]
    all: bool,
    /// Only rows A up to but not including B, counted from 0; either may be left out
    #[arg(long, value_name = "A..B", value_parser = parse_rows)]
    rows: Option<Range<usize>>,
    /// What to do with nulls
    #[arg(long, value_enum, default_value = "error")]
    nulls: OnNull,
    /// Put this number or string in place of nulls; repeat it for one of each
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    fill: Vec<String>,
    /// Convert the numbers to bool, i8 to i64, u8 to u64, f16, bf16, f32 or f64; a value that does not fit is an error
    #[arg(long)]
    pub dtype: Option<DType>,
    /// Read a table's cells as strings: all that are selected, or with --text=A,B those columns
    #[arg(long, value_name = "A,B,..", num_args = 0.., require_equals = true, value_delimiter = ',')]
    text: Option<Vec<String>>,
    /// Shuffle the rows with this seed
    #[arg(long, value_name = "SEED")]
    shuffle: Option<u64>,
    /// How many rows are shuffled together
    #[arg(long, value_name = "ROWS", default_value = "100000", requires = "shuffle")]
    window: usize,
    /// Only the share of worker I, from 0, of N
    #[arg(long, value_name = "I/N", value_parser = parse_worker)]
    worker: Option<(usize, usize)>,
    /// Leave out this many of the rows that the other options give
    #[arg(long, value_name = "ROWS")]
    resume: Option<usize>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum OnNull {
    /// Stop, and name the row
    Error,
    /// Make a null list empty, and drop a null element; a null row is dropped from all columns
    Skip,
}

impl Selection {
    /// Whether several columns may be selected, so that a row is an object.
    pub fn is_several(&self) -> bool {
        self.all || self.name.len() > 1
    }

    /// Whether it takes [`records`](Self::records), and cannot be one [`load`](Self::load).
    pub fn needs_records(&self) -> bool {
        self.is_several()
            || self.shuffle.is_some()
            || self.worker.is_some()
            || self.resume.is_some()
    }

    pub fn entries<'r>(&self, reader: &'r Reader) -> Result<Vec<&'r Entry>> {
        match self.name.as_slice() {
            [] if self.all => Ok(readable(reader).collect()),
            [] => reader.only_entry().map(|only| vec![only]),
            names => names.iter().map(|name| reader.entry(name)).collect(),
        }
    }

    /// The selected rows. As in Python, a range may reach past the end.
    pub fn range(&self, entries: &[&Entry]) -> Range<usize> {
        let rows = entries.first().map_or(0, |entry| entry.nrows());
        self.rows.as_ref().map_or(0..rows, |range| range.start.min(rows)..range.end.min(rows))
    }

    /// How many rows there are to read, if no null is skipped.
    pub fn count(&self, entries: &[&Entry]) -> usize {
        let workers = self.worker.map_or(1, |(_, workers)| workers.max(1));
        self.range(entries).len().div_ceil(workers).saturating_sub(self.resume.unwrap_or(0))
    }

    pub fn load(&self, entry: &Entry) -> Outcome<Load> {
        if entry.kind().is_quantized() && self.dtype.is_some_and(|dtype| dtype != DType::F32) {
            return Err(format!("an {} table converts only to --dtype f32", entry.kind()).into());
        }
        let mut load = Load::new().name(entry.name()).nulls(self.nulls());
        load = self.fills(&[entry]).fold(load, Load::fill);
        load =
            self.dtype.filter(|_| !entry.kind().is_quantized()).into_iter().fold(load, Load::dtype);
        load = if self.is_text(entry) { load.text() } else { load };
        Ok(if self.rows.is_some() { load.rows(self.range(&[entry])) } else { load })
    }

    pub fn records(&self, reader: &Reader, entries: &[&Entry]) -> LoadRecords {
        let mut load = match self.all {
            true => LoadRecords::all(),
            false => LoadRecords::new(entries.iter().map(|entry| entry.name())),
        };
        load = self
            .fills(entries)
            .fold(load.nulls(self.nulls()).rows(self.range(entries)), LoadRecords::fill);
        load = self.text.iter().flatten().fold(load, LoadRecords::text_column);
        for entry in entries {
            // Among several columns, strings stay strings.
            let is_numbers = !entry.kind().is_text() || entries.len() == 1;
            load = match self.dtype {
                _ if self.is_text(entry) && reader.format() == Format::Csv => {
                    load.text_column(entry.name())
                }
                Some(dtype) if is_numbers => load.dtype_column(entry.name(), dtype),
                _ => load,
            };
        }
        load = self.shuffle.into_iter().fold(load, |load, seed| load.shuffle(seed, self.window));
        let (worker, workers) = self.worker.unwrap_or((0, 1));
        load.worker(worker, workers).resume(self.resume.unwrap_or(0))
    }

    fn nulls(&self) -> Nulls {
        match self.nulls {
            OnNull::Error => Nulls::Error,
            OnNull::Skip => Nulls::Skip,
        }
    }

    fn is_text(&self, entry: &Entry) -> bool {
        self.text
            .as_ref()
            .is_some_and(|names| names.is_empty() || names.iter().any(|name| name == entry.name()))
    }

    /// What looks like a number is one, unless there are only strings to fill.
    fn fills(&self, entries: &[&Entry]) -> impl Iterator<Item = Fill> {
        let stays_text =
            |entry: &&Entry| self.is_text(entry) || entry.kind().is_text() && self.dtype.is_none();
        let only_strings = entries.iter().all(stays_text);
        self.fill.iter().map(move |text| {
            let number = (text.parse::<i64>().map(Fill::from).ok())
                .or_else(|| text.parse::<u64>().map(Fill::from).ok())
                .or_else(|| text.parse::<f64>().map(Fill::from).ok())
                .or_else(|| text.parse::<bool>().map(Fill::from).ok());
            number.filter(|_| !only_strings).unwrap_or_else(|| text.as_str().into())
        })
    }
}

/// Every column that can be read.
pub fn readable(reader: &Reader) -> impl Iterator<Item = &Entry> {
    reader
        .columns()
        .filter_map(|column| if let Column::Tensor(entry) = column { Some(entry) } else { None })
}

fn parse_worker(text: &str) -> Result<(usize, usize), &'static str> {
    let pair = text.split_once('/').and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
    pair.ok_or("expected a worker and their number, such as 0/4")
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
