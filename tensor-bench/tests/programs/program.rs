//! Running the program as a user does.

use std::path::Path;
use std::process::{Command, Output};

use tempfile::TempDir;

/// An empty folder to run the program in.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Runs the pipeline program, or `draw` if the arguments start with `--draw`.
    pub fn run(&self, arguments: &str) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// It is given the other programs as the tests built them, and so never calls Cargo.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(match arguments.starts_with("--draw") {
            true => env!("CARGO_BIN_EXE_draw"),
            false => env!("CARGO_BIN_EXE_tensor-bench"),
        });
        command.env("TENSOR_BENCH_MEASURE", env!("CARGO_BIN_EXE_measure"));
        #[cfg(feature = "loops")]
        command.env("TENSOR_BENCH_LOOPS", env!("CARGO_BIN_EXE_loops"));
        command.current_dir(self.path()).args(arguments.split_whitespace());
        command
    }

    /// What a run that must succeed prints.
    #[track_caller]
    pub fn output(&self, arguments: &str) -> String {
        let output = self.run(arguments);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Asserts that a run fails, without a panic, and with an error that holds `expected`.
    #[track_caller]
    pub fn assert_refuses(&self, arguments: &str, expected: &str) {
        let output = self.run(arguments);
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(
            matches!(output.status.code(), Some(1 | 2)),
            "`{arguments}`: {}: {error}",
            output.status
        );
        assert!(error.contains(expected), "`{arguments}` gave: {error}");
    }
}

/// The cells of each table row whose first cell is `name`.
pub fn rows<'a>(output: &'a str, name: &str) -> Vec<Vec<&'a str>> {
    let lines = output.lines().filter_map(|line| line.strip_prefix('|')?.strip_suffix('|'));
    let rows = lines.map(|line| Vec::from_iter(line.split('|').map(str::trim)));
    rows.filter(|cells| cells[0] == name).collect()
}

/// Whether a module of `peers/families` names `operation`.
pub fn has_a_library(operation: &str) -> bool {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/peers/families")).unwrap();
    let mut modules = files.filter_map(|file| std::fs::read_to_string(file.unwrap().path()).ok());
    modules.any(|module| module.contains(&format!("\"{operation}\"")))
}
