//! The `tensorfile` command.

mod convert;
mod inspect;
mod lengths;
mod selection;

use std::error::Error;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use tensor_serde::{Parallel, Reader, Stored, write_json_lines};

use selection::Selection;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Looks into, checks and converts files of ragged and dense tensors.
///
/// It reads .tsr, NumPy (.npy, .npz), safetensors, Arrow IPC, Parquet, JSON and JSON Lines, and
/// knows an input's format by its content.
#[derive(Parser)]
#[command(name = "tensorfile", version)]
enum Command {
    /// Show names, types, shapes and the lengths of ragged rows
    Inspect {
        /// The file to describe
        file: PathBuf,
        /// Show only this tensor, column or field
        #[arg(long)]
        name: Option<String>,
    },
    /// Print each row as a JSON value, a line each
    Cat {
        /// The file to print
        file: PathBuf,
        #[command(flatten)]
        selection: Selection,
    },
    /// Write a tensor in another format or element type
    Convert(convert::Convert),
    /// Read all of a file and check it
    Verify {
        /// The file to check
        file: PathBuf,
    },
}

fn main() -> ExitCode {
    quieten_decoders();
    let outcome = match Command::parse() {
        Command::Inspect { file, name } => inspect::inspect(&file, name.as_deref()),
        Command::Cat { file, selection } => cat(&file, &selection),
        Command::Convert(convert) => convert.run(),
        Command::Verify { file } => verify(&file),
    };
    match outcome {
        Err(error) if !is_closed_pipe(&*error) => {
            // There is nobody left to tell if this fails.
            let _ = writeln!(io::stderr(), "tensorfile: {}", in_command_terms(&*error));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn cat(file: &Path, selection: &Selection) -> Outcome {
    let backend = Parallel::new();
    let reader = Reader::open_on(&backend, file)?;
    for rows in selection.load(&reader)?.chunks::<Stored>(&backend, &reader)? {
        write_json_lines(io::stdout().lock(), rows?.decode(&backend)?)?;
    }
    Ok(())
}

fn verify(file: &Path) -> Outcome {
    let backend = Parallel::new();
    let reader = Reader::open_on(&backend, file)?;
    reader.verify(&backend)?;
    if reader.entries().is_empty() && !reader.unreadable().is_empty() {
        // Nothing was read, and this says why.
        reader.only_entry()?;
    }
    let (mut out, count) = (io::stdout(), reader.entries().len());
    let plural = if count == 1 { "" } else { "s" };
    writeln!(out, "{}: ok ({}, {count} tensor{plural})", file.display(), reader.format())?;
    for other in reader.unreadable() {
        writeln!(out, "`{}` was not read: {}", other.name, other.reason)?;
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

/// Names the flag where the library speaks of an option.
fn in_command_terms(error: &dyn Error) -> String {
    const FLAGS: [(&str, &str); 4] = [
        ("pick one by name", "pick one with --name"),
        (", and nulls are not being skipped", "; --nulls skip leaves nulls out"),
        (", and overwriting is switched off", "; --force replaces it"),
        ("convert it to f32", "convert it with --dtype f32"),
    ];
    FLAGS.iter().fold(error.to_string(), |message, (option, flag)| message.replace(option, flag))
}

/// Arrow's and Parquet's decoders panic on some damaged files. The library makes that an error, and
/// this keeps the panic's own report from being printed beside it.
fn quieten_decoders() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let file = panic.location().map_or("", |location| location.file());
        if !["arrow-", "parquet-", "bytes-", "flatbuffers-"]
            .iter()
            .any(|decoder| file.contains(decoder))
        {
            report(panic);
        }
    }));
}
