//! Exact search. The rows' norms are worked out once, as an index would hold them.

use std::ops::Range;

use rayon::prelude::*;

use crate::array::Array;
use crate::job::{Form, Job};
use crate::tasks::{blocks, items, row, shares};
use crate::value::{INT8_TRAILER, Id, Value, decode, room, with_type};

/// This many bytes of rows are scored against every query, so that they are read from memory once.
const BLOCK_BYTES: usize = 64 << 10;

/// Separate sums let the compiler use vector instructions.
#[inline]
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<32>(), b.as_chunks::<32>());
    let mut sums = [0.0; 32];
    for (a, b) in a.iter().zip(b) {
        (0..32).for_each(|lane| sums[lane] = a[lane].mul_add(b[lane], sums[lane]));
    }
    let eighths: [f32; 8] =
        std::array::from_fn(|n| (sums[n] + sums[n + 8]) + (sums[n + 16] + sums[n + 24]));
    eighths.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

/// The best `k` so far, among a few more that are cut back when there are twice as many.
struct Best {
    hits: Vec<(f32, u32)>,
    threshold: f32,
    k: usize,
}

impl Best {
    fn new(k: usize) -> Self {
        Self { hits: Vec::with_capacity(2 * k), threshold: f32::NEG_INFINITY, k }
    }

    #[inline]
    fn offer(&mut self, merit: f32, id: usize) {
        if merit > self.threshold {
            self.hits.push((merit, id as u32));
            if self.hits.len() == 2 * self.k {
                self.cut();
            }
        }
    }

    fn cut(&mut self) {
        self.threshold =
            self.hits.select_nth_unstable_by(self.k - 1, |a, b| b.0.total_cmp(&a.0)).1.0;
        self.hits.truncate(self.k);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Metric {
    InnerProduct,
    Cosine,
    L2,
}

/// Some rows of a table as `f32`, converted into the `Vec` if need be.
type Read = for<'a> fn(&'a [u8], usize, &'a mut Vec<f32>) -> &'a [f32];

fn read_floats<'a, T: Value<Wide = f32>>(
    rows: &'a [u8],
    _: usize,
    scratch: &'a mut Vec<f32>,
) -> &'a [f32] {
    T::widen(bytemuck::cast_slice(rows), scratch)
}

fn read_int8<'a>(rows: &'a [u8], width: usize, scratch: &'a mut Vec<f32>) -> &'a [f32] {
    let out = room(scratch, rows.len() / (width + INT8_TRAILER) * width);
    for (out, packed) in out.chunks_exact_mut(width).zip(rows.chunks_exact(width + INT8_TRAILER)) {
        out.iter_mut().zip(decode(packed)).for_each(|(out, x)| *out = x);
    }
    out
}

struct Table<'a> {
    bytes: &'a [u8],
    stride: usize,
    width: usize,
    read: Read,
    metric: Metric,
    /// For each row, the inverse of its norm for cosines, or half of its square for distances.
    norms: Vec<f32>,
}

impl<'a> Table<'a> {
    fn new(table: &'a Array, width: usize, metric: Metric) -> Self {
        let read: Read = match &*table.dtype {
            "u8" => read_int8,
            "f16" => read_floats::<half::f16>,
            "bf16" => read_floats::<half::bf16>,
            _ => read_floats::<f32>,
        };
        let (bytes, stride) = (table.bytes(), table.shape[1] * table.element_size());
        let mut scratch = Vec::new();
        let norms = bytes.chunks(stride).filter(|_| metric != Metric::InnerProduct).map(|row| {
            let row = read(row, width, &mut scratch);
            if metric == Metric::L2 { dot(row, row) / 2.0 } else { dot(row, row).sqrt().recip() }
        });
        Self { bytes, stride, width, read, metric, norms: norms.collect() }
    }

    fn rows<'b>(&'b self, rows: Range<usize>, scratch: &'b mut Vec<f32>) -> &'b [f32] {
        (self.read)(
            &self.bytes[rows.start * self.stride..rows.end * self.stride],
            self.width,
            scratch,
        )
    }

    /// A number that ranks a query's rows as their scores do, the best highest.
    #[inline]
    fn merit(&self, query: &[f32], row: &[f32], id: usize) -> f32 {
        match self.metric {
            Metric::InnerProduct => dot(query, row),
            Metric::Cosine => dot(query, row) * self.norms[id],
            Metric::L2 => dot(query, row) - self.norms[id],
        }
    }

    fn scan(&self, rows: Range<usize>, queries: &[f32], k: usize) -> Vec<Best> {
        let mut best = Vec::from_iter(queries.chunks(self.width).map(|_| Best::new(k)));
        let (step, mut scratch) = (BLOCK_BYTES / (4 * self.width), Vec::new());
        for first in rows.clone().step_by(step) {
            let block = self.rows(first..rows.end.min(first + step), &mut scratch);
            for (best, query) in best.iter_mut().zip(queries.chunks_exact(self.width)) {
                for (row, id) in block.chunks_exact(self.width).zip(first..) {
                    best.offer(self.merit(query, row, id), id);
                }
            }
        }
        best
    }

    /// Shares out the queries if there are many, and else the rows.
    fn search(&self, queries: &[f32], k: usize) -> Vec<Best> {
        let (count, rows) = (queries.len() / self.width, self.bytes.len() / self.stride);
        if count >= 64 {
            let scan = |part: Range<usize>| self.scan(0..rows, items(queries, part, self.width), k);
            return blocks(count).into_par_iter().flat_map_iter(scan).collect();
        }
        let parts = shares(rows).into_par_iter().map(|rows| self.scan(rows, queries, k));
        let merge = |mut best: Vec<Best>, others: Vec<Best>| {
            best.iter_mut().zip(others).for_each(|(best, other)| best.hits.extend(other.hits));
            best
        };
        parts.reduce_with(merge).unwrap_or_default()
    }

    fn search_among<I: Id>(&self, queries: &[f32], candidates: &Array, k: usize) -> Vec<Best> {
        let lists = candidates.get::<I>().par_chunks(candidates.shape[1]);
        let rank = |scratch: &mut Vec<f32>, (query, ids): (&[f32], &[I])| {
            let mut best = Best::new(k);
            for id in ids.iter().map(|id| id.at()) {
                best.offer(self.merit(query, self.rows(id..id + 1, scratch), id), id);
            }
            best
        };
        queries.par_chunks(self.width).zip(lists).map_init(Vec::new, rank).collect()
    }
}

pub fn form(job: &Job) -> Form<'_> {
    let metric = match job.word("metric") {
        "cosine" => Metric::Cosine,
        "l2" => Metric::L2,
        _ => Metric::InnerProduct,
    };
    let (count, width, k) = (job["queries"].shape[0], job["queries"].shape[1], job.count("k"));
    let (table, queries) = (Table::new(&job["table"], width, metric), job["queries"].get::<f32>());
    Form::new(
        "scan",
        ["f32", "i64"].map(|dtype| Array::zeros(dtype, &[count, k])),
        move |[scores, ids]| {
            let best = match job.input("candidates") {
                Some(ids) => with_type!(ids, I: ids => table.search_among::<I>(queries, ids, k)),
                None => table.search(queries, k),
            };
            let outs = scores
                .get_mut::<f32>()
                .par_chunks_mut(k)
                .zip(ids.get_mut::<i64>().par_chunks_mut(k));
            outs.zip(best).enumerate().for_each(|(query, ((scores, ids), mut best))| {
                best.cut();
                best.hits.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
                let squares = dot(row(queries, query, width), row(queries, query, width));
                for ((score, id), (merit, hit)) in scores.iter_mut().zip(ids).zip(best.hits) {
                    *id = hit.into();
                    *score = match metric {
                        Metric::InnerProduct => merit,
                        Metric::Cosine => merit / squares.sqrt(),
                        Metric::L2 => squares - 2.0 * merit,
                    };
                }
            });
        },
    )
}
