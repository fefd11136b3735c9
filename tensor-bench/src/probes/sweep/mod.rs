//! The search for cliffs: inputs on which a kernel is suddenly slow, loses by using threads, or
//! takes much memory.

mod memory;
mod plan;
mod series;

use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use tensor_core::{AnyTensor, Parallel, Sequential};

use crate::contender::{Contender, same_bits};
use crate::error::{Context, Result};
use crate::filter::select;
use crate::table::{Column, Table};
use crate::timing::{format_time, race_all};
pub use memory::CountingAllocator;
use series::Point;

const BUDGET: Duration = Duration::from_millis(45);
/// `Parallel` may take this many times as long as `Sequential`.
const MOST_SLOWDOWN: f64 = 1.1;
/// A slowdown is measured again, this many times as long, since noise alone can reach the limit.
const SECOND_LOOK: u32 = 6;
/// A call may allocate this many times its output and index, and `SCRATCH_A_THREAD` besides.
const MOST_MEMORY: usize = 4;
const SCRATCH_A_THREAD: usize = 4 << 20;

/// Which series to run.
#[derive(Args, Debug)]
pub struct Options {
    /// Series such as `bag/width`, or parts of their names such as `top_k` or `skew` [default: all]
    names: Vec<String>,
}

struct Measurement {
    sequential: f64,
    parallel: f64,
    /// Nanoseconds an element, on `Parallel`.
    cost: f64,
    peak_bytes: usize,
    allowed_bytes: usize,
}

/// Prints every point, then the flagged ones again. The global allocator must be
/// [`CountingAllocator`].
pub fn run(options: &Options) -> Result<()> {
    let plan = plan::all();
    let chosen = select(&plan, |series| &series.name, &options.names)?;
    let numbers = ["Sequential", "Parallel", "Speed-up", "ns/element", "Peak MB"];
    let names = [Column::text("Series", 28), Column::text("At", 15)];
    let columns = names.into_iter().chain(numbers.map(Column::number));
    let table = Table::new(columns.chain([Column::text("Flags", 0)]));
    println!("{table}");

    let (mut points, mut flagged) = (0, Vec::new());
    for series in chosen {
        let mut costs = Vec::new();
        for point in &series.points {
            let found = measure(point).context(format!("{} at {}", series.name, point.label))?;
            costs.push(found.cost);
            let flags = [
                series.jump(&costs),
                (found.parallel > MOST_SLOWDOWN * found.sequential)
                    .then(|| "Parallel is slower".into()),
                (found.peak_bytes > found.allowed_bytes).then(|| "much extra memory".into()),
            ];
            let flags = Vec::from_iter(flags.into_iter().flatten());
            let line = table.line([
                series.name.clone(),
                point.label.clone(),
                format_time(found.sequential),
                format_time(found.parallel),
                format!("{:.2}x", found.sequential / found.parallel),
                format!("{:.3}", found.cost),
                format!("{:.1}", found.peak_bytes as f64 / 1e6),
                flags.join("; "),
            ]);
            println!("{line}");
            points += 1;
            flagged.extend((!flags.is_empty()).then_some(line));
        }
    }
    println!("\n{} of {points} points are flagged.", flagged.len());
    if !flagged.is_empty() {
        println!("\n{table}\n{}", flagged.join("\n"));
    }
    Ok(())
}

fn measure(point: &Point) -> Result<Measurement> {
    let (inputs, prepare) = ((point.inputs)()?, point.kernel.prepare);
    let mut calls =
        [prepare(&inputs, Arc::new(Sequential))?, prepare(&inputs, Arc::new(Parallel::new()))?];

    let expected = calls[0].answer()?;
    let (peak_bytes, answer) = memory::peak_of(|| calls[1].answer());
    if !same_bits(&expected, &answer?) {
        return Err("the result differs between backends".into());
    }
    let bytes = |tensor: &AnyTensor| tensor.as_bytes().len();
    let needed = expected.into_iter().map(|x| bytes(&x)).sum::<usize>()
        + inputs.any("index").map_or(0, bytes);
    let allowed_bytes = MOST_MEMORY * needed + SCRATCH_A_THREAD * rayon::current_num_threads();

    let [mut sequential, mut parallel] = race_all(&mut calls, BUDGET)?;
    if parallel > MOST_SLOWDOWN * sequential {
        [sequential, parallel] = race_all(&mut calls, SECOND_LOOK * BUDGET)?;
    }
    let cost = parallel * 1e6 / (point.kernel.elements)(&inputs)? as f64;
    Ok(Measurement { sequential, parallel, cost, peak_bytes, allowed_bytes })
}
