//! Reading a dense tensor by index or by mask.

use std::ops::Range;

use crate::array::Array;
use crate::job::{Form, Job};
use crate::tasks::{Task, blocks, for_pieces, for_rows, items, lines, next, row};
use crate::value::{Id, Value, with_type};

pub fn form(job: &Job) -> Form<'_> {
    let x = &job["x"];
    match &*job.operation {
        "nonzero" => nonzero(x),
        "mask" => with_type!(x, T: sizes => mask::<T>(x, &job["mask"])),
        operation => with_type!(x, T: sizes => with_type!(job["index"], I: ids => match operation {
            "gather" => gather::<T, I>(x, job["index"].get(), job.count("axis")),
            "gather_elements" => elements::<T, I>(x, &job["index"], job.count("axis")),
            _ => nd::<T, I>(x, &job["index"]),
        })),
    }
}

/// Copies the rows `picks` of a matrix that is `width` wide.
#[inline(always)]
fn copy_rows<T: Value>(out: &mut [T], x: &[T], width: usize, picks: impl Iterator<Item = usize>) {
    match width {
        1 => out.iter_mut().zip(picks).for_each(|(out, n)| *out = x[n]),
        _ => out
            .chunks_exact_mut(width)
            .zip(picks)
            .for_each(|(out, n)| out.copy_from_slice(row(x, n, width))),
    }
}

fn gather<'a, T: Value, I: Id>(x: &'a Array, index: &'a [I], axis: usize) -> Form<'a> {
    let (plane, inner, mut shape) = (x.len_from(axis), x.len_from(axis + 1), x.shape.clone());
    shape[axis] = index.len();
    Form::new("copy", [Array::zeros(&x.dtype, &shape)], move |[out]| {
        let x = x.get::<T>();
        for_rows(out.get_mut::<T>(), inner, &|rows, mut out| {
            for (outer, picks) in lines(rows, index.len()) {
                let out = next(&mut out, picks.len() * inner);
                copy_rows(out, row(x, outer, plane), inner, index[picks].iter().map(|id| id.at()));
            }
        });
    })
}

fn elements<'a, T: Value, I: Id>(x: &'a Array, index: &'a Array, axis: usize) -> Form<'a> {
    let (plane, inner, picks) = (x.len_from(axis), x.len_from(axis + 1), index.shape[axis]);
    Form::new("copy", [Array::zeros(&x.dtype, &index.shape)], move |[out]| {
        let (x, index) = (x.get::<T>(), index.get::<I>());
        for_rows(out.get_mut::<T>(), inner, &|rows, mut out| {
            for (outer, part) in lines(rows, picks) {
                let (x, index) =
                    (row(x, outer, plane), items(row(index, outer, picks * inner), part, inner));
                let out = next(&mut out, index.len());
                if inner == 1 {
                    copy_rows(out, x, 1, index.iter().map(|id| id.at()));
                    continue;
                }
                for (out, index) in out.chunks_exact_mut(inner).zip(index.chunks_exact(inner)) {
                    for (column, (out, id)) in out.iter_mut().zip(index).enumerate() {
                        *out = x[id.at() * inner + column];
                    }
                }
            }
        });
    })
}

fn nd<'a, T: Value, I: Id>(x: &'a Array, index: &'a Array) -> Form<'a> {
    let (count, depth) = (index.shape[0], index.shape[1]);
    let (shape, inner) = (&x.shape[..depth], x.len_from(depth));
    let out = Array::zeros(&x.dtype, &[&[count], &x.shape[depth..]].concat());
    Form::new("copy", [out], move |[out]| {
        for_rows(out.get_mut::<T>(), inner, &|rows, out| {
            let (x, index) = (x.get(), items(index.get::<I>(), rows, depth));
            match depth {
                1 => copy_rows(out, x, inner, places::<I, 1>(index, shape)),
                2 => copy_rows(out, x, inner, places::<I, 2>(index, shape)),
                3 => copy_rows(out, x, inner, places::<I, 3>(index, shape)),
                _ => copy_rows(out, x, inner, places::<I, 4>(index, shape)),
            }
        });
    })
}

/// A user's loop knows its depth.
fn places<I: Id, const DEPTH: usize>(index: &[I], shape: &[usize]) -> impl Iterator<Item = usize> {
    let shape: [usize; DEPTH] = shape.try_into().expect("the depth is that of the shape");
    let coordinates = index.as_chunks::<DEPTH>().0.iter();
    coordinates
        .map(move |at| at.iter().zip(shape).fold(0, |place, (id, len)| place * len + id.at()))
}

pub fn count(mask: &[u8]) -> usize {
    mask.iter().map(|&keep| u32::from(keep)).sum::<u32>() as usize
}

/// Gives `out` a row for each mark of `mask`, and calls `task` with blocks of the marks and their rows.
fn for_kept<T: Value>(out: &mut Array, mask: &[u8], task: Task<'_, T>) {
    let (blocks, width) = (blocks(mask.len()), out.len_from(1));
    let counts = Vec::from_iter(blocks.iter().map(|block| count(&mask[block.clone()])));
    out.resize_rows(counts.iter().sum());
    let mut counts = counts.into_iter();
    for_pieces(out.get_mut(), blocks, &mut |_| counts.next().unwrap_or(0) * width, task);
}

/// Writes each value, and moves on only if it is kept, so that no branch depends on the mask.
#[inline(always)]
fn compress<T>(out: &mut [T], values: impl Iterator<Item = T>, mask: &[u8]) {
    let mut kept = 0;
    for (value, &keep) in values.zip(mask) {
        let Some(slot) = out.get_mut(kept) else { break };
        *slot = value;
        kept += usize::from(keep);
    }
}

/// Leaves in `out` the rows of `x` that `mask` marks.
pub fn keep_rows<T: Value>(out: &mut Array, x: &[T], mask: &[u8]) {
    let width = out.len_from(1);
    for_kept::<T>(out, mask, &|block, out| match width {
        1 => compress(out, x[block.clone()].iter().copied(), &mask[block]),
        _ => copy_rows(out, x, width, block.filter(|&n| mask[n] != 0)),
    });
}

fn mask<'a, T: Value>(x: &'a Array, mask: &'a Array) -> Form<'a> {
    let out = Array::zeros(&x.dtype, &[&[0], &x.shape[mask.shape.len()..]].concat());
    Form::new("count, copy", [out], move |[out]| keep_rows::<T>(out, x.get(), mask.bytes()))
}

fn nonzero(x: &Array) -> Form<'_> {
    let (rank, mask) = (x.shape.len(), x.bytes());
    let len = x.shape[rank - 1];
    Form::new("count, copy", [Array::zeros("i64", &[0, rank])], move |[out]| {
        for_kept::<i64>(out, mask, &|block, mut out| {
            for (mut line, part) in lines(block, len) {
                let (marks, mut at) = (&row(mask, line, len)[part.clone()], [0; 4]);
                for axis in (0..rank - 1).rev() {
                    (at[axis], line) = ((line % x.shape[axis]) as i64, line / x.shape[axis]);
                }
                let out = next(&mut out, count(marks) * rank);
                match rank {
                    1 => coordinates::<1>(out, at, part, marks),
                    2 => coordinates::<2>(out, at, part, marks),
                    3 => coordinates::<3>(out, at, part, marks),
                    _ => coordinates::<4>(out, at, part, marks),
                }
            }
        });
    })
}

fn coordinates<const RANK: usize>(
    out: &mut [i64],
    line: [i64; 4],
    part: Range<usize>,
    marks: &[u8],
) {
    let at = |last: usize| {
        std::array::from_fn(|axis| if axis == RANK - 1 { last as i64 } else { line[axis] })
    };
    compress(out.as_chunks_mut::<RANK>().0, part.map(at), marks);
}
