//! The `tensorfile` command.

mod convert;
mod input;
mod inspect;
mod lengths;
mod selection;
mod terminal;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use tensor_serde::{Column, Parallel, Stored, write_json_lines};

use input::Input;
use selection::{Selection, readable};
use terminal::{escaped, in_command_terms, quieten_decoders};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Looks into, checks and converts files of ragged and dense tensors.
///
/// It reads .tsr, NumPy (.npy, .npz), safetensors, Arrow IPC, Parquet, JSON, JSON Lines, CSV, TSV,
/// word vectors and .fvecs, also in gzip or zstd, and folders of them. It knows an input's format by
/// its content.
#[derive(Parser)]
#[command(name = "tensorfile", version)]
enum Command {
    /// Show names, types, shapes and the lengths of ragged rows
    Inspect {
        /// Show only this tensor, column or field
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        input: Input,
    },
    /// Print each row as a JSON value, a line each
    Cat {
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        input: Input,
    },
    /// Write a tensor, or several columns, in another format or element type
    Convert(convert::Convert),
    /// Read all of a file and check it
    Verify(Input),
}

fn main() -> ExitCode {
    quieten_decoders();
    let outcome = match Command::parse() {
        Command::Inspect { input, name } => inspect::inspect(&input, name.as_deref()),
        Command::Cat { input, selection } => cat(&input, &selection),
        Command::Convert(convert) => convert.run(),
        Command::Verify(input) => verify(&input),
    };
    match outcome {
        Err(error) if !is_closed_pipe(&*error) => {
            // There is nobody left to tell if this fails.
            let _ = writeln!(io::stderr(), "tensorfile: {}", in_command_terms(error));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn cat(input: &Input, selection: &Selection) -> Outcome {
    let (backend, reader, mut out) = (Parallel::new(), input.open()?, io::stdout().lock());
    let entries = selection.entries(&reader)?;
    if !selection.needs_records() {
        for rows in selection.load(entries[0])?.chunks::<Stored>(&backend, &reader)? {
            write_json_lines(&mut out, rows?.decode(&backend)?)?;
        }
        return Ok(());
    }
    for records in selection.records(&reader, &entries).chunks(backend, &reader)? {
        match records? {
            records if selection.is_several() => records.write_json_lines(&mut out)?,
            records => records.iter().try_for_each(|(_, rows)| write_json_lines(&mut out, rows))?,
        }
    }
    Ok(())
}

fn verify(input: &Input) -> Outcome {
    let reader = input.open()?;
    reader.verify(&Parallel::new())?;
    let (mut out, count) = (io::stdout(), readable(&reader).count());
    if count == 0 && reader.columns().len() > 0 {
        // Nothing was read, and this says why.
        reader.only_entry()?;
    }
    let plural = if count == 1 { "" } else { "s" };
    writeln!(out, "{}: ok ({}, {count} tensor{plural})", input.shown(), reader.format())?;
    for column in reader.columns() {
        if let Column::Unreadable(other) = column {
            writeln!(
                out,
                "`{}` was not read: {}",
                other.name.escape_debug(),
                escaped(&other.reason)
            )?;
        }
    }
    Ok(())
}

fn is_closed_pipe(error: &(dyn Error + 'static)) -> bool {
    let mut causes = std::iter::successors(Some(error), |&error| error.source());
    causes.any(|cause| {
        cause
            .downcast_ref()
            .is_some_and(|cause: &io::Error| cause.kind() == io::ErrorKind::BrokenPipe)
    })
}
