//! Our side of `benches/run.py`: times one workload, and prints a line of JSON from rank 0.
//!
//! On one rank it also times the local calls, on the same memory.

use std::cell::Cell;
use std::time::{Duration, Instant};
use std::{fs, io};

use clap::Parser;
use tensor_core::kernel::SplitMix64;
use tensor_mpi::World;
use tensor_ops::cluster::{AllReduce, Communicator, Distributed};
use tensor_ops::*;

/// The steps take turns with so many batches, so that the rows are not all in the cache.
const BATCHES: usize = 8;
const CPU: &dyn Backend = &Sequential;

/// As `workloads.py` has it.
#[derive(Parser)]
struct Workload {
    #[arg(default_value_t = 1_000_000)]
    rows: usize,
    #[arg(default_value_t = 64)]
    width: usize,
    #[arg(default_value_t = 256)]
    bags: usize,
    #[arg(default_value_t = 20)]
    bag_len: usize,
    #[arg(default_value_t = 4)]
    skew: usize,
    #[arg(default_value_t = 16_384)]
    dense: usize,
    #[arg(default_value_t = 1.0)]
    seconds: f64,
    /// What `cargo bench` passes.
    #[arg(long, hide = true)]
    bench: bool,
}

impl Workload {
    fn batch(&self, seed: usize) -> Result<Tensor<i64>> {
        Tensor::from_fn([self.bags, self.bag_len], |n| {
            let uniform =
                (SplitMix64::new(seed as u64).at(n as u64) >> 11) as f64 / (1u64 << 53) as f64;
            let place = (0..self.skew).fold(self.rows as f64, |place, _| place * uniform);
            (place as usize * 7919 % self.rows) as i64
        })
    }

    /// A matrix whose row `n` has the values of the table's row `id(n)`.
    fn values(&self, rows: usize, id: impl Fn(usize) -> usize) -> Result<Tensor<f32>> {
        let value =
            |n: usize| ((id(n / self.width) * 31 + n % self.width * 7) % 1024) as f32 / 1024.0;
        Tensor::from_fn([rows, self.width], value)
    }

    /// The median seconds of each of `steps`, which take turns. A step lasts until all ranks are done.
    fn time(
        &self,
        world: &World,
        steps: usize,
        mut step: impl FnMut(usize, usize) -> Result<()>,
    ) -> Result<Vec<f64>> {
        let (mut times, start) = (vec![Vec::new(); steps], Instant::now());
        let mut goes_on = [1u8];
        while goes_on == [1] {
            for (which, times) in times.iter_mut().enumerate() {
                for batch in 0..BATCHES {
                    let start = Instant::now();
                    step(which, batch)?;
                    times.push(start.elapsed().as_secs_f64());
                }
            }
            goes_on = [(start.elapsed() < Duration::from_secs_f64(self.seconds)).into()];
            AllReduce::new(Reduce::Min).run(CPU, world, &mut goes_on)?;
        }
        times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
        Ok(times.iter().map(|times| times[times.len() / 2]).collect())
    }
}

/// Counts the bytes that are sent.
struct Metered<'a>(&'a World, Cell<usize>);

impl Communicator for Metered<'_> {
    fn rank(&self) -> usize {
        self.0.rank()
    }

    fn size(&self) -> usize {
        self.0.size()
    }

    fn all_to_all(
        &self,
        outgoing: &[Vec<&[u8]>],
        incoming: &mut [Vec<&mut [u8]>],
    ) -> io::Result<()> {
        self.1
            .update(|sent| sent + outgoing.iter().flatten().map(|part| part.len()).sum::<usize>());
        self.0.all_to_all(outgoing, incoming)
    }
}

/// A figure of this process's memory, in bytes.
fn memory(name: &str) -> f64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let figure = status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
    figure.and_then(|kib| kib.parse::<f64>().ok()).map_or(f64::NAN, |kib| kib * 1024.0)
}

fn main() -> Result<()> {
    let (workload, world) = (Workload::parse(), &World::init()?);
    let (rank, size, metered) = (world.rank(), world.size(), &Metered(world, Cell::new(0)));
    let over_ranks = |reduce, value: f64| {
        let mut value = [value];
        AllReduce::new(reduce).run(CPU, world, &mut value).map(|()| value[0])
    };
    let batches =
        (0..BATCHES).map(|n| workload.batch(n * size + rank)).collect::<Result<Vec<_>>>()?;
    let distinct = over_ranks(Reduce::Mean, unique(&batches[0])?.values.len() as f64)?;
    let upstream = workload.values(workload.bags, |bag| bag)?;
    let mut dense = Tensor::full([workload.dense], 1.0f32)?;
    release_cached_memory();
    let idle = memory("VmRSS:");

    let layout = ShardLayout::new(workload.rows, size, Partition::Mod)?;
    let shard = workload.values(layout.shard_rows(rank)?, |row| row * size + rank)?;
    let mut table = Distributed::from_shard(metered, shard, Partition::Mod)?;
    let mut adagrad = Adagrad::new(0.1).initial_accumulator(0.1).state_for(table.shard())?;
    let mean = EmbeddingBag::new(Combiner::Mean);
    // Step 0 is a lookup, 1 a training step, and 2 and 3 are their local forms.
    let mut step = |which: usize, batch: usize| {
        let ids = &batches[batch];
        let pooled = match which {
            0 | 1 => mean.run_distributed(CPU, &table, ids)?,
            _ => mean.run(CPU, table.shard(), ids)?,
        };
        if which == 1 {
            adagrad.step_bags_distributed(CPU, &mut table, &mean, ids, &upstream)?;
            AllReduce::new(Reduce::Mean).run(CPU, metered, &mut dense)?;
        } else if which == 3 {
            adagrad.step_bags(CPU, &mut table.shard_mut()?, &mean, ids, &upstream)?;
        }
        Ok(pooled)
    };

    let total =
        |pooled: Tensor<f32>| over_ranks(Reduce::Add, pooled.iter().map(|&x| f64::from(x)).sum());
    metered.1.take();
    let before = total(step(1, 0)?)?;
    let sent = over_ranks(Reduce::Mean, metered.1.take() as f64)?;
    let totals = [before, total(step(0, 0)?)?];
    let forms = if size == 1 { 2 } else { 1 };
    let lookup = workload.time(world, forms, |form, batch| step(2 * form, batch).map(drop))?;
    let train = workload.time(world, forms, |form, batch| step(2 * form + 1, batch).map(drop))?;
    let peak = over_ranks(Reduce::Max, memory("VmHWM:") - idle)?;
    if rank == 0 {
        println!(
            r#"{{"lookup": {lookup:?}, "train": {train:?}, "totals": {totals:?}, "distinct": {distinct}, "sent": {sent}, "peak": {peak}}}"#
        );
    }
    Ok(())
}
