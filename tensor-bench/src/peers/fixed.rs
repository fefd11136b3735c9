//! The fixed workloads beside their peers.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::{Comparison, Roster, results};
use crate::error::{Context, Result};
use crate::filter::select;
use crate::folders;
use crate::table::{Column, Table};
use crate::timing::format_time;
use crate::workloads::{Case, Size, WORKLOADS, Workload};

/// What to compare, and with whom.
#[derive(Args, Debug)]
pub struct Options {
    /// Workloads, or parts of their names [default: all]
    names: Vec<String>,
    /// A Python that has peers/requirements.txt [default: compare with the rayon loops only]
    #[arg(long, value_name = "PROGRAM")]
    python: Option<PathBuf>,
    /// Repeats everything, and keeps the median of each time
    #[arg(long, default_value = "1")]
    runs: NonZeroUsize,
    /// The size of the workloads. Results are saved only for the full one
    #[arg(long, default_value = "full")]
    size: Size,
    /// How long to time each contender in a run
    #[arg(long, default_value = "300")]
    milliseconds: u32,
}

/// Runs the comparison, prints it and saves it.
///
/// # Errors
///
/// If a peer's result differs from ours. The others' times are still printed and saved.
pub fn run(options: &Options) -> Result<()> {
    let with_peers = WORKLOADS.iter().filter(|workload| workload.target.is_some());
    let workloads = select(with_peers, |workload| workload.name, &options.names)?;
    let threads = rayon::current_num_threads();
    let mut roster = Roster::new(options.python.as_deref())?;

    let mut runs = vec![Vec::new(); workloads.len()];
    let mut mismatches = Vec::new();
    let table = table();
    for run in 1..=options.runs.get() {
        println!("\nRun {run} of {}, on {threads} threads\n\n{table}", options.runs);
        for (workload, runs) in workloads.iter().zip(&mut runs) {
            let comparison = compare(workload, options, &mut roster, &mut mismatches);
            let comparison = comparison.context(workload.name)?;
            println!("{}", table.line(cells(workload, &comparison)));
            runs.push(comparison);
        }
    }
    let medians = Vec::from_iter(runs.iter().map(|runs| Comparison::median_of(runs)));
    if options.runs.get() > 1 {
        println!("\nMedians of {} runs\n\n{table}", options.runs);
        for (workload, comparison) in workloads.iter().zip(&medians) {
            println!("{}", table.line(cells(workload, comparison)));
        }
    }

    if options.size == Size::Full {
        results::save(&folders::target(), &medians, &roster.setup(options.runs.get()))?;
    }
    match mismatches.is_empty() {
        true => Ok(()),
        false => {
            Err(format!("these peers' results differ from ours:\n{}", mismatches.join("\n")).into())
        }
    }
}

/// Times ours and each peer that agrees with it, and adds the others to `mismatches`.
fn compare(
    workload: &Workload,
    options: &Options,
    roster: &mut Roster,
    mismatches: &mut Vec<String>,
) -> Result<Comparison> {
    let (mut case, folder) = (Case::new(workload, options.size)?, folders::scratch()?);
    case.inputs.settings.set("folder", folder.path().display());
    let field = roster.enter(workload.operation.name, &case.inputs)?;
    let budget = Duration::from_millis(options.milliseconds.into());
    let outcome =
        field.race(&mut case.on_both_backends()?, &|answer| case.check(answer), budget)?;
    mismatches.extend(outcome.left_out.iter().map(|peer| format!("{}, {peer}", workload.name)));
    Ok(Comparison {
        workload: workload.name.into(),
        sequential_ms: outcome.ours[0],
        parallel_ms: outcome.ours[1],
        peers: outcome.peers,
    })
}

fn table() -> Table {
    let numbers = ["Sequential", "Parallel", "Ratio", "Target"].map(Column::number);
    let rest = [Column::text("Met", 0), Column::text("Peers, fastest first", 0)];
    Table::new([Column::text("Workload", 16)].into_iter().chain(numbers).chain(rest))
}

fn cells(workload: &Workload, comparison: &Comparison) -> [String; 7] {
    let peers = comparison.ranking().into_iter();
    let peers = Vec::from_iter(peers.map(|(name, time)| format!("{name} {}", format_time(time))));
    let ratio = comparison.ratio();
    [
        workload.name.into(),
        format_time(comparison.sequential_ms),
        format_time(comparison.parallel_ms),
        ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default(),
        workload.target.map(|target| format!("{target:.1}")).unwrap_or_default(),
        ratio.map_or("", |ratio| if workload.meets_target(ratio) { "yes" } else { "no" }).into(),
        peers.join("; "),
    ]
}
