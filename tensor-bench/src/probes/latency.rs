//! The latency of a small request, on an idle machine and beside a batch job that fills the pool.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use tensor_core::{Parallel, Tensor};
use tensor_ops::{Combiner, EmbeddingBag};
use tensor_ragged::RaggedTensor;

use crate::error::Result;
use crate::table::{Column, Table};
use crate::timing::{format_time, milliseconds};
use crate::workloads::data;

const TABLE: [usize; 2] = [2_000_000, 64];
const BAGS_A_REQUEST: usize = 26;
/// Requests differ, so that each finds its rows out of the caches, as a real one would.
const REQUESTS: usize = 1000;
/// Idle and busy spells alternate, so that a slow spell of the machine falls on both.
const SPELLS: usize = 5;
/// Requests arrive one by one. Sent back to back, they would be a batch job themselves.
const PAUSE: Duration = Duration::from_micros(200);

/// Prints the 50th and 99th percentiles of the time inside the call.
pub fn run() -> Result<()> {
    let inputs = data::bags(BAGS_A_REQUEST * REQUESTS, TABLE)?;
    let (table, bags) = (inputs.tensor("table")?, inputs.ragged("ids")?);
    let (mut idle, mut busy) = (Vec::new(), Vec::new());
    for _ in 0..SPELLS {
        idle.extend(serve(&table, &bags)?);
        busy.extend(beside_batch_job(&table, &bags)?);
    }

    let (idle, busy) = (percentiles(idle), percentiles(busy));
    let numbers = ["p50", "p99"].map(Column::number);
    let mut table = Table::new([Column::text("Machine", 0)].into_iter().chain(numbers));
    for (name, [p50, p99]) in [("idle", idle), ("beside a batch job", busy)] {
        table.push([name.into(), format_time(p50), format_time(p99)]);
    }
    println!("{} requests of {BAGS_A_REQUEST} bags each, on Parallel\n", SPELLS * REQUESTS);
    println!("{table}\n\nBeside the batch job, p99 is {:.2} times idle.", busy[1] / idle[1]);
    Ok(())
}

/// The milliseconds that each request took.
fn serve(table: &Tensor<f32>, bags: &RaggedTensor<i64>) -> Result<Vec<f64>> {
    let pool = EmbeddingBag::new(Combiner::Sum);
    let mut out = Tensor::zeros([BAGS_A_REQUEST, TABLE[1]])?;
    let request = |first: usize| {
        let ids = bags.view().slice_rows(first..first + BAGS_A_REQUEST)?;
        thread::sleep(PAUSE);
        let start = Instant::now();
        pool.run_into(&Parallel::new(), table, &ids, &mut out)?;
        Ok(milliseconds(start.elapsed()))
    };
    (0..bags.nrows()).step_by(BAGS_A_REQUEST).map(request).collect()
}

fn beside_batch_job(table: &Tensor<f32>, bags: &RaggedTensor<i64>) -> Result<Vec<f64>> {
    let served = AtomicBool::new(false);
    thread::scope(|scope| {
        let job = scope.spawn(|| {
            while !served.load(Ordering::Relaxed) {
                EmbeddingBag::new(Combiner::Sum).run(&Parallel::new(), table, bags)?;
            }
            Result::<()>::Ok(())
        });
        let times = serve(table, bags);
        served.store(true, Ordering::Relaxed);
        job.join().map_err(|_| "the batch job panicked")?.and(times)
    })
}

fn percentiles(mut times: Vec<f64>) -> [f64; 2] {
    times.sort_by(f64::total_cmp);
    [50, 99].map(|percent| times[(times.len() * percent).div_ceil(100) - 1])
}
