//! Along the rows of a batch, dense or ragged, and from sequences to batches.

use rayon::prelude::*;

use crate::array::Array;
use crate::job::{Form, Job};
use crate::tasks::{for_ragged_rows, for_rows, items, next, span};
use crate::value::{Real, Value, Wide, with_type};

pub fn form(job: &Job) -> Form<'_> {
    match &*job.operation {
        "any" => any(job),
        "logsumexp" => with_type!(job["x"], T: floats => logsumexp::<T>(job)),
        "cumsum" => with_type!(job["x"], T: floats => cumsum::<T>(job)),
        "batch_by_length" => batch_by_length(job),
        operation => with_type!(job["x"], T: sizes => match operation {
            "where" => select::<T>(job),
            "gather_within" => gather_within::<T>(job),
            "pack" => pack::<T>(job),
            _ => windows::<T>(job),
        }),
    }
}

fn any(job: &Job) -> Form<'_> {
    let (x, splits) = (job["x"].bytes(), job["row_splits"].get::<i64>());
    Form::new("contains", [Array::zeros("bool", &[splits.len() - 1])], move |[out]| {
        for_rows(out.bytes_mut(), 1, &|rows, out| {
            out.iter_mut()
                .zip(rows)
                .for_each(|(out, n)| *out = x[span(splits, n)].contains(&1).into());
        });
    })
}

fn select<T: Value>(job: &Job) -> Form<'_> {
    let (x, y, mask) = (job["x"].get::<T>(), job["y"].get::<T>(), job["mask"].bytes());
    Form::new("zip", [job["x"].copy()], move |[out]| {
        for_rows(out.get_mut::<T>(), 1, &|at, out| {
            let choices = mask[at.clone()].iter().zip(x[at.clone()].iter().zip(&y[at]));
            for (out, (&flag, (&x, &y))) in out.iter_mut().zip(choices) {
                *out = std::hint::select_unpredictable(flag != 0, x, y);
            }
        });
    })
}

fn gather_within<T: Value>(job: &Job) -> Form<'_> {
    let (x, splits, positions) =
        (job["x"].get::<T>(), job["row_splits"].get::<i64>(), job["positions"].get::<i64>());
    Form::new("by row", [job["x"].copy()], move |[out]| {
        for_ragged_rows(out.get_mut::<T>(), splits, 1, &|rows, mut out| {
            for own in rows.map(|n| span(splits, n)) {
                let (out, x) = (next(&mut out, own.len()), &x[own.clone()]);
                out.iter_mut().zip(&positions[own]).for_each(|(out, &at)| *out = x[at as usize]);
            }
        });
    })
}

fn logsumexp<T: Value<Wide: Real>>(job: &Job) -> Form<'_> {
    let (x, splits, width) =
        (job["x"].get::<T>(), job["row_splits"].get::<i64>(), job.count("width"));
    let shape = [&[splits.len() - 1], &job["x"].shape[1..]].concat();
    Form::new("two passes", [Array::zeros(&job["x"].dtype, &shape)], move |[out]| {
        for_rows(out.get_mut::<T>(), width, &|rows, out| {
            let (zero, lowest, mut scratch) = (T::Wide::of(0), T::Wide::LOWEST, Vec::new());
            let (mut maxima, mut sums) = (vec![zero; width], vec![zero; width]);
            for (out, n) in out.chunks_exact_mut(width).zip(rows) {
                let x = T::widen(items(x, span(splits, n), width), &mut scratch);
                if width == 1 {
                    maxima[0] = x.iter().fold(lowest, |most, &x| most.larger(x));
                    sums[0] = x.iter().fold(zero, |sum, x| sum.plus(x.minus(maxima[0]).exp()));
                } else {
                    maxima.fill(lowest);
                    sums.fill(zero);
                    for item in x.chunks_exact(width) {
                        maxima.iter_mut().zip(item).for_each(|(most, &x)| *most = most.larger(x));
                    }
                    for item in x.chunks_exact(width) {
                        let terms = item.iter().zip(&maxima).map(|(x, &most)| x.minus(most).exp());
                        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum = sum.plus(term));
                    }
                }
                let results = maxima.iter().zip(&sums).map(|(most, sum)| most.plus(sum.ln()));
                out.iter_mut().zip(results).for_each(|(out, result)| *out = T::narrow(result));
            }
        });
    })
}

fn cumsum<T: Value>(job: &Job) -> Form<'_> {
    let (x, splits, width) =
        (job["x"].get::<T>(), job["row_splits"].get::<i64>(), job.count("width"));
    Form::new("by row", [job["x"].copy()], move |[out]| {
        for_ragged_rows(out.get_mut::<T>(), splits, width, &|rows, mut out| {
            let (mut totals, mut widened, mut scratch) =
                (vec![T::Wide::of(0); width], Vec::new(), Vec::new());
            for x in rows.map(|n| items(x, span(splits, n), width)) {
                let x = T::widen(x, &mut widened);
                T::fill(next(&mut out, x.len()), &mut scratch, |out| {
                    let add = |total: &mut T::Wide, (out, &x): (&mut T::Wide, &T::Wide)| {
                        *total = total.plus(x);
                        *out = *total;
                    };
                    if width == 1 {
                        let mut total = T::Wide::of(0);
                        return out.iter_mut().zip(x).for_each(|pair| add(&mut total, pair));
                    }
                    totals.fill(T::Wide::of(0));
                    for (out, x) in out.chunks_exact_mut(width).zip(x.chunks_exact(width)) {
                        totals
                            .iter_mut()
                            .zip(out.iter_mut().zip(x))
                            .for_each(|(total, pair)| add(total, pair));
                    }
                });
            }
        });
    })
}

fn pack<T: Value>(job: &Job) -> Form<'_> {
    let (x, splits, len) =
        (job["x"].get::<T>(), job["row_splits"].get::<i64>(), job.count("length"));
    let cuts = job.word("packing") == "split";
    let outputs = [&*job["x"].dtype, "i64", "i64"].map(|dtype| Array::zeros(dtype, &[0, len]));
    Form::new("plan, fill", outputs, move |outputs| {
        // The first sequence and the first item of each packed row.
        let (mut starts, mut limit) = (Vec::new(), 0);
        for (n, own) in (0..splits.len() - 1).map(|n| (n, span(splits, n))) {
            while own.end > limit {
                let first = if cuts { limit } else { own.start };
                starts.push((n, first));
                limit = first + len;
            }
        }
        outputs.iter_mut().for_each(|output| output.resize_rows(starts.len()));
        starts.push((0, x.len()));
        let [values, segments, positions] = outputs;
        let labels = segments
            .get_mut::<i64>()
            .par_chunks_mut(len)
            .zip(positions.get_mut::<i64>().par_chunks_mut(len));
        let rows = values.get_mut::<T>().par_chunks_mut(len).zip(labels).zip(starts.par_windows(2));
        rows.with_min_len(4096 / len + 1).for_each(|((values, (segments, positions)), ends)| {
            let ((first_sequence, first), used) = (ends[0], ends[1].1 - ends[0].1);
            values[..used].copy_from_slice(&x[first..][..used]);
            let sequences = (first_sequence..splits.len() - 1)
                .map(|n| span(splits, n))
                .take_while(|own| own.start < first + used);
            for (segment, own) in (1..).zip(sequences.filter(|own| !own.is_empty())) {
                let place = own.start.saturating_sub(first)..used.min(own.end - first);
                segments[place.clone()].fill(segment);
                let offsets = first.saturating_sub(own.start) as i64..;
                positions[place].iter_mut().zip(offsets).for_each(|(out, offset)| *out = offset);
            }
            values[used..].fill(T::default());
            segments[used..].fill(0);
            positions[used..].fill(0);
        });
    })
}

/// A counting sort, then one pass.
fn batch_by_length(job: &Job) -> Form<'_> {
    let (lengths, budget) = (job["x"].get::<i64>(), job.count("length") as i64);
    Form::new(
        "counting sort",
        [job["x"].copy(), Array::zeros("i64", &[0])],
        move |[order, splits]| {
            let mut places = vec![0; lengths.iter().max().map_or(0, |&most| most as usize + 1)];
            lengths.iter().for_each(|&len| places[len as usize] += 1);
            places.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
            let (order, mut ends) = (order.get_mut::<i64>(), vec![0]);
            for (n, &len) in (0..).zip(lengths) {
                order[places[len as usize]] = n;
                places[len as usize] += 1;
            }
            for (at, &n) in (0..).zip(&*order) {
                ends.extend(
                    ((at + 1 - ends[ends.len() - 1]) * lengths[n as usize] > budget).then_some(at),
                );
            }
            ends.push(order.len() as i64);
            splits.resize(&[ends.len()]);
            splits.get_mut().copy_from_slice(&ends);
        },
    )
}

fn windows<T: Value>(job: &Job) -> Form<'_> {
    let (x, splits) = (job["x"].get::<T>(), job["row_splits"].get::<i64>());
    let (len, step) = (job.count("length"), job.count("step"));
    let of_row = move |n| x[span(splits, n)].windows(len).step_by(step);
    Form::new(
        "by row",
        [Array::zeros(&job["x"].dtype, &[0, len]), job["row_splits"].copy()],
        move |[out, ends]| {
            let ends = ends.get_mut::<i64>();
            (1..ends.len()).for_each(|n| ends[n] = ends[n - 1] + of_row(n - 1).len() as i64);
            out.resize_rows(ends[ends.len() - 1] as usize);
            for_ragged_rows(out.get_mut::<T>(), ends, len, &|rows, mut out| {
                rows.flat_map(of_row)
                    .for_each(|window| next(&mut out, len).copy_from_slice(window));
            });
        },
    )
}
