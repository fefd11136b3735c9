//! The latest results as Markdown tables and an SVG chart.

mod chart;
mod estimates;

use std::path::PathBuf;
use std::time::SystemTime;

use clap::Args;

use crate::error::Result;
use crate::folders;
use crate::peers::Comparison;
use crate::peers::results::{self, Setup};
use crate::table::{Column, Table};
use crate::timing::{format_time, geometric_mean};
use crate::workloads::{WORKLOADS, Workload};
use chart::{Bar, Chart};
pub use estimates::Estimates;

/// Where the results are, and where the report goes.
#[derive(Args, Debug)]
pub struct Options {
    /// The folder with criterion/ and peers.json [default: Cargo's target folder]
    #[arg(long, value_name = "FOLDER")]
    results: Option<PathBuf>,
    /// The folder for performance.md and performance.svg [default: report/ among the results]
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
}

/// A workload, and the fastest of its peers.
struct Standing<'a> {
    workload: &'static Workload,
    ours: f64,
    peer: &'a str,
    theirs: f64,
}

impl<'a> Standing<'a> {
    fn of(comparison: &'a Comparison) -> Option<Self> {
        let workload = WORKLOADS.iter().find(|workload| workload.name == comparison.workload)?;
        let (peer, theirs) = *comparison.ranking().first()?;
        Some(Self { workload, ours: comparison.parallel_ms, peer, theirs })
    }

    fn ratio(&self) -> f64 {
        self.theirs / self.ours
    }

    fn is_met(&self) -> bool {
        self.workload.meets_target(self.ratio())
    }
}

/// Prints the tables, and writes them and the chart.
///
/// # Errors
///
/// If there are no results, or they cannot be read.
pub fn run(options: &Options) -> Result<()> {
    let (folder, criterion) = match &options.results {
        Some(folder) => (folder.clone(), folder.join("criterion")),
        None => (folders::target(), folders::criterion()),
    };
    let estimates = Estimates::load(&criterion, SystemTime::UNIX_EPOCH)?;
    let (comparisons, setup) = results::load(&folder)?;
    let standings = Vec::from_iter(comparisons.iter().filter_map(Standing::of));

    let mut sections = Vec::new();
    if !standings.is_empty() {
        sections.extend(["## Against the fastest peer".into(), summary(&standings)]);
        sections.extend(setup.as_ref().map(describe));
        sections.push(table(&standings).to_string());
    }
    if !estimates.is_empty() {
        sections.extend(["## Sequential and Parallel".into(), estimates.table().to_string()]);
    }
    if sections.is_empty() {
        let advice = "run `cargo bench` or tensor-bench/peers/run first";
        return Err(format!("{} holds no results: {advice}", folder.display()).into());
    }
    let markdown = sections.join("\n\n") + "\n";
    let chart = match standings.is_empty() {
        true => backend_chart(&estimates),
        false => peer_chart(&standings, setup.as_ref()),
    };
    let svg = chart.to_svg()?;

    let out = options.out.clone().unwrap_or_else(|| folder.join("report"));
    folders::write(&out.join("performance.md"), &markdown)?;
    folders::write(&out.join("performance.svg"), &svg)?;
    print!("{markdown}");
    eprintln!("\nWrote performance.md and performance.svg in {}", out.display());
    Ok(())
}

fn summary(standings: &[Standing<'_>]) -> String {
    let mean = geometric_mean(&Vec::from_iter(standings.iter().map(Standing::ratio)));
    let faster = standings.iter().filter(|standing| standing.ratio() > 1.0).count();
    let met = standings.iter().filter(|standing| standing.is_met()).count();
    format!(
        "A ratio is the fastest peer's time over ours on `Parallel`, and their geometric mean is \
         {mean:.2}.\nOf {} workloads, ours is the faster on {faster} and meets the target on {met}.",
        standings.len()
    )
}

fn describe(setup: &Setup) -> String {
    let versions = setup.versions.iter().map(|(name, version)| format!("{name} {version}"));
    let peers = Vec::from_iter(versions.chain(["rayon loops".into()])).join(", ");
    let runs = match setup.runs {
        1 => "One run".into(),
        runs => format!("Medians of {runs} runs"),
    };
    format!("{runs} on {}, with {} threads.\nPeers: {peers}.", setup.cpu, setup.threads)
}

fn table(standings: &[Standing<'_>]) -> Table {
    let mut table = Table::new([
        Column::text("Workload", 0),
        Column::text("Work", 0),
        Column::number("Ours"),
        Column::text("Fastest peer", 0),
        Column::number("Its time"),
        Column::number("Ratio"),
        Column::number("Target"),
        Column::text("Met", 0),
    ]);
    for standing in standings {
        table.push([
            format!("`{}`", standing.workload.name),
            standing.workload.work.into(),
            format_time(standing.ours),
            standing.peer.into(),
            format_time(standing.theirs),
            format!("{:.2}", standing.ratio()),
            standing.workload.target.map(|target| format!("{target:.1}")).unwrap_or_default(),
            if standing.is_met() { "yes" } else { "**no**" }.into(),
        ]);
    }
    table
}

fn peer_chart(standings: &[Standing<'_>], setup: Option<&Setup>) -> Chart {
    let bar = |standing: &Standing<'_>| {
        let library = standing.peer.split_once(" (").map_or(standing.peer, |(library, _)| library);
        Bar {
            name: standing.workload.name.into(),
            ratio: standing.ratio(),
            target: standing.workload.target,
            note: format!("{library}, {}", format_time(standing.theirs)),
        }
    };
    let machine = setup.map(|setup| format!(" {} threads on {}.", setup.threads, setup.cpu));
    Chart {
        title: "Times as fast as the fastest peer",
        subtitle: format!(
            "Longer is better. A black mark is the target.{}",
            machine.unwrap_or_default()
        ),
        notes: "Fastest peer",
        bars: standings.iter().map(bar).collect(),
    }
}

fn backend_chart(estimates: &Estimates) -> Chart {
    let bars = estimates.speed_ups().map(|(name, size, ratio)| Bar {
        name: name.into(),
        ratio,
        target: None,
        note: size.to_string(),
    });
    Chart {
        title: "Speed-up of Parallel over Sequential",
        subtitle: "Longer is better. Medians from cargo bench.".into(),
        notes: "Size",
        bars: bars.collect(),
    }
}
