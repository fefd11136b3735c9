//! What this machine can do at best. A workload's floor is its bytes over the bandwidth, or its
//! operations over the peak.

use std::hint::black_box;
use std::thread;
use std::time::Instant;

use fearless_simd::prelude::*;
use tensor_core::{Tensor, vectorize};

use crate::error::Result;
use crate::peers::cpu;
use crate::table::{Column, Table};

/// Far more than a last-level cache holds.
const STREAMED_BYTES: usize = 1 << 30;
/// Enough independent sums to keep two units busy, and few enough for 16 registers.
const CHAINS: usize = 12;
const CHAIN_STEPS: usize = 10_000_000;
const REPEATS: usize = 7;

/// Measures and prints the limits, on one thread and on all.
pub fn run() -> Result<()> {
    let mut memory = Tensor::full([STREAMED_BYTES / size_of::<u64>()], 1u64)?;
    let memory = memory.as_mut_slice()?;
    let numbers = ["Threads", "Read, GB/s", "Write, GB/s", "Copy, GB/s", "f32, GFLOP/s"];
    let mut table = Table::new(numbers.map(Column::number));
    let mut counts = vec![1, rayon::current_num_threads()];
    counts.dedup();
    for threads in counts {
        let rates = [read, write, copy, multiply_add].map(|work| best_rate(memory, threads, work));
        table.push([threads.to_string()].into_iter().chain(rates.map(|rate| format!("{rate:.1}"))));
    }
    println!("{}, best of {REPEATS}. A copy counts each byte once.\n\n{table}", cpu());
    Ok(())
}

/// Billions a second of whatever `work` counts, with each thread given its share of `memory`.
fn best_rate(memory: &mut [u64], threads: usize, work: fn(&mut [u64]) -> usize) -> f64 {
    let share = memory.len().div_ceil(threads);
    let rate = |_| {
        let start = Instant::now();
        let done: usize = thread::scope(|scope| {
            let running = memory.chunks_mut(share).map(|piece| scope.spawn(move || work(piece)));
            let running = Vec::from_iter(running);
            running.into_iter().map(|thread| thread.join().expect("the work cannot panic")).sum()
        });
        done as f64 / start.elapsed().as_secs_f64() / 1e9
    };
    (0..REPEATS).map(rate).fold(0.0, f64::max)
}

fn read(memory: &mut [u64]) -> usize {
    black_box(vectorize!(memory.iter().fold(0, |bits, word| bits ^ word)));
    size_of_val(memory)
}

fn write(memory: &mut [u64]) -> usize {
    vectorize!(memory.fill(black_box(1)));
    size_of_val(memory)
}

fn copy(memory: &mut [u64]) -> usize {
    let half = memory.len() / 2;
    memory.copy_within(..half, half);
    size_of_val(&memory[..half])
}

fn multiply_add(_: &mut [u64]) -> usize {
    vectorize!(simd => run_chains(simd))
}

#[inline(always)]
fn run_chains<S: Simd>(simd: S) -> usize {
    let half = S::f32s::splat(simd, black_box(0.5));
    let mut chains = black_box([half; CHAINS]);
    for _ in 0..CHAIN_STEPS {
        for chain in &mut chains {
            *chain = chain.mul_add(half, half);
        }
    }
    black_box(chains);
    2 * S::f32s::LEN * CHAINS * CHAIN_STEPS
}
