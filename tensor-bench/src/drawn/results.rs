//! The times of drawn workloads: how they are kept, and summed up by family.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::folders::{read_json, write};
use crate::peers::is_library;
use crate::peers::results::Setup;
use crate::table::{Column, Table};
use crate::timing::{format_time, geometric_mean};

const FOLDER: &str = "drawn";
/// A workload below this ratio is a loss, and not a tie.
pub(crate) const LOSS: f64 = 0.9;

/// One workload's median times, all from the same run.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Timed {
    pub(crate) seed: u64,
    pub(crate) name: String,
    pub(crate) work: String,
    pub(crate) ours_ms: f64,
    /// The milliseconds of each peer whose result agreed with ours.
    pub(crate) peers: BTreeMap<String, f64>,
    /// The other peers, each with the reason.
    pub(crate) left_out: Vec<String>,
}

/// Whom a ratio is against.
#[derive(Clone, Copy)]
pub(crate) enum Rivals {
    All,
    Libraries,
}

impl Timed {
    fn family(&self) -> &str {
        self.name.split_once('.').map_or(&self.name, |(family, _)| family)
    }

    fn fastest(&self, rivals: Rivals) -> Option<(&String, &f64)> {
        let counts = |name: &str| matches!(rivals, Rivals::All) || is_library(name);
        self.peers.iter().filter(|(name, _)| counts(name)).min_by(|a, b| a.1.total_cmp(b.1))
    }

    pub(crate) fn ratio(&self, rivals: Rivals) -> Option<f64> {
        self.fastest(rivals).map(|(_, time)| time / self.ours_ms)
    }

    /// The head of a table of workloads.
    pub(crate) fn table() -> Table {
        Table::new([
            Column::text("Seed", 0),
            Column::text("Name", 9),
            Column::number("Ours"),
            Column::number("All peers"),
            Column::number("Libraries"),
            Column::text("Fastest peer", 42),
            Column::text("Work", 0),
        ])
    }

    /// Its row in that table.
    pub(crate) fn cells(&self) -> [String; 7] {
        let fastest = self.fastest(Rivals::All);
        [
            self.seed.to_string(),
            self.name.clone(),
            format_time(self.ours_ms),
            format_ratio(self.ratio(Rivals::All)),
            format_ratio(self.ratio(Rivals::Libraries)),
            fastest
                .map(|(name, &time)| format!("{name} {}", format_time(time)))
                .unwrap_or_default(),
            self.work.clone(),
        ]
    }
}

pub(crate) fn format_ratio(ratio: Option<f64>) -> String {
    ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default()
}

/// The workloads of one family, or of all.
pub(crate) struct Group<'a> {
    pub(crate) name: &'a str,
    pub(crate) workloads: Vec<&'a Timed>,
}

impl<'a> Group<'a> {
    pub(crate) fn all(workloads: &'a [Timed]) -> Self {
        Self { name: "all", workloads: workloads.iter().collect() }
    }

    /// Each family in the order of its first workload, then all together.
    pub(crate) fn by_family(workloads: &'a [Timed]) -> Vec<Self> {
        let mut groups: Vec<Self> = Vec::new();
        for timed in workloads {
            match groups.iter_mut().find(|group| group.name == timed.family()) {
                Some(group) => group.workloads.push(timed),
                None => groups.push(Self { name: timed.family(), workloads: vec![timed] }),
            }
        }
        groups.push(Self::all(workloads));
        groups
    }

    pub(crate) fn ratios(&self, rivals: Rivals) -> Vec<f64> {
        self.workloads.iter().filter_map(|timed| timed.ratio(rivals)).collect()
    }

    pub(crate) fn mean(&self, rivals: Rivals) -> Option<f64> {
        let ratios = self.ratios(rivals);
        (!ratios.is_empty()).then(|| geometric_mean(&ratios))
    }

    pub(crate) fn losses(&self) -> usize {
        self.ratios(Rivals::All).iter().filter(|&&ratio| ratio < LOSS).count()
    }
}

/// Both geometric means for each family, with its losses and its extremes.
pub(crate) fn family_table(workloads: &[Timed]) -> Table {
    let numbers = ["All peers", "Libraries", "Below 0.9", "Worst", "Best"].map(Column::number);
    let mut table = Table::new([Column::text("Family", 0)].into_iter().chain(numbers));
    for group in Group::by_family(workloads) {
        let ratios = group.ratios(Rivals::All);
        table.push([
            group.name.into(),
            format_ratio(group.mean(Rivals::All)),
            format_ratio(group.mean(Rivals::Libraries)),
            format!("{} of {}", group.losses(), ratios.len()),
            format_ratio(ratios.iter().copied().reduce(f64::min)),
            format_ratio(ratios.iter().copied().reduce(f64::max)),
        ]);
    }
    table
}

/// All of one seed's workloads.
#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) setup: Setup,
    pub(crate) workloads: Vec<Timed>,
}

impl Record {
    fn path(folder: &Path, seed: u64) -> PathBuf {
        folder.join(FOLDER).join(format!("{seed}.json"))
    }

    pub(super) fn save(&self, folder: &Path, seed: u64) -> Result<PathBuf> {
        let path = Self::path(folder, seed);
        write(&path, &(serde_json::to_string_pretty(self)? + "\n")).map(|()| path)
    }

    /// Those of `seeds`, or all that are saved if none is named.
    pub(crate) fn load(folder: &Path, seeds: &[u64]) -> Result<Vec<Self>> {
        let mut seeds = seeds.to_vec();
        if seeds.is_empty() {
            let files = fs::read_dir(folder.join(FOLDER)).into_iter().flatten().flatten();
            seeds.extend(files.filter_map(|file| {
                file.file_name().to_str()?.strip_suffix(".json")?.parse::<u64>().ok()
            }));
            seeds.sort_unstable();
        }
        let load = |&seed: &u64| {
            let missing =
                format!("seed {seed} has no results: run `tensor-bench/peers/run --draw {seed}`");
            Ok(read_json(&Self::path(folder, seed))?.ok_or(missing)?)
        };
        seeds.iter().map(load).collect()
    }
}
