//! How the kernels would split their work on a machine with many cores.
//!
//! It is a simulation: the backend claims many threads, and times each task on one. So it shows
//! serial parts, uneven tasks and repeated work, but not a shared memory bus or the cost of waking
//! threads.

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use clap::Args;
use tensor_core::{Backend, Sequential};

use crate::contender::Call;
use crate::error::{Context, Result};
use crate::filter::select;
use crate::table::{Column, Table};
use crate::timing::{format_time, milliseconds};
use crate::workloads::{Case, Size, WORKLOADS, Workload};

/// The most total work that is acceptable, over the sequential time.
const MOST_WORK: f64 = 1.5;
/// The least speed-up that is acceptable, as a share of the threads.
const LEAST_EFFICIENCY: f64 = 0.25;
/// One interrupt would make any task the longest, so each counts at its fastest of this many.
const REPEATS: usize = 5;

/// What to simulate.
#[derive(Args, Debug)]
pub struct Options {
    /// Workloads, or parts of their names
    #[arg(default_values = ["lookup", "lookup_sharded", "bag", "topk", "scatter_rows", "search"])]
    names: Vec<String>,
    /// How many threads the backend claims
    #[arg(long, default_value = "64")]
    claim: NonZeroUsize,
    /// The size of the workloads
    #[arg(long, default_value = "full")]
    size: Size,
}

/// The milliseconds of one call: outside of the backend, and in each task of each of its rounds.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    /// The time on the caller's thread.
    pub serial: f64,
    /// For each call of the backend, its tasks.
    pub rounds: Vec<Vec<f64>>,
}

impl Profile {
    /// All the time spent.
    pub fn work(&self) -> f64 {
        self.serial + self.rounds.iter().flatten().sum::<f64>()
    }

    /// The serial part and each round's longest task: the time on unlimited threads.
    pub fn critical_path(&self) -> f64 {
        self.on_threads(self.rounds.iter().map(Vec::len).max().unwrap_or(1))
    }

    /// The time if each task in turn goes to the thread that is free first.
    pub fn on_threads(&self, threads: usize) -> f64 {
        let round = |tasks: &Vec<f64>| {
            let mut busy_until = vec![0.0f64; threads.min(tasks.len())];
            for task in tasks {
                if let Some(first_free) = busy_until.iter_mut().min_by(|a, b| a.total_cmp(b)) {
                    *first_free += task;
                }
            }
            busy_until.into_iter().fold(0.0, f64::max)
        };
        self.serial + self.rounds.iter().map(round).sum::<f64>()
    }

    /// Each part at the faster of its two times.
    fn fastest(mut self, other: Self) -> Self {
        self.serial = self.serial.min(other.serial);
        let tasks = self.rounds.iter_mut().flatten().zip(other.rounds.iter().flatten());
        tasks.for_each(|(task, other)| *task = task.min(*other));
        self
    }
}

/// Claims many threads, and runs each task on the caller's with a stopwatch.
struct Stopwatch {
    threads: NonZeroUsize,
    rounds: Mutex<Vec<Vec<f64>>>,
}

thread_local! {
    /// The rounds that the running task has started, if one is running.
    static NESTED: RefCell<Option<Vec<Vec<f64>>>> = const { RefCell::new(None) };
}

impl Backend for Stopwatch {
    fn threads(&self) -> NonZeroUsize {
        self.threads
    }

    /// A task that starts rounds of its own lasts for its serial part and the longest task of each.
    /// Their other tasks count as more tasks of this round.
    fn run(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        let (outer, mut round) = (NESTED.take(), Vec::new());
        for number in 0..tasks {
            NESTED.set(Some(Vec::new()));
            let (time, mut beside) = (timed(|| task(number)).0, Vec::new());
            for mut inner in NESTED.take().unwrap_or_default() {
                inner.sort_by(f64::total_cmp);
                inner.pop();
                beside.extend(inner);
            }
            round.push(time - beside.iter().sum::<f64>());
            round.extend(beside);
        }
        match outer {
            Some(rounds) => NESTED.set(Some([rounds, vec![round]].concat())),
            None => self.rounds.lock().expect("nothing panics with the lock").push(round),
        }
    }
}

impl Stopwatch {
    fn profile(&self, call: &mut Call) -> Result<Profile> {
        let take =
            || std::mem::take(&mut *self.rounds.lock().expect("nothing panics with the lock"));
        take();
        let (total, outcome) = timed(|| call.run());
        let rounds = take();
        outcome.map(|()| Profile { serial: total - rounds.iter().flatten().sum::<f64>(), rounds })
    }
}

fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = work();
    (milliseconds(start.elapsed()), result)
}

/// Prints each workload's total work and the speed-up that its split allows.
pub fn run(options: &Options) -> Result<()> {
    let workloads = select(WORKLOADS, |workload| workload.name, &options.names)?;
    let threads = options.claim.get();
    let least_speed_up = LEAST_EFFICIENCY * threads as f64;
    println!(
        "A simulation of {threads} threads, with each task timed on one.\n\
         Work: all the time spent, over the sequential time. The aim is at most {MOST_WORK}x.\n\
         Allows: the sequential time over the serial part plus each round's longest task. The aim \
         is at least {least_speed_up}x.\n\
         Scheduled: the same, with the tasks dealt to {threads} threads.\n"
    );
    let numbers = ["Sequential", "Tasks", "Serial part", "Longest", "Work", "Allows", "Scheduled"];
    let columns = [Column::text("Workload", 16)].into_iter().chain(numbers.map(Column::number));
    let table = Table::new(columns.chain([Column::text("Met", 0)]));
    println!("{table}");
    for workload in workloads {
        let (sequential, profile) = simulate(workload, options).context(workload.name)?;
        let (work, allows) = (profile.work() / sequential, sequential / profile.critical_path());
        let cells = [
            workload.name.into(),
            format_time(sequential),
            profile.rounds.iter().flatten().count().to_string(),
            format_time(profile.serial),
            format_time(profile.critical_path() - profile.serial),
            format!("{work:.2}x"),
            format!("{allows:.1}x"),
            format!("{:.1}x", sequential / profile.on_threads(threads)),
            if work <= MOST_WORK && allows >= least_speed_up { "yes" } else { "no" }.into(),
        ];
        println!("{}", table.line(cells));
    }
    Ok(())
}

/// The sequential time, and the profile on the claimed threads.
fn simulate(workload: &Workload, options: &Options) -> Result<(f64, Profile)> {
    let case = Case::new(workload, options.size)?;
    let stopwatch = Arc::new(Stopwatch { threads: options.claim, rounds: Mutex::default() });
    let (mut whole, mut split) = (case.ours(Arc::new(Sequential))?, case.ours(stopwatch.clone())?);
    let mut sequential = f64::INFINITY;
    let mut profile = stopwatch.profile(&mut split)?;
    for _ in 0..REPEATS {
        sequential = sequential.min(stopwatch.profile(&mut whole)?.work());
        profile = profile.fastest(stopwatch.profile(&mut split)?);
    }
    Ok((sequential, profile))
}
