//! The pipeline program. Its subcommands are another program's, which is built when one is asked for.

mod learning;
mod pipeline;
mod source;

use std::env;
use std::process::ExitCode;

use clap::{Command, Parser};
use tensor_bench::program::{self, SUBCOMMANDS, Threads};

/// Runs CSV records -> words -> ids -> a trained table -> int4 -> search, and then ragged ids -> disk ->
/// sharded lookup -> scores -> top-k -> scatter, on the Sequential and the Parallel backend. It times
/// each stage, and checks that the results are identical. Given files, it runs only the second half.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
#[command(subcommands = SUBCOMMANDS.map(|(name, about)| Command::new(name).about(about)))]
struct Arguments {
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    pipeline: pipeline::Options,
}

fn main() -> ExitCode {
    let subject = env::args_os().skip(1).find(|word| word != "help");
    if subject.is_some_and(|word| SUBCOMMANDS.iter().any(|(name, _)| word == *name)) {
        return program::hand_to_measure();
    }
    let arguments = Arguments::parse();
    arguments.threads.run(|| pipeline::run(&arguments.pipeline))
}
