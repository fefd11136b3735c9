//! The file to read, and the options that say how it is written.

use std::io;
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tensor_serde::{Format, Open, Parallel, Reader};

use crate::Outcome;
use crate::terminal::escaped;

#[derive(clap::Args)]
pub struct Input {
    /// A file, a folder of part files, or - for standard input
    #[arg(value_name = "FILE")]
    pub path: PathBuf,
    /// The format of a file that has no signature, if its name and content do not show it
    #[arg(long, value_enum, help_heading = "Input")]
    format: Option<Unsigned>,
    /// A table's first row names its columns
    #[arg(long, help_heading = "Input")]
    header: bool,
    /// A table's first row is data, and its columns are column_1, column_2 and so on
    #[arg(long, conflicts_with = "header", help_heading = "Input")]
    no_header: bool,
    /// Names for all of a table's columns; its first row is then data, unless there is --header
    #[arg(long, value_name = "A,B,..", value_delimiter = ',', help_heading = "Input")]
    column_names: Vec<String>,
    /// The character between a table's cells, or: tab, space, none
    #[arg(long, value_name = "CHARACTER", value_parser = parse_separator, help_heading = "Input")]
    separator: Option<u8>,
    /// Double quotes in a table are characters like any other
    #[arg(long, help_heading = "Input")]
    no_quotes: bool,
    /// How many lines precede a table
    #[arg(long, value_name = "N", help_heading = "Input")]
    skip_lines: Option<usize>,
    /// A table's numbers are written like 1.234,5
    #[arg(long, help_heading = "Input")]
    decimal_comma: bool,
    /// A table's numbers are written like 1,234.5
    #[arg(long, conflicts_with = "decimal_comma", help_heading = "Input")]
    decimal_point: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Unsigned {
    /// One JSON document that lists the rows
    Json,
    /// A JSON value for each row
    Jsonl,
    /// A table, with any separator
    Csv,
    /// GloVe's, word2vec's or fastText's text
    Words,
    /// word2vec's binary form
    BinaryWords,
    Fvecs,
    Ivecs,
    Bvecs,
}

impl From<Unsigned> for Format {
    fn from(format: Unsigned) -> Self {
        match format {
            Unsigned::Json => Self::Json,
            Unsigned::Jsonl => Self::JsonLines,
            Unsigned::Csv => Self::Csv,
            Unsigned::Words => Self::WordVectors,
            Unsigned::BinaryWords => Self::BinaryWordVectors,
            Unsigned::Fvecs => Self::Fvecs,
            Unsigned::Ivecs => Self::Ivecs,
            Unsigned::Bvecs => Self::Bvecs,
        }
    }
}

impl Input {
    pub fn open(&self) -> Outcome<Reader> {
        let either = |yes: bool, no: bool| (yes || no).then_some(yes);
        let names = Some(&self.column_names).filter(|names| !names.is_empty());
        let mut open = Open::new();
        open = self.format.into_iter().map(Format::from).fold(open, Open::format);
        open = either(self.header, self.no_header).into_iter().fold(open, Open::header);
        open = names.into_iter().fold(open, Open::column_names);
        open = self.separator.into_iter().fold(open, Open::separator);
        open = either(false, self.no_quotes).into_iter().fold(open, Open::quotes);
        open = self.skip_lines.into_iter().fold(open, Open::skip_lines);
        open = either(self.decimal_comma, self.decimal_point)
            .into_iter()
            .fold(open, Open::decimal_comma);
        if self.is_piped() {
            return Ok(open.read(&Parallel::new(), io::stdin().lock())?);
        }
        let bar = progress_bar(0, "files opened")?;
        Ok(open.run_with_progress(&Parallel::new(), &self.path, |_, all| {
            bar.set_length(all as u64);
            bar.inc(1);
        })?)
    }

    pub fn is_piped(&self) -> bool {
        self.path.as_os_str() == "-"
    }

    pub fn shown(&self) -> String {
        escaped(self.path.display())
    }
}

/// It is drawn only on a terminal, and only once it moves.
pub fn progress_bar(len: usize, unit: &str) -> Outcome<ProgressBar> {
    let template = format!("{{wide_bar}} {{human_pos}}/{{human_len}} {unit}, {{eta}} left");
    let style = ProgressStyle::with_template(&template)?;
    Ok(ProgressBar::new(len as u64).with_style(style).with_finish(ProgressFinish::AndClear))
}

fn parse_separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        b"none" => Ok(b'\n'),
        &[character] => Ok(character),
        _ => Err("expected one ASCII character, or: tab, space, none"),
    }
}
