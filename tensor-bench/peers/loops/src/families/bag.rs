//! Bags of the rows of unsharded tables. Several lie one after another, and so do their bags.

use crate::array::Array;
use crate::job::{Form, Job};
use crate::tasks::{for_rows, row, span};
use crate::value::{INT8_TRAILER, Id, Real, Value, Wide, decode, with_type};

pub fn form(job: &Job) -> Form<'_> {
    with_type!(job["ids"], I: ids => match &*job["table"].dtype {
        "u8" if job.operation == "int4_bag" => nibbles::<I>(job),
        "u8" => quantized::<I>(job),
        "f16" if job.operation == "bags" => plain::<half::f16, f32, I>(job, "f32"),
        "bf16" if job.operation == "bags" => plain::<half::bf16, f32, I>(job, "f32"),
        _ => with_type!(job["table"], T: floats => plain::<T, T, I>(job, &job["table"].dtype)),
    })
}

fn plain<'a, T: Value<Wide: Real>, U: Value<Wide = T::Wide>, I: Id>(
    job: &'a Job,
    dtype: &str,
) -> Form<'a> {
    let (table, width) = (job["table"].get::<T>(), job["table"].shape[1]);
    pool::<U, I>(job, dtype, width, move |out, id, step, scratch| {
        let row = row(table, id, width);
        match width >= T::IN_BULK_FROM {
            true => step.apply(out, T::widen(row, scratch).iter().copied()),
            false => step.apply(out, row.iter().map(|x| x.wide())),
        }
    })
}

fn quantized<I: Id>(job: &Job) -> Form<'_> {
    let (table, stride) = (job["table"].bytes(), job["table"].shape[1]);
    pool::<f32, I>(job, "f32", stride - INT8_TRAILER, move |out, id, step, _| {
        step.apply(out, decode(row(table, id, stride)));
    })
}

/// Rows of int4: two codes to a byte, then an `f16` scale and an `f16` bias.
fn nibbles<I: Id>(job: &Job) -> Form<'_> {
    let (table, stride) = (job["table"].bytes(), job["table"].shape[1]);
    pool::<f32, I>(job, "f32", 2 * (stride - 4), move |out, id, _, _| {
        let (codes, trailer) = row(table, id, stride).split_at(stride - 4);
        let [scale, bias] =
            [0, 1].map(|n| half::f16::from_le_bytes(trailer.as_chunks().0[n]).to_f32());
        for ([even, odd], &pair) in out.as_chunks_mut().0.iter_mut().zip(codes) {
            *even += f32::from(pair & 15).mul_add(scale, bias);
            *odd += f32::from(pair >> 4).mul_add(scale, bias);
        }
    })
}

/// What one row does to its bag.
#[derive(Clone, Copy)]
enum Step<W> {
    Add,
    AddTimes(W),
    Max,
}

impl<W: Real> Step<W> {
    #[inline(always)]
    fn apply(self, out: &mut [W], row: impl Iterator<Item = W>) {
        let pairs = out.iter_mut().zip(row);
        match self {
            Self::Add => pairs.for_each(|(out, x)| *out = out.plus(x)),
            Self::AddTimes(weight) => pairs.for_each(|(out, x)| *out = x.mul_add(weight, *out)),
            Self::Max => pairs.for_each(|(out, x)| *out = out.larger(x)),
        }
    }
}

fn pool<'a, T: Value<Wide: Real>, I: Id>(
    job: &'a Job,
    dtype: &str,
    width: usize,
    take_row: impl Fn(&mut [T::Wide], usize, Step<T::Wide>, &mut Vec<T::Wide>) + Send + Sync + 'a,
) -> Form<'a> {
    let (ids, splits) = (job["ids"].get::<I>(), job["row_splits"].get::<i64>());
    let weights = job.input("weights").map(Array::get::<T>);
    let [mean, sqrtn, max] = ["mean", "sqrtn", "max"].map(|name| job.word("combiner") == name);
    let tables = if job.operation == "bags" { job.count("tables") } else { 1 };
    let (batch, rows) = ((splits.len() - 1) / tables, job["table"].shape[0] / tables);
    let pool_one =
        move |sums: &mut [T::Wide], first: usize, bag: usize, scratch: &mut Vec<T::Wide>| {
            let (bag, zero) = (span(splits, bag), T::Wide::of(0));
            sums.fill(if max && !bag.is_empty() { T::Wide::LOWEST } else { zero });
            let mut total = T::Wide::of(bag.len());
            if let Some(weights) = weights {
                total = zero;
                for (id, weight) in ids[bag.clone()].iter().zip(&weights[bag]) {
                    let weight = weight.wide();
                    take_row(sums, first + id.at(), Step::AddTimes(weight), scratch);
                    total = total.plus(if sqrtn { weight.times(weight) } else { weight });
                }
            } else if max {
                ids[bag].iter().for_each(|id| take_row(sums, first + id.at(), Step::Max, scratch));
            } else {
                ids[bag].iter().for_each(|id| take_row(sums, first + id.at(), Step::Add, scratch));
            }
            if (mean || sqrtn) && total > zero {
                let scale = T::Wide::of(1) / if sqrtn { total.sqrt() } else { total };
                sums.iter_mut().for_each(|sum| *sum = sum.times(scale));
            }
        };
    Form::new("pool", [Array::zeros(dtype, &[batch, tables * width])], move |[out]| {
        for_rows(out.get_mut::<T>(), tables * width, &|bags, out| {
            let (mut sums, mut scratch) = (Vec::new(), Vec::new());
            for table in 0..tables {
                for (out, bag) in out.chunks_exact_mut(tables * width).zip(bags.clone()) {
                    T::fill(&mut out[table * width..][..width], &mut sums, |sums| {
                        pool_one(sums, table * rows, table * batch + bag, &mut scratch);
                    });
                }
            }
        });
    })
}
