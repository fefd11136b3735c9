//! Our times alone, in about a second a workload: for tuning and profiling.

use std::time::Duration;

use clap::Args;

use crate::error::{Context, Result};
use crate::filter::select;
use crate::table::{Column, Table};
use crate::timing::{format_time, race_all};
use crate::workloads::{Case, Size, WORKLOADS};

/// What to time, and for how long.
#[derive(Args, Debug)]
pub struct Options {
    /// Workloads, or parts of their names [default: all]
    names: Vec<String>,
    /// The size of the workloads
    #[arg(long, default_value = "full")]
    size: Size,
    /// How long to time each backend
    #[arg(long, default_value = "400")]
    milliseconds: u32,
}

/// Checks each workload's result, and prints its median time on both backends.
pub fn run(options: &Options) -> Result<()> {
    let workloads = select(WORKLOADS, |workload| workload.name, &options.names)?;
    let budget = Duration::from_millis(options.milliseconds.into());
    let numbers = ["Sequential", "Parallel", "Speed-up"].map(Column::number);
    let table = Table::new([Column::text("Workload", 16)].into_iter().chain(numbers));
    println!("{table}");
    for workload in workloads {
        let calls = Case::new(workload, options.size).and_then(|case| case.on_both_backends());
        let [sequential, parallel] = race_all(&mut calls.context(workload.name)?, budget)?;
        let speed_up = format!("{:.2}x", sequential / parallel);
        let cells =
            [workload.name.into(), format_time(sequential), format_time(parallel), speed_up];
        println!("{}", table.line(cells));
    }
    Ok(())
}
