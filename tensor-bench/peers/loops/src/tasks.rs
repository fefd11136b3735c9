//! Sharing an output out among the threads.

use std::ops::Range;

use rayon::prelude::*;

/// `rows` in enough ranges to even out the threads' work.
pub fn blocks(rows: usize) -> Vec<Range<usize>> {
    let threads = rayon::current_num_threads();
    cut(rows, if threads == 1 { 1 } else { 8 * threads })
}

/// `rows` in a range for each thread.
pub fn shares(rows: usize) -> Vec<Range<usize>> {
    cut(rows, rayon::current_num_threads())
}

fn cut(rows: usize, parts: usize) -> Vec<Range<usize>> {
    let step = rows.div_ceil(parts).max(1);
    (0..rows).step_by(step).map(|first| first..rows.min(first + step)).collect()
}

pub type Task<'a, T> = &'a (dyn Fn(Range<usize>, &mut [T]) + Sync);

/// Calls `task` with each of `ranges` and the next `len(range)` elements of `out`.
pub fn for_pieces<T: Send>(
    mut out: &mut [T],
    ranges: Vec<Range<usize>>,
    len: &mut dyn FnMut(&Range<usize>) -> usize,
    task: Task<'_, T>,
) {
    let piece = |range| (out.split_off_mut(..len(&range)).expect("the pieces fit"), range);
    let pieces = Vec::from_iter(ranges.into_iter().map(piece));
    pieces.into_par_iter().for_each(|(out, range)| task(range, out));
}

/// Calls `task` with blocks of the rows of `out`, which are `width` wide.
pub fn for_rows<T: Send>(out: &mut [T], width: usize, task: Task<'_, T>) {
    for_pieces(out, blocks(out.len() / width), &mut |rows| rows.len() * width, task);
}

/// The same for ragged rows, whose items are `width` wide.
pub fn for_ragged_rows<T: Send>(out: &mut [T], splits: &[i64], width: usize, task: Task<'_, T>) {
    let len = &mut |rows: &Range<usize>| (splits[rows.end] - splits[rows.start]) as usize * width;
    for_pieces(out, blocks(splits.len() - 1), len, task);
}

/// The items of a ragged `row`.
#[inline]
pub fn span(splits: &[i64], row: usize) -> Range<usize> {
    splits[row] as usize..splits[row + 1] as usize
}

/// The `items` of a slice whose items are `width` wide.
#[inline]
pub fn items<T>(values: &[T], items: Range<usize>, width: usize) -> &[T] {
    &values[items.start * width..items.end * width]
}

/// Row `n` of a matrix.
#[inline]
pub fn row<T>(values: &[T], n: usize, width: usize) -> &[T] {
    &values[n * width..][..width]
}

/// Cuts `range` at the multiples of `len`, and gives each part as its line and its place there.
pub fn lines(range: Range<usize>, len: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    (range.start / len..range.end.div_ceil(len)).map(move |line| {
        (line, range.start.saturating_sub(line * len)..len.min(range.end - line * len))
    })
}

/// The first `len` elements of `out`, which moves on past them.
#[inline]
pub fn next<'a, T>(out: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    out.split_off_mut(..len).expect("the output has room")
}
