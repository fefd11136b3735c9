//! The times that `cargo bench` left behind.

use std::path::Path;
use std::time::SystemTime;

use serde::Deserialize;

use crate::error::Result;
use crate::folders::read_json;
use crate::table::{Column, Table};
use crate::timing::format_time;
use crate::workloads::{Size, WORKLOADS};

/// Criterion's median times. Its benchmarks are named `workload/backend/size`.
pub struct Estimates(Vec<(&'static str, [Pair; Size::ALL.len()])>);

/// The milliseconds on each backend that was run.
#[derive(Clone, Copy, Default, PartialEq)]
struct Pair {
    sequential: Option<f64>,
    parallel: Option<f64>,
}

impl Pair {
    fn speed_up(self) -> Option<f64> {
        Some(self.sequential? / self.parallel?)
    }
}

impl Estimates {
    /// Reads those in criterion's `folder` that were written at or after `since`.
    pub fn load(folder: &Path, since: SystemTime) -> Result<Self> {
        let mut rows = Vec::new();
        for workload in WORKLOADS {
            let mut pairs = [Pair::default(); Size::ALL.len()];
            for (pair, size) in pairs.iter_mut().zip(Size::ALL) {
                let file =
                    |backend| format!("{}/{backend}/{size}/new/estimates.json", workload.name);
                pair.sequential = median(&folder.join(file("sequential")), since)?;
                pair.parallel = median(&folder.join(file("parallel")), since)?;
            }
            if pairs.iter().any(|pair| *pair != Pair::default()) {
                rows.push((workload.name, pairs));
            }
        }
        Ok(Self(rows))
    }

    /// Whether no benchmark has a result.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Both backends' times at each size, and their ratio.
    pub fn table(&self) -> Table {
        let sizes = ["Small: seq.", "Medium: seq.", "Full: seq."];
        let numbers = sizes.into_iter().flat_map(|size| [size, "par.", "speed-up"]);
        let mut table = Table::new(
            [Column::text("Workload", 0)].into_iter().chain(numbers.map(Column::number)),
        );
        for (name, pairs) in &self.0 {
            let cells = pairs.iter().flat_map(|pair| {
                let speed_up = pair.speed_up().map(|ratio| format!("{ratio:.2}x"));
                [pair.sequential.map(format_time), pair.parallel.map(format_time), speed_up]
            });
            table.push([name.to_string()].into_iter().chain(cells.map(Option::unwrap_or_default)));
        }
        table
    }

    /// Each workload's speed-up at the largest size that was run on both backends.
    pub(super) fn speed_ups(&self) -> impl Iterator<Item = (&'static str, Size, f64)> {
        self.0.iter().filter_map(|(name, pairs)| {
            let mut sizes = pairs.iter().zip(Size::ALL).rev();
            sizes.find_map(|(pair, size)| Some((*name, size, pair.speed_up()?)))
        })
    }
}

fn median(path: &Path, since: SystemTime) -> Result<Option<f64>> {
    #[derive(Deserialize)]
    struct File {
        median: Estimate,
    }
    #[derive(Deserialize)]
    struct Estimate {
        point_estimate: f64,
    }
    if path.metadata().and_then(|file| file.modified()).is_ok_and(|written| written < since) {
        return Ok(None);
    }
    Ok(read_json::<File>(path)?.map(|file| file.median.point_estimate / 1e6))
}
