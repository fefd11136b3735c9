//! The pipeline program, and the measurements that are its subcommands.

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tensor_bench::probes::{latency, overhead, quick, simulation, sweep};
use tensor_bench::{Result, machine, peers, pipeline, report};

#[global_allocator]
static ALLOCATOR: sweep::CountingAllocator = sweep::CountingAllocator;

/// More would only exhaust the system's threads.
const MOST_THREADS: i64 = 4096;

/// Runs ragged ids -> disk -> sharded lookup -> scores -> top-k -> scatter on the Sequential and the
/// Parallel backend, times each stage, and checks that the results are identical.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
struct Arguments {
    /// The threads of the Parallel backend, and of any peers [default: one for each core]
    #[arg(long, global = true, value_parser = clap::value_parser!(u16).range(1..=MOST_THREADS))]
    threads: Option<u16>,
    #[command(flatten)]
    pipeline: pipeline::Options,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Times workloads on both backends, in about a second each
    Time(quick::Options),
    /// Times workloads beside their peers. tensor-bench/peers/run installs those and calls this
    Peers(peers::Options),
    /// Turns the latest results of `cargo bench` and of the peers into tables and a chart
    Report(report::Options),
    /// Varies width, k, order, skew, axis, type and size, and flags cliffs
    Sweep(sweep::Options),
    /// Simulates a machine with 64 threads
    Simulate(simulation::Options),
    /// Measures a small request, idle and beside a batch job
    Latency,
    /// Measures a large graph beside its direct calls
    Overhead,
    /// Measures this machine's memory bandwidth and peak arithmetic
    Machine,
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Result<()> {
    if let Some(threads) = arguments.threads {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global();
        pool.map_err(|error| format!("cannot start {threads} threads: {error}"))?;
    }
    if cfg!(debug_assertions) {
        eprintln!("warning: this is a debug build, so its times mean little; add --release");
    }
    match &arguments.command {
        None => pipeline::run(&arguments.pipeline),
        Some(Command::Time(options)) => quick::run(options),
        Some(Command::Peers(options)) => peers::run(options),
        Some(Command::Report(options)) => report::run(options),
        Some(Command::Sweep(options)) => sweep::run(options),
        Some(Command::Simulate(options)) => simulation::run(options),
        Some(Command::Latency) => latency::run(),
        Some(Command::Overhead) => overhead::run(),
        Some(Command::Machine) => machine::run(),
    }
}
