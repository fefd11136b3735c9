//! What a large graph costs beyond its direct calls.
//!
//! Criterion times both too, but one after the other, and a machine drifts by more than the
//! difference. Here they take many short turns.

use std::sync::Arc;
use std::time::Duration;

use tensor_core::{Parallel, Sequential};

use crate::contender::SharedBackend;
use crate::error::Result;
use crate::filter::select;
use crate::table::{Column, Table};
use crate::timing::{format_time, median, race_all};
use crate::workloads::{Case, Size, WORKLOADS};

const RACES: usize = 9;
const BUDGET: Duration = Duration::from_millis(150);

/// Prints the time of `graph_layers` beside that of `direct_layers`, on both backends.
pub fn run() -> Result<()> {
    let case = |name: &str| {
        Case::new(select(WORKLOADS, |workload| workload.name, &[name.into()])?[0], Size::Full)
    };
    let (graph, direct) = (case("graph_layers")?, case("direct_layers")?);
    let backends: [(_, SharedBackend); 2] =
        [("Sequential", Arc::new(Sequential)), ("Parallel", Arc::new(Parallel::new()))];

    let numbers = ["Graph", "Direct calls", "Overhead"].map(Column::number);
    let mut table = Table::new([Column::text("Backend", 0)].into_iter().chain(numbers));
    for (name, backend) in backends {
        let mut calls = [graph.ours(backend.clone())?, direct.ours(backend)?];
        let races = (0..RACES).map(|_| race_all(&mut calls, BUDGET)).collect::<Result<Vec<_>>>()?;
        let typical = |of: fn(&[f64; 2]) -> f64| median(&mut Vec::from_iter(races.iter().map(of)));
        table.push([
            name.into(),
            format_time(typical(|[graph, _]| *graph)),
            format_time(typical(|[_, direct]| *direct)),
            format!("{:+.1}%", typical(|[graph, direct]| graph / direct - 1.0) * 100.0),
        ]);
    }
    println!("{table}");
    Ok(())
}
