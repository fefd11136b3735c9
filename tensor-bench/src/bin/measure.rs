//! The subcommands of the pipeline program.

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tensor_bench::probes::{latency, overhead, quick, simulation, sweep};
use tensor_bench::program::{SUBCOMMANDS, Threads};
use tensor_bench::{machine, peers, report};

#[global_allocator]
static ALLOCATOR: sweep::CountingAllocator = sweep::CountingAllocator;

#[derive(Parser)]
#[command(version, bin_name = "tensor-bench")]
struct Arguments {
    #[command(flatten)]
    threads: Threads,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Time(quick::Options),
    Peers(peers::fixed::Options),
    Report(report::Options),
    Sweep(sweep::Options),
    Simulate(simulation::Options),
    Latency(latency::Options),
    Overhead,
    Machine,
}

fn main() -> ExitCode {
    let described = SUBCOMMANDS.iter().fold(Arguments::command(), |program, (name, about)| {
        program.mut_subcommand(name, |subcommand| subcommand.about(about))
    });
    let arguments = Arguments::from_arg_matches(&described.get_matches());
    let arguments = arguments.unwrap_or_else(|error| error.exit());
    arguments.threads.run(|| match &arguments.command {
        Command::Time(options) => quick::run(options),
        Command::Peers(options) => peers::fixed::run(options),
        Command::Report(options) => report::run(options),
        Command::Sweep(options) => sweep::run(options),
        Command::Simulate(options) => simulation::run(options),
        Command::Latency(options) => latency::run(options),
        Command::Overhead => overhead::run(),
        Command::Machine => machine::run(),
    })
}
