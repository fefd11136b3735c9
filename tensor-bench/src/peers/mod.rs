//! The comparison with peers: they and we take turns on the same inputs, with as many threads.

mod python;
pub(crate) mod results;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use crate::contender::Contender;
use crate::error::{Context, Result};
use crate::filter::select;
use crate::table::{Column, Table};
use crate::timing::{format_time, race};
use crate::workloads::{Case, Size, WORKLOADS, Workload};
use crate::{folders, machine};
use python::Worker;
pub use results::Comparison;
use results::Setup;

/// How long each contender is timed in a run. Longer would steady the medians and slow the run.
const BUDGET: Duration = Duration::from_millis(450);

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
    let mut workers = Vec::new();
    if let Some(python) = &options.python {
        let needed = workloads.iter().flat_map(|workload| workload.operation.libraries);
        for &library in BTreeSet::from_iter(needed) {
            workers.push(Worker::start(python, library, threads)?);
        }
    }

    let mut runs = vec![Vec::new(); workloads.len()];
    let mut mismatches = Vec::new();
    let table = table();
    for run in 1..=options.runs.get() {
        println!("\nRun {run} of {}, on {threads} threads\n\n{table}", options.runs);
        for (workload, runs) in workloads.iter().zip(&mut runs) {
            let comparison = compare(workload, options.size, &workers, &mut mismatches);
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
        let version = |worker: &Worker| (worker.library.module().into(), worker.version.clone());
        let versions = workers.iter().map(version).collect();
        let setup = Setup { cpu: machine::cpu(), threads, runs: options.runs.get(), versions };
        results::save(&folders::target(), &medians, &setup)?;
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
    size: Size,
    workers: &[Worker],
    mismatches: &mut Vec<String>,
) -> Result<Comparison> {
    let operation = workload.operation;
    let case = Case::new(workload, size)?;
    let workers = workers.iter().filter(|worker| operation.libraries.contains(&worker.library));
    let folder = folders::scratch()?;

    let mut candidates: Vec<(String, Box<dyn Contender>)> = Vec::new();
    for (name, prepare) in operation.loops {
        candidates.push((name.to_string(), Box::new(prepare(&case.inputs)?)));
    }
    for worker in workers.clone() {
        for (name, peer) in worker.prepare(operation.name, &case.inputs, folder.path())? {
            candidates.push((name, Box::new(peer)));
        }
    }
    let (mut names, mut peers) = (Vec::new(), Vec::new());
    for (name, mut peer) in candidates {
        match case.check(&peer.answer()?) {
            Ok(()) => {
                names.push(name);
                peers.push(peer);
            }
            Err(difference) => mismatches.push(format!("{}, {name}: {difference}", workload.name)),
        }
    }

    let [mut sequential, mut parallel] = case.on_both_backends()?;
    let mut contenders: Vec<&mut dyn Contender> = vec![&mut sequential, &mut parallel];
    let ours = contenders.len();
    contenders.extend(peers.iter_mut().map(|peer| &mut **peer as &mut dyn Contender));
    let times = race(&mut contenders, ours, BUDGET)?;
    workers.into_iter().try_for_each(Worker::release)?;
    Ok(Comparison {
        workload: workload.name.into(),
        sequential_ms: times[0],
        parallel_ms: times[1],
        peers: BTreeMap::from_iter(names.into_iter().zip(times[ours..].iter().copied())),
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
