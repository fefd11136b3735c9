//! The latest results as Markdown tables and an SVG chart.

mod chart;
mod drawn;
mod estimates;
mod fixed;
mod publish;

use std::path::PathBuf;
use std::time::SystemTime;

use clap::Args;

use crate::drawn::results::Record;
use crate::error::Result;
use crate::folders;
use crate::peers::results;
use chart::{Bar, Chart};
pub use estimates::Estimates;
use fixed::Standing;

/// Where the results are, and where the report goes.
#[derive(Args, Debug)]
pub struct Options {
    /// The folder with criterion/, drawn/ and peers.json [default: Cargo's target folder]
    #[arg(long, value_name = "FOLDER")]
    results: Option<PathBuf>,
    /// The seeds of the drawn workloads to show, such as 1,2,3 [default: all that have results]
    #[arg(long, value_delimiter = ',')]
    seeds: Vec<u64>,
    /// The folder for performance.md and performance.svg [default: report/ among the results]
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// Also puts the figures and the chart in the README and docs/ of this checkout
    #[arg(long, value_name = "FOLDER")]
    publish: Option<PathBuf>,
}

/// A part of the report.
struct Section {
    /// What the documents' markers call it.
    name: &'static str,
    title: &'static str,
    markdown: String,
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
    let seeds = drawn::Seeds::new(Record::load(&folder, &options.seeds)?)?;

    let mut sections = Vec::from_iter(seeds.iter().flat_map(drawn::Seeds::sections));
    if !standings.is_empty() {
        let markdown = fixed::markdown(&standings, setup.as_ref());
        sections.push(Section { name: "fixed", title: "Fixed workloads", markdown });
    }
    if !estimates.is_empty() {
        let markdown = estimates.table().to_string();
        sections.push(Section { name: "backends", title: "Sequential and Parallel", markdown });
    }
    if sections.is_empty() {
        let advice = "run `cargo bench` or tensor-bench/peers/run first";
        return Err(format!("{} holds no results: {advice}", folder.display()).into());
    }
    let chart = match &seeds {
        Some(seeds) => seeds.chart(),
        None if standings.is_empty() => backend_chart(&estimates),
        None => fixed::chart(&standings, setup.as_ref()),
    };
    let svg = chart.to_svg()?;
    let titled = sections.iter().map(|part| format!("## {}\n\n{}\n", part.title, part.markdown));
    let markdown = Vec::from_iter(titled).join("\n");

    let out = options.out.clone().unwrap_or_else(|| folder.join("report"));
    folders::write(&out.join("performance.md"), &markdown)?;
    folders::write(&out.join("performance.svg"), &svg)?;
    print!("{markdown}");
    eprintln!("\nWrote performance.md and performance.svg in {}", out.display());
    match &options.publish {
        Some(checkout) => publish::publish(checkout, &sections, seeds.is_some().then_some(&svg)),
        None => Ok(()),
    }
}

fn backend_chart(estimates: &Estimates) -> Chart {
    let bars = estimates.speed_ups().map(|(name, size, ratio)| Bar {
        name: name.into(),
        ratio,
        mark: None,
        points: Vec::new(),
        note: size.to_string(),
    });
    Chart {
        title: "Speed-up of Parallel over Sequential",
        subtitle: "Longer is better. Medians from cargo bench.".into(),
        notes: "Size",
        bars: bars.collect(),
    }
}
