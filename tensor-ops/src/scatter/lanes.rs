//! The loop that combines source rows with destination rows.

use tensor_core::kernel::simd::{LINE, Simd, cast8, prefetch_elements, prefetch_far};
use tensor_core::kernel::{cast, same_type};
use tensor_core::{Element, vectorize};

use super::burst::Pairs;
use super::source::Source;

/// The elements that a step of a long row takes.
const STEP: usize = 16;

#[inline(never)]
pub(super) fn update_rows<T: Element, W: Element>(
    pairs: &mut Pairs<'_, T, W>,
    source: Source<'_, T>,
    combine: impl Fn(W, W) -> W + Copy,
) {
    let Pairs { ref mut dest, ref values, len, ahead, .. } = *pairs;
    vectorize!(@256 simd => match (source, ahead) {
        (Source::Scalar(value), ahead) => dest.zip(0..len, ahead, #[inline(always)] |row, _, later| {
            if ahead > 0 {
                prefetch_elements(later, row.len());
            }
            row.iter_mut().for_each(|cell| *cell = combine(*cell, cast(value)));
        }),
        // Short rows that are near have time for none of the branches that they do not need.
        (Source::Rows(rows), 0) if rows.width() < STEP => {
            dest.zip(values.iter(0..len, 0), 0, #[inline(always)] |row, (values, _), _| {
                if let Some(values) = values {
                    update_rest(simd, row, values, combine);
                }
            });
        }
        (Source::Rows(_), ahead) => {
            dest.zip(values.iter(0..len, ahead), ahead, #[inline(always)] |row, partner, later| {
                if let (Some(values), later_values) = partner {
                    let later = (ahead > 0).then_some((later, later_values));
                    update_row(simd, row, values, later, combine);
                }
            });
        }
    });
}

/// Meanwhile it asks for the same columns of a `later` pair of rows.
#[inline(always)]
fn update_row<S: Simd, T: Element, W: Element>(
    simd: S,
    row: &mut [W],
    values: &[T],
    later: Option<(*const W, *const T)>,
    combine: impl Fn(W, W) -> W + Copy,
) {
    let len = row.len();
    let ((steps, row), (inputs, values)) = (row.as_chunks_mut(), values[..len].as_chunks());
    for (step, (cells, values)) in steps.iter_mut().zip(inputs).enumerate() {
        prefetch_columns(later, step * STEP, STEP);
        update_lanes::<S, T, W, STEP>(simd, cells, values, combine);
        // Keeps the compiler from vectorising across steps, with a shuffle for every element.
        std::hint::black_box(());
    }
    // A row that does not start on a line reaches into one more.
    prefetch_columns(later, len - 1, 1);
    if !len.is_multiple_of(STEP) {
        prefetch_columns(later, len - len % STEP, len % STEP);
        update_rest(simd, row, values, combine);
    }
}

/// Updates less than a step, in pieces of 8, 4, 2 and 1. If those overlapped, the next update of the row
/// would have to wait for them to reach the cache.
#[inline(always)]
fn update_rest<S: Simd, T: Element, W: Element>(
    simd: S,
    row: &mut [W],
    values: &[T],
    combine: impl Fn(W, W) -> W + Copy,
) {
    let values = &values[..row.len()];
    update_piece::<S, T, W, 8>(simd, row, values, combine);
    update_piece::<S, T, W, 4>(simd, row, values, combine);
    update_piece::<S, T, W, 2>(simd, row, values, combine);
    update_piece::<S, T, W, 1>(simd, row, values, combine);
}

/// Asks for at most a step of columns, but for any last line that they only reach into.
#[inline(always)]
fn prefetch_columns<T, W>(rows: Option<(*const W, *const T)>, first: usize, count: usize) {
    let Some((row, values)) = rows else { return };
    prefetch_far(row.wrapping_add(first));
    prefetch_far(values.wrapping_add(first));
    if STEP * size_of::<W>() > LINE && count > STEP / 2 {
        prefetch_far(row.wrapping_add(first + STEP / 2));
        prefetch_far(values.wrapping_add(first + STEP / 2));
    }
}

/// Updates the piece of `N` lanes that follows any larger ones, if the row's length calls for one.
#[inline(always)]
fn update_piece<S: Simd, T: Element, W: Element, const N: usize>(
    simd: S,
    row: &mut [W],
    values: &[T],
    combine: impl Fn(W, W) -> W,
) {
    if row.len() & N != 0
        && let Some(cells) = row.as_chunks_mut().0.last_mut()
        && let Some(values) = values.as_chunks().0.last()
    {
        update_lanes::<S, T, W, N>(simd, cells, values, combine);
    }
}

#[inline(always)]
fn update_lanes<S: Simd, T: Element, W: Element, const N: usize>(
    simd: S,
    cells: &mut [W; N],
    values: &[T; N],
    combine: impl Fn(W, W) -> W,
) {
    let mut lanes = [W::default(); N];
    if const { size_of::<T>() == size_of::<W>() } {
        lanes.copy_from_slice(same_type(values).expect("only halves are widened"));
    } else {
        let (mut padded, len) = ([T::default(); 8], N.min(8));
        for first in 0..N / len {
            padded[..len].copy_from_slice(&values[first * len..][..len]);
            lanes[first * len..][..len].copy_from_slice(&cast8(simd, &padded)[..len]);
        }
    }
    for lane in 0..N {
        lanes[lane] = combine(cells[lane], lanes[lane]);
    }
    *cells = lanes;
}
