//! Top-k, and what is built on it.

use rayon::prelude::*;
use tensor_core::Tensor;

use crate::contender::{Answer, Call};
use crate::error::Result;
use crate::inputs::Inputs;

/// A value and its position.
type Hit = (f32, u32);

/// Leaves the best `out.len()` of a row in `out`, best first. It may work in the `Vec`.
type Select = fn(row: &[f32], scratch: &mut Vec<Hit>, out: &mut [Hit]);

const NO_HIT: Hit = (f32::NEG_INFINITY, 0);
/// A search scores this many items against every query, so that they are read from memory once.
const ITEMS_A_TASK: usize = 512;

/// Puts `hit` among the sorted `best` if it beats the last of them.
#[inline]
fn offer(best: &mut [Hit], hit: Hit) {
    let mut slot = best.len() - 1;
    if hit.0 > best[slot].0 {
        while slot > 0 && hit.0 > best[slot - 1].0 {
            best[slot] = best[slot - 1];
            slot -= 1;
        }
        best[slot] = hit;
    }
}

fn by_threshold(row: &[f32], _: &mut Vec<Hit>, best: &mut [Hit]) {
    best.fill(NO_HIT);
    let (mut rest, mut threshold) = (row.iter(), NO_HIT.0);
    while let Some(&value) = rest.find(|&&value| value > threshold) {
        offer(best, (value, (row.len() - rest.len() - 1) as u32));
        threshold = best[best.len() - 1].0;
    }
}

fn by_partition(row: &[f32], hits: &mut Vec<Hit>, best: &mut [Hit]) {
    let descending = |a: &Hit, b: &Hit| b.0.total_cmp(&a.0);
    hits.clear();
    hits.extend(row.iter().copied().zip(0..));
    hits.select_nth_unstable_by(best.len() - 1, descending);
    best.copy_from_slice(&hits[..best.len()]);
    best.sort_unstable_by(descending);
}

fn select_rows(x: &[f32], width: usize, k: usize, select: Select) -> Vec<Hit> {
    let mut best = vec![NO_HIT; x.len() / width * k];
    let rows = best.par_chunks_mut(k).zip(x.par_chunks(width));
    rows.for_each_init(Vec::new, |scratch, (best, row)| select(row, scratch, best));
    best
}

/// Gives each thread a part of a sole row, and selects again among their results.
fn select_in_parts(row: &[f32], k: usize, select: Select) -> Vec<Hit> {
    let share = row.len().div_ceil(rayon::current_num_threads());
    let parts = row.par_chunks(share).enumerate().flat_map_iter(|(part, values)| {
        let best = select_rows(values, values.len(), k.min(values.len()), select);
        best.into_iter().map(move |(value, position)| (value, position + (part * share) as u32))
    });
    let mut best: Vec<Hit> = parts.collect();
    best.sort_by(|a, b| b.0.total_cmp(&a.0));
    best.truncate(k);
    best
}

fn answer(hits: &[Hit], k: usize) -> Result<Answer> {
    let shape = [hits.len() / k, k];
    let values = Tensor::from_fn(shape, |n| hits[n].0)?;
    Ok(vec![values.into(), Tensor::from_fn(shape, |n| i64::from(hits[n].1))?.into()])
}

fn top_k(inputs: &Inputs, select: Select) -> Result<Call> {
    let (x, k) = (inputs.tensor::<f32>("x")?, inputs.count("k")?);
    let call = move || match x.shape()[0] {
        1 => Ok(select_in_parts(x.as_slice(), k, select)),
        _ => Ok(select_rows(x.as_slice(), x.shape()[1], k, select)),
    };
    Ok(Call::new(call, move |hits| answer(&hits, k)))
}

pub(crate) fn select_nth(inputs: &Inputs) -> Result<Call> {
    top_k(inputs, by_partition)
}

/// Separate sums let the compiler use vector instructions.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..sums.len() {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

pub(crate) fn search(inputs: &Inputs) -> Result<Call> {
    let (table, queries) = (inputs.tensor::<f32>("table")?, inputs.tensor::<f32>("queries")?);
    let (k, width) = (inputs.count("k")?, table.shape()[1]);
    let call = move || {
        let none = || vec![NO_HIT; queries.shape()[0] * k];
        let blocks = table.as_slice().par_chunks(ITEMS_A_TASK * width).enumerate();
        let partial = blocks.fold(none, |mut best, (block, items)| {
            for (best, query) in best.chunks_mut(k).zip(queries.rows()) {
                for (item, id) in items.chunks(width).zip((block * ITEMS_A_TASK) as u32..) {
                    offer(best, (dot(query, item), id));
                }
            }
            best
        });
        Ok(partial.reduce(none, |mut best, others| {
            for (best, others) in best.chunks_mut(k).zip(others.chunks(k)) {
                others.iter().for_each(|&hit| offer(best, hit));
            }
            best
        }))
    };
    Ok(Call::new(call, move |hits| answer(&hits, k)))
}

/// The softmax of each row's top k, in their places among zeros.
pub(crate) fn gate(inputs: &Inputs) -> Result<Call> {
    let (x, k) = (inputs.tensor::<f32>("x")?, inputs.count("k")?);
    Ok(Call::fresh(move || {
        let width = x.shape()[1];
        let best = select_rows(x.as_slice(), width, k, by_threshold);
        let mut out = vec![0.0; x.len()];
        out.par_chunks_mut(width).zip(best.par_chunks(k)).for_each(|(out, best)| {
            let weight = |hit: &Hit| (hit.0 - best[0].0).exp();
            let total: f32 = best.iter().map(weight).sum();
            best.iter().for_each(|hit| out[hit.1 as usize] = weight(hit) / total);
        });
        Ok(Tensor::from_vec(out, x.shape())?)
    }))
}
