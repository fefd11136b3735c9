//! Dense tensors, with any axis seen as (outer, axis, inner).

use super::segments::{Reduce, Scratch, normalize, softmax};
use crate::array::Array;
use crate::job::{Form, Job};
use crate::tasks::{for_pieces, for_rows, items, lines, next, row, shares};
use crate::value::{Real, Value, Wide, with_type};

pub fn form(job: &Job) -> Form<'_> {
    let x = &job["x"];
    match &*job.operation {
        "softmax" => with_type!(x, T: floats => by_plane::<T>(x, job.count("axis"), softmax)),
        "normalize" => with_type!(x, T: floats => by_plane::<T>(x, job.count("axis"), normalize)),
        "reduce" => {
            with_type!(x, T: numbers => reduce::<T>(x, job.count("axis"), Reduce::named(job.word("reduce"))))
        }
        "binary" => with_type!(x, T: numbers => match job.word("function") {
            "add" => binary::<T>(x, &job["y"], Wide::plus),
            "subtract" => binary::<T>(x, &job["y"], Wide::minus),
            "multiply" => binary::<T>(x, &job["y"], Wide::times),
            _ => binary::<T>(x, &job["y"], |a, b| a / b),
        }),
        "transpose" => with_type!(x, T: sizes => transpose::<T>(x, &job.list("axes"))),
        "cast" => cast(x, job.word("to")),
        _ => with_type!(x, T: floats => matmul::<T>(x, &job["y"])),
    }
}

fn by_plane<T: Value>(
    x: &Array,
    axis: usize,
    run: fn(&[T], usize, &mut [T], &mut Scratch<T>),
) -> Form<'_> {
    let (plane, inner) = (x.len_from(axis), x.len_from(axis + 1));
    Form::new("by plane", [x.copy()], move |[out]| {
        for_rows(out.get_mut::<T>(), plane, &|planes, out| {
            let mut scratch = Scratch::new();
            for (out, x) in
                out.chunks_exact_mut(plane).zip(items(x.get(), planes, plane).chunks_exact(plane))
            {
                run(x, inner, out, &mut scratch);
            }
        });
    })
}

fn reduce<T: Value>(x: &Array, axis: usize, reduce: Reduce) -> Form<'_> {
    let (plane, inner, mut shape) = (x.len_from(axis), x.len_from(axis + 1), x.shape.clone());
    shape.remove(axis);
    let x_values = x.get::<T>();
    Form::new("by column", [Array::zeros(&x.dtype, &shape)], move |[out]| {
        let out = out.get_mut::<T>();
        let ranges = shares(out.len());
        for_pieces(out, ranges, &mut |cells| cells.len(), &|cells, mut out| {
            let mut scratch = Scratch::new();
            for (outer, columns) in lines(cells, inner) {
                let block = &row(x_values, outer, plane)[columns.start..];
                reduce.run(block, inner, next(&mut out, columns.len()), &mut scratch);
            }
        });
    })
}

/// Where each of a range of positions in `shape` lies, in a tensor with these `strides`.
fn offsets<'a>(
    first: usize,
    shape: &'a [usize],
    strides: &'a [usize],
) -> impl Iterator<Item = usize> + 'a {
    let (mut at, mut offset, mut rest) = ([0; 4], 0, first);
    for axis in (0..shape.len()).rev() {
        (at[axis], rest) = (rest % shape[axis], rest / shape[axis]);
        offset += at[axis] * strides[axis];
    }
    std::iter::repeat_with(move || {
        let current = offset;
        for axis in (0..shape.len()).rev() {
            (at[axis], offset) = (at[axis] + 1, offset + strides[axis]);
            if at[axis] < shape[axis] {
                break;
            }
            (at[axis], offset) = (0, offset - shape[axis] * strides[axis]);
        }
        current
    })
}

/// Joins the axes that lie one after the other, and returns the shape and the strides.
fn merged(axes: impl Iterator<Item = (usize, usize)>) -> (Vec<usize>, Vec<usize>) {
    let mut merged: Vec<(usize, usize)> = Vec::new();
    for (len, stride) in axes {
        match merged.last_mut() {
            Some(last) if last.1 == len * stride => *last = (last.0 * len, stride),
            _ => merged.push((len, stride)),
        }
    }
    merged.into_iter().unzip()
}

fn binary<'a, T: Value>(
    x: &'a Array,
    y: &'a Array,
    function: impl Fn(T::Wide, T::Wide) -> T::Wide + Send + Sync + 'a,
) -> Form<'a> {
    let stride = |axis: usize| if y.shape[axis] == 1 { 0 } else { y.len_from(axis + 1) };
    let (mut shape, mut strides) =
        merged(x.shape.iter().enumerate().map(|(axis, &len)| (len, stride(axis))));
    let (len, step) = (shape.pop().unwrap_or(1), strides.pop().unwrap_or(0));
    Form::new("by row", [x.copy()], move |[out]| {
        let (x, y) = (x.get::<T>(), y.get::<T>());
        for_rows(out.get_mut::<T>(), 1, &|cells, mut out| {
            let [mut a, mut b, mut result] = [const { Vec::new() }; 3];
            let starts = offsets(cells.start / len, &shape, &strides);
            for ((line, part), start) in lines(cells, len).zip(starts) {
                let x = T::widen(&row(x, line, len)[part.clone()], &mut a);
                T::fill(next(&mut out, x.len()), &mut result, |out| {
                    let pairs = out.iter_mut().zip(x);
                    if step == 0 {
                        let y = y[start].wide();
                        pairs.for_each(|(out, &x)| *out = function(x, y));
                    } else {
                        let y = T::widen(&y[start..][part], &mut b);
                        pairs.zip(y).for_each(|((out, &x), &y)| *out = function(x, y));
                    }
                });
            }
        });
    })
}

/// Fills several output rows at a time, so that the cache lines that it reads are used up.
fn transpose<'a, T: Value>(x: &'a Array, axes: &[usize]) -> Form<'a> {
    const TILE: usize = 32;
    let out = Array::zeros(&x.dtype, &Vec::from_iter(axes.iter().map(|&axis| x.shape[axis])));
    let (mut shape, mut strides) =
        merged(axes.iter().map(|&axis| (x.shape[axis], x.len_from(axis + 1))));
    let (len, step) = (shape.pop().unwrap_or(1), strides.pop().unwrap_or(1));
    Form::new("tiles", [out], move |[out]| {
        let x = x.get::<T>();
        for_rows(out.get_mut::<T>(), len, &|rows, out| {
            let mut starts = offsets(rows.start, &shape, &strides);
            if step == 1 {
                return out
                    .chunks_exact_mut(len)
                    .zip(starts)
                    .for_each(|(out, at)| out.copy_from_slice(&x[at..][..len]));
            }
            for tile in out.chunks_mut(TILE * len) {
                let starts: [usize; TILE] = std::array::from_fn(|_| starts.next().unwrap_or(0));
                for first in (0..len).step_by(TILE) {
                    for (out, start) in tile.chunks_exact_mut(len).zip(starts) {
                        let part = first..len.min(first + TILE);
                        out[part.clone()]
                            .iter_mut()
                            .zip(part)
                            .for_each(|(out, n)| *out = x[start + n * step]);
                    }
                }
            }
        });
    })
}

fn cast<'a>(x: &'a Array, to: &str) -> Form<'a> {
    use half::{bf16, f16, slice::HalfFloatSliceExt};

    fn by<'a, T: Value, U: Value>(x: &'a Array, to: &str, convert: fn(&[T], &mut [U])) -> Form<'a> {
        Form::new("as", [Array::zeros(to, &x.shape)], move |[out]| {
            for_rows(out.get_mut::<U>(), 1, &|cells, out| convert(&x.get()[cells], out));
        })
    }
    fn each<T: Copy, U>(x: &[T], out: &mut [U], convert: impl Fn(T) -> U) {
        out.iter_mut().zip(x).for_each(|(out, &x)| *out = convert(x));
    }
    match (&*x.dtype, to) {
        ("f16", _) => by(x, to, <[f16]>::convert_to_f32_slice),
        ("bf16", _) => by(x, to, <[bf16]>::convert_to_f32_slice),
        ("f64", _) => by(x, to, |x, out| each(x, out, |x: f64| x as f32)),
        ("i32", _) => by(x, to, |x, out| each(x, out, |x: i32| x as f32)),
        ("i64", _) => by(x, to, |x, out| each(x, out, |x: i64| x as f32)),
        (_, "f16") => by::<f32, f16>(x, to, |x, out| out.convert_from_f32_slice(x)),
        (_, "bf16") => by::<f32, bf16>(x, to, |x, out| out.convert_from_f32_slice(x)),
        (_, "f64") => by(x, to, |x, out| each(x, out, |x: f32| f64::from(x))),
        _ => by(x, to, |x, out| each(x, out, |x: f32| x as i32)),
    }
}

fn matmul<'a, T: Value<Wide: Real>>(x: &'a Array, y: &'a Array) -> Form<'a> {
    let (last, width) = (x.shape.len() - 1, y.shape[y.shape.len() - 1]);
    let depth = x.shape[last];
    let rows_a_matrix = x.len() / depth / (y.len() / (depth * width));
    Form::new(
        "by row",
        [Array::zeros(&x.dtype, &[&x.shape[..last], &[width]].concat())],
        move |[out]| {
            let mut widened = Vec::new();
            let (x, y) = (x.get::<T>(), T::widen(y.get(), &mut widened));
            for_rows(out.get_mut::<T>(), width, &|rows, out| {
                let mut sums = Vec::new();
                for (out, n) in out.chunks_exact_mut(width).zip(rows) {
                    T::fill(out, &mut sums, |sums| {
                        sums.fill(T::Wide::of(0));
                        let matrix = row(y, n / rows_a_matrix, depth * width).chunks_exact(width);
                        for (x, y) in row(x, n, depth).iter().map(|x| x.wide()).zip(matrix) {
                            sums.iter_mut().zip(y).for_each(|(sum, &y)| *sum = y.mul_add(x, *sum));
                        }
                    });
                }
            });
        },
    )
}
