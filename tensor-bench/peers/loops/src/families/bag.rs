//! Bags of the rows of one unsharded table.

use crate::array::Array;
use crate::job::{Form, Job};
use crate::tasks::{for_rows, row, span};
use crate::value::{INT8_TRAILER, Id, Real, Value, Wide, decode, with_type};

pub fn form(job: &Job) -> Form<'_> {
    with_type!(job["ids"], I: ids => match &*job["table"].dtype {
        "u8" => quantized::<I>(job),
        _ => with_type!(job["table"], T: floats => plain::<T, I>(job)),
    })
}

fn plain<T: Value<Wide: Real>, I: Id>(job: &Job) -> Form<'_> {
    let (table, width) = (job["table"].get::<T>(), job["table"].shape[1]);
    pool::<T, I>(job, &job["table"].dtype, width, move |out, id, step, scratch| {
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
    let pool_one = move |sums: &mut [T::Wide], bag: usize, scratch: &mut Vec<T::Wide>| {
        let (bag, zero) = (span(splits, bag), T::Wide::of(0));
        sums.fill(if max && !bag.is_empty() { T::Wide::LOWEST } else { zero });
        let mut total = T::Wide::of(bag.len());
        if let Some(weights) = weights {
            total = zero;
            for (id, weight) in ids[bag.clone()].iter().zip(&weights[bag]) {
                let weight = weight.wide();
                take_row(sums, id.at(), Step::AddTimes(weight), scratch);
                total = total.plus(if sqrtn { weight.times(weight) } else { weight });
            }
        } else if max {
            ids[bag].iter().for_each(|id| take_row(sums, id.at(), Step::Max, scratch));
        } else {
            ids[bag].iter().for_each(|id| take_row(sums, id.at(), Step::Add, scratch));
        }
        if (mean || sqrtn) && total > zero {
            let scale = T::Wide::of(1) / if sqrtn { total.sqrt() } else { total };
            sums.iter_mut().for_each(|sum| *sum = sum.times(scale));
        }
    };
    Form::new("pool", [Array::zeros(dtype, &[splits.len() - 1, width])], move |[out]| {
        for_rows(out.get_mut::<T>(), width, &|bags, out| {
            let (mut sums, mut scratch) = (Vec::new(), Vec::new());
            for (out, bag) in out.chunks_exact_mut(width).zip(bags) {
                T::fill(out, &mut sums, |sums| pool_one(sums, bag, &mut scratch));
            }
        });
    })
}
