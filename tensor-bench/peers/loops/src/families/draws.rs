//! Decoding and sampling.

use std::cmp::Reverse;

use crate::array::Array;
use crate::job::{Form, Job};
use crate::tasks::{for_ragged_rows, for_rows, items, next, row, span};
use crate::value::{Value, with_type};

pub fn forms(job: &Job) -> Vec<Form<'_>> {
    match &*job.operation {
        "sample_within" => vec![sample_within(job)],
        "negatives" => vec![negatives(job)],
        "multinomial" => with_type!(job["weights"], T: floats => vec![multinomial::<T>(job)]),
        "multinomial_distinct" => with_type!(job["weights"], T: floats => vec![race::<T>(job)]),
        _ => with_type!(job["logits"], T: floats => vec![top_p::<T>(job)]),
    }
}

/// A float that can be summed in `f64`.
trait Weight: Value<Wide: Into<f64>> {}

impl<T: Value<Wide: Into<f64>>> Weight for T {}

/// Wyrand, seeded for each task.
struct Random(u64);

impl Random {
    fn new(task: usize) -> Self {
        Self((task as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }

    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0xa076_1d64_78bd_642f);
        let product = u128::from(self.0) * u128::from(self.0 ^ 0xe703_7ed1_a0b4_28db);
        (product >> 64) as u64 ^ product as u64
    }

    fn fraction(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.bits()) * bound as u128) >> 64) as usize
    }
}

/// Sorts only the tokens that are likely enough to be needed.
fn top_p<T: Weight>(job: &Job) -> Form<'_> {
    let (logits, length, rows) = (job["logits"].get::<T>(), job.count("length"), job.count("rows"));
    let [p, temperature] =
        ["p", "temperature"].map(|name| job.word(name).parse::<f64>().expect("a number"));
    let k = job.has("k").then(|| job.count("k"));
    let nucleus = move |logits: &[T], tokens: &mut Vec<(f32, u32)>, scratch: &mut Vec<T::Wide>| {
        tokens.clear();
        tokens.extend(T::widen(logits, scratch).iter().map(|&logit| logit.into() as f32).zip(0..));
        let order = |token: &(f32, u32)| Reverse(token.0.key());
        if let Some(k) = k {
            tokens.select_nth_unstable_by_key(k - 1, order);
            tokens.truncate(k);
        }
        let (peak, mut total) =
            (tokens.iter().fold(f32::MIN, |most, token| most.max(token.0)), 0.0);
        for (logit, _) in tokens.iter_mut() {
            *logit = ((*logit - peak) * temperature.recip() as f32).exp();
            total += f64::from(*logit);
        }
        let least = ((1.0 - p) * total / tokens.len() as f64) as f32;
        tokens.retain(|token| token.0 >= least);
        tokens.sort_unstable_by_key(order);
        let mass = cut(tokens, p * total);
        tokens.iter_mut().for_each(|token| token.0 /= mass as f32);
    };
    if job.operation == "top_p" {
        return Form::new("cut, sort", [Array::zeros("f32", &[rows, 3])], move |[out]| {
            for_rows(out.get_mut::<f32>(), 3, &|rows, out| {
                let (mut tokens, mut scratch) = (Vec::new(), Vec::new());
                for (out, logits) in
                    out.chunks_mut(3).zip(items(logits, rows, length).chunks(length))
                {
                    nucleus(logits, &mut tokens, &mut scratch);
                    let last = logits[tokens[tokens.len() - 1].1 as usize].wide().into();
                    out.copy_from_slice(&[tokens.len() as f32, tokens[0].0, last as f32]);
                }
            });
        });
    }
    Form::new("cut, sort", [Array::zeros("i64", &[rows])], move |[out]| {
        for_rows(out.get_mut::<i64>(), 1, &|rows, out| {
            let (mut tokens, mut scratch, mut random) =
                (Vec::new(), Vec::new(), Random::new(rows.start));
            for (out, logits) in out.iter_mut().zip(items(logits, rows, length).chunks(length)) {
                nucleus(logits, &mut tokens, &mut scratch);
                cut(&mut tokens, random.fraction());
                *out = tokens[tokens.len() - 1].1.into();
            }
        });
    })
}

/// Keeps the shortest prefix whose weights reach `target`, and returns their sum.
fn cut(tokens: &mut Vec<(f32, u32)>, target: f64) -> f64 {
    let mut mass = 0.0;
    let last = tokens.iter().position(|token| {
        mass += f64::from(token.0);
        mass >= target
    });
    tokens.truncate(last.map_or(usize::MAX, |last| last + 1));
    mass
}

/// Draws from one row of weights, with a list to work in.
type Draw<W> = fn(&[W], &mut Random, &mut Vec<(f64, usize)>, &mut [i64]);

fn positions<'a, T: Weight>(job: &'a Job, name: &'static str, draw: Draw<T::Wide>) -> Form<'a> {
    let (weights, length, k) = (job["weights"].get::<T>(), job.count("length"), job.count("k"));
    Form::new(name, [Array::zeros("i64", &[job.count("rows"), k])], move |[out]| {
        for_rows(out.get_mut::<i64>(), k, &|rows, out| {
            let (mut random, mut room, mut scratch) =
                (Random::new(rows.start), Vec::new(), Vec::new());
            for (out, n) in out.chunks_mut(k).zip(rows) {
                room.clear();
                draw(T::widen(row(weights, n, length), &mut scratch), &mut random, &mut room, out);
            }
        });
    })
}

/// Running totals of blocks, a binary search, and a scan of one block.
fn multinomial<T: Weight>(job: &Job) -> Form<'_> {
    positions::<T>(job, "running totals", |weights, random, ends, out| {
        let (block, mut total) = ((weights.len() / out.len() / 4).clamp(1, 16), 0.0);
        ends.extend(weights.chunks(block).zip((0..).step_by(block)).map(|(weights, start)| {
            total += weights.iter().map(|&weight| weight.into()).sum::<f64>();
            (total, start)
        }));
        for out in out {
            let target = random.fraction() * total;
            let (mut sum, start) =
                ends[ends.partition_point(|end| end.0 <= target).min(ends.len() - 1)];
            let found = (start..weights.len().min(start + block)).rfind(|&at| {
                sum -= weights[at].into();
                sum <= target
            });
            *out = found.unwrap_or(start) as i64;
        }
    })
}

/// The largest weights over exponential draws.
fn race<T: Weight>(job: &Job) -> Form<'_> {
    positions::<T>(job, "race", |weights, random, times, out| {
        let time = |&weight: &T::Wide| f64::from(-(random.fraction() as f32).ln()) / weight.into();
        times.extend(weights.iter().map(time).zip(0..));
        times.select_nth_unstable_by_key(out.len() - 1, |time| time.0.key());
        times[..out.len()].sort_unstable_by_key(|time| time.0.key());
        out.iter_mut().zip(&*times).for_each(|(out, time)| *out = time.1 as i64);
    })
}

/// Draws again after a repeat in a long row, and shuffles a copy of a short one.
fn sample_within(job: &Job) -> Form<'_> {
    let (x, splits, k) = (job["x"].get::<i64>(), job["row_splits"].get::<i64>(), job.count("k"));
    Form::new(
        "shuffle",
        [Array::zeros("i64", &[0]), job["row_splits"].copy()],
        move |[out, ends]| {
            let ends = ends.get_mut::<i64>();
            (1..ends.len())
                .for_each(|n| ends[n] = ends[n - 1] + span(splits, n - 1).len().min(k) as i64);
            out.resize(&[ends[ends.len() - 1] as usize]);
            for_ragged_rows(out.get_mut::<i64>(), ends, 1, &|rows, mut out| {
                let (mut random, mut room) = (Random::new(rows.start), Vec::new());
                for items in rows.map(|n| &x[span(splits, n)]) {
                    let out = next(&mut out, items.len().min(k));
                    room.clear();
                    if items.len() < 8 * k {
                        room.extend_from_slice(items);
                        out.fill_with(|| room.swap_remove(random.below(room.len())));
                        continue;
                    }
                    while room.len() < k {
                        room.extend(
                            Some(random.below(items.len()) as i64).filter(|at| !room.contains(at)),
                        );
                    }
                    out.iter_mut().zip(&room).for_each(|(out, &at)| *out = items[at as usize]);
                }
            });
        },
    )
}

/// An alias table, which is built beforehand.
fn negatives(job: &Job) -> Form<'_> {
    let (weights, k) = (job["weights"].get::<f32>(), job.count("k"));
    let mean = weights.iter().map(|&weight| f64::from(weight)).sum::<f64>() / weights.len() as f64;
    let mut shares = Vec::from_iter(weights.iter().map(|&weight| f64::from(weight) / mean));
    let mut cells = Vec::from_iter((0..shares.len() as u32).map(|id| (1.0, id)));
    let (mut poor, mut rich): (Vec<_>, Vec<_>) =
        (0..shares.len()).partition(|&id| shares[id] < 1.0);
    while let (Some(needy), Some(&donor)) = (poor.pop(), rich.last()) {
        cells[needy] = (shares[needy] as f32, donor as u32);
        shares[donor] -= 1.0 - shares[needy];
        poor.extend(rich.pop_if(|_| shares[donor] < 1.0));
    }
    Form::new("alias", [Array::zeros("i64", &[job.count("rows"), k])], move |[out]| {
        for_rows(out.get_mut::<i64>(), 1, &|draws, out| {
            let mut random = Random::new(draws.start);
            out.fill_with(|| {
                let id = random.below(cells.len());
                let (share, other) = cells[id];
                std::hint::select_unpredictable(
                    (random.fraction() as f32) < share,
                    id as i64,
                    other.into(),
                )
            });
        });
    })
}
