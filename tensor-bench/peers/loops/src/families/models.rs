//! Graph attention, expert layers and late interaction.

use std::ops::Range;

use rayon::prelude::*;

use crate::array::Array;
use crate::job::{Form, Job};
use crate::tasks::{for_pieces, for_ragged_rows, for_rows, items, row, shares, span};
use crate::value::{Id, Real, Value, Wide, with_type};

/// How many query tokens are multiplied at once.
const LANES: usize = 32;

pub fn forms(job: &Job) -> Vec<Form<'_>> {
    with_type!(job["x"], T: floats => match &*job.operation {
        "grouped_matmul" => vec![grouped_matmul::<T>(job)],
        "max_sim" | "max_sim_search" => vec![max_sim::<T>(job)],
        operation => with_type!(job["ids"], I: ids => match operation {
            "segment_softmax" => vec![segment_softmax::<T, I>(job)],
            "scatter_argmax" => vec![scatter_argmax::<T, I>(job, false), scatter_argmax::<T, I>(job, true)],
            _ => vec![bag_heads::<T, I>(job)],
        }),
    })
}

/// The scatters run on one thread, and the rest on all.
fn segment_softmax<T: Value<Wide: Real>, I: Id>(job: &Job) -> Form<'_> {
    let (x, ids, width) = (job["x"].get::<T>(), job["ids"].get::<I>(), job.count("width"));
    let mut totals = vec![T::Wide::of(0); job.count("rows") * width];
    let (mut powers, mut widened) = (vec![T::Wide::of(0); x.len()], Vec::new());
    let scatter =
        move |totals: &mut [T::Wide], values: &[T::Wide], step: fn(T::Wide, T::Wide) -> T::Wide| {
            for (id, values) in ids.iter().zip(values.chunks_exact(width)) {
                let totals = totals[id.at() * width..][..width].iter_mut();
                totals.zip(values).for_each(|(total, &value)| *total = step(*total, value));
            }
        };
    Form::new("scatter, gather", [job["x"].copy()], move |[out]| {
        let x = T::widen(x, &mut widened);
        totals.fill(T::Wide::LOWEST);
        scatter(&mut totals, x, Wide::larger);
        for_rows(&mut powers, width, &|edges, out| {
            for (out, edge) in out.chunks_exact_mut(width).zip(edges) {
                let pairs = row(x, edge, width).iter().zip(row(&totals, ids[edge].at(), width));
                out.iter_mut().zip(pairs).for_each(|(out, (x, &most))| *out = x.minus(most).exp());
            }
        });
        totals.fill(T::Wide::of(0));
        scatter(&mut totals, &powers, Wide::plus);
        for_rows(out.get_mut::<T>(), width, &|edges, out| {
            for (out, edge) in out.chunks_exact_mut(width).zip(edges) {
                let pairs =
                    row(&powers, edge, width).iter().zip(row(&totals, ids[edge].at(), width));
                out.iter_mut()
                    .zip(pairs)
                    .for_each(|(out, (&power, &sum))| *out = T::narrow(power / sum));
            }
        });
    })
}

/// With `is_shared`, each thread owns some rows, and reads all ids.
fn scatter_argmax<T: Value, I: Id>(job: &Job, is_shared: bool) -> Form<'_> {
    let (x, ids) = (job["x"].get::<T>(), job["ids"].get::<I>());
    let (rows, width) = (job.count("rows"), job.count("width"));
    let name = if is_shared { "by owner" } else { "one thread" };
    Form::new(name, [Array::zeros("i64", &[rows, width])], move |[out]| {
        let owners = if is_shared { shares(rows) } else { Vec::from_iter(Some(0..rows)) };
        for_pieces(out.get_mut::<i64>(), owners, &mut |rows| rows.len() * width, &|rows, out| {
            let (mut best, mut scratch) = (vec![T::Wide::LOWEST; out.len()], Vec::new());
            out.fill(-1);
            for (edge, id) in ids.iter().enumerate().filter(|(_, id)| rows.contains(&id.at())) {
                let at = (id.at() - rows.start) * width;
                let cells = best[at..][..width].iter_mut().zip(&mut out[at..][..width]);
                for ((best, winner), &value) in
                    cells.zip(T::widen(row(x, edge, width), &mut scratch))
                {
                    *winner += (edge as i64 - *winner) & -i64::from(value > *best);
                    *best = best.larger(value);
                }
            }
        });
    })
}

fn bag_heads<T: Value<Wide: Real>, I: Id>(job: &Job) -> Form<'_> {
    let (table, ids, weights) =
        (job["x"].get::<T>(), job["ids"].get::<I>(), job["weights"].get::<T>());
    let (splits, heads, width) =
        (job["row_splits"].get::<i64>(), job.count("heads"), job.count("width"));
    Form::new("pool", [job["x"].copy()], move |[out]| {
        for_rows(out.get_mut::<T>(), heads * width, &|bags, out| {
            let (mut sums, mut scratch) = (Vec::new(), Vec::new());
            for (out, bag) in out.chunks_exact_mut(heads * width).zip(bags) {
                T::fill(out, &mut sums, |sums| {
                    sums.fill(T::Wide::of(0));
                    for edge in span(splits, bag) {
                        let values =
                            T::widen(row(table, ids[edge].at(), heads * width), &mut scratch);
                        let pairs = sums.chunks_exact_mut(width).zip(values.chunks_exact(width));
                        for ((sums, values), weight) in pairs.zip(row(weights, edge, heads)) {
                            add_times(sums, values, weight.wide());
                        }
                    }
                });
            }
        });
    })
}

#[inline]
fn add_times<W: Real>(sums: &mut [W], values: &[W], factor: W) {
    sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum = value.mul_add(factor, *sum));
}

/// Each row of a matrix is read once, for all of its group's rows.
fn grouped_matmul<T: Value<Wide: Real>>(job: &Job) -> Form<'_> {
    let (x, weights, splits) =
        (job["x"].get::<T>(), job["weights"].get::<T>(), job["row_splits"].get::<i64>());
    let (depth, width) = (job.count("depth"), job.count("width"));
    Form::new("by row", [Array::zeros(&job["x"].dtype, &[x.len() / depth, width])], move |[out]| {
        for_ragged_rows(out.get_mut::<T>(), splits, width, &|groups, mut out| {
            let (mut sums, mut scratch) = (Vec::new(), Vec::new());
            for group in groups.filter(|&group| !span(splits, group).is_empty()) {
                let x = items(x, span(splits, group), depth);
                T::fill(crate::tasks::next(&mut out, x.len() / depth * width), &mut sums, |sums| {
                    sums.fill(T::Wide::of(0));
                    for (k, line) in
                        row(weights, group, depth * width).chunks_exact(width).enumerate()
                    {
                        let line = T::widen(line, &mut scratch);
                        for (sums, x) in sums.chunks_exact_mut(width).zip(x.chunks_exact(depth)) {
                            add_times(sums, line, x[k].wide());
                        }
                    }
                });
            }
        });
    })
}

/// The queries' tokens are transposed, so that the compiler keeps their sums in vectors.
fn max_sim<T: Value<Wide: Real>>(job: &Job) -> Form<'_> {
    let (x, splits, width) =
        (job["x"].get::<T>(), job["row_splits"].get::<i64>(), job.count("width"));
    let (queries, tokens, documents) =
        (job.count("queries"), job.count("tokens"), splits.len() - 1);
    let k = (job.operation == "max_sim_search").then(|| job.count("k"));
    let mut scores = vec![T::Wide::of(0); documents * queries];
    Form::new(
        "transposed",
        [Array::zeros(&job["x"].dtype, &[queries, k.unwrap_or(documents)])],
        move |[out]| {
            let mut panels =
                vec![[T::Wide::of(0); LANES]; (queries * tokens).div_ceil(LANES) * width];
            for (n, token) in job["queries"].get::<T>().chunks_exact(width).enumerate() {
                let columns = panels[n / LANES * width..].iter_mut();
                columns.zip(token).for_each(|(column, value)| column[n % LANES] = value.wide());
            }
            for_rows(&mut scores, queries, &|documents: Range<usize>, out| {
                let (mut best, mut scratch) =
                    (vec![[T::Wide::LOWEST; LANES]; panels.len() / width], Vec::new());
                for (out, document) in out.chunks_exact_mut(queries).zip(documents) {
                    let document = T::widen(items(x, span(splits, document), width), &mut scratch);
                    for (best, panel) in best.iter_mut().zip(panels.chunks_exact(width)) {
                        *best = document.chunks_exact(width).fold(
                            [T::Wide::LOWEST; LANES],
                            |best, token| {
                                let mut sums = [T::Wide::of(0); LANES];
                                panel
                                    .iter()
                                    .zip(token)
                                    .for_each(|(column, &x)| add_times(&mut sums, column, x));
                                std::array::from_fn(|lane| best[lane].larger(sums[lane]))
                            },
                        );
                    }
                    for (out, best) in out.iter_mut().zip(best.as_flattened().chunks(tokens)) {
                        *out = best.iter().fold(T::Wide::of(0), |sum, &best| sum.plus(best));
                    }
                }
            });
            out.get_mut::<T>().par_chunks_mut(k.unwrap_or(documents)).enumerate().for_each(
                |(query, out)| {
                    let mut own = Vec::from_iter(
                        scores[query..].iter().step_by(queries).copied().zip(0..documents),
                    );
                    if let Some(k) = k {
                        own.select_nth_unstable_by_key(k - 1, |hit| std::cmp::Reverse(hit.0.key()));
                        own[..k].sort_unstable_by_key(|hit| std::cmp::Reverse(hit.0.key()));
                    }
                    out.iter_mut().zip(own).for_each(|(out, hit)| *out = T::narrow(hit.0));
                },
            );
        },
    )
}
