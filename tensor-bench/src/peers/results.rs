//! What a comparison leaves in the target folder.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::folders::{read_json, write};
use crate::timing::median;

const RESULTS: &str = "peers.json";
const SETUP: &str = "peers-setup.json";

/// One workload's median times, all from the same run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// The workload's name.
    pub workload: String,
    /// Our time on `Sequential`.
    pub sequential_ms: f64,
    /// Our time on `Parallel`.
    pub parallel_ms: f64,
    /// The milliseconds of each peer whose result agreed with ours.
    pub peers: BTreeMap<String, f64>,
}

impl Comparison {
    /// The peers' names and times, fastest first.
    pub fn ranking(&self) -> Vec<(&str, f64)> {
        let mut peers = Vec::from_iter(self.peers.iter().map(|(name, &time)| (&**name, time)));
        peers.sort_by(|a, b| a.1.total_cmp(&b.1));
        peers
    }

    /// The fastest peer's time over ours on `Parallel`.
    pub fn ratio(&self) -> Option<f64> {
        self.ranking().first().map(|(_, time)| time / self.parallel_ms)
    }

    /// The median of each time over several runs of one workload. There must be at least one.
    pub fn median_of(runs: &[Self]) -> Self {
        let of = |time: &dyn Fn(&Self) -> Option<f64>| {
            median(&mut Vec::from_iter(runs.iter().filter_map(time)))
        };
        let peer = |name: &String| (name.clone(), of(&|run| run.peers.get(name).copied()));
        Self {
            workload: runs[0].workload.clone(),
            sequential_ms: of(&|run| Some(run.sequential_ms)),
            parallel_ms: of(&|run| Some(run.parallel_ms)),
            peers: runs[0].peers.keys().map(peer).collect(),
        }
    }
}

/// What a comparison was run on.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub(crate) cpu: String,
    pub(crate) threads: usize,
    pub(crate) runs: usize,
    pub(crate) versions: BTreeMap<String, String>,
}

impl Setup {
    /// The machine, the number of runs and the peers, in two sentences.
    pub(crate) fn describe(&self) -> String {
        let versions = self.versions.iter().map(|(name, version)| format!("{name} {version}"));
        let peers = Vec::from_iter(versions.chain(["rayon loops".into()])).join(", ");
        let runs = match self.runs {
            1 => "One run".into(),
            runs => format!("Medians of {runs} runs"),
        };
        format!("{runs} on {}, with {} threads.\nPeers: {peers}.", self.cpu, self.threads)
    }
}

/// The processor's name, where the system tells it, its architecture and its widest vectors.
pub(crate) fn cpu() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let field =
        |name| Some(info.lines().find_map(|line| line.strip_prefix(name)?.split_once(':'))?.1);
    let flags = Vec::from_iter(field("flags").unwrap_or_default().split_whitespace());
    let vectors = [("avx512f", ", AVX-512"), ("avx2", ", AVX2")];
    let widest = vectors.iter().find(|(flag, _)| flags.contains(flag)).map_or("", |(_, name)| name);
    let arch = env::consts::ARCH;
    field("model name")
        .map_or_else(|| arch.into(), |name| format!("{} ({arch}{widest})", name.trim()))
}

pub(super) fn save(folder: &Path, comparisons: &[Comparison], setup: &Setup) -> Result<()> {
    write(&folder.join(RESULTS), &(serde_json::to_string_pretty(comparisons)? + "\n"))?;
    write(&folder.join(SETUP), &(serde_json::to_string_pretty(setup)? + "\n"))?;
    println!("\nWrote {}", folder.join(RESULTS).display());
    Ok(())
}

/// The latest comparison in `folder`, which is empty if there has been none.
pub(crate) fn load(folder: &Path) -> Result<(Vec<Comparison>, Option<Setup>)> {
    Ok((read_json(&folder.join(RESULTS))?.unwrap_or_default(), read_json(&folder.join(SETUP))?))
}
