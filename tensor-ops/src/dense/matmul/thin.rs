//! The product of a few rows with a matrix, which takes about as long as reading the matrix.
//!
//! faer would spend longer on setting up than on multiplying, and needs halves converted beforehand.
//! Each result here is one chain of multiply-adds, so it does not depend on how the work is cut.

use fearless_simd::{f32x16, f64x8, prelude::*};
use tensor_core::kernel::copy::cast_values;
use tensor_core::kernel::simd::{LINE, cast8, prefetch_far};
use tensor_core::kernel::{Real, Rows, RowsMut, cast, same_type, same_type_mut, work};
use tensor_core::{Element, Float, Result, vectorize};

use crate::room::Room;

/// With more rows than this, faer is quicker.
pub(super) const MOST_ROWS: usize = 64;
/// The matrix is copied to the L1 cache in panels of this many rows, and of this many bytes a row.
const PANEL: [usize; 2] = [16, 1024];

/// The next panel, to be asked for meanwhile: its address, and the bytes between its rows and in a value.
#[derive(Clone, Copy)]
struct Upcoming {
    address: *const u8,
    stride: isize,
    size: usize,
}

/// Part of a product. The rows of `panel` and `sums` are `pitch` long, a whole number of lines.
struct Step<'a, W> {
    a: Rows<'a, W>,
    panel: &'a [W],
    sums: &'a mut [W],
    pitch: usize,
    upcoming: Upcoming,
}

/// Writes the product of `a` and `b` to `out`.
pub(super) fn multiply<T: Float>(
    [a, b]: [Rows<'_, T>; 2],
    [widened, panel, sums]: &mut [Room<T::Wide>; 3],
    mut out: RowsMut<'_, T>,
) -> Result<()> {
    let (depth, lanes, zero) = (a.width(), LINE / size_of::<T::Wide>(), cast(0.0));
    let (rows, values) = (a.count(), a.as_slice().expect("the rows have no gaps"));
    let values = match same_type(values) {
        Some(values) => values,
        None => widened.take(values.len()).map(|wide| {
            cast_values(values, wide);
            &*wide
        })?,
    };
    let a = Rows::new(values, rows, depth);
    for columns in work::blocks(0..b.width(), PANEL[1] / size_of::<T::Wide>()) {
        let (b, pitch) = (b.columns(columns.clone()), columns.len().next_multiple_of(lanes));
        let (sums, panel) = (sums.take(rows * pitch)?, panel.take(PANEL[0] * pitch)?);
        sums.fill(zero);
        if pitch > columns.len() {
            // Whatever lay beyond the last column could be slow to compute with.
            panel.fill(zero);
        }
        for inner in work::blocks(0..depth, PANEL[0]) {
            copy(b.range(inner.clone()), RowsMut::new(panel, PANEL[0], pitch));
            let (address, size) = (b.address(inner.end).cast(), size_of::<T>());
            let upcoming = Upcoming { address, stride: b.stride() * size as isize, size };
            Step { a: a.columns(inner), panel, sums, pitch, upcoming }.take();
        }
        copy(Rows::new(sums, rows, pitch).columns(0..columns.len()), out.columns(columns));
    }
    Ok(())
}

/// Casts each of `rows` to the start of a row of `out`.
fn copy<T: Element, U: Element>(rows: Rows<'_, T>, mut out: RowsMut<'_, U>) {
    vectorize!(@256 simd => for (row, out) in rows.iter().zip(out.iter_mut()) {
        let ((steps, rest), out) = (row.as_chunks(), &mut out[..row.len()]);
        let (places, last) = out.as_chunks_mut();
        for (place, step) in places.iter_mut().zip(steps) {
            *place = cast8(simd, step);
        }
        last.iter_mut().zip(rest).for_each(|(slot, &value)| *slot = cast(value));
    });
}

impl<W: Real> Step<'_, W> {
    fn take(mut self) {
        if let Some(step) = self.of_type() {
            take_singles(step);
        } else if let Some(step) = self.of_type() {
            take_doubles(step);
        }
    }

    fn of_type<U: Element>(&mut self) -> Option<Step<'_, U>> {
        let (a, panel, sums) =
            (self.a.same_type()?, same_type(self.panel)?, same_type_mut(self.sums)?);
        Some(Step { a, panel, sums, pitch: self.pitch, upcoming: self.upcoming })
    }
}

fn take_singles(step: Step<'_, f32>) {
    vectorize!(simd => add_products::<_, f32x16<_>>(simd, step));
}

fn take_doubles(step: Step<'_, f64>) {
    vectorize!(simd => add_products::<_, f64x8<_>>(simd, step));
}

#[inline(always)]
fn add_products<S: Simd, V: SimdFloat<S, Element: Element>>(
    simd: S,
    mut step: Step<'_, V::Element>,
) {
    let mut row = 0;
    while row < step.a.count() {
        // Six rows fill AVX2's registers, and fewer than four leave its multipliers waiting.
        row += match step.a.count() - row {
            1 => add_rows::<S, V, 1>(simd, &mut step, row),
            2 | 3 => add_rows::<S, V, 2>(simd, &mut step, row),
            4 | 5 | 8 => add_rows::<S, V, 4>(simd, &mut step, row),
            _ => add_rows::<S, V, 6>(simd, &mut step, row),
        };
    }
}

/// For `N` rows from `first` on. Returns `N`.
#[inline(always)]
fn add_rows<S: Simd, V: SimdFloat<S, Element: Element>, const N: usize>(
    simd: S,
    step: &mut Step<'_, V::Element>,
    first: usize,
) -> usize {
    let (depth, pitch, Upcoming { address, stride, size }) =
        (step.a.width(), step.pitch, step.upcoming);
    let mut factors = [[cast::<f32, V::Element>(0.0); PANEL[0]]; N];
    for (n, factors) in factors.iter_mut().enumerate() {
        match step.a.row(first + n) {
            row if depth == PANEL[0] => factors.copy_from_slice(row),
            row => factors[..depth].copy_from_slice(row),
        }
    }
    // Each call asks for its share of the next panel's rows.
    let share = first * PANEL[0] / step.a.count()..(first + N) * PANEL[0] / step.a.count();
    let (panel, sums) = (step.panel, &mut step.sums[first * pitch..][..N * pitch]);
    for column in (0..pitch).step_by(V::LEN) {
        for row in share.clone() {
            prefetch_far(
                address.wrapping_offset(row as isize * stride).wrapping_add(column * size),
            );
        }
        let mut held = [V::splat(simd, cast(0.0)); N];
        for (n, held) in held.iter_mut().enumerate() {
            *held = V::from_slice(simd, &sums[n * pitch + column..][..V::LEN]);
        }
        for k in 0..depth.min(PANEL[0]) {
            let line = V::from_slice(simd, &panel[k * pitch + column..][..V::LEN]);
            for (held, factors) in held.iter_mut().zip(&factors) {
                *held = line.mul_add(V::splat(simd, factors[k]), *held);
            }
        }
        for (n, held) in held.iter().enumerate() {
            held.store_slice(&mut sums[n * pitch + column..][..V::LEN]);
        }
    }
    N
}
