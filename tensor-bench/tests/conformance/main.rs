//! Runs the recorded answers of TensorFlow and PyTorch through the public API, on both backends.
//! `conformance/README.md` describes the cases.

mod args;
mod array;
mod case;
mod compare;
mod fault;
mod operations;
mod report;
mod verdicts;

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use report::Report;

#[test]
fn every_case_gets_its_recorded_answer() {
    let report = Report::of_folder(&cases_folder());
    // The harness captures only the print macros. The newline ends a line that it may have begun.
    write!(io::stdout(), "\n{report}").expect("standard output is open");
    assert!(report.failures.is_empty(), "the cases named above did not pass");
}

fn cases_folder() -> PathBuf {
    let Some(folder) = env::var_os("TENSOR_CASES") else {
        return Path::new(env!("CARGO_MANIFEST_DIR")).join("conformance/cases");
    };
    // Cargo starts a test in its package's folder, but the user means the shell's.
    let from_shell = env::var_os("PWD").map(|shell| Path::new(&shell).join(&folder));
    from_shell.filter(|path| path.is_dir()).unwrap_or_else(|| folder.into())
}
