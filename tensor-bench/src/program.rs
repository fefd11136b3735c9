//! What the programs share, and how one starts another that may have to be built first.
//!
//! `TENSOR_BENCH_MEASURE` and `TENSOR_BENCH_LOOPS` name a program that is built already.

use std::env;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use clap::Args;

use crate::error::{Context, Result};
use crate::folders;

/// This crate's folder.
pub const HOME: &str = env!("CARGO_MANIFEST_DIR");

/// The subcommands of `measure`, which the pipeline program lists and hands on.
pub const SUBCOMMANDS: [(&str, &str); 8] = [
    ("time", "Times workloads on both backends, in about a second each"),
    ("peers", "Times workloads beside their peers. tensor-bench/peers/run installs those"),
    ("report", "Turns the latest results of `cargo bench` and the peers into tables and a chart"),
    ("sweep", "Varies width, k, order, skew, axis, type and size, and flags cliffs"),
    ("simulate", "Simulates a machine with 64 threads"),
    ("latency", "Measures requests of several sizes, idle and beside batch jobs"),
    ("overhead", "Measures a large graph beside its direct calls"),
    ("machine", "Measures this machine's memory bandwidth and peak arithmetic"),
];

/// More would only exhaust the system's threads.
const MOST_THREADS: i64 = 4096;

// The option that every program has. Clap would take a doc comment for the program's own.
#[expect(missing_docs)]
#[derive(Args, Debug)]
pub struct Threads {
    /// The threads of the Parallel backend, and of any peers [default: one for each core]
    #[arg(long, global = true, value_parser = clap::value_parser!(u16).range(1..=MOST_THREADS))]
    threads: Option<u16>,
}

impl Threads {
    /// Starts the pool, runs `main`, and prints its error.
    pub fn run(&self, main: impl FnOnce() -> Result<()>) -> ExitCode {
        if cfg!(debug_assertions) {
            eprintln!("warning: this is a debug build, so its times mean little; add --release");
        }
        exit(self.start().and_then(|()| main()).map(|()| ExitCode::SUCCESS))
    }

    fn start(&self) -> Result<()> {
        let Some(threads) = self.threads else { return Ok(()) };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global();
        pool.context(format_args!("cannot start {threads} threads"))
    }
}

fn exit(outcome: Result<ExitCode>) -> ExitCode {
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn cargo(verb: &str, manifest: &str, target: PathBuf) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo
        .args([verb, "--manifest-path", &format!("{HOME}/{manifest}"), "--target-dir"])
        .arg(target);
    cargo
}

/// Runs `measure` with this program's arguments, built in this program's profile.
pub fn hand_to_measure() -> ExitCode {
    let mut measure = env::var_os("TENSOR_BENCH_MEASURE").map(Command::new).unwrap_or_else(|| {
        let mut cargo = cargo("run", "Cargo.toml", folders::target());
        cargo.args(["--profile", if cfg!(debug_assertions) { "dev" } else { "release" }]);
        cargo.args(["--features", "measure", "--bin", "measure", "--"]);
        cargo
    });
    let status = measure.args(env::args_os().skip(1)).status();
    let code = status.map(|status| status.code().map_or(ExitCode::FAILURE, |n| (n as u8).into()));
    exit(code.context(measure.get_program().display()))
}

/// The program that runs the rayon loops, built for this machine's processor.
pub(crate) fn loops() -> Result<PathBuf> {
    if let Some(program) = env::var_os("TENSOR_BENCH_LOOPS") {
        return Ok(program.into());
    }
    let target = folders::target().join("loops");
    let mut cargo = cargo("build", "peers/loops/Cargo.toml", target.clone());
    cargo.arg("--release").env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-cpu=native");
    match cargo.status().context("cargo")?.success() {
        true => Ok(target.join("release/loops")),
        false => Err("the loops could not be built".into()),
    }
}
