//! Optimizer steps, gradients of bags, and the loss. Each task owns a table, or a range of one's rows.

use std::ops::Range;

use rayon::prelude::*;

use crate::array::Array;
use crate::job::{Form, Job};
use crate::tasks::{next, row, shares, span};
use crate::value::{Id, Real, Value, room, with_type};

pub fn forms(job: &Job) -> Vec<Form<'_>> {
    if job.operation == "cross_entropy" {
        return vec![if job.word("function") == "sigmoid" {
            logistic(job)
        } else {
            cross_entropy(job)
        }];
    }
    with_type!(job["ids"], I: ids => match job.operation == "gradient" {
        true => vec![gradient(Bags::<I>::new(job))],
        false => with_type!(&*job["table"].dtype, T: ["f16" half::f16, "bf16" half::bf16, "f32" f32] => {
            let is_linear = job.word("optimizer") == "sgd" && job["table"].dtype == "f32";
            let direct = is_linear.then(|| step::<T, I>(job, "each id", false));
            direct.into_iter().chain([step::<T, I>(job, "sort", true)]).collect()
        }),
    })
}

struct Bags<'a, I> {
    ids: &'a [I],
    splits: &'a [i64],
    upstream: &'a [f32],
    tables: usize,
    rows: usize,
    width: usize,
    batch: usize,
    is_mean: bool,
}

impl<'a, I: Id> Bags<'a, I> {
    fn new(job: &'a Job) -> Self {
        let [tables, rows, width, batch] =
            ["tables", "rows", "width", "bags"].map(|name| job.count(name));
        let (ids, splits, upstream) =
            (job["ids"].get(), job["row_splits"].get(), job["upstream"].get());
        Self {
            ids,
            splits,
            upstream,
            tables,
            rows,
            width,
            batch,
            is_mean: job.word("combiner") == "mean",
        }
    }

    /// How many rows each task owns.
    fn share(&self) -> usize {
        if self.tables > 1 { self.rows } else { shares(self.rows)[0].len() }
    }

    /// A bag's upstream row, and what it is multiplied by.
    #[inline]
    fn term(&self, table: usize, bag: usize) -> (&[f32], f32) {
        let len = if self.is_mean { span(self.splits, table * self.batch + bag).len() } else { 1 };
        (row(self.upstream, bag * self.tables + table, self.width), 1.0 / len as f32)
    }

    /// Calls `visit` with each id among the `own` rows of all tables, counted from the first, and its bag.
    #[inline]
    fn scan(&self, own: &Range<usize>, mut visit: impl FnMut(usize, usize)) {
        let (table, first) = (own.start / self.rows, own.start % self.rows);
        for bag in 0..self.batch {
            let ids = self.ids[span(self.splits, table * self.batch + bag)].iter();
            ids.map(|id| id.at().wrapping_sub(first))
                .filter(|&at| at < own.len())
                .for_each(|at| visit(at, bag));
        }
    }

    /// Those ids and bags, as sorted words.
    fn sorted(&self, own: &Range<usize>) -> Vec<u64> {
        let mut pairs = Vec::with_capacity(self.ids.len() / self.tables);
        self.scan(own, |at, bag| pairs.push((at << 32 | bag) as u64));
        pairs.sort_unstable();
        pairs
    }

    #[inline]
    fn sum(&self, table: usize, run: &[u64], sums: &mut [f32]) {
        sums.fill(0.0);
        for &pair in run {
            let (row, factor) = self.term(table, pair as u32 as usize);
            sums.iter_mut().zip(row).for_each(|(sum, g)| *sum = g.mul_add(factor, *sum));
        }
    }
}

fn runs(pairs: &[u64]) -> impl Iterator<Item = &[u64]> {
    pairs.chunk_by(|a, b| a >> 32 == b >> 32)
}

fn gradient<I: Id>(bags: Bags<'_, I>) -> Form<'_> {
    let outputs = [Array::zeros("i64", &[0]), Array::zeros("f32", &[0, bags.width])];
    Form::new("sort", outputs, move |[ids, sums]| {
        let sort = |own| {
            let pairs = bags.sorted(&own);
            (own.start, runs(&pairs).count(), pairs)
        };
        let parts = Vec::from_par_iter(shares(bags.rows).into_par_iter().map(sort));
        let count = parts.iter().map(|part| part.1).sum();
        ids.resize_rows(count);
        sums.resize_rows(count);
        let (mut ids, mut sums) = (ids.get_mut::<i64>(), sums.get_mut::<f32>());
        let pieces = parts.iter().map(|(first, count, pairs)| {
            (first, pairs, next(&mut ids, *count), next(&mut sums, count * bags.width))
        });
        Vec::from_iter(pieces).into_par_iter().for_each(|(first, pairs, ids, sums)| {
            for ((run, id), sums) in runs(pairs).zip(ids).zip(sums.chunks_exact_mut(bags.width)) {
                *id = (first + (run[0] >> 32) as usize) as i64;
                bags.sum(0, run, sums);
            }
        });
    })
}

fn step<'a, T: Value<Wide = f32>, I: Id>(
    job: &'a Job,
    name: &'static str,
    sums_first: bool,
) -> Form<'a> {
    let (bags, optimizer) = (Bags::<I>::new(job), job.word("optimizer"));
    let [rate, eps] = ["rate", "eps"].map(|name| job.word(name).parse::<f32>().expect("a number"));
    let method =
        ["sgd", "adagrad", "rowwise_adagrad"].iter().take_while(|&&name| name != optimizer).count();
    let (width, state_width) = (bags.width, [1, bags.width, 1, 2 * bags.width][method]);
    let (mut state, mut steps) = (Array::zeros("f32", &[bags.tables * bags.rows, state_width]), 0);
    Form::new(name, [job["table"].copy()], move |[table]| {
        steps += 1;
        let correction = (1.0 - 0.999f32.powi(steps)).sqrt() / (1.0 - 0.9f32.powi(steps));
        let (share, rate) = (bags.share(), if method == 3 { rate * correction } else { rate });
        let states = state.get_mut::<f32>().par_chunks_mut(share * state_width);
        table.get_mut::<T>().par_chunks_mut(share * width).zip(states).enumerate().for_each(
            |(n, (rows, state))| {
                let own = n * share..n * share + rows.len() / width;
                let table = own.start / bags.rows;
                if !sums_first {
                    return bags.scan(&own, |at, bag| {
                        let (g, factor) = bags.term(table, bag);
                        for (x, g) in rows[at * width..][..width].iter_mut().zip(g) {
                            *x = T::narrow(g.mul_add(-rate * factor, x.wide()));
                        }
                    });
                }
                let (mut sums, mut wide, mut narrow) = (Vec::new(), Vec::new(), Vec::new());
                for run in runs(&bags.sorted(&own)) {
                    let (at, g) = ((run[0] >> 32) as usize, room(&mut sums, width));
                    bags.sum(table, run, g);
                    direction(method, eps, &mut state[at * state_width..][..state_width], g);
                    let row = &mut rows[at * width..][..width];
                    if width < T::IN_BULK_FROM {
                        row.iter_mut()
                            .zip(g)
                            .for_each(|(x, g)| *x = T::narrow(g.mul_add(-rate, x.wide())));
                        continue;
                    }
                    g.iter_mut()
                        .zip(T::widen(row, &mut wide))
                        .for_each(|(g, &x)| *g = g.mul_add(-rate, x));
                    T::fill(row, &mut narrow, |out| out.copy_from_slice(g));
                }
            },
        );
    })
}

/// Updates a row's state, and turns its gradient into what the learning rate is multiplied by.
#[inline]
fn direction(method: usize, eps: f32, state: &mut [f32], g: &mut [f32]) {
    match method {
        0 => {}
        1 => {
            for (g, s) in g.iter_mut().zip(state) {
                *s += *g * *g;
                *g /= s.sqrt() + eps;
            }
        }
        2 => {
            state[0] += total(g, |g| g * g) / g.len() as f32;
            let scale = 1.0 / (state[0].sqrt() + eps);
            g.iter_mut().for_each(|g| *g *= scale);
        }
        _ => {
            let (means, squares) = state.split_at_mut(g.len());
            for ((g, m), v) in g.iter_mut().zip(means).zip(squares) {
                (*m, *v) = (0.9 * *m + 0.1 * *g, 0.999 * *v + 0.001 * *g * *g);
                *g = *m / (v.sqrt() + eps);
            }
        }
    }
}

/// A sum in lanes, which the compiler may vectorise.
#[inline]
fn total(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let ((groups, rest), mut lanes) = (values.as_chunks::<8>(), [0.0; 8]);
    groups.iter().for_each(|group| (0..8).for_each(|lane| lanes[lane] += term(group[lane])));
    lanes.iter().sum::<f32>() + rest.iter().map(|&value| term(value)).sum::<f32>()
}

fn cross_entropy(job: &Job) -> Form<'_> {
    let (logits, labels) = (job["logits"].get::<f32>(), job["labels"].get::<i64>());
    let (classes, share) = (job["logits"].shape[1], 1.0 / labels.len() as f32);
    let outputs = [Array::zeros("f32", &[1]), Array::zeros("f32", &job["logits"].shape)];
    Form::new("rows", outputs, move |[mean, gradient]| {
        let rows =
            gradient.get_mut::<f32>().par_chunks_mut(classes).zip(logits.par_chunks(classes));
        let losses = rows.zip(labels).map(|((out, logits), &label)| {
            let greatest = logits.iter().copied().fold(f32::MIN, f32::max);
            out.iter_mut().zip(logits).for_each(|(out, x)| *out = Real::exp(x - greatest));
            let sum = total(out, |value| value);
            out.iter_mut().for_each(|out| *out *= share / sum);
            out[label as usize] -= share;
            f64::from(sum.ln() + greatest - logits[label as usize])
        });
        mean.get_mut()[0] = losses.sum::<f64>() as f32 * share;
    })
}

fn logistic(job: &Job) -> Form<'_> {
    const CHUNK: usize = 4096;
    let (logits, labels) = (job["logits"].get::<f32>(), job["labels"].get::<f32>());
    let share = 1.0 / labels.len() as f32;
    let outputs = [Array::zeros("f32", &[1]), Array::zeros("f32", &job["logits"].shape)];
    Form::new("chunks", outputs, move |[mean, gradient]| {
        let inputs = logits.par_chunks(CHUNK).zip(labels.par_chunks(CHUNK));
        let chunks = gradient.get_mut::<f32>().par_chunks_mut(CHUNK).zip(inputs);
        let losses = chunks.map(|(out, (logits, labels))| {
            let losses = out.iter_mut().zip(logits).zip(labels).map(|((out, &x), &label)| {
                let odds = Real::exp(-x.abs());
                *out = (if x > 0.0 { 1.0 } else { odds } / (1.0 + odds) - label) * share;
                f64::from(x.max(0.0) - x * label + (1.0 + odds).ln())
            });
            losses.sum::<f64>()
        });
        mean.get_mut()[0] = losses.sum::<f64>() as f32 * share;
    })
}
