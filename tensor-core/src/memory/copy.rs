//! Moving elements and rows.

use super::row_list::Traffic;
use super::rows::RowsMut;
use super::simd::{LINE, PLACES_AHEAD, prefetch_row};
use super::spool::spool_items;
use super::vector_casts::{cast_halves_by_16, cast8, truncate, truncates_quickly};
use crate::element::convert::cast;
use crate::element::same_type::same_type;
use crate::element::{DType, Element};
use crate::exec::backend::Backend;
use crate::exec::work::{self, Parts};

/// From this many bytes on, a call to `memcpy` beats an inlined loop.
const MEMCPY_FROM: usize = 1024;

/// Copies a line's worth, the lower half first. Compilers would start with the upper one, which
/// takes up to a third longer where `out` is not aligned, and would make a `memcpy` of a loop of these.
#[inline(always)]
pub(super) fn copy_line<T: Copy>(out: &mut [T], values: &[T]) {
    let half = LINE / 2 / size_of::<T>();
    let (out, values) = (&mut out[..2 * half], &values[..2 * half]);
    for at in [0, half] {
        out[at..at + half].copy_from_slice(&values[at..at + half]);
        std::hint::black_box(());
    }
}

/// `out.copy_from_slice(row)` without the call, which costs more than copying a short row.
#[inline(always)]
pub fn copy_row<T: Copy>(out: &mut [T], row: &[T]) {
    /// Copies a row of `bytes` to `2 * bytes` as two pieces of a fixed size, which may overlap.
    #[inline(always)]
    fn ends<T: Copy>(out: &mut [T], row: &[T], bytes: usize) {
        let (piece, len) = (bytes / size_of::<T>(), row.len());
        out[..piece].copy_from_slice(&row[..piece]);
        out[len - piece..].copy_from_slice(&row[len - piece..]);
    }

    assert_eq!(out.len(), row.len(), "rows must have one width");
    match size_of_val(row) {
        0 => {}
        1 => ends(out, row, 1),
        2..4 => ends(out, row, 2),
        4..8 => ends(out, row, 4),
        8..16 => ends(out, row, 8),
        16..32 => ends(out, row, 16),
        32..64 => ends(out, row, 32),
        64..=128 => ends(out, row, 64),
        129..MEMCPY_FROM => {
            let (step, len) = (LINE / size_of::<T>(), row.len());
            let lines = out[..len - 1].chunks_exact_mut(step).zip(row.chunks_exact(step));
            for (out, line) in lines {
                copy_line(out, line);
            }
            copy_line(&mut out[len - step..], &row[len - step..]);
        }
        _ => out.copy_from_slice(row),
    }
}

/// Fills row `i` of `out` with `source(i)`, prefetching. Call it inside `vectorize!`.
#[inline(always)]
pub fn gather_rows<'a, T: Copy + 'a>(mut out: RowsMut<'_, T>, source: impl Fn(usize) -> &'a [T]) {
    let count = out.count();
    if out.width() == 1 {
        // These loads are independent and few instructions apart, so the CPU overlaps them itself.
        for (i, cell) in out.iter_mut().enumerate() {
            cell[0] = source(i)[0];
        }
        return;
    }
    let mut upcoming: [&[T]; PLACES_AHEAD] = [&[]; PLACES_AHEAD];
    for i in 0..count + PLACES_AHEAD {
        let slot = &mut upcoming[i % PLACES_AHEAD];
        if let Some(due) = i.checked_sub(PLACES_AHEAD) {
            copy_row(out.row(due), slot);
        }
        if i < count {
            *slot = source(i);
            prefetch_row(slot);
        }
    }
}

/// Sets every element of `out` to `value`.
pub fn fill<T: Element>(backend: &dyn Backend, out: &mut [T], value: T) {
    let parts = Parts::even(backend, out.len(), size_of::<T>());
    work::run(backend, &parts, out, |_, out| {
        crate::vectorize!(@256 _simd => out.fill(value));
    });
}

/// Casts `values` into `out`, which is as long.
pub fn cast_slice<T: Element, U: Element>(backend: &dyn Backend, values: &[T], out: &mut [U]) {
    assert_eq!(values.len(), out.len(), "slices must have one length");
    let parts = Parts::even(backend, out.len(), size_of::<T>() + size_of::<U>());
    let streams = Traffic::of_pass(size_of_val(values), size_of_val(out)).streams;
    work::run(backend, &parts, out, |range, out| {
        let values = &values[range];
        spool_items(out, 1, streams, &mut |some, out| cast_values(&values[some], out));
    });
}

/// [`cast_slice`] on the caller's thread.
pub fn cast_values<T: Element, U: Element>(values: &[T], out: &mut [U]) {
    let values = &values[..out.len()];
    if const { T::DTYPE as u8 == U::DTYPE as u8 } {
        out.copy_from_slice(same_type(values).expect("the types are the same"));
    } else if const {
        matches!((T::DTYPE, U::DTYPE), (DType::F16, DType::F32) | (DType::F32, DType::F16))
    } {
        let done = cast_halves_by_16(values, out);
        let ((steps, rest), (out, out_rest)) =
            (values[done..].as_chunks(), out[done..].as_chunks_mut());
        crate::vectorize!(@256 simd => for (out, step) in out.iter_mut().zip(steps) {
            *out = cast8(simd, step);
        });
        out_rest.iter_mut().zip(rest).for_each(|(slot, &value)| *slot = cast(value));
    } else {
        crate::vectorize!(for (slot, &value) in out.iter_mut().zip(values) {
            *slot =
                if const { truncates_quickly::<T, U>() } { truncate(value) } else { cast(value) };
        });
    }
}
