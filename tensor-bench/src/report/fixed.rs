//! The fixed workloads beside their peers.

use super::chart::{Bar, Chart};
use crate::peers::results::Setup;
use crate::peers::{Comparison, is_library};
use crate::table::{Column, Table};
use crate::timing::{format_time, geometric_mean};
use crate::workloads::{WORKLOADS, Workload};

/// A workload, and the fastest of its peers.
pub(super) struct Standing<'a> {
    workload: &'static Workload,
    ours: f64,
    peer: &'a str,
    theirs: f64,
    /// The ratio if the loops are left out.
    by_libraries: Option<f64>,
}

impl<'a> Standing<'a> {
    pub(super) fn of(comparison: &'a Comparison) -> Option<Self> {
        let workload = WORKLOADS.iter().find(|workload| workload.name == comparison.workload)?;
        let (peer, theirs) = *comparison.ranking().first()?;
        let library = comparison.ranking().into_iter().find(|(name, _)| is_library(name));
        let by_libraries = library.map(|(_, time)| time / comparison.parallel_ms);
        Some(Self { workload, ours: comparison.parallel_ms, peer, theirs, by_libraries })
    }

    fn ratio(&self) -> f64 {
        self.theirs / self.ours
    }

    fn is_met(&self) -> bool {
        self.workload.meets_target(self.ratio())
    }
}

pub(super) fn markdown(standings: &[Standing<'_>], setup: Option<&Setup>) -> String {
    let parts =
        [Some(summary(standings)), setup.map(Setup::describe), Some(table(standings).to_string())];
    Vec::from_iter(parts.into_iter().flatten()).join("\n\n")
}

fn summary(standings: &[Standing<'_>]) -> String {
    let mean = geometric_mean(&Vec::from_iter(standings.iter().map(Standing::ratio)));
    let faster = standings.iter().filter(|standing| standing.ratio() > 1.0).count();
    let met = standings.iter().filter(|standing| standing.is_met()).count();
    let by_libraries =
        Vec::from_iter(standings.iter().filter_map(|standing| standing.by_libraries));
    let libraries = match by_libraries.is_empty() {
        true => String::new(),
        false => format!("\nAgainst libraries alone it is {:.2}.", geometric_mean(&by_libraries)),
    };
    format!(
        "A ratio is the fastest peer's time over ours on `Parallel`, and their geometric mean is \
         {mean:.2}.{libraries}\nOf {} workloads, ours is the faster on {faster} and meets the target on {met}.",
        standings.len()
    )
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

pub(super) fn chart(standings: &[Standing<'_>], setup: Option<&Setup>) -> Chart {
    let bar = |standing: &Standing<'_>| {
        let library = standing.peer.split_once(" (").map_or(standing.peer, |(library, _)| library);
        Bar {
            name: standing.workload.name.into(),
            ratio: standing.ratio(),
            mark: standing.workload.target,
            points: Vec::new(),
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
