//! How long a request takes on an idle pool and on a busy one, and what nesting calls costs.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use clap::Args;
use rayon::prelude::*;
use tensor_core::{Backend, Parallel, Sequential, Tensor};
use tensor_ops::{Combiner, EmbeddingBag, Reduce, ScatterRows, Search};

use crate::error::Result;
use crate::random::Random;
use crate::table::{Column, Table};
use crate::timing::{format_time, median, milliseconds};
use crate::workloads::Size;

const ROWS: usize = 500_000;
const WIDTH: usize = 64;
const IDS_A_BAG: usize = 32;
const BAGS_A_REQUEST: [usize; 5] = [26, 256, 1024, 8192, 32_768];
/// Requests take their bags in turn from this many, so that their rows are out of the caches.
const BAGS: usize = 65_536;
/// The threads that run batch searches, and the queries of each search.
const BATCH_JOBS: usize = 2;
const QUERIES: usize = 256;
/// Idle and busy spells alternate, so that a slow spell of the machine falls on both.
const SPELLS: u32 = 3;
/// Requests arrive one by one. Sent back to back, they would be a batch job themselves.
const PAUSE: Duration = Duration::from_micros(200);
const SCATTERS: usize = 80;
/// The rows that each scatter adds, and the rows that it adds them to.
const UPDATES: usize = 200_000;
const DESTINATION: usize = 20_000;

/// How much to measure.
#[derive(Args, Debug)]
pub struct Options {
    /// The size of the table, the requests and the scatters
    #[arg(long, default_value = "full")]
    size: Size,
    /// How long to send requests of each size, on an idle pool and again on a busy one
    #[arg(long, default_value = "1500")]
    milliseconds: u32,
}

/// Prints percentiles of the time inside a request, then the time of scatters inside `par_iter`.
pub fn run(options: &Options) -> Result<()> {
    requests(options)?;
    scatters(options.size)
}

/// The milliseconds of each request, on `Sequential` and on `Parallel`.
type Times = [Vec<f64>; 2];

struct Server {
    table: Tensor<f32>,
    bags: Tensor<i64>,
    queries: Tensor<f32>,
}

impl Server {
    /// Sends requests of `count` bags to both backends in turn, for about `spell`.
    fn serve(&self, count: usize, spell: Duration, times: &mut Times) -> Result<()> {
        let backends: [&dyn Backend; 2] = [&Sequential, &Parallel::new()];
        let (pool, mut out) = (EmbeddingBag::new(Combiner::Sum), Tensor::zeros([count, WIDTH])?);
        let begun = Instant::now();
        for first in (0..=self.bags.shape()[0] - count).step_by(count).cycle() {
            let turn = usize::from(times[0].len() > times[1].len());
            let ids = self.bags.slice_rows(first..first + count)?;
            thread::sleep(PAUSE);
            let start = Instant::now();
            pool.run_into(backends[turn], &self.table, &ids, &mut out)?;
            times[turn].push(milliseconds(start.elapsed()));
            if turn == 1 && begun.elapsed() >= spell {
                break;
            }
        }
        Ok(())
    }

    fn beside_batch_jobs(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let done = AtomicBool::new(false);
        let search = || {
            while !done.load(Ordering::Relaxed) {
                Search::new(10).run(&Parallel::new(), &self.table, &self.queries)?;
            }
            Result::<()>::Ok(())
        };
        thread::scope(|scope| {
            let jobs = [(); BATCH_JOBS].map(|()| scope.spawn(search));
            let outcome = work();
            done.store(true, Ordering::Relaxed);
            jobs.into_iter()
                .try_for_each(|job| job.join().map_err(|_| "a batch job panicked")?)?;
            outcome
        })
    }
}

fn requests(&Options { size, milliseconds }: &Options) -> Result<()> {
    let (mut random, rows) = (Random::new(1), size.of(ROWS));
    let server = Server {
        table: random.normal(&[rows, WIDTH])?,
        bags: random.uniform(&[size.of(BAGS), IDS_A_BAG], rows)?,
        queries: random.normal(&[size.side(QUERIES), WIDTH])?,
    };
    println!(
        "Sums of bags of {IDS_A_BAG} ids in {rows} x {WIDTH}, on {} threads. While the pool is busy, \
         {BATCH_JOBS} other threads\nrun searches of {} queries on it. The ratio is Parallel's p90 \
         over Sequential's.\n",
        rayon::current_num_threads(),
        size.side(QUERIES),
    );
    let numbers =
        ["Requests", "Sequential: p50", "p90", "p99", "Parallel: p50", "p90", "p99", "Ratio"];
    let head = [Column::number("Bags"), Column::text("Pool", 0)];
    let table = Table::new(head.into_iter().chain(numbers.map(Column::number)));
    println!("{table}");
    let spell = Duration::from_millis(milliseconds.into()) / SPELLS;
    for count in BAGS_A_REQUEST.into_iter().filter(|&count| count <= size.of(BAGS)) {
        let (mut idle, mut busy) = (Times::default(), Times::default());
        for _ in 0..SPELLS {
            server.serve(count, spell, &mut idle)?;
            server.beside_batch_jobs(|| server.serve(count, spell, &mut busy))?;
        }
        for (pool, times) in [("idle", idle), ("busy", busy)] {
            let head = [count.to_string(), pool.into(), times[1].len().to_string()];
            let [sequential, parallel] = times.map(percentiles);
            let ratio = format!("{:.2}", parallel[1] / sequential[1]);
            let cells = sequential.into_iter().chain(parallel).map(format_time);
            println!("{}", table.line(head.into_iter().chain(cells).chain([ratio])));
        }
    }
    Ok(())
}

fn percentiles(mut times: Vec<f64>) -> [f64; 3] {
    times.sort_by(f64::total_cmp);
    [50, 90, 99].map(|percent| times[(times.len() * percent).div_ceil(100) - 1])
}

fn scatters(size: Size) -> Result<()> {
    let (mut random, updates, rows) = (Random::new(2), size.of(UPDATES), size.of(DESTINATION));
    let (index, source) = (random.uniform(&[updates], rows)?, random.normal(&[updates, WIDTH])?);
    let destinations = (0..SCATTERS).map(|_| Tensor::full([rows, WIDTH], 1f32));
    let mut destinations = destinations.collect::<Result<Vec<_>, _>>()?;
    let add = |destination: &mut Tensor<f32>| {
        ScatterRows::new().reduce(Reduce::Add).run(&Parallel::new(), destination, &index, &source)
    };
    let mut times = Times::default();
    for _ in 0..SPELLS {
        let start = Instant::now();
        destinations.iter_mut().try_for_each(add)?;
        let between = Instant::now();
        destinations.par_iter_mut().try_for_each(add)?;
        times[0].push(milliseconds(between - start));
        times[1].push(milliseconds(between.elapsed()));
    }
    let [plain, nested] = times.map(|mut times| median(&mut times));
    let columns =
        [Column::text("Started from", 0), Column::number("Time"), Column::number("Ratio")];
    let mut table = Table::new(columns);
    for (name, time) in [("a plain loop", plain), ("par_iter", nested)] {
        table.push([name.into(), format_time(time), format!("{:.2}", time / plain)]);
    }
    println!(
        "\n{SCATTERS} scatters on Parallel, each adding {updates} rows into {rows} x {WIDTH}\n"
    );
    println!("{table}");
    Ok(())
}
