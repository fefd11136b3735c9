//! The rayon code that a competent user writes in ten minutes, as a peer.
//!
//! It is safe Rust over slices, with no prefetching and no intrinsics. It checks nothing beforehand,
//! and writes to an output that it keeps. It answers the requests that `../worker.py` describes.

mod array;
mod families;
mod job;
mod tasks;
mod value;

use std::io::{self, BufRead, Read, Write};
use std::thread;
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};
use serde_json::{Value, json};

use array::Array;
use job::{Form, Job};

/// Longer than rayon's threads stay awake after a call.
const FALL_ASLEEP: Duration = Duration::from_millis(1);

fn main() -> io::Result<()> {
    // A small call is faster without threads, so each form is offered on both pools.
    let pool =
        |threads| ThreadPoolBuilder::new().num_threads(threads).build().map_err(io::Error::other);
    let pools = [("", pool(0)?), (", one thread", pool(1)?)];
    reply(&json!(env!("CARGO_PKG_VERSION")), &[])?;
    while let Some(request) = receive()? {
        let mut job = Job::new(&request);
        for array in job.arrays_mut() {
            io::stdin().read_exact(array.bytes_mut())?;
        }
        serve(&job, &pools)?;
        drop(job);
        reply(&Value::Null, &[])?;
    }
    Ok(())
}

/// Answers requests about one job, until it is released.
fn serve(job: &Job, pools: &[(&str, ThreadPool)]) -> io::Result<()> {
    let (mut names, mut peers) = (Vec::new(), Vec::new());
    for (suffix, pool) in pools {
        for form in pool.install(|| families::forms(job)) {
            names.push(format!("{}{suffix}", form.name));
            peers.push((form, pool));
        }
    }
    reply(&json!(names), &[])?;
    while let Some(request) = receive()? {
        let Some(number) = request["peer"].as_u64() else { break };
        let (form, pool) = &mut peers[number as usize];
        let budget = request["seconds"].as_f64();
        let seconds = pool.install(|| time(form, budget.unwrap_or(0.0)));
        if budget.is_some() {
            reply(&json!(seconds), &[])?;
        } else {
            let tensors = Vec::from_iter(form.outputs.iter().map(Array::layout));
            reply(&json!({"tensors": tensors, "seconds": seconds[0]}), &form.outputs)?;
        }
    }
    Ok(())
}

/// The seconds of each call, until `budget` seconds have passed.
fn time(form: &mut Form<'_>, budget: f64) -> Vec<f64> {
    let (mut seconds, begun) = (Vec::new(), Instant::now());
    while seconds.is_empty() || begun.elapsed().as_secs_f64() < budget {
        let start = Instant::now();
        form.call();
        seconds.push(start.elapsed().as_secs_f64());
    }
    seconds
}

fn receive() -> io::Result<Option<Value>> {
    let line = io::stdin().lock().lines().next().transpose()?;
    Ok(line.map(|line| serde_json::from_str(&line)).transpose()?)
}

fn reply(message: &Value, arrays: &[Array]) -> io::Result<()> {
    thread::sleep(FALL_ASLEEP);
    let mut out = io::stdout().lock();
    writeln!(out, "{message}")?;
    arrays.iter().try_for_each(|array| out.write_all(array.bytes()))?;
    out.flush()
}
