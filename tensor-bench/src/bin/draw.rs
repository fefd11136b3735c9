//! The program behind `tensor-bench/peers/run --draw`.

use std::process::ExitCode;

use clap::Parser;
use tensor_bench::drawn;
use tensor_bench::program::Threads;

/// Draws five workloads of each family from a seed, and times them beside their peers.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    options: drawn::Options,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    arguments.threads.run(|| drawn::run(&arguments.options))
}
