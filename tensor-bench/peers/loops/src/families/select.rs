//! Top-k, argmax and sorting, along the rows of a matrix.

use std::cmp::Reverse;

use rayon::prelude::*;

use crate::array::Array;
use crate::job::{Form, Job};
use crate::tasks::{for_rows, items, row, shares};
use crate::value::{Value, Wide, with_type};

/// Keeping more than this many in order by insertion is hopeless.
const MOST_INSERTED: usize = 2048;

/// A value and its position.
type Hit<T> = (T, u32);

/// Leaves the best `best.len()` of a row in `best`, in order. It may work in the `Vec`.
type Select<T> = fn(row: &[T], scratch: &mut Vec<Hit<T>>, best: &mut [Hit<T>]);

pub fn forms(job: &Job) -> Vec<Form<'_>> {
    let x = &job["x"];
    with_type!(x, T: numbers => match &*job.operation {
        "argmax" => vec![argmax::<T>(x)],
        "sort" => vec![sort::<T>(x)],
        "argsort" => vec![argsort::<T>(x)],
        _ => {
            let k = job.count("k");
            let scan = (k <= MOST_INSERTED).then(|| top_k::<T>("threshold scan", x, k, by_threshold));
            scan.into_iter().chain([top_k::<T>("select_nth", x, k, by_partition)]).collect()
        }
    })
}

fn by_threshold<T: Value>(row: &[T], _: &mut Vec<Hit<T>>, best: &mut [Hit<T>]) {
    let mut threshold = T::Wide::LOWEST;
    best.fill((T::narrow(threshold), 0));
    let mut rest = row.iter();
    while let Some(&value) = rest.find(|value| value.wide() > threshold) {
        let mut slot = best.len() - 1;
        while slot > 0 && value.wide() > best[slot - 1].0.wide() {
            best[slot] = best[slot - 1];
            slot -= 1;
        }
        best[slot] = (value, (row.len() - rest.len() - 1) as u32);
        threshold = best[best.len() - 1].0.wide();
    }
}

fn descending<T: Value>(hit: &Hit<T>) -> Reverse<T::Key> {
    Reverse(hit.0.key())
}

fn by_partition<T: Value>(row: &[T], hits: &mut Vec<Hit<T>>, best: &mut [Hit<T>]) {
    hits.clear();
    hits.extend(row.iter().copied().zip(0..));
    hits.select_nth_unstable_by_key(best.len() - 1, descending);
    best.copy_from_slice(&hits[..best.len()]);
    best.sort_unstable_by_key(descending);
}

fn top_k<'a, T: Value>(name: &'static str, x: &'a Array, k: usize, select: Select<T>) -> Form<'a> {
    let (rows, len, none) = (x.shape[0], x.shape[1], (T::default(), 0));
    let outputs = [&*x.dtype, "i64"].map(|dtype| Array::zeros(dtype, &[rows, k]));
    let x = x.get::<T>();
    Form::new(name, outputs, move |[values, indices]| {
        let outs =
            values.get_mut::<T>().par_chunks_mut(k).zip(indices.get_mut::<i64>().par_chunks_mut(k));
        let scratch = || (Vec::new(), vec![none; k]);
        outs.zip(x.par_chunks(len)).for_each_init(
            scratch,
            |(hits, best), ((values, indices), row)| {
                if rows == 1 && rayon::current_num_threads() > 1 {
                    select_in_parts(row, best, select);
                } else {
                    select(row, hits, best);
                }
                for ((value, index), hit) in values.iter_mut().zip(indices).zip(best) {
                    (*value, *index) = (hit.0, hit.1.into());
                }
            },
        );
    })
}

/// Gives each thread a part of a sole row, and merges their results.
fn select_in_parts<T: Value>(row: &[T], best: &mut [Hit<T>], select: Select<T>) {
    let parts = shares(row.len()).into_par_iter().flat_map_iter(|part| {
        let mut hits = vec![best[0]; best.len().min(part.len())];
        select(&row[part.clone()], &mut Vec::new(), &mut hits);
        hits.into_iter().map(move |(value, position)| (value, position + part.start as u32))
    });
    let mut hits: Vec<Hit<T>> = parts.collect();
    hits.sort_by_key(descending);
    best.copy_from_slice(&hits[..best.len()]);
}

/// Finds the best block by comparisons that vectorise, and then the position in it.
fn argmax<T: Value>(x: &Array) -> Form<'_> {
    const BLOCK: usize = 512;
    let (rows, len, x) = (x.shape[0], x.shape[1], x.get::<T>());
    let position = move |row: &[T]| {
        let peaks = row.chunks(BLOCK).map(|block| block.iter().map(|value| value.key()).max());
        let (block, peak) = peaks.enumerate().min_by_key(|&(_, peak)| Reverse(peak))?;
        Some(
            block * BLOCK
                + row[block * BLOCK..].iter().position(|value| Some(value.key()) == peak)?,
        )
    };
    Form::new("max, position", [Array::zeros("i64", &[rows])], move |[out]| {
        for_rows(out.get_mut::<i64>(), 1, &|rows, out| {
            for (out, n) in out.iter_mut().zip(rows) {
                *out = position(row(x, n, len)).expect("no row is empty") as i64;
            }
        });
    })
}

/// Sorts one of `rows` rows, on all threads if the others leave some idle.
fn sort_by_key<E: Send, K: Ord>(row: &mut [E], rows: usize, key: impl Fn(&E) -> K + Sync) {
    match rows < rayon::current_num_threads() {
        true => row.par_sort_unstable_by_key(key),
        false => row.sort_unstable_by_key(key),
    }
}

fn sort<T: Value>(x: &Array) -> Form<'_> {
    let (count, len) = (x.shape[0], x.shape[1]);
    Form::new("sort_unstable", [Array::zeros(&x.dtype, &x.shape)], move |[out]| {
        for_rows(out.get_mut::<T>(), len, &|rows, out| {
            for (out, row) in out.chunks_mut(len).zip(items(x.get(), rows, len).chunks(len)) {
                out.copy_from_slice(row);
                sort_by_key(out, count, |value| value.key());
            }
        });
    })
}

fn argsort<T: Value>(x: &Array) -> Form<'_> {
    let (count, len) = (x.shape[0], x.shape[1]);
    Form::new("sort_unstable of pairs", [Array::zeros("i64", &x.shape)], move |[out]| {
        for_rows(out.get_mut::<i64>(), len, &|rows, out| {
            let mut pairs = Vec::new();
            for (out, row) in out.chunks_mut(len).zip(items(x.get::<T>(), rows, len).chunks(len)) {
                pairs.clear();
                pairs.extend(row.iter().map(|value| value.key()).zip(0u32..));
                sort_by_key(&mut pairs, count, |pair| pair.0);
                out.iter_mut().zip(&pairs).for_each(|(out, pair)| *out = pair.1.into());
            }
        });
    })
}
