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
///
/// The last lanes go in pieces of 8, 4, 2 and 1. If those overlapped, the next update of the row
/// would have to wait for them to reach the cache.
#[inline(always)]
fn update_row<S: Simd, T: Element, W: Element>(
    simd: S,
    row: &mut [W],
    values: &[T],
    later: Option<(*const W, *const T)>,
    combine: impl Fn(W, W) -> W + Copy,
) {
    let (len, mut rest) = (row.len(), (&values[..row.len()], row));
    while rest.1.len() >= STEP {
        prefetch_columns(later, len - rest.1.len(), STEP);
        update_lanes::<S, T, W, 8>(simd, &mut rest, combine);
        update_lanes::<S, T, W, 8>(simd, &mut rest, combine);
        // Keeps the compiler from vectorising across steps, with a shuffle for every element.
        std::hint::black_box(());
    }
    prefetch_columns(later, len - rest.1.len().max(1), rest.1.len().max(1));
    prefetch_columns(later, len - 1, 1);
    update_lanes::<S, T, W, 8>(simd, &mut rest, combine);
    update_lanes::<S, T, W, 4>(simd, &mut rest, combine);
    update_lanes::<S, T, W, 2>(simd, &mut rest, combine);
    update_lanes::<S, T, W, 1>(simd, &mut rest, combine);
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

/// Updates the first `N` lanes of a row, at most eight, and moves on, unless it has fewer.
#[inline(always)]
fn update_lanes<S: Simd, T: Element, W: Element, const N: usize>(
    simd: S,
    (values, row): &mut (&[T], &mut [W]),
    combine: impl Fn(W, W) -> W,
) {
    if row.len() < N {
        return;
    }
    let (cells, first) = (row.split_off_mut(..N), values.split_off(..N));
    let (cells, values) = cells.zip(first).expect("the rows have one length");
    let (mut padded, mut lanes) = ([T::default(); 8], [W::default(); N]);
    match same_type(values) {
        Some(values) => lanes.copy_from_slice(values),
        None => {
            padded[..N].copy_from_slice(values);
            lanes.copy_from_slice(&cast8(simd, &padded)[..N]);
        }
    }
    for lane in 0..N {
        lanes[lane] = combine(cells[lane], lanes[lane]);
    }
    cells.copy_from_slice(&lanes);
}
