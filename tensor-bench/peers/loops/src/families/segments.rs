//! Arithmetic down the columns of a block of rows: a dense tensor's axis, or a ragged tensor's row.

use crate::value::{Real, Value, Wide};

/// Separate results let the compiler use vector instructions.
const LANES: usize = 16;

/// Room for a task's conversions, and for a number for each column.
pub struct Scratch<T: Value>([Vec<T::Wide>; 3]);

impl<T: Value> Scratch<T> {
    pub fn new() -> Self {
        Self(Default::default())
    }
}

#[inline(always)]
fn fold<W: Wide>(values: &[W], start: W, term: impl Fn(W) -> W, combine: impl Fn(W, W) -> W) -> W {
    let (chunks, rest) = values.as_chunks::<LANES>();
    let total = rest.iter().fold(start, |total, &x| combine(total, term(x)));
    if chunks.is_empty() {
        return total;
    }
    let mut lanes = [start; LANES];
    for chunk in chunks {
        lanes.iter_mut().zip(chunk).for_each(|(lane, &x)| *lane = combine(*lane, term(x)));
    }
    lanes.into_iter().fold(total, combine)
}

/// Folds the first `out.len()` columns of `block`, whose rows are `stride` apart.
#[inline(always)]
fn fold_columns<T: Value>(
    (block, stride): (&[T], usize),
    out: &mut [T::Wide],
    scratch: &mut Vec<T::Wide>,
    start: T::Wide,
    term: impl Fn(T::Wide) -> T::Wide,
    combine: impl Fn(T::Wide, T::Wide) -> T::Wide,
) {
    if stride == 1 {
        out[0] = fold(T::widen(block, scratch), start, term, combine);
        return;
    }
    out.fill(start);
    for row in block.chunks(stride) {
        if out.len() >= T::IN_BULK_FROM {
            let row = T::widen(&row[..out.len()], scratch);
            out.iter_mut().zip(row).for_each(|(out, &x)| *out = combine(*out, term(x)));
        } else {
            out.iter_mut().zip(row).for_each(|(out, x)| *out = combine(*out, term(x.wide())));
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reduce {
    Sum,
    Mean,
    Max,
}

impl Reduce {
    pub fn named(name: &str) -> Self {
        match name {
            "sum" => Self::Sum,
            "mean" => Self::Mean,
            _ => Self::Max,
        }
    }

    /// Reduces the first `out.len()` columns of `block`, whose rows are `stride` apart.
    #[inline(always)]
    pub fn run<T: Value>(
        self,
        block: &[T],
        stride: usize,
        out: &mut [T],
        scratch: &mut Scratch<T>,
    ) {
        let [totals, rows, _] = &mut scratch.0;
        T::fill(
            out,
            totals,
            #[inline(always)]
            |out| match self {
                Self::Max => {
                    fold_columns((block, stride), out, rows, T::Wide::LOWEST, |x| x, Wide::larger)
                }
                _ => {
                    fold_columns((block, stride), out, rows, T::Wide::of(0), |x| x, Wide::plus);
                    if self == Self::Mean {
                        let count = T::Wide::of(block.len().div_ceil(stride));
                        out.iter_mut().for_each(|sum| *sum = *sum / count);
                    }
                }
            },
        );
    }
}

/// Sets each element of `out` to `map` of that of `x` and its column's number.
#[inline(always)]
fn map_columns<W: Wide>(out: &mut [W], x: &[W], columns: &[W], map: impl Fn(W, W) -> W) {
    if let &[number] = columns {
        return out.iter_mut().zip(x).for_each(|(out, &x)| *out = map(x, number));
    }
    for (out, x) in out.chunks_exact_mut(columns.len()).zip(x.chunks_exact(columns.len())) {
        out.iter_mut().zip(x).zip(columns).for_each(|((out, &x), &number)| *out = map(x, number));
    }
}

pub fn softmax<T: Value<Wide: Real>>(
    block: &[T],
    width: usize,
    out: &mut [T],
    scratch: &mut Scratch<T>,
) {
    let [result, input, columns] = &mut scratch.0;
    columns.resize(width, T::Wide::of(0));
    let (x, none) = (T::widen(block, input), &mut Vec::new());
    T::fill(out, result, |out| {
        fold_columns((x, width), columns, none, T::Wide::LOWEST, |x| x, Wide::larger);
        map_columns(out, x, columns, |x, peak| x.minus(peak).exp());
        fold_columns((&*out, width), columns, none, T::Wide::of(0), |x| x, Wide::plus);
        for row in out.chunks_exact_mut(width) {
            row.iter_mut().zip(&*columns).for_each(|(x, &total)| *x = *x / total);
        }
    });
}

pub fn normalize<T: Value<Wide: Real>>(
    block: &[T],
    width: usize,
    out: &mut [T],
    scratch: &mut Scratch<T>,
) {
    let [result, input, columns] = &mut scratch.0;
    columns.resize(width, T::Wide::of(0));
    let x = T::widen(block, input);
    fold_columns((x, width), columns, &mut Vec::new(), T::Wide::of(0), |x| x.times(x), Wide::plus);
    columns.iter_mut().for_each(|squares| *squares = T::Wide::of(1) / squares.sqrt());
    T::fill(out, result, |out| map_columns(out, x, columns, Wide::times));
}
