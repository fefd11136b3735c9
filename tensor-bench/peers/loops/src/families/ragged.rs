//! Ragged rows as values and row splits.

use super::gather::{count, keep_rows};
use super::segments::{Reduce, Scratch, softmax};
use crate::array::Array;
use crate::job::{Form, Job};
use crate::tasks::{for_ragged_rows, for_rows, items, next, row, span};
use crate::value::{Id, Real, Value, with_type};

#[derive(Clone, Copy)]
struct Rows<'a, T> {
    values: &'a [T],
    splits: &'a [i64],
    /// The elements of an item.
    width: usize,
}

impl<'a, T: Value> Rows<'a, T> {
    fn new(values: &'a Array, splits: &'a Array) -> Self {
        Self { values: values.get(), splits: splits.get(), width: values.len_from(1) }
    }

    fn len(self) -> usize {
        self.splits.len() - 1
    }

    #[inline]
    fn row(self, n: usize) -> &'a [T] {
        items(self.values, span(self.splits, n), self.width)
    }
}

pub fn form(job: &Job) -> Form<'_> {
    match &*job.operation {
        "ragged_unpad" => with_type!(job["padded"], T: sizes => unpad::<T>(job)),
        "ragged_reduce" => with_type!(job["values"], T: numbers => reduce::<T>(job)),
        "ragged_softmax" => with_type!(job["values"], T: floats => normalize::<T>(job)),
        _ => with_type!(job["values"], T: sizes => rearrange::<T>(job)),
    }
}

/// An array of the same items as `values`, in another `shape`.
fn items_like(values: &Array, shape: &[usize]) -> Array {
    Array::zeros(&values.dtype, &[shape, &values.shape[1..]].concat())
}

fn reduce<T: Value>(job: &Job) -> Form<'_> {
    let (x, reduce) =
        (Rows::<T>::new(&job["values"], &job["row_splits"]), Reduce::named(job.word("reduce")));
    Form::new("by row", [items_like(&job["values"], &[x.len()])], move |[out]| {
        for_rows(out.get_mut::<T>(), x.width, &|rows, out| {
            let mut scratch = Scratch::new();
            for (out, n) in out.chunks_exact_mut(x.width).zip(rows) {
                reduce.run(x.row(n), x.width, out, &mut scratch);
            }
        });
    })
}

fn normalize<T: Value<Wide: Real>>(job: &Job) -> Form<'_> {
    let x = Rows::<T>::new(&job["values"], &job["row_splits"]);
    Form::new("by row", [job["values"].copy()], move |[out]| {
        for_ragged_rows(out.get_mut::<T>(), x.splits, x.width, &|rows, mut out| {
            let mut scratch = Scratch::new();
            for row in rows.map(|n| x.row(n)) {
                softmax(row, x.width, next(&mut out, row.len()), &mut scratch);
            }
        });
    })
}

/// Makes `rows` rows of `len` items, each from the slices that `parts` gives for it.
fn pack<'a, T: Value, const PARTS: usize>(
    [values, splits]: &mut [Array; 2],
    rows: usize,
    len: impl Fn(usize) -> usize,
    parts: impl Fn(usize) -> [&'a [T]; PARTS] + Sync,
) {
    let (width, total) = (values.len_from(1), add_up(splits, rows, len));
    values.resize_rows(total);
    for_ragged_rows(values.get_mut::<T>(), splits.get(), width, &|rows, mut out| {
        for row in rows {
            parts(row).iter().for_each(|part| next(&mut out, part.len()).copy_from_slice(part));
        }
    });
}

/// Leaves in `splits` those of `rows` rows of these lengths, and returns the last.
fn add_up(splits: &mut Array, rows: usize, len: impl Fn(usize) -> usize) -> usize {
    splits.resize(&[rows + 1]);
    let mut total = 0;
    for (row, split) in splits.get_mut::<i64>()[1..].iter_mut().enumerate() {
        total += len(row);
        *split = total as i64;
    }
    total
}

fn packed<'a>(items: Array, call: impl FnMut(&mut [Array; 2]) + Send + 'a) -> Form<'a> {
    Form::new("splits, copy", [items, Array::zeros("i64", &[1])], call)
}

fn unpad<T: Value>(job: &Job) -> Form<'_> {
    let (padded, lengths) = (&job["padded"], job["lengths"].get::<i64>());
    let (x, stride, width) = (padded.get::<T>(), padded.len_from(1), padded.len_from(2));
    packed(Array::zeros(&padded.dtype, &padded.shape[1..]), move |out| {
        pack(
            out,
            lengths.len(),
            |n| lengths[n].at(),
            |n| [&row(x, n, stride)[..lengths[n].at() * width]],
        );
    })
}

fn rearrange<T: Value>(job: &Job) -> Form<'_> {
    let x = Rows::<T>::new(&job["values"], &job["row_splits"]);
    let (empty, len) = (items_like(&job["values"], &[0]), move |n| span(x.splits, n).len());
    match &*job.operation {
        "ragged_pad" => pad(x, items_like(&job["values"], &[x.len(), job.count("length")])),
        "ragged_gather" => with_type!(job["rows"], I: ids => {
            let picks = job["rows"].get::<I>();
            packed(empty, move |out| pack(out, picks.len(), |n| len(picks[n].at()), |n| [x.row(picks[n].at())]))
        }),
        "ragged_mask" => {
            let mask = job["mask"].bytes();
            match job.word("of") {
                "rows" => packed(empty, move |out| {
                    let kept = Vec::from_iter((0..x.len()).filter(|&n| mask[n] != 0));
                    pack(out, kept.len(), |n| len(kept[n]), |n| [x.row(kept[n])]);
                }),
                _ => packed(empty, move |[values, splits]| {
                    let count_rows =
                        || add_up(splits, x.len(), |n| count(&mask[span(x.splits, n)]));
                    rayon::join(count_rows, || keep_rows(values, x.values, mask));
                }),
            }
        }
        "ragged_slice" => {
            let (start, stop) = (job.count("start"), job.count("stop"));
            let cut = move |n| start.min(len(n))..stop.min(len(n));
            packed(empty, move |out| {
                pack(out, x.len(), |n| cut(n).len(), |n| [items(x.row(n), cut(n), x.width)])
            })
        }
        _ => concat(
            x,
            Rows::new(&job["other_values"], &job["other_splits"]),
            job.count("axis"),
            empty,
        ),
    }
}

fn pad<T: Value>(x: Rows<'_, T>, out: Array) -> Form<'_> {
    let stride = out.len_from(1);
    Form::new("copy, fill", [out], move |[out]| {
        for_rows(out.get_mut::<T>(), stride, &|rows, out| {
            for (out, row) in out.chunks_exact_mut(stride).zip(rows.map(|n| x.row(n))) {
                let (kept, padding) = out.split_at_mut(row.len().min(stride));
                kept.copy_from_slice(&row[..kept.len()]);
                padding.fill(T::default());
            }
        });
    })
}

fn concat<'a, T: Value>(a: Rows<'a, T>, b: Rows<'a, T>, axis: usize, empty: Array) -> Form<'a> {
    let len = |x: Rows<'_, T>, n| span(x.splits, n).len();
    if axis == 1 {
        return packed(empty, move |out| {
            pack(out, a.len(), |n| len(a, n) + len(b, n), |n| [a.row(n), b.row(n)])
        });
    }
    packed(empty, move |[values, splits]| {
        splits.resize(&[a.splits.len() + b.len()]);
        let (first, second) = splits.get_mut::<i64>().split_at_mut(a.splits.len());
        first.copy_from_slice(a.splits);
        second
            .iter_mut()
            .zip(&b.splits[1..])
            .for_each(|(out, split)| *out = a.splits[a.len()] + split);
        values.resize_rows((a.values.len() + b.values.len()) / a.width);
        let (first, second) = values.get_mut::<T>().split_at_mut(a.values.len());
        rayon::join(|| first.copy_from_slice(a.values), || second.copy_from_slice(b.values));
    })
}
